"""Fuses traced functions into one program."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from .._runtime.core.program import Program, RowIndex
from .._runtime.core.row_callback import RowCallback
from .._types.spec import Spec
from . import ir
from .codegen.encode import encode
from .frontend.control.vectorization import vectorize_loops
from .frontend.trace import Traced
from .ir import Graph, Node, Region, Value, ops
from .ir.graph import INPUT
from .ir.traversal import replace_returns
from .ir.verifier import verify
from .passes.optimize import optimize
from .report import Report


class Compiled(NamedTuple):
    program: Program
    #: What the optimiser did, for `explain()`.
    notes: tuple[str, ...]
    #: Whether the program holds the `row_index` that was given. Only a decoder needs it.
    uses_row_index: bool


def _inlined(function: Graph, stage: int, is_filter: bool, values: tuple[Value, ...]) -> Region:
    """The body of `function` on `values`, drawing its random numbers as `stage`."""

    def rule(old: Node, new: Node) -> list[Value] | None:
        if new.op is INPUT:
            return [values[new.attrs["index"]]]
        if new.op.effect is ir.Effect.DRAWS:
            stream = new.attrs["stream"]._replace(stage=stage)
            return new.replace(*new.inputs, stream=stream).results()
        if new.op in (ops.WHILE, ops.CARRIED):
            return new.replace(*new.inputs, label=(stage, new.attrs["label"])).results()
        return None

    body = ir.rewrite(function.body, rule) if stage else function.body
    if not is_filter:
        return body
    return replace_returns(body, lambda keeps: ir.If(keeps[0], ir.Return(values), ir.Exit.DROP))


def compile_functions(
    functions: Sequence[tuple[Traced, bool]],
    spec: Spec,
    *,
    optimized: bool,
    row_index: RowIndex | None = None,
) -> Compiled:
    """One program that applies each function in turn to rows of `spec`. True marks a filter."""
    inputs, large_reads = functions[0][0].graph.inputs, ir.large_reads.count
    body: Region = ir.Return(inputs)
    structure, report = spec.structure, Report()
    for stage, (traced, is_filter) in enumerate(functions):
        body = replace_returns(body, partial(_inlined, traced.graph, stage, is_filter))
        structure = structure if is_filter else traced.structure
    graph = verify(Graph(inputs, body), "inlining")
    if optimized:
        graph = verify(Graph(inputs, vectorize_loops(body, report)), "vectorize_loops", graph)
        graph = optimize(graph, report)
    if row_index and all(node.op is not ops.DECODE_IMAGE for node in ir.nodes_of(graph.body)):
        row_index = None
    program = encode(graph.body, spec, structure, report, optimized=optimized, row_index=row_index)
    names = (each.name for each in program.callbacks if isinstance(each, RowCallback))
    report.library_calls = tuple(dict.fromkeys(names))
    for traced, _ in functions if ir.large_reads.count != large_reads else ():
        traced.guard.note_large_read()
    return Compiled(program, report.notes(), row_index is not None)
