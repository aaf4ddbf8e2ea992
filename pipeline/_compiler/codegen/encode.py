"""Writes a region as the words that csrc/program/executor.h describes."""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..._runtime.core import leaves, program
from ..._runtime.core.callback import Callback
from ..._runtime.core.program import Program, RowIndex
from ..._runtime.core.structure import Structure, intern_layout
from ..._types.spec import Spec
from .. import ir
from ..ir import Node, Region, Value, ops
from ..ir.graph import CONSTANT, INPUT
from ..ir.traversal import Scope
from ..report import Report
from .fuse import Call, FusionGroup, node_of, overwrites
from .loops import Kernel, LoopEncoder
from .schedule import Schedule
from .words import size_words, type_words

_kernel_address = cache(program.kernel_address)
#: As in csrc/program/handover.h.
_MOST_HANDOVERS = 8


def _parameters(node: Node) -> tuple[Any, ...]:
    if node.op.parameters is not None:
        return node.op.parameters(**node.attrs)
    return tuple([node.attrs[n] for n in node.op.attributes if n not in ("dtype", "shape")])


class _Encoder:
    def __init__(self, body: Region, input_count: int, *, optimized: bool) -> None:
        self.optimized = optimized
        self.words: list[int] = []
        #: The objects whose addresses are among the words.
        self.referenced: list[object] = []
        self.groups: list[FusionGroup] = []
        nodes = ir.nodes_of(body)
        constants = [node for node in nodes if node.op is CONSTANT]
        self.constants = [node.attrs["value"] for node in constants]
        # Maps each computed node to the register of its first result.
        self.registers: dict[Node, int] = {n: n.attrs["index"] for n in nodes if n.op is INPUT}
        self.registers |= {node: input_count + i for i, node in enumerate(constants)}
        self.free = self.register_count = input_count + len(constants)

    def words_of(self, parameter: Any) -> list[int]:
        """None is -1, a tuple is flattened, and `bytes` are an address and a length."""
        if isinstance(parameter, int) or parameter is None:
            return [-1 if parameter is None else int(parameter)]
        if isinstance(parameter, float):
            return list(struct.unpack("q", struct.pack("d", parameter)))
        if isinstance(parameter, ops.Loop):
            return [parameter.address, parameter.data]
        if isinstance(parameter, ops.Stream):
            return [parameter.key, parameter.draw]
        if isinstance(parameter, tuple):
            return [word for part in parameter for word in self.words_of(part)]
        self.referenced.append(parameter)
        if isinstance(parameter, Program | Callback):
            return [parameter.address]
        return [program.bytes_address(parameter), len(parameter)]

    def step(self, opcode: int, *words: int) -> None:
        self.words += [opcode, len(words) + 2, *words]

    def register(self, value: Value) -> int:
        return self.registers[value.node] + value.slot

    def allocate(self, node: Node) -> None:
        self.registers[node] = self.free
        self.free += len(node.types)
        self.register_count = max(self.register_count, self.free)

    def kernel_of(self, call: Call) -> Kernel:
        if isinstance(call, Node):
            return _kernel_address(call.op.name), self.words_of(_parameters(call))
        self.groups.append(call)
        return _kernel_address(ops.ELEMENTWISE.name), call.parameters()

    def call(self, call: Call, outputs: Mapping[Value, int], dead: list[Value]) -> None:
        kernel = self.kernel_of(call)
        self.emit_call(node_of(call), call.operands, kernel, outputs, overwrites(call, dead))

    def emit_call(
        self,
        node: Node,
        inputs: Sequence[Value],
        kernel: Kernel,
        outputs: Mapping[Value, int],
        may_overwrite: bool,
    ) -> None:
        words = [may_overwrite, *map(self.register, inputs)]
        self.allocate(node)
        # The executor's arrays of operands are as long as its registers.
        self.register_count = max(self.register_count, len(inputs))
        for value, result in zip(node.results(), node.types):
            is_bound = self.optimized and value in outputs and not node.op.is_view
            words += type_words(result.dtype, result.shape)
            words += [self.register(value), outputs[value] if is_bound else -1]
        address, parameters = kernel
        self.step(program.CALL, address, len(inputs), len(node.types), *words, *parameters)

    def switch(self, node: Node, schedule: Schedule, scope: Scope, dead: list[Value]) -> None:
        count, end = len(node.regions), len(self.words) + 4
        handed_over = dead[:_MOST_HANDOVERS] if schedule.writes_inside(node) else []
        self.allocate(node)
        words = [self.register(node.inputs[0]), count, *[0] * (1 + 3 * count), len(node.types)]
        for value in node.results():
            words += [*type_words(value.dtype, value.shape), self.register(value)]
        self.step(program.SWITCH, *words, len(handed_over), *map(self.register, handed_over))
        for number, case in enumerate(node.regions):
            start, first = len(self.words), self.free
            if isinstance(case, ir.Return):
                outside, self.registers = self.registers, dict(self.registers)
                inner = (*scope, (node, number))
                self.calls(schedule, inner, case.values, frees=True, given=handed_over)
                pairs = zip(node.results(), case.values)
                self.step(program.YIELD, *(self.register(v) for pair in pairs for v in pair))
                self.registers = outside
            else:
                self.step(program.RAISE)
            self.words[end + 1 + 3 * number : end + 4 + 3 * number] = start, first, self.free
        self.words[end] = len(self.words)

    def loop(self, node: Node, schedule: Schedule, scope: Scope, dead: list[Value]) -> None:
        loop = LoopEncoder(schedule, self.kernel_of, fused=self.optimized)
        inputs, parameters = loop.encode(node, scope, dead)
        self.emit_call(node, inputs, (_kernel_address(node.op.name), parameters), {}, False)

    def calls(
        self,
        schedule: Schedule,
        scope: Scope,
        results: Sequence[Value],
        *,
        frees: bool,
        given: Sequence[Value] = (),
    ) -> None:
        """Without `frees`, later regions may use whatever this one computes. It owns `given`."""
        returned = results if frees and not scope else ()
        outputs = schedule.outputs(returned, fused=self.optimized)
        owned = set(given)
        for call, last_read in schedule.calls(scope, results, fused=self.optimized):
            dead = [value for value in last_read if value in owned and value.shape]
            node = node_of(call)
            if node.op is ops.SWITCH:
                self.switch(node, schedule, scope, dead)
            elif node.op is ops.WHILE:
                self.loop(node, schedule, scope, dead)
            else:
                self.call(call, outputs, dead)
            if dead:
                self.step(program.FREE, *map(self.register, dead))
            if frees:
                owned.update(node.results())

    def compute(self, roots: Sequence[Value], *, returned: bool) -> None:
        self.calls(Schedule(ir.in_order(roots, self.registers), roots), (), roots, frees=returned)

    def region(self, region: Region) -> None:
        if isinstance(region, ir.Return):
            self.compute(region.values, returned=True)
            self.step(program.RETURN, *map(self.register, region.values))
        elif isinstance(region, ir.If):
            self.compute([region.condition], returned=False)
            self.step(program.BRANCH, self.register(region.condition), 0)
            jump, shared = len(self.words) - 1, (dict(self.registers), self.free)
            self.region(region.then)
            self.words[jump] = len(self.words)
            self.registers, self.free = shared
            self.region(region.otherwise)
        else:
            self.step(program.DROP if region is ir.Exit.DROP else program.RAISE)


