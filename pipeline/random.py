"""Random draws for mapped functions, named and typed as on `numpy.random.Generator`.

Inside a pipeline a draw depends only on the seed, the epoch, the stage, the element and how many
draws came before it in the function. So it is the same natively and in Python, on any thread.

`size` is the shape of the result. Without it a draw is one number, or has the shape of its array
parameters. Sizes and parameters may depend on the data.
"""

from ._ops.random import (
    beta,
    choice,
    gamma,
    integers,
    normal,
    permutation,
    random,
    set_seed,
    standard_normal,
    uniform,
)

__all__ = [
    "beta",
    "choice",
    "gamma",
    "integers",
    "normal",
    "permutation",
    "random",
    "set_seed",
    "standard_normal",
    "uniform",
]
