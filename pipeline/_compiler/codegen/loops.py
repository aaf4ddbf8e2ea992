"""Writes a `while` node as the instructions that csrc/program/loop.h describes."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count

from ..._runtime.core.program import INTEGER, LOOP_OPCODES, NEW_AXIS
from .. import ir
from ..ir import Node, Value, ops
from ..ir.graph import CONSTANT
from ..ir.traversal import Scope
from .fuse import Call, FusionGroup, node_of, overwrites
from .schedule import Schedule
from .words import type_words

#: A kernel's address, and its parameters.
Kernel = tuple[int, list[int]]

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
#: The loops that have an instruction of their own, by name and by the dtype of the first operand.
_INLINED = {
    **{
        (name, dtype): f"{name.upper()}_{suffix}"
        for name in ("add", "subtract", "multiply", *_COMPARISONS)
        for dtype, suffix in (("int64", "INT"), ("float64", "FLOAT"))
    },
    ("remainder", "int64"): "REMAINDER_INT",
    ("floor_divide", "int64"): "FLOOR_DIVIDE_INT",
    ("logical_and", "bool"): "AND",
    ("bitwise_xor", "bool"): "XOR",
    ("logical_not", "bool"): "NOT",
    ("same_string", "object"): "SAME_TEXT",
    ("astype(int64)", "int32"): "INT32_TO_INT",
    ("astype(float64)", "int64"): "INT_TO_FLOAT",
    ("astype(bool)", "int64"): "INT_TO_BOOL",
    ("astype(int64)", "bool"): "BOOL_TO_INT",
}


def _is_number(value: Value) -> bool:
    return not value.dims and value.dtype.kind in "biufmM" and value.dtype.itemsize <= 8


def _is_scalar(value: Value) -> bool:
    """A number or a string is held as it is, and any other value in a column."""
    return _is_number(value) or (not value.dims and value.dtype.hasobject)


def _is_vector(value: Value) -> bool:
    return value.rank == 1 and value.dtype.kind in "biufmM" and value.dtype.itemsize <= 8


def is_append(node: Node) -> bool:
    """Whether it takes time only for the new items, in a loop."""
    if node.op.name != "concatenate" or len(node.inputs) != 2:
        return False
    return _is_vector(value := Value(node)) or (value.rank == 1 and value.dtype.hasobject)


def _selects_item(node: Node) -> bool:
    """Whether an index has an integer for each axis."""
    return bool(node.attrs["codes"] == (INTEGER,) * node.inputs[0].rank)


def only_item(value: Value) -> Value | None:
    """The number or the string, if `value` is a vector that was made of one."""
    node = value.node
    is_made = node.op is ops.INDEX and node.attrs["codes"] == (NEW_AXIS,)
    return node.inputs[0] if is_made and _is_scalar(node.inputs[0]) else None


def _origin(value: Value) -> Value:
    """The list that it is made from on every path, by appending or by doing nothing."""
    node, slot = value
    if is_append(node):
        return _origin(node.inputs[0])
    cases = node.regions if node.op is ops.SWITCH else ()
    origins = {_origin(case.values[slot]) for case in cases if isinstance(case, ir.Return)}
    return origins.pop() if len(origins) == 1 else value


class LoopEncoder:
    def __init__(
        self, schedule: Schedule, kernel_of: Callable[[Call], Kernel], *, fused: bool
    ) -> None:
        self._schedule, self._kernel_of, self._fused = schedule, kernel_of, fused
        self._words = [0, 0, 0]
        self._registers: dict[Value, int] = {}
        self._numbers, self._tables = count(), count()
        #: For each scalar that depends on nothing but one character of a text: that character.
        self._characters: dict[Value, Value] = {}
        self._most_operands = 0
        #: The vectors of one item that are only appended, and so need not be made.
        self._unmade: set[Node] = set()

    def encode(
        self, node: Node, scope: Scope, dead: Sequence[Value]
    ) -> tuple[list[Value], list[int]]:
        """The kernel's inputs and parameters. It is the last to read `dead`."""
        read = [*self._schedule.read_inside(node), *node.operands]
        inner = self._schedule.nodes_inside(node)
        inputs = [v for v in dict.fromkeys(read) if v.node not in inner]
        appended = Counter(each.inputs[1] for each in inner if is_append(each))
        uses = Counter(read)
        self._unmade = {
            v.node for v, n in appended.items() if n == uses[v] and only_item(v)
        } & inner
        for at, value in enumerate(inputs):
            if _is_scalar(value):
                self._emit("LOAD_SCALAR", self._define(value), at)
            else:
                self._emit("LOAD_COLUMN", self._define(value), at, value in dead)
        self._loop(node, scope, [value for value in inputs if not _is_scalar(value)])
        for at, value in enumerate(node.results()):
            self._emit("STORE", at, self._registers[value], _is_scalar(value))
        self._emit("END")
        self._words[:3] = next(self._numbers), self._most_operands, next(self._tables)
        return inputs, self._words

    def _emit(self, name: str, *words: int) -> int:
        """Returns where it ends."""
        self._words += [LOOP_OPCODES[name], *words]
        return len(self._words)

    def _define(self, value: Value) -> int:
        self._registers[value] = next(self._numbers)
        return self._registers[value]

    def _move(self, into: int, value: Value, source: int, *, takes: bool) -> None:
        if into == source:
            return
        if _is_scalar(value):
            self._emit("COPY_NUMBER" if _is_number(value) else "COPY_TEXT", into, source)
        else:
            self._emit("MOVE" if takes else "SHARE", into, source)

    def _assign(self, targets: Sequence[int], values: Sequence[Value], owned: set[Value]) -> None:
        """The last use of an owned column takes it, which leaves it free to be written to."""
        for at, (into, value) in enumerate(zip(targets, values)):
            takes = value in owned and value not in values[at + 1 :]
            self._move(into, value, self._registers[value], takes=takes)

    def _free(self, values: Sequence[Value]) -> None:
        for value in values:
            self._emit("FREE", self._registers[value])

    def _loop(self, node: Node, scope: Scope, dead: Sequence[Value]) -> None:
        (body,), results = node.regions, node.results()
        assert isinstance(body, ir.Return)
        variables = list(map(self._define, results))
        needed = {*self._schedule.read_inside(node), *body.values}
        self._assign(variables, node.inputs, set(dead) - needed)
        carried = list(map(Value, self._schedule.carried[node.attrs["label"]]))
        self._registers |= {each: variables[each.node.attrs["number"]] for each in carried}
        start = self._emit("JUMP_UNLESS", variables[0], 0)
        owned = self._calls((*scope, (node, 0)), body.values, carried)
        if any(self._registers[value] in variables[:at] for at, value in enumerate(body.values)):
            nexts = [next(self._numbers) for _ in variables]  # since one reads what another sets
            self._assign(nexts, body.values, owned)
            for into, value, source in zip(variables, results, nexts):
                self._move(into, value, source, takes=True)
        else:
            self._assign(variables, body.values, owned)
        self._words[start - 1] = self._emit("REPEAT_IF", variables[0], start)

    def _switch(self, node: Node, scope: Scope, dead: Sequence[Value]) -> None:
        results, cases = list(map(self._define, node.results())), len(node.regions)
        if len(results) == 1 and (grown := _origin(Value(node))) in dead:
            results[0] = self._registers[Value(node)] = self._registers[grown]
        table = self._emit("SWITCH", self._registers[node.inputs[0]], cases, *[0] * cases) - cases
        jumps = []
        for number, case in enumerate(node.regions):
            self._words[table + number] = len(self._words)
            if isinstance(case, ir.Return):
                owned = self._calls((*scope, (node, number)), case.values, dead)
                self._assign(results, case.values, owned)
                jumps.append(self._emit("JUMP", 0) - 1)
            else:
                self._emit("FAIL")
        for jump in jumps:
            self._words[jump] = len(self._words)

    def _calls(self, scope: Scope, results: Sequence[Value], given: Sequence[Value]) -> set[Value]:
        """Returns the columns that the region owns: `given`, and those that it computes."""
        owned = {value for value in given if not _is_scalar(value)}
        for call, last_read in self._schedule.calls(scope, results, fused=self._fused):
            node, dead = node_of(call), [value for value in last_read if value in owned]
            if node in self._unmade:
                continue
            if node.op is ops.SWITCH:
                self._switch(node, scope, dead)
            elif node.op is ops.WHILE:
                self._loop(node, scope, dead)
            else:
                self._call(call, dead)
            reused = {self._registers.get(value) for value in node.results()}
            self._free([value for value in dead if self._registers[value] not in reused])
            owned.update(value for value in node.results() if not _is_scalar(value))
        return owned

    def _note_character(self, node: Node) -> None:
        if len(node.types) != 1 or not _is_scalar(value := Value(node)):
            return
        if node.op is ops.PICK and node.inputs[0].node.op.name == "text_characters":
            self._characters[value] = value
        elif node.op.effect is not ir.Effect.DRAWS:
            found = {self._characters.get(x) for x in node.inputs if x.node.op is not CONSTANT}
            if len(found) == 1 and (character := found.pop()):
                self._characters[value] = character

    def _call(self, call: Call, dead: Sequence[Value]) -> None:
        node = node_of(call)
        for step in call.steps if isinstance(call, FusionGroup) else [node]:
            self._note_character(step)
        if isinstance(call, FusionGroup):
            results = map(Value, call.steps)
            if all(map(_is_scalar, call.operands)) and all(map(_is_number, results)):
                for step in call.steps:
                    self._elementwise(step)
                return
        elif self._inline(node, dead):
            return
        registers = list(map(self._define, node.results()))
        is_set = node.op is ops.ASSIGN and _selects_item(node) and overwrites(call, dead)
        if is_set and _is_number(node.inputs[1]):
            array, number, *indices = map(self._registers.__getitem__, node.inputs)
            jump = self._emit("TRY_SET", *registers, array, number, 0) - 1
            self._words += indices
            self._kernel(call, dead)
            self._words[jump] = len(self._words)
        elif character := self._characters.get(Value(node)):  # a text has few different ones
            place = *registers, self._registers[character], next(self._tables)
            jump = self._emit("RECALL", *place, 0) - 1
            self._kernel(call, dead)
            self._words[jump] = self._emit("REMEMBER", *place)
        else:
            self._kernel(call, dead)

    def _kernel(self, call: Call, dead: Sequence[Value]) -> None:
        (address, parameters), results = self._kernel_of(call), node_of(call).results()
        words = [address, len(call.operands), len(results), overwrites(call, dead)]
        for value in call.operands:
            kind, _, itemsize, *_ = type_words(value.dtype, ())
            words += [self._registers[value], kind, itemsize * _is_scalar(value)]
        for value in results:
            words += [
                self._registers[value],
                _is_scalar(value),
                *type_words(value.dtype, value.shape),
            ]
        self._most_operands = max(self._most_operands, len(call.operands), len(results))
        self._emit("CALL", len(words) + len(parameters) + 2, *words, *parameters)

    def _elementwise(self, node: Node) -> None:
        loop, operands = node.attrs["loop"], [self._registers[value] for value in node.inputs]
        result = self._define(Value(node))
        dtype, *others = {value.dtype.name for value in node.inputs}
        if not others and (name := _INLINED.get((loop.name, dtype))):
            self._emit(name, result, operands[0], operands[-1])
            return
        if loop.name == "where":
            self._emit("SELECT", result, *operands)
            return
        spare = next(self._numbers)  # for a second result
        operands += (spare, result) if loop.result else (result, spare)
        self._emit("LOOP", loop.address, loop.data, *[*operands, spare, spare][:5])

    def _inline(self, node: Node, dead: Sequence[Value]) -> bool:
        """Emits an instruction in place of a call of the node's kernel, if there is one."""
        if not node.inputs:
            return False
        first, name, result = node.inputs[0], node.op.name, Value(node)
        if is_append(node):
            more = node.inputs[1]
            item = only_item(more) if more.node in self._unmade else None
            operands = [self._registers[first], self._registers[item or more]]
            takes = first in dead and first != more
            self._registers[result] = operands[0] if takes else next(self._numbers)
            self._emit("APPEND", self._registers[result], *operands, item is not None, takes)
            return True
        operands = [self._registers[value] for value in node.inputs]
        if name == "require" and _is_number(first):
            self._emit("REQUIRE", self._define(result), *operands)
        elif name == "require" and _is_scalar(first):
            self._emit("REQUIRE", next(self._numbers), operands[1], operands[1])
            self._emit("COPY_TEXT", self._define(result), operands[0])
        elif name == "require_within" and _is_number(first):
            limits = node.attrs["low"], node.attrs["high"]
            self._emit("REQUIRE_WITHIN", self._define(result), *operands, *limits)
        elif name == "pick" and node.attrs["axis"] == 0:
            self._emit("GET" if _is_scalar(result) else "GET_ROW", self._define(result), *operands)
        elif node.op is ops.INDEX and _selects_item(node) and _is_scalar(result):
            self._emit("GET", self._define(result), *operands)
        elif name == "text_concatenate" and len(operands) > 1:
            left, into = operands[0], self._define(result)
            for right in operands[1:]:
                self._emit("JOIN_TEXTS", into, left, right)
                left = into
        elif node.op is ops.DIMENSION:
            self._emit("DIMENSION", self._define(result), *operands, node.attrs["axis"])
        else:
            return False
        return True
