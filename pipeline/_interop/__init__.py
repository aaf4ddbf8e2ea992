"""Translations of calls to other libraries. Importing it registers them, and imports no library."""

from . import generators, numba, opencv, pandas, scipy, stringzilla, torch  # noqa: F401
