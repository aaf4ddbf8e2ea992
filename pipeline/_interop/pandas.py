"""Lookups in a captured DataFrame or Series, by a traced position or label.

pandas decides each result's type: the same lookup is made of the first row.
"""

import hashlib
import marshal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._compiler.frontend.control.containers import CapturedDict, CapturedList, get_item
from .._compiler.frontend.language.objects import Admitter
from .._compiler.frontend.proxies import Proxy
from .._compiler.frontend.rules.integers import as_index
from .._compiler.frontend.rules.lookups import is_key
from .._compiler.frontend.rules.loops import compute, require
from .._compiler.frontend.rules.strings import is_text
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Kind, dtype_of, opaque_view, snapshot, wrap
from .._compiler.frontend.translations import adapter

_PLAIN = {bool, int, float, str, bytes, type(None)}


def _pandas() -> Any:
    return sys.modules["pandas"]


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _contents(column: Any) -> Any:
    """Of a Series or an index: an array of numbers, a list of Python's values, or None."""
    if _is_numeric(column.dtype):
        return np.ascontiguousarray(column.to_numpy())
    if column.dtype != object and not isinstance(column.dtype, _pandas().StringDtype):
        return None
    items = column.tolist()
    return items if set(map(type, items)) <= _PLAIN else None


def _digest(read: Callable[[], Any]) -> str | None:
    try:
        contents = _contents(column := read())
    except (KeyError, AttributeError):  # the column has gone, or its name is now repeated
        return None
    data = contents.data if isinstance(contents, np.ndarray) else marshal.dumps(contents, 2)
    return f"{column.dtype} {hashlib.blake2b(data).hexdigest()}"


def _layout_of(real: Any) -> str:
    is_frame = real.ndim == 2
    return repr((real.shape, [*real.dtypes.items()] if is_frame else real.dtype, real.index.dtype))


def _is_constant_key(key: Any) -> bool:
    if isinstance(key, list):
        return all(type(each) in (int, str) for each in key)
    parts = (key.start, key.stop, key.step) if type(key) is slice else (key,)
    return all(type(part) in (int, str, type(None)) for part in parts)


def _real_key(key: Any) -> Any:
    if not _is_constant_key(key):
        raise Untraceable("choosing a DataFrame's columns by anything but constants")
    return list(key) if isinstance(key, list) else key


def _frozen(array: Any) -> Any:
    return opaque_view(snapshot(array), "the values of a DataFrame", backwards=False)


class _Table:
    """The columns of one DataFrame, or the one of a Series. Each is guarded once it is read."""

    def __init__(self, sandbox: Admitter, real: Any) -> None:
        self._sandbox, self.real = sandbox, real
        self._read: dict[Any, Any] = {}

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._read:
            self._read[key] = make()
        return self._read[key]

    def _guarded(self, read: Callable[[], Any]) -> Any:
        self._sandbox.assume(partial(_digest, read))
        if (contents := _contents(read())) is None:
            raise Untraceable(f"a column of {read().dtype} that holds more than numbers or text")
        return CapturedList(contents) if isinstance(contents, list) else contents.copy()

    def column(self, name: Any) -> Any:
        real = self.real
        read = partial(real.__getitem__, name) if real.ndim == 2 else lambda: real
        return self._once(("column", name), partial(self._guarded, read))

    def numbers(self, names: tuple[Any, ...], dtype: Any) -> Any:
        def stacked() -> Any:
            return np.stack([self.column(name).astype(dtype) for name in names], axis=1)

        return _frozen(self._once((names, dtype), stacked))

    def cell(self, name: Any, position: Any, example: Any) -> Any:
        if isinstance(column := self.column(name), list):
            return get_item(column, position)
        number = self.numbers((name,), np.asarray(example).dtype)[position, 0]
        return number if isinstance(example, np.generic) else number.item()

    def _positions(self) -> CapturedDict | None:
        """None if each label is its position."""
        labels = self._guarded(partial(getattr, self.real, "index"))
        if isinstance(labels, np.ndarray) and labels.dtype.kind not in "iu":
            raise Untraceable("a lookup among labels that are not integers or text")
        if isinstance(labels, np.ndarray) and np.array_equal(labels, np.arange(len(labels))):
            return None
        keys = labels if isinstance(labels, list) else labels.tolist()
        if len(positions := CapturedDict(zip(keys, range(len(keys))))) < len(keys):
            raise Untraceable("a lookup in an index whose labels repeat")
        return positions

    def position(self, key: Any, by_label: bool) -> Any:
        is_integer = type(key) is int or (is_key(key) and dtype_of(key).kind in "iu")
        if not is_integer and not (by_label and is_text(key)):
            raise Untraceable("choosing a DataFrame's rows by anything but one integer or label")
        if not by_label:
            return key
        if (positions := self._once("labels", self._positions)) is not None:
            return get_item(positions, key)
        return wrap(require(as_index(key), compute(np.greater_equal, as_index(key), 0)), Kind.WEAK)


