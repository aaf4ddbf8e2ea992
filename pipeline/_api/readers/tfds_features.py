"""How TensorFlow Datasets stores each feature in an Example, and how to get it back."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import DataError
from ..._base.stored_names import stored_as
from ..._compiler.frontend.control.each import for_each
from ..._compiler.frontend.state import Untraceable, current_path, traceable
from ..._ops.image.decoding import decode_image
from ..._ops.records.examples import FixedLenFeature, FixedLenSequenceFeature, parse_single_example
from ..._ops.records.tensors import decode_raw
from ..._runtime.core import leaves
from ..._types.spec import Shape, as_dtype


@stored_as("Leaf")
class Leaf(NamedTuple):
    path: tuple[str, ...]
    #: The length of each Sequence that it lies in.
    outer: Shape
    shape: Shape
    dtype: str
    #: "none", "image", "bytes" or "zlib".
    encoding: str = "none"
    is_optional: bool = False
    is_label: bool = False


def _shape(feature: Mapping[str, Any]) -> Shape:
    return tuple(
        None if int(n) < 0 else int(n) for n in feature.get("shape", {}).get("dimensions", ())
    )


def leaves_of(feature: Mapping[str, Any], path: tuple[str, ...], outer: Shape) -> Iterator[Leaf]:
    own: Any
    kind, own = next(((k, v) for k, v in feature.items() if k != "pythonClassName"), ("", {}))
    leaf = Leaf(path, outer, _shape(own), own.get("dtype", "string"))
    if kind == "featuresDict":
        for name, member in sorted(own.get("features", {}).items()):
            yield from leaves_of(member, (*path, name), outer)
    elif kind == "sequence":
        length = int(own.get("length", 0))
        yield from leaves_of(own["feature"], path, (*outer, length if length > 0 else None))
    elif kind == "translation" and own.get("variableLanguagesPerExample"):
        for name in ("language", "translation"):
            yield leaf._replace(path=(*path, name), outer=(*outer, None))
    elif kind == "translation":
        yield from (leaf._replace(path=(*path, name)) for name in sorted(own["languages"]))
    elif kind == "classLabel":
        yield leaf._replace(dtype="int64", is_label=True)
    elif kind == "image":
        yield leaf._replace(encoding="image")
    elif kind == "video":
        yield leaf._replace(outer=(*outer, leaf.shape[0]), shape=leaf.shape[1:], encoding="image")
    elif kind == "text" or own.get("lazyDecode"):
        yield leaf._replace(shape=(), dtype="string")
    elif kind in ("tensor", "audio", "boundingBox"):
        yield leaf._replace(
            encoding=own.get("encoding", "none").lower(), is_optional=own.get("optional", False)
        )
    else:
        name, made_by = "/".join(path), feature.get("pythonClassName")
        raise DataError(f"feature {name!r} is a {made_by}, which needs its own code; see columns=")


def _dtype(name: str) -> np.dtype[Any]:
    if name in ("string", "str", "object"):
        return leaves.STRING
    return as_dtype(name.replace("bfloat16", "float32"))


def _absent_value(dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "iuf":
        return (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).min
    return b"" if dtype.hasobject else 0


@stored_as("_Stored")
class _Stored(NamedTuple):
    name: str
    shape: Shape
    dtype: np.dtype[Any]
    is_optional: bool = False

    def feature(self) -> Any:
        kind: Any = {"O": self.dtype, "f": np.float32}.get(self.dtype.kind, np.int64)
        if None in self.shape:
            return FixedLenSequenceFeature([n for n in self.shape if n is not None], kind, True)
        absent = np.full(self.shape, _absent_value(self.dtype), kind) if self.is_optional else None  # type: ignore[type-var]
        return FixedLenFeature(self.shape, kind, absent)

    def value(self, parsed: Mapping[str, Any]) -> Any:
        value = parsed[self.name]
        if None in self.shape[1:]:
            value = value.reshape([-1 if n is None else n for n in self.shape])
        return value if self.dtype.hasobject else value.astype(self.dtype)


def _is_ragged(leaf: Leaf) -> bool:
    return len(leaf.outer) > 1 and None in leaf.outer


def _storage(leaf: Leaf) -> tuple[list[_Stored], list[_Stored]]:
    """Its values, and their shapes if those are stored; and a ragged one's lengths."""
    name, is_ragged = "/".join(leaf.path), _is_ragged(leaf)
    parts = [_Stored(name, leaf.shape, _dtype(leaf.dtype), leaf.is_optional)]
    if leaf.encoding != "none":
        parts = [_Stored(name, (), leaves.STRING, leaf.is_optional)]
    if leaf.encoding != "image" and leaf.shape.count(None) > 1:
        shapes = _Stored(f"{name}/shape", (len(leaf.shape),), np.dtype(np.int64))
        parts = [parts[0]._replace(name=f"{name}/value"), shapes]
    if not is_ragged:
        return [part._replace(shape=leaf.outer + part.shape) for part in parts], []
    levels = (f"{parts[0].name}/ragged_row_lengths_{at}" for at in range(len(leaf.outer) - 1))
    flat = [p._replace(name=f"{p.name}/ragged_flat_values", shape=(None, *p.shape)) for p in parts]
    return flat, [_Stored(level, (None,), np.dtype(np.int64)) for level in levels]


