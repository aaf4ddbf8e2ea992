"""Questions about a value's type, which the trace can answer at once."""

from typing import Any

import numpy as np

from ..tracer import Tracer, dtype_of, is_array, rank_of, rule
from .conversions import promotion_sample
from .python_builtins import real_type


@rule(np.isscalar)
def _is_scalar(element: Any) -> bool:
    return not is_array(element) if isinstance(element, Tracer) else np.isscalar(element)


@rule(np.iterable)
def _is_iterable(y: Any) -> bool:
    if not isinstance(y, Tracer):
        return np.iterable(y)
    return rank_of(y) > 0 if is_array(y) else issubclass(real_type(y), bytes | str)


rule(np.iscomplexobj)(lambda x: dtype_of(x).kind == "c")
rule(np.isrealobj)(lambda x: dtype_of(x).kind != "c")


def _sample(operand: Any) -> Any:
    return promotion_sample(operand) if isinstance(operand, Tracer) else operand


rule(np.result_type)(lambda *operands: np.result_type(*map(_sample, operands)))
rule(np.can_cast)(lambda from_, to, casting="safe": np.can_cast(_sample(from_), to, casting))
