"""NumPy's and Python's behaviour on traced values. Importing a module registers its rules."""

from . import arithmetic, conversions, indexing, python_builtins, shapes

__all__ = ["arithmetic", "conversions", "indexing", "python_builtins", "shapes"]
