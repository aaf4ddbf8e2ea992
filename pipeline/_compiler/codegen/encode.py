"""Writes a tree as the words that csrc/program/executor.h describes."""

import struct
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import numpy as np

from ..._runtime.core import leaves, program
from ..._runtime.core.callback import Callback
from ..._runtime.core.program import Program, RowIndex
from ..._runtime.core.structure import Layout, Structure, intern_layout
from ..._types.spec import Spec, common_shape
from .. import ir
from ..ir import Node, TensorType, Tree, Value
from . import fuse
from .schedule import Region, Schedule

_kernel_address = cache(program.kernel_address)


def _kind(form: TensorType) -> int:
    return leaves.kind_of(form.dtype)


def _sizes(shape: Sequence[int | None]) -> list[int]:
    return [-1 if size is None else size for size in shape]


@lru_cache(maxsize=1024)
def _form_words(form: TensorType) -> list[int]:
    itemsize = program.ITEM_SIZE if form.dtype.hasobject else form.dtype.itemsize
    padding = [0] * (leaves.MAX_RANK - len(form.shape))
    return [_kind(form), len(form.shape), itemsize, *_sizes(form.shape), *padding]


def output_forms(*trees: Tree) -> list[TensorType]:
    """What holds on every path."""
    by_output = zip(*(leaf.values for tree in trees for leaf in ir.returns(tree)))
    return [
        values[0].form._replace(shape=common_shape(value.form.shape for value in values))
        for values in by_output
    ]


def layout_of(structure: Structure, forms: Sequence[TensorType]) -> Layout:
    return intern_layout(structure, tuple(f.dtype for f in forms), bytes(map(_kind, forms)))


