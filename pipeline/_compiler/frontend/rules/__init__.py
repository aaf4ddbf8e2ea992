"""NumPy's and Python's behaviour on traced values. Importing a module registers its rules."""

from . import (  # noqa: F401
    arithmetic,
    composites,
    conversions,
    creation,
    fourier,
    indexing,
    joining,
    math_module,
    numpy_calls,
    ordering,
    products,
    python_builtins,
    reductions,
    shapes,
)
