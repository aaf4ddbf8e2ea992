"""Builds one epoch's iterators from a physical plan, and runs them."""
