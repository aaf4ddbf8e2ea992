"""Translations of SciPy's functions."""

from . import filters, fourier, functions, signals, special, warps  # noqa: F401
