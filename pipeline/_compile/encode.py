"""Writes a tree as the words that csrc/program/executor.h describes."""

import struct
from collections.abc import Sequence
from functools import cache

import numpy as np

from .._runtime import leaves, program
from .._runtime.program import Program
from .._runtime.structure import Layout, Structure, intern_layout
from .._spec import Spec, common_shape
from . import fuse, ir
from .ir import Form, Node, Tree, Value

_kernel_address = cache(program.kernel_address)


def _kind(form: Form) -> int:
    return leaves.kind_of(form.dtype)


def _sizes(shape: Sequence[int | None]) -> list[int]:
    return [-1 if size is None else size for size in shape]


def _form_words(form: Form) -> list[int]:
    itemsize = program.ITEM_SIZE if form.dtype.hasobject else form.dtype.itemsize
    padding = [0] * (leaves.MAX_RANK - len(form.shape))
    return [_kind(form), len(form.shape), itemsize, *_sizes(form.shape), *padding]


def output_forms(tree: Tree) -> list[Form]:
    """What holds on every path."""
    by_output = zip(*(leaf.values for leaf in ir.returns(tree)))
    return [
        values[0].form._replace(shape=common_shape(value.form.shape for value in values))
        for values in by_output
    ]


def layout_of(structure: Structure, forms: Sequence[Form]) -> Layout:
    return intern_layout(structure, tuple(f.dtype for f in forms), bytes(map(_kind, forms)))


class _Encoder:
    def __init__(self, tree: Tree, input_count: int, *, optimized: bool) -> None:
        self.optimized = optimized
        self.words: list[int] = []
        self.strings: list[bytes] = []
        self.passes: list[fuse.Pass] = []
        nodes = ir.nodes_of(tree)
        constants = [node for node in nodes if node.op is ir.CONSTANT]
        self.constants = [node.params[0] for node in constants]
        # Maps each computed node to the register of its first result.
        self.start = {node: node.params[0] for node in nodes if node.op is ir.INPUT}
        self.start |= {node: input_count + i for i, node in enumerate(constants)}
        self.first_free = self.register_count = input_count + len(constants)

    def param_word(self, param: object) -> int:
        if isinstance(param, bytes):
            self.strings.append(param)
            return program.bytes_address(param)
        if isinstance(param, float):
            return int(struct.unpack("q", struct.pack("d", param))[0])
        assert isinstance(param, int), param
        return int(param)

    def step(self, opcode: int, *words: int) -> None:
        self.words += [opcode, len(words) + 2, *words]

    def compute(
        self, roots: Sequence[Value], registers: dict[Node, int], free: int, *, returned: bool
    ) -> int:
        for call in fuse.group(ir.in_order(roots, registers), roots, fuse=self.optimized):
            if isinstance(call, fuse.Pass):
                node, inputs, params = call.steps[-1], call.inputs(), call.params()
                self.passes.append(call)
            else:
                node, inputs = call, list(call.inputs)
                params = [self.param_word(param) for param in call.params]
            words = [registers[value.node] + value.slot for value in inputs]
            registers[node] = free
            for value in node.results():
                in_place = returned and self.optimized and value in roots and not node.op.is_view
                words += [*_form_words(value.form), free, roots.index(value) if in_place else -1]
                free += 1
            address = _kernel_address(node.op.name)
            self.step(program.CALL, address, len(inputs), len(node.forms), *words, *params)
            # The executor's arrays of operands are as long as its registers.
            self.register_count = max(self.register_count, free, len(inputs))
            if node.op.fewest_rows > 1 and not any(
                n.op.fewest_rows > 1 for n in registers if n is not node
            ):
                self.step(program.NARROW, free)
        return free

    def block(self, tree: Tree, registers: dict[Node, int], free: int) -> None:
        if isinstance(tree, ir.Raise):
            self.step(program.RAISE)
        elif isinstance(tree, ir.Return):
            self.compute(tree.values, registers, free, returned=True)
            self.step(program.RETURN, *(registers[v.node] + v.slot for v in tree.values))
        else:
            free = self.compute([tree.condition], registers, free, returned=False)
            self.step(program.BRANCH, registers[tree.condition.node] + tree.condition.slot, 0)
            jump = len(self.words) - 1
            self.block(tree.yes, dict(registers), free)
            self.words[jump] = len(self.words)
            self.block(tree.no, registers, free)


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
) -> Program:
    encoder = _Encoder(tree, len(inputs.leaves), optimized=optimized)
    forms = output_forms(tree)
    for output, form in enumerate(forms):
        encoder.words += [*_form_words(form), _input_passed_on(tree, output)]
    encoder.block(tree, encoder.start, encoder.first_free)

    on_arrays = [one.steps for one in encoder.passes if one.steps[-1].forms[0].shape]
    longest = max(on_arrays, key=len, default=[])
    if notes is not None and len(longest) > 1:
        notes.append("fuses " + ", ".join(step.params[0].name for step in longest))
    return Program(
        np.array(encoder.words, dtype=np.int64),
        encoder.register_count,
        encoder.constants,
        inputs.layout(),
        [_sizes(leaf.shape or ()) for leaf in inputs.leaves],
        layout_of(structure, forms),
        encoder.strings,
        max((node.op.fewest_rows for node in ir.nodes_of(tree)), default=1),
    )