class _Encoder:
    def __init__(self, tree: Tree, input_count: int, *, optimized: bool) -> None:
        self.optimized = optimized
        self.words: list[int] = []
        self.pointed_at: list[object] = []
        self.passes: list[fuse.Pass] = []
        nodes = ir.nodes_of(tree)
        constants = [node for node in nodes if node.op is ir.CONSTANT]
        self.constants = [node.params[0] for node in constants]
        # Maps each computed node to the register of its first result.
        self.registers = {node: int(node.params[0]) for node in nodes if node.op is ir.INPUT}
        self.registers |= {node: input_count + i for i, node in enumerate(constants)}
        self.free = self.register_count = input_count + len(constants)

    def param_word(self, param: object) -> int:
        if isinstance(param, bytes | Program | Callback):
            self.pointed_at.append(param)
            return program.bytes_address(param) if isinstance(param, bytes) else param.address
        if isinstance(param, float):
            return int(struct.unpack("q", struct.pack("d", param))[0])
        assert isinstance(param, int), param
        return int(param)

    def step(self, opcode: int, *words: int) -> None:
        self.words += [opcode, len(words) + 2, *words]

    def register(self, value: Value) -> int:
        return self.registers[value.node] + value.slot

    def place(self, node: Node) -> None:
        self.registers[node] = self.free
        self.free += len(node.forms)
        self.register_count = max(self.register_count, self.free)

    def call(
        self, call: Node | fuse.Pass, outputs: Mapping[Value, int], spare: list[Value]
    ) -> None:
        if isinstance(call, fuse.Pass):
            node, inputs, params = call.steps[-1], call.inputs(), call.params()
            self.passes.append(call)
        else:
            node, inputs = call, list(call.inputs)
            params = [self.param_word(param) for param in call.params]
        overwrites = node.op.edits and inputs[0] in spare and inputs.count(inputs[0]) == 1
        words = [overwrites, *map(self.register, inputs)]
        self.place(node)
        # The executor's arrays of operands are as long as its registers.
        self.register_count = max(self.register_count, len(inputs))
        for value in node.results():
            in_place = self.optimized and value in outputs and not node.op.is_view
            words += _form_words(value.form)
            words += [self.register(value), outputs[value] if in_place else -1]
        address = _kernel_address(node.op.name)
        self.step(program.CALL, address, len(inputs), len(node.forms), *words, *params)

    def switch(self, node: Node, schedule: Schedule, region: Region) -> None:
        cases, end = ir.cases_of(node), len(self.words) + 4
        self.place(node)
        results = [w for v in node.results() for w in (*_form_words(v.form), self.register(v))]
        index, blanks = self.register(node.inputs[0]), [0] * (1 + len(cases))
        self.step(program.SWITCH, index, len(cases), *blanks, len(node.forms), *results)
        for number, values in enumerate(cases):
            self.words[end + 1 + number] = len(self.words)
            if values is None:
                self.step(program.RAISE)
                continue
            outside, self.registers = self.registers, dict(self.registers)
            self.region(schedule, (*region, (node, number)), values, frees=True)
            pairs = zip(node.results(), values)
            self.step(program.YIELD, *(self.register(value) for pair in pairs for value in pair))
            self.registers = outside
        self.words[end] = len(self.words)

    def region(
        self, schedule: Schedule, region: Region, results: Sequence[Value], *, frees: bool
    ) -> None:
        """Without `frees`, later blocks may use whatever this one computes."""
        returned = results if frees and not region else ()
        outputs = {value: number for number, value in reversed(list(enumerate(returned)))}
        calls = schedule.calls(region, results, fused=self.optimized)
        owned: set[Node] = set()
        for call, finished in calls:
            spare = [value for value in finished if value.node in owned and value.form.shape]
            node = call.steps[-1] if isinstance(call, fuse.Pass) else call
            if node.op is ir.SWITCH:
                self.switch(node, schedule, region)
            else:
                self.call(call, outputs, spare)
            if spare:
                self.step(program.FREE, *map(self.register, spare))
            if frees:
                owned.add(node)

    def compute(self, roots: Sequence[Value], *, returned: bool) -> None:
        self.region(Schedule(ir.in_order(roots, self.registers), roots), (), roots, frees=returned)

    def block(self, tree: Tree) -> None:
        if isinstance(tree, ir.Return):
            self.compute(tree.values, returned=True)
            self.step(program.RETURN, *map(self.register, tree.values))
        elif isinstance(tree, ir.Branch):
            self.compute([tree.condition], returned=False)
            self.step(program.BRANCH, self.register(tree.condition), 0)
            jump, shared = len(self.words) - 1, (dict(self.registers), self.free)
            self.block(tree.yes)
            self.words[jump] = len(self.words)
            self.registers, self.free = shared
            self.block(tree.no)
        else:
            self.step(program.DROP if isinstance(tree, ir.Drop) else program.RAISE)


def _input_passed_on(tree: Tree, output: int) -> int:
    (value, *others) = {leaf.values[output] for leaf in ir.returns(tree)}
    return int(value.node.params[0]) if not others and value.node.op is ir.INPUT else -1


def encode(
    tree: Tree,
    inputs: Spec,
    structure: Structure,
    *,
    optimized: bool = True,
    notes: list[str] | None = None,
    row_index: RowIndex | None = None,
) -> Program:
    encoder = _Encoder(tree, len(inputs.leaves), optimized=optimized)
    forms = output_forms(tree)
    for output, form in enumerate(forms):
        encoder.words += [*_form_words(form), _input_passed_on(tree, output)]
    encoder.block(tree)

    on_arrays = [one.steps for one in encoder.passes if one.steps[-1].forms[0].shape]
    names = (", ".join(step.params[0].name for step in steps) for steps in on_arrays)
    if notes is not None and ", " in (longest := max(names, key=len, default="")):
        notes.append(f"fuses {longest}")
    return Program(
        np.array(encoder.words, dtype=np.int64),
        encoder.register_count,
        encoder.constants,
        inputs.layout(),
        [_sizes(leaf.shape or ()) for leaf in inputs.leaves],
        layout_of(structure, forms),
        encoder.pointed_at,
        row_index,
    )
