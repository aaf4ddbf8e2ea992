"""Joins of branches, loops, and lookups that the data decides."""
