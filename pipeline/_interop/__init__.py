"""Translations of calls to other libraries. Importing it registers them, and imports no library."""

from . import generators, numba_ufuncs, opencv, scipy_functions, scipy_special  # noqa: F401
