"""Translates draws from NumPy's and Python's random generators into draws from the row's stream."""

from . import matching  # noqa: F401
