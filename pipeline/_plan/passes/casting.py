"""An adapter's `dtype`: floating leaves are cast as they are written into the batch."""

from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend import emit
from ..._compiler.frontend.rules import loops
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import Tracer, dtype_of, value_of, wrap
from ..._compiler.ir import ops
from ..._runtime.core import program
from ..._runtime.core.structure import flatten
from ..._types.spec import DType, Spec, TensorSpec
from ..logical.batch import Batch
from ..logical.node import Node, Transparent, Unary
from ..logical.passive import Prefetch, WithOptions
from ..logical.random_access import NO_SEED
from ..logical.repeat import Repeat
from ..logical.subsets import Take
from ..piece import Piece, Stage
from ..planner import Planner
from .rewriting import stacked_on

#: NumPy has none. The adapters view this as their framework's.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
_FLOATS: dict[str, DType] = {name: np.dtype(name) for name in ("float16", "float32", "float64")}
_FLOATS["bfloat16"] = BFLOAT16


def float_dtype(dtype: Any) -> DType | None:
    """From a name, or NumPy's, torch's or JAX's dtype."""
    if dtype is None:
        return None
    name = str(dtype).removeprefix("torch.")
    try:
        return _FLOATS[name if name in _FLOATS else np.dtype(dtype).name]
    except (KeyError, TypeError):
        raise ValueError(f"dtype must be one of {', '.join(_FLOATS)}, got {dtype!r}") from None


def is_bfloat16(dtype: DType) -> bool:
    """Ours, or that of ml_dtypes."""
    return dtype.kind == "V" and (dtype == BFLOAT16 or dtype.name == "bfloat16")


def name_of_float(dtype: DType) -> str:
    return "bfloat16" if dtype == BFLOAT16 else dtype.name


def _cast_leaf(leaf: Any, dtype: DType) -> Any:
    if not isinstance(leaf, Tracer | np.ndarray | np.generic) or dtype_of(leaf).kind != "f":
        return leaf
    if dtype != BFLOAT16:
        return (
            wrap(loops.cast(value_of(leaf), dtype))
            if isinstance(leaf, Tracer)
            else leaf.astype(dtype)
        )
    single = _cast_leaf(leaf, _FLOATS["float32"])
    rounding = ops.Loop("bfloat16", program.named_loop("bfloat16"))
    return emit.call(ops.ELEMENTWISE, single, loop=rounding, dtype=dtype)[0]


@traceable
def _cast(dtype: DType, element: Any) -> Any:
    structure, leaves = flatten(element)
    return structure.pack(_cast_leaf(leaf, dtype) for leaf in leaves)


class Cast(Transparent):
    """It takes no seed and has no signature, so a state loads with it or without."""

    def __init__(self, source: Node, dtype: DType) -> None:
        super().__init__(source)
        self.dtype = dtype

    def describe(self) -> str:
        return f"cast to {name_of_float(self.dtype)}"

    def signature(self) -> None:
        return None

    def spec(self) -> Spec:
        spec = self.source.spec()
        leaves = (
            TensorSpec(s.shape, self.dtype) if s.dtype.kind == "f" else s for s in spec.leaves
        )
        return Spec(spec.structure, tuple(leaves))

    def lower(self, plan: Planner) -> Piece:
        piece, cast = self.source.lower(plan), partial(_cast, self.dtype)
        line = plan.line(self.label)
        stage = Stage(cast, cast, self.label, NO_SEED, line, piece.spec, unpacks=False)
        return plan.add_stage(piece, stage)


def _only_moves_rows(node: Node) -> bool:
    # What Python gives may become an array only when it is stacked.
    stacks_arrays = type(node) is Batch and node.source.known_spec() is not None
    return stacks_arrays or isinstance(node, Prefetch | WithOptions | Repeat | Take)


def with_cast(node: Node, dtype: DType) -> Node:
    """As early as gives the same, so that it fuses with the last map."""
    later = []
    while isinstance(node, Unary) and _only_moves_rows(node):
        later.append(node)
        node = node.source
    return stacked_on(Cast(node, dtype), later)
