"""Immutable nodes. Each knows its cardinality and element spec, and lowers itself."""