def _image(leaf: Leaf, file: Any) -> Any:
    if leaf.dtype == "float32":  # each is spread over the four channels of a PNG
        pixels = decode_image(file, 4).view(np.float32)
    else:
        pixels = decode_image(file, leaf.shape[-1], leaf.dtype)
    return pixels if None in leaf.shape else pixels.reshape(leaf.shape)


def _tensor(leaf: Leaf, data: Any, shape: Any = None) -> Any:
    if leaf.encoding == "zlib":
        _leave_to_python("a tensor compressed with zlib")
        data = zlib.decompress(data)
    values = decode_raw(data, leaf.dtype)
    sizes = [-1 if n is None else n for n in leaf.shape] if shape is None else list(shape)
    return values.reshape(sizes)


def _leave_to_python(what: str) -> None:
    if current_path() is not None:
        raise Untraceable(what)


def _for_items(decode: Callable[..., Any], leaf: Leaf, depth: int, *stored: Any) -> Any:
    if not depth:
        return decode(leaf, *stored)
    each = partial(_for_items, decode, leaf, depth - 1)
    if current_path() is not None and len(stored) == 1:
        return for_each(each, stored[0])
    _leave_to_python("a sequence of tensors with shapes of their own")
    items = list(map(each, *stored))
    if len({item.shape for item in items}) > 1:
        return leaves.object_array(items, (len(items),))
    blank = np.empty((0,) * depth + tuple(n or 0 for n in leaf.shape), leaf.dtype)
    return np.stack(items) if items else blank


def _value(leaf: Leaf, parsed: Mapping[str, Any], decodes: bool) -> Any:
    parts, levels = _storage(leaf)
    value, *shapes = (part.value(parsed) for part in parts)
    if leaf.encoding != "none" and decodes:
        decode = _image if leaf.encoding == "image" else _tensor
        value = _for_items(decode, leaf, len(parts[0].shape), value, *shapes)
    for level in reversed(levels):
        _leave_to_python("a Sequence inside a Sequence, which is ragged")
        rows = np.split(value, level.value(parsed).cumsum())[:-1]
        value = leaves.object_array(rows, (len(rows),))
    return value


def _pick(example: Any, keys: Any) -> Any:
    if isinstance(keys, dict):
        return {name: _pick(example, key) for name, key in keys.items()}
    return example[keys] if isinstance(keys, str) else tuple(_pick(example, key) for key in keys)


@traceable
@stored_as("decode_example")
def decode_example(wanted: Any, left_encoded: Any, supervised_keys: Any, record: Any) -> Any:
    stored = (part for leaf in wanted for parts in _storage(leaf) for part in parts)
    parsed = parse_single_example(record, {part.name: part.feature() for part in stored})
    example: dict[str, Any] = {}
    for leaf in wanted:
        holder = example
        for name in leaf.path[:-1]:
            holder = holder.setdefault(name, {})
        holder[leaf.path[-1]] = _value(leaf, parsed, "/".join(leaf.path) not in left_encoded)
    return example if supervised_keys is None else _pick(example, supervised_keys)
