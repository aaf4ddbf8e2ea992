"""Functions that build a dataset from files."""
