"""Compiles traced functions, each applied to the result of the one before, to one program."""

from collections.abc import Sequence
from typing import NamedTuple

from .._runtime.core.program import Program, RowIndex
from .._types.spec import Spec
from . import ir
from .codegen.encode import encode
from .frontend.trace import Traced
from .passes.optimize import optimize


class Compiled(NamedTuple):
    program: Program
    notes: tuple[str, ...]
    uses_row_index: bool


def compile_functions(
    functions: Sequence[tuple[Traced, bool]],
    spec: Spec,
    *,
    optimized: bool,
    row_index: RowIndex | None = None,
) -> Compiled:
    forms = (ir.TensorType(leaf.dtype, leaf.shape or ()) for leaf in spec.leaves)
    tree: ir.Tree = ir.Return(tuple(ir.argument(i, form) for i, form in enumerate(forms)))
    structure, notes = spec.structure, list[str]()
    for number, (traced, filters) in enumerate(functions):
        tree = ir.compose(tree, traced.tree, number, filters=filters)
        structure = structure if filters else traced.structure
    if optimized:
        tree = optimize(tree, notes)
    crops = any(node.op is ir.DECODE_IMAGE and len(node.inputs) > 1 for node in ir.nodes_of(tree))
    index = row_index if crops else None
    program = encode(tree, spec, structure, optimized=optimized, notes=notes, row_index=index)
    return Compiled(program, tuple(notes), index is not None)
