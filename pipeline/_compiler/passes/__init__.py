"""Optimisations of the IR, none of which changes a bit of the result."""
