"""The views of an array, and how to write through each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.core import program
from ... import ir
from ...ir import Op, TensorType, Value, ops
from ...ir.graph import INPUT
from ..emit import emit_one
from ..state import Untraceable, lose_c_order
from .axes import normalize_axis_index
from .integers import sizes_of
from .loops import check_broadcast


def _reshaped_type(array: Value, *sizes: Value) -> TensorType:
    dims: list[Any] = ops.as_dims(sizes)
    given: list[Any] = [size.constant_int() for size in sizes]
    if None not in given and None not in array.shape and dims.count(None) == 1:
        total, rest = math.prod(array.dims), math.prod(d for d in dims if d is not None)  # type: ignore[arg-type]
        dims[dims.index(None)] = total // rest if rest and not total % rest else None
    return TensorType(array.dtype, dims)


_RESHAPE = Op("reshape", _reshaped_type, is_view=True)
_COPY = Op("copy", ops.same_type)
_ASSIGN_THROUGH = Op(
    "assign_through",
    ops.same_type,
    ("views",),
    updates_input=True,
    parameters=lambda views: (len(views), views),
)
_GIVE_C_ORDER = (ops.CONTIGUOUS, _RESHAPE, ops.DECODE_IMAGE)


class Slice(NamedTuple):
    start: Value | None = None
    stop: Value | None = None
    step: Value | None = None

    @property
    def known_step(self) -> int | None:
        return 1 if self.step is None else self.step.constant_int()


WHOLE = Slice()
#: An integer, a slice or a new axis.
Entry = Value | Slice | None


def along(axis: int, entry: Entry, rank: int) -> "Indexed":
    return Indexed(tuple(entry if at == axis % rank else WHOLE for at in range(rank)))


def pick(array: Value, index: Value, axis: int) -> Value:
    return emit_one(ops.PICK, array, index, axis=axis)


def contiguous(value: Value) -> Value:
    is_known_to_be = not value.shape or value.node.op in _GIVE_C_ORDER
    if is_known_to_be or (value.memory is not None and value.memory.flags.c_contiguous):
        return value
    return emit_one(ops.CONTIGUOUS, value)


def _apart_from(base: Value, part: Value) -> Value:
    """A part that is a view of `base` is copied, or else all of `base` would have to be."""
    source = part
    while source != base and source.node.op.is_view:
        source = source.node.inputs[0]
    return emit_one(_COPY, part) if source == base and base.node.op is not INPUT else part


@dataclass(frozen=True)
class Indexed:
    """A basic index, with an entry for each axis of the array."""

    entries: tuple[Entry, ...]
    is_writable = keeps_axis_order = True

    @property
    def keeps_c_order(self) -> bool:
        entries = [entry for entry in self.entries if entry is not None]
        while entries and isinstance(entries[0], Value):
            entries.pop(0)
        return all(
            isinstance(entry, Slice) and (entry == WHOLE or (not at and entry.known_step == 1))
            for at, entry in enumerate(entries)
        )

    @property
    def changes_nothing(self) -> bool:
        return all(entry == WHOLE for entry in self.entries)

    @property
    def may_reverse(self) -> bool:
        return any(
            isinstance(entry, Slice) and (entry.known_step or -1) < 0 for entry in self.entries
        )

    def _encoded(self) -> tuple[list[Value], tuple[int, ...]]:
        """As csrc/kernels/array/index.h describes it."""
        inputs, codes = [], []
        for entry in self.entries:
            if isinstance(entry, Slice):
                flags = (program.HAS_STEP, program.HAS_START, program.HAS_STOP)
                parts = dict(zip(flags, (entry.step, entry.start, entry.stop)))
                inputs += [part for part in parts.values() if part is not None]
                codes.append(sum(flag for flag, part in parts.items() if part is not None))
            else:
                inputs += [] if entry is None else [entry]
                codes.append(program.NEW_AXIS if entry is None else program.INTEGER)
        return inputs, tuple(codes)

    def get(self, base: Value) -> Value:
        changed = [(at, entry) for at, entry in enumerate(self.entries) if entry != WHOLE]
        if not changed:
            return base
        if (written := self._last_written(base)) is not None:
            return written
        if len(changed) == 1 and isinstance(index := changed[0][1], Value):
            return pick(base, index, changed[0][0])
        if base.node.op is ops.TRANSPOSE and all(type(each) is Slice for each in self.entries):
            # With the transpose last, a reduction can work on the array as it lies in memory.
            axes = base.node.attrs["axes"]
            entries = tuple(self.entries[axes.index(axis)] for axis in range(base.rank))
            return Transposed(axes).get(Indexed(entries).get(base.node.inputs[0]))
        bounds, codes = self._encoded()
        return emit_one(ops.INDEX, base, *bounds, codes=codes)

    def put(self, base: Value, part: Value) -> Value:
        bounds, codes = self._encoded()
        if not any(codes):
            return part if part.dims == base.dims else broadcast_to(part, sizes_of(base))
        if self._last_written(base) is not None:
            base = base.node.inputs[0]
        return emit_one(ops.ASSIGN, base, _apart_from(base, part), *bounds, codes=codes)

    def _last_written(self, base: Value) -> Value | None:
        """What `base` has just had assigned to this index, if that could not have failed."""
        if base.node.op is not ops.ASSIGN:
            return None
        (_, part, *given), (bounds, codes) = base.node.inputs, self._encoded()
        if (given, base.node.attrs["codes"]) != (bounds, codes):
            return None
        for entry, size in zip([e for e in self.entries if e is not None], base.shape):
            index = entry.constant_int() if isinstance(entry, Value) else 0
            if isinstance(entry, Value) and (
                index is None or not size or not -size <= index < size
            ):
                return None
        wanted = ops.INDEX.type_rule(base, *bounds, codes=codes)
        return part if isinstance(wanted, TensorType) and part.dims == wanted.dims else None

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
    return Indexed((*[WHOLE] * axis, None, *[WHOLE] * (value.rank - axis))).get(value)


@dataclass(frozen=True)
class Transposed:
    axes: tuple[int, ...]
    may_reverse, is_writable = False, True

    @property
    def keeps_c_order(self) -> bool:
        return list(self.axes) == sorted(self.axes)

    changes_nothing = keeps_axis_order = keeps_c_order

    def get(self, base: Value) -> Value:
        return base if self.keeps_c_order else emit_one(ops.TRANSPOSE, base, axes=self.axes)

    def put(self, base: Value, part: Value) -> Value:
        return Transposed(tuple(map(self.axes.index, range(len(self.axes))))).get(part)

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(of_base[axis] for axis in self.axes)


def put_through(base: Value, views: Sequence[Indexed | Transposed], part: Value) -> Value:
    """Writes through a chain of views in one step, which touches only the part."""
    views = [view for view in views if not view.changes_nothing] or views[-1:]
    if len(views) == 1 and (isinstance(views[0], Indexed) or part.dims == views[0].get(base).dims):
        return views[0].put(base, part)
    bounds: list[Value] = []
    words = []
    for view in views:
        if isinstance(view, Transposed):
            words.append((-len(view.axes), *view.axes))
        else:
            own, codes = view._encoded()
            bounds += own
            words.append((len(codes), *codes))
    return emit_one(_ASSIGN_THROUGH, base, _apart_from(base, part), *bounds, views=tuple(words))


def moved(value: Value, source: int, destination: int) -> Value:
    order = list(range(value.rank))
    order.insert(destination % len(order), order.pop(source))
    return Transposed(tuple(order)).get(value)


@dataclass(frozen=True)
class Reshaped:
    """One size may be negative."""

    sizes: tuple[Value, ...]
    keeps_c_order = keeps_axis_order = is_writable = True
    may_reverse = False

    def get(self, base: Value) -> Value:
        wanted: Any = [size.constant_int() for size in self.sizes]
        own: Any = base.shape
        # NumPy raises here if the sizes do not fit.
        if None not in (*wanted, *own) and np.broadcast_to(0, own).reshape(wanted).shape == own:
            return base
        return emit_one(_RESHAPE, contiguous(base), *self.sizes)

    def put(self, base: Value, part: Value) -> Value:
        return Reshaped(tuple(sizes_of(base))).get(part)

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple((of_base, self.sizes, axis) for axis in range(len(self.sizes)))


def flattened(value: Value) -> Value:
    if value.rank == 1:
        return value
    size: Any = -1 if None in value.shape else math.prod(value.shape)
    return Reshaped((ir.constant(np.array(size)),)).get(value)


def flat_or_along(value: Value, axis: int | None) -> tuple[Value, int]:
    """The array and the axis to work along, where None means to flatten it."""
    if axis is None:
        return flattened(value), 0
    return value, normalize_axis_index(axis, value.rank)


def broadcast_to(value: Value, sizes: Sequence[Value]) -> Value:
    shape = tuple(map(Value.constant_int, sizes))
    if len(shape) < value.rank or any(size is not None and size < 0 for size in shape):
        raise ValueError(f"cannot broadcast {value.shape} to {shape}")
    if shape == value.shape and None not in shape:
        return value
    check_broadcast([shape, value.shape])
    return emit_one(ops.BROADCAST, value, *sizes)


@dataclass(frozen=True)
class Broadcast:
    sizes: tuple[Value, ...]
    keeps_c_order = keeps_axis_order = may_reverse = is_writable = False

    def get(self, base: Value) -> Value:
        lose_c_order()
        return broadcast_to(base, self.sizes)

    def put(self, base: Value, part: Value) -> Value:
        raise Untraceable("writing to the result of `broadcast_to`")

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(object() for _ in self.sizes)
