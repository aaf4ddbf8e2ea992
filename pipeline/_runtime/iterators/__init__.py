"""The native iterators, one module for each kind of stage."""
