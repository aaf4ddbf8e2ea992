"""Translations of calls to other libraries. Importing it registers them, and imports no library."""

from . import generators, numba, opencv, scipy, stringzilla, torch  # noqa: F401