class _Lookup(Proxy):
    """`example` shows its type. It can be indexed, and has the attributes that `read` gives."""

    __slots__ = ("_traced_item",)
    _traced_is_real = False

    def __init__(
        self,
        example: Any,
        item: Callable[[Any], Any],
        read: Callable[[str], Any] | None = None,
        holds: tuple[Any, ...] = (),
    ) -> None:
        super().__init__(example, f"pandas.{type(example).__name__}", read=read, holds=holds)
        self._traced_item = item

    def __getitem__(self, key: Any) -> Any:
        return self._traced_item(key)

    def __len__(self) -> int:
        return len(self._traced_real)


def _label_in(real: Any, labels: Any, name: str) -> str:
    if hasattr(type(real), name) or name in vars(real) or name not in labels:
        raise Untraceable(f"`{type(real).__name__}.{name}` has no native form")
    return name


def _values(name: str, read: Callable[[], Any]) -> Any:
    return read() if name == "values" else Proxy(None, "to_numpy", call=read)


def _part_of_row(table: _Table, position: Any, example: Any, name: Any) -> Any:
    """`example` is that part of the first row: a Series, or else the cell in column `name`."""
    if not isinstance(example, _pandas().Series):
        return table.cell(name, position, example)

    def by_label(key: Any) -> Any:
        return _part_of_row(table, position, example.loc[key := _real_key(key)], key)

    def by_position(key: Any) -> Any:
        key = _real_key(key)
        return _part_of_row(table, position, example.iloc[key], example.index[key])

    def item(key: Any) -> Any:
        if type(key) is slice:
            raise Untraceable("a slice of a row without `iloc`")
        return by_label(key)

    def numbers() -> Any:
        if not _is_numeric(example.dtype):
            raise Untraceable("the values of a row that holds more than numbers")
        return table.numbers(tuple(example.index), example.dtype)[position]

    def read(name: str) -> Any:
        if name in ("iloc", "loc"):
            choose = by_position if name == "iloc" else by_label
            return _Lookup(getattr(example, name), choose, holds=(position,))
        if name in ("values", "to_numpy"):
            return _values(name, numbers)
        return by_label(_label_in(example, example.index, name))

    return _Lookup(example, item, read, (position,))


def _series(table: _Table, name: Any, real: Any) -> _Lookup:
    def item(by_label: bool, key: Any) -> Any:
        return table.cell(name, table.position(key, by_label), real.iloc[0])

    def values() -> Any:
        if _is_numeric(real.dtype):
            return _frozen(table.column(name))
        return _Lookup(real.values, partial(item, False))

    def read(attribute: str) -> Any:
        if attribute in ("iloc", "iat", "loc", "at"):
            return _Lookup(getattr(real, attribute), partial(item, attribute[0] != "i"))
        if attribute == "values" or (attribute == "to_numpy" and _is_numeric(real.dtype)):
            return _values(attribute, values)
        raise Untraceable(f"`Series.{attribute}` has no native form")

    return _Lookup(real, partial(item, True), read)


def _frame(table: _Table) -> _Lookup:
    real = table.real

    def column(name: Any) -> Any:
        if type(name) not in (int, str):
            raise Untraceable("`DataFrame[...]` of anything but one column's name")
        return _series(table, name, real[name])

    def located(indexer: str, key: Any) -> Any:
        row, *columns = key if type(key) is tuple else (key,)
        by_label, columns = indexer[0] != "i", list(map(_real_key, columns))
        position, first = table.position(row, by_label), real.index[0] if by_label else 0
        example = getattr(real, indexer)[(first, *columns) if columns else first]
        name = None if not columns else columns[0] if by_label else real.columns[columns[0]]
        return _part_of_row(table, position, example, name)

    def read(name: str) -> Any:
        if name in ("iloc", "iat", "loc", "at"):
            return _Lookup(getattr(real, name), partial(located, name))
        return real.shape if name == "shape" else column(_label_in(real, real.columns, name))

    return _Lookup(real, column, read)


@adapter
def _captured(sandbox: Admitter, value: Any) -> Proxy | None:
    if type(value).__name__ not in ("DataFrame", "Series") or "pandas" not in sys.modules:
        return None
    if type(value) is not getattr(_pandas(), type(value).__name__):
        return None
    sandbox.assume(partial(_layout_of, value))
    if any(axis.nlevels > 1 for axis in value.axes) or not value.axes[-1].is_unique:
        return None
    table = _Table(sandbox, value)
    return _frame(table) if value.ndim == 2 else _series(table, None, value)
