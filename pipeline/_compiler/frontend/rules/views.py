"""The ways to see an array without copying it, and to write through each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...._runtime.core import program
from ... import ir
from ...ir import Value
from ..emit import emit_one
from ..state import Untraceable, lose_c_order
from .integers import known, sizes_of
from .loops import broadcast_shapes

_CONTIGUOUS = ir.Op("contiguous", is_view=True)
_PICK = ir.Op("pick", is_view=True)
_RESHAPE = ir.Op("reshape", is_view=True)
_GIVE_C_ORDER = (_CONTIGUOUS, _RESHAPE, ir.DECODE_IMAGE)


class Cut(NamedTuple):
    """A slice."""

    start: Value | None = None
    stop: Value | None = None
    step: Value | None = None

    @property
    def known_step(self) -> int | None:
        return 1 if self.step is None else known(self.step)

    def size_in(self, size: int | None) -> int | None:
        if size is None or any(part is not None and part.array is None for part in self):
            return None
        return len(range(size)[slice(*(None if part is None else known(part) for part in self))])


WHOLE = Cut()
#: An integer, a slice or a new axis.
Entry = Value | Cut | None


def along(axis: int, entry: Entry, rank: int) -> "Indexed":
    return Indexed(tuple(entry if at == axis % rank else WHOLE for at in range(rank)))


def pick(array: Value, index: Value, axis: int) -> Value:
    shape = array.form.shape
    form = array.form._replace(shape=shape[:axis] + shape[axis + 1 :])
    return emit_one(_PICK, [array, index], [axis], form)


def contiguous(value: Value) -> Value:
    is_known_to_be = not value.form.shape or value.node.op in _GIVE_C_ORDER
    if is_known_to_be or (value.memory is not None and value.memory.flags.c_contiguous):
        return value
    return emit_one(_CONTIGUOUS, [value], [], value.form)


@dataclass(frozen=True)
class Indexed:
    """With an entry for each axis of the array."""

    entries: tuple[Entry, ...]
    is_writable = True

    @property
    def keeps_c_order(self) -> bool:
        entries = [entry for entry in self.entries if entry is not None]
        while entries and isinstance(entries[0], Value):
            entries.pop(0)
        return all(
            isinstance(entry, Cut) and (entry == WHOLE or (not at and entry.known_step == 1))
            for at, entry in enumerate(entries)
        )

    @property
    def may_reverse(self) -> bool:
        return any(
            isinstance(entry, Cut) and (entry.known_step or -1) < 0 for entry in self.entries
        )

    def _encoded(self) -> tuple[list[Value], list[int]]:
        """As csrc/kernels/index.h describes it."""
        inputs, codes = [], []
        for entry in self.entries:
            if isinstance(entry, Cut):
                flags = (program.HAS_STEP, program.HAS_START, program.HAS_STOP)
                parts = dict(zip(flags, (entry.step, entry.start, entry.stop)))
                inputs += [part for part in parts.values() if part is not None]
                codes.append(sum(flag for flag, part in parts.items() if part is not None))
            else:
                inputs += [] if entry is None else [entry]
                codes.append(program.NEW_AXIS if entry is None else program.INTEGER)
        return inputs, [len(codes), *codes]

    def get(self, base: Value) -> Value:
        changed = [(at, entry) for at, entry in enumerate(self.entries) if entry != WHOLE]
        if not changed:
            return base
        if len(changed) == 1 and isinstance(index := changed[0][1], Value):
            return pick(base, index, changed[0][0])
        sizes = iter(base.form.shape)
        shape: list[int | None] = []
        for entry in self.entries:
            size = 1 if entry is None else next(sizes)
            if not isinstance(entry, Value):
                shape.append(size if entry is None else entry.size_in(size))
        inputs, params = self._encoded()
        return emit_one(ir.INDEX, [base, *inputs], params, base.form._replace(shape=tuple(shape)))

    def put(self, base: Value, part: Value) -> Value:
        inputs, params = self._encoded()
        return emit_one(ir.ASSIGN, [base, part, *inputs], params, base.form)

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        own = iter(of_base)
        strides: list[object] = []
        for entry in self.entries:
            stride = None if entry is None else next(own)
            if not isinstance(entry, Value):
                strides.append(
                    stride if entry is None or entry.step is None else (stride, entry.step)
                )
        return tuple(strides)


def with_new_axis(value: Value, axis: int) -> Value:
    return Indexed((*[WHOLE] * axis, None, *[WHOLE] * (len(value.form.shape) - axis))).get(value)


@dataclass(frozen=True)
class Transposed:
    axes: tuple[int, ...]
    may_reverse, is_writable = False, True

    @property
    def keeps_c_order(self) -> bool:
        return list(self.axes) == sorted(self.axes)

    def get(self, base: Value) -> Value:
        if self.keeps_c_order:
            return base
        form = base.form._replace(shape=tuple(base.form.shape[axis] for axis in self.axes))
        return emit_one(ir.TRANSPOSE, [base], self.axes, form)

    def put(self, base: Value, part: Value) -> Value:
        return Transposed(tuple(map(self.axes.index, range(len(self.axes))))).get(part)

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(of_base[axis] for axis in self.axes)


def moved(value: Value, source: int, destination: int) -> Value:
    order = list(range(len(value.form.shape)))
    order.insert(destination % len(order), order.pop(source))
    return Transposed(tuple(order)).get(value)


@dataclass(frozen=True)
class Reshaped:
    """One size may be negative."""

    sizes: tuple[Value, ...]
    keeps_c_order, may_reverse, is_writable = True, False, True

    def get(self, base: Value) -> Value:
        wanted = [known(size) for size in self.sizes]
        shape: Any = tuple(None if size is None or size < 0 else size for size in wanted)
        if None not in wanted and None not in base.form.shape:
            shape = np.broadcast_to(0, base.form.shape).reshape(wanted).shape  # type: ignore[arg-type]
            if shape == base.form.shape:
                return base
        form = base.form._replace(shape=shape)
        return emit_one(_RESHAPE, [contiguous(base), *self.sizes], [], form)

    def put(self, base: Value, part: Value) -> Value:
        return Reshaped(tuple(sizes_of(base))).get(part)

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple((of_base, self.sizes, axis) for axis in range(len(self.sizes)))


def flattened(value: Value) -> Value:
    if len(value.form.shape) == 1:
        return value
    size: Any = -1 if None in value.form.shape else math.prod(value.form.shape)
    return Reshaped((ir.constant(np.array(size)),)).get(value)


def flat_or_along(value: Value, axis: int | None) -> tuple[Value, int]:
    """The array and the axis to work along, where None means to flatten it."""
    if axis is None:
        return flattened(value), 0
    return value, normalize_axis_index(axis, len(value.form.shape))


def stretched(value: Value, sizes: Sequence[Value]) -> Value:
    shape = tuple(map(known, sizes))
    if len(shape) < len(value.form.shape) or any(size is not None and size < 0 for size in shape):
        raise ValueError(f"cannot broadcast {value.form.shape} to {shape}")
    if shape == value.form.shape and None not in shape:
        return value
    broadcast_shapes([shape, value.form.shape])
    return emit_one(ir.BROADCAST, [value, *sizes], [], value.form._replace(shape=shape))


@dataclass(frozen=True)
class Stretched:
    sizes: tuple[Value, ...]
    keeps_c_order = may_reverse = is_writable = False

    def get(self, base: Value) -> Value:
        lose_c_order()
        return stretched(base, self.sizes)

    def put(self, base: Value, part: Value) -> Value:
        raise Untraceable("writing to the result of `broadcast_to`")

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(object() for _ in self.sizes)
