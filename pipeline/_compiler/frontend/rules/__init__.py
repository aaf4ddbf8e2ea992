"""NumPy's and Python's behaviour on traced values. Importing a module registers its rules."""

from . import (  # noqa: F401
    arithmetic,
    composites,
    conversions,
    creation,
    formatting,
    fourier,
    indexing,
    joining,
    math_module,
    ordering,
    products,
    python_builtins,
    reductions,
    shapes,
    text_methods,
)
