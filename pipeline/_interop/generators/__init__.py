"""Translates draws from NumPy's and Python's random generators into draws from the row's stream."""

from . import tracing  # noqa: F401
