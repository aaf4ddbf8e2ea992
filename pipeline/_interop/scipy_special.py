"""The ufuncs of `scipy.special`, which run by their inner loops."""

import sys
from functools import partial
from typing import Any

import numpy as np

from .._compiler.frontend.copies import unproxy
from .._compiler.frontend.rules.arithmetic import apply_ufunc
from .._compiler.frontend.rules.pure_calls import pure_call
from .._compiler.frontend.state import Untraceable, assume, or_else
from .._compiler.frontend.translations import Translation, translator
from .gufuncs import apply_gufunc

#: Quick and silent for any bits, so they can fuse with NumPy's, and run on rows that are unwanted.
_FUSIBLE = [
    "boxcox",
    "boxcox1p",
    "cbrt",
    "cosdg",
    "entr",
    "erf",
    "erfc",
    "exp10",
    "exp2",
    "expit",
    "expm1",
    "huber",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "inv_boxcox",
    "kl_div",
    "log1p",
    "log_expit",
    "log_ndtr",
    "logit",
    "ndtr",
    "ndtri",
    "pseudo_huber",
    "rel_entr",
    "sindg",
    "xlog1py",
    "xlogy",
]


def _reports_errors() -> bool:
    actions = sys.modules["scipy.special"].geterr()
    return any(action != "ignore" for error, action in actions.items() if error != "memory")


def _call(ufunc: np.ufunc, /, *args: Any, **kwargs: Any) -> Any:
    if assume(_reports_errors):
        raise Untraceable("`scipy.special.seterr` asks for errors, which native code ignores")
    (args, kwargs), name = unproxy((args, kwargs)), f"scipy.special.{ufunc.__name__}"
    if ufunc.__name__ in _FUSIBLE:
        native = partial(apply_ufunc, ufunc, *args, **kwargs)
    else:
        native = partial(apply_gufunc, ufunc, args, kwargs)
    if len(args) > ufunc.nin or kwargs:
        return native()
    return or_else(native, partial(pure_call, ufunc, name, args, {}))  # as for complex numbers


@translator
def _find(function: Any) -> Translation | None:
    if type(function) is not np.ufunc or (special := sys.modules.get("scipy.special")) is None:
        return None
    is_scipys = vars(special).get(function.__name__) is function
    has_python_loop = any("O" in types for types in function.types)
    return partial(_call, function) if is_scipys and not has_python_loop else None
