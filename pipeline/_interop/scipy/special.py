"""The ufuncs of `scipy.special`, which run by their inner loops, and its `softmax`."""

import sys
from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend.copies import unproxy
from ..._compiler.frontend.rules.arithmetic import apply_ufunc
from ..._compiler.frontend.state import Untraceable, assume, or_else
from ..._compiler.frontend.translations import Translation, translator
from ..ufuncs import apply_foreign_ufunc
from .kernels import only_if, stands_for

#: Quick and silent for any bits, so they can fuse with NumPy's, and run on rows that are unwanted.
_FUSIBLE = """
    boxcox boxcox1p cbrt cosdg entr erf erfc exp10 exp2 expit expm1 huber i0 i0e i1 i1e inv_boxcox
    kl_div log1p log_expit log_ndtr logit ndtr ndtri pseudo_huber rel_entr sindg xlog1py xlogy
"""


def _reports_errors() -> bool:
    actions = sys.modules["scipy.special"].geterr()
    return any(action != "ignore" for error, action in actions.items() if error != "memory")


def _call(ufunc: np.ufunc, /, *args: Any, **kwargs: Any) -> Any:
    if assume(_reports_errors):
        raise Untraceable("`scipy.special.seterr` asks for errors, which native code ignores")
    (args, kwargs), name = unproxy((args, kwargs)), f"scipy.special.{ufunc.__name__}"
    by_rows = partial(apply_foreign_ufunc, ufunc, name, args, kwargs)
    if ufunc.__name__ in _FUSIBLE.split():
        return or_else(partial(apply_ufunc, ufunc, *args, **kwargs), by_rows)
    return by_rows()


@stands_for("special.softmax")
def _softmax(x: Any, axis: Any) -> Any:
    only_if(x.dtype.kind == "f")
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@stands_for("special.log_softmax")
def _log_softmax(x: Any, axis: Any) -> Any:
    only_if(x.dtype.kind == "f")
    greatest = x.max(axis, keepdims=True)
    lowered = x - np.where(np.isfinite(greatest), greatest, 0)
    return lowered - np.log(np.exp(lowered).sum(axis, keepdims=True))


@translator
def _find(function: Any) -> Translation | None:
    if type(function) is not np.ufunc or (special := sys.modules.get("scipy.special")) is None:
        return None
    is_scipys = vars(special).get(function.__name__) is function
    has_python_loop = any("O" in types for types in function.types)
    return partial(_call, function) if is_scipys and not has_python_loop else None