def _forwarded_input(body: Region, output: int) -> int:
    (value, *others) = {leaf.values[output] for leaf in ir.returns(body)}
    return int(value.node.attrs["index"]) if not others and value.node.op is INPUT else -1


def encode(
    body: Region,
    inputs: Spec,
    structure: Structure,
    report: Report | None = None,
    *,
    optimized: bool = True,
    row_index: RowIndex | None = None,
) -> Program:
    encoder, outputs = (
        _Encoder(body, len(inputs.leaves), optimized=optimized),
        ir.output_types(body),
    )
    for number, output in enumerate(outputs):
        encoder.words += [*type_words(output.dtype, output.shape), _forwarded_input(body, number)]
    encoder.region(body)
    if report is not None:
        on_arrays = (group for group in encoder.groups if group.steps[-1].types[0].shape)
        report.fused_loops += tuple(group.loop_names() for group in on_arrays)
    dtypes = tuple(output.dtype for output in outputs)
    return Program(
        np.array(encoder.words, dtype=np.int64),
        encoder.register_count,
        encoder.constants,
        inputs.layout(),
        [size_words(leaf.shape or ()) for leaf in inputs.leaves],
        intern_layout(structure, dtypes, bytes(map(leaves.kind_of, dtypes))),
        encoder.referenced,
        row_index,
    )
