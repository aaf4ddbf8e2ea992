"""`batch`, its padded and ragged forms, and `unbatch`."""

from functools import partial

from ..._execution.peeking import peek_spec
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.stacker import Stacker
from ..._runtime.iterators import batch, unbatch
from ..._types import stacking
from ..._types.spec import Spec, TensorSpec
from ..piece import Mode, Piece
from ..planner import Planner
from .node import INFINITE, UNKNOWN, Node, Unary
from .padding import Padding


class Batch(Unary):
    #: What follows, such as an adapter or a file, wants arrays in place of tensors.
    gives_arrays = False

    def __init__(self, source: Node, size: int, drop_remainder: bool) -> None:
        super().__init__(source)
        self.size, self.drop_remainder = size, drop_remainder

    def describe(self) -> str:
        return f"batch({self.size}{', drop_remainder=True' if self.drop_remainder else ''})"

    def cardinality(self) -> int:
        rows = self.source.cardinality()
        if rows < 0:
            return rows
        return rows // self.size if self.drop_remainder else -(-rows // self.size)

    def batched(self, spec: Spec) -> Spec:
        return spec.with_axis(self.size if self.drop_remainder else None)

    def spec(self) -> Spec:
        return self.batched(self.source.spec())

    def piece_for(
        self, plan: Planner, source: Piece, stacker: Stacker, rows: Iterator, mode: Mode
    ) -> Piece:
        batches = batch.Batch(plan.run, self.label, rows, self.size, self.drop_remainder, stacker)
        batches.lines = (
            plan.line(self.label, runs_as="native" if stacker.is_native else "Python"),
        )
        spec = None if source.spec is None else self.batched(source.spec)
        return Piece(batches, spec if spec and spec.has_ranks else None, mode)

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        stack = stacking.stacking_arrays(stacking.stack) if self.gives_arrays else stacking.stack
        rows, mode = plan.finish_for_batches(piece, self.size, keeps_tensors=not self.gives_arrays)
        return self.piece_for(plan, piece, Stacker(plan.run, self.label, stack), rows, mode)


class PaddedBatch(Batch):
    def __init__(self, source: Node, size: int, drop_remainder: bool, padding: Padding) -> None:
        super().__init__(source, size, drop_remainder)
        self.padding = padding
        padding.check(source)

    def describe(self) -> str:
        return f"padded_{super().describe()}"

    def contents(self) -> object:
        return self.padding.contents()

    def batched(self, spec: Spec) -> Spec:
        return super().batched(self.padding.padded(spec))

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        stacker = self.padding.stacker(plan.run, self.label, piece.spec, self.gives_arrays)
        return self.piece_for(plan, piece, stacker, *plan.finish(piece))


def _varying(spec: Spec) -> list[bool]:
    return [leaf.shape is None or None in leaf.shape for leaf in spec.leaves]


class RaggedBatch(Batch):
    def describe(self) -> str:
        return f"ragged_{super().describe()}"

    def batched(self, spec: Spec) -> Spec:
        dense = super().batched(spec).leaves
        specs = (TensorSpec(None, object) if v else leaf for leaf, v in zip(dense, _varying(spec)))
        return Spec(spec.structure, tuple(specs))

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        varying = None if piece.spec is None else _varying(piece.spec)
        if varying is not None and not any(varying):
            stacker = Stacker(plan.run, self.label, stacking.stack)
            return self.piece_for(plan, piece, stacker, *plan.finish_for_batches(piece, self.size))
        stacker = Stacker(
            plan.run, self.label, partial(stacking.stack_ragged, varying), is_native=False
        )
        return self.piece_for(plan, piece, stacker, plan.python_input(piece), Mode.RUNS_PYTHON)


class Unbatch(Unary):
    def __init__(self, source: Node, keeps_length: bool = True) -> None:
        super().__init__(source)
        self.keeps_length = keeps_length
        spec = source.known_spec()
        for path, leaf in zip(spec.structure.paths(), spec.leaves) if spec else ():
            if leaf.shape == ():
                raise ValueError(f"cannot unbatch element{path}, which has no first axis")

    def describe(self) -> str:
        return "unbatch"

    def cardinality(self) -> int:
        rows = self.source.cardinality() if self.keeps_length else UNKNOWN
        if rows == UNKNOWN:
            return rows
        spec = self.source.known_spec()
        sizes = {leaf.shape[0] for leaf in spec.leaves if leaf.shape} - {None} if spec else set()
        if len(sizes) != 1:
            return UNKNOWN
        size = sizes.pop() or 0
        return INFINITE if rows == INFINITE and size else max(0, rows * size)

    def spec(self) -> Spec:
        batched = self.source.spec()
        return batched.without_axis() if batched.has_ranks else peek_spec(self)

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        batches, mode = plan.finish(piece)
        plan.line(self.label)
        rows = unbatch.Unbatch(
            plan.run, self.label, batches, stacking.split, mode is not Mode.NATIVE
        )
        return Piece(rows, None if piece.spec is None else piece.spec.without_axis(), mode)
