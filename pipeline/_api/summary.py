"""A dataset's `repr`. It reads no element."""

from contextlib import suppress

from .._compiler.frontend.state import current_path
from .._plan.analysis.typed import typed
from .._plan.logical.node import INFINITE, UNKNOWN, Node
from .._types.spec import TensorSpec

_LENGTHS = {INFINITE: "infinite", UNKNOWN: "length unknown"}


class _Leaf:
    def __init__(self, spec: TensorSpec) -> None:
        self._spec = spec

    def __repr__(self) -> str:
        shape, dtype = self._spec.shape, self._spec.dtype
        name = "bytes" if dtype.hasobject and shape is not None else str(dtype)
        sizes = ", ".join("?" if size is None else str(size) for size in shape or ())
        return f"{name}[{sizes}]" if sizes else name


def summary_of(node: Node) -> str:
    parts = [" → ".join(each.label for each in node.walk())]
    if current_path() is None:
        with suppress(Exception):  # a pass reports it, and a debugger must still show something
            member = typed(node)
            parts.append(_LENGTHS.get(member.cardinality) or f"length {member.cardinality}")
            if (spec := member.spec) is not None:
                parts.append(f"element {spec.structure.pack(map(_Leaf, spec.leaves))!r}")
    return f"<Dataset {', '.join(parts)}>"
