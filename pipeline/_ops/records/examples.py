"""Parses `tf.train.Example` and `SequenceExample`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import FLOAT32, INT64
from ..._compiler.frontend.state import Untraceable, current_path, traceable
from ..._compiler.frontend.tracer import shape_of
from ..._compiler.ir import Op, TensorType, ops
from ..._runtime.core import leaves
from ..._types.spec import DType, Shape, as_dtype, as_shape
from ..text.common import as_strings, one_string

_FEATURE_LIST = Op(
    "feature_list", lambda record, **_: TensorType(leaves.STRING, [None]), ("key", "may_be_missing")
)
_PARSE_FEATURE = replace(ops.PARSE_EXAMPLE, name="parse_feature")
#: In the order of a Feature's fields, which are numbered from 1.
_LIST_DTYPES = (leaves.STRING, FLOAT32, INT64)
#: The parser's modes, which csrc/kernels/records/parse_example.c describes.
_FIXED, _OPEN, _COUNT = range(3)


class FixedLenFeature(NamedTuple):
    """A feature of one shape. `dtype` is `bytes`, float32 or int64.

    A missing one is `default_value`, which must fill that shape; without one it raises `DataError`.

    >>> features = {"size": io.FixedLenFeature((2,), np.int64, default_value=[0, 0])}
    >>> io.parse_single_example(io.encode_example({}), features)
    {'size': array([0, 0])}
    """

    shape: Any
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature of any length, which is parsed as a 1-D array. A missing one is empty.

    `dtype` is `bytes`, float32 or int64. Over a batch or the steps of a sequence it is an `object`
    array of arrays, made in Python.

    >>> record = io.encode_example({"ids": [4, 5, 6]})
    >>> io.parse_single_example(record, {"ids": io.VarLenFeature(np.int64)})
    {'ids': array([4, 5, 6])}
    """

    dtype: Any


class FixedLenSequenceFeature(NamedTuple):
    """Any number of values of one shape, along a first axis. `dtype` is `bytes`, float32 or int64.

    In a batch they are padded with the scalar `default_value`, or else with 0 or `b""`. With
    `allow_missing`, which an Example needs, a missing one is empty.

    >>> records = [io.encode_example({"ids": ids}) for ids in ([1, 2], [3])]
    >>> feature = io.FixedLenSequenceFeature((), np.int64, allow_missing=True)
    >>> io.parse_example(records, {"ids": feature})["ids"]
    array([[1, 2],
           [3, 0]])
    """

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class _FeatureRequest(NamedTuple):
    key: str
    mode: int
    dtype: DType
    shape: Shape
    #: The default, or the padding.
    fallback: Any


def _default(key: str, given: Any, dtype: DType, shape: Shape) -> Any:
    default = leaves.as_array(list(given) if isinstance(given, tuple) else given)
    if (
        default is None
        or default.size != np.prod(shape)  # type: ignore[arg-type]
        or default.dtype.hasobject != dtype.hasobject
        or not np.can_cast(default.dtype, dtype, "same_kind")
    ):
        raise ValueError(
            f"the default_value of {key!r} is not {dtype} of shape {shape}: got {given!r}"
        )
    return default.astype(dtype).reshape(shape)


def _request_for(key: Any, feature: Any) -> _FeatureRequest:
    if not isinstance(key, str):
        raise TypeError(f"a feature's name must be a str, got {key!r}")
    if not isinstance(feature, FixedLenFeature | VarLenFeature | FixedLenSequenceFeature):
        raise TypeError(
            f"features[{key!r}] must be a FixedLenFeature, VarLenFeature or "
            f"FixedLenSequenceFeature, got {feature!r}"
        )
    dtype = as_dtype(feature.dtype)
    if dtype not in _LIST_DTYPES:
        raise TypeError(f"features[{key!r}] must be bytes, float32 or int64, got {feature.dtype!r}")
    shape, given = as_shape(getattr(feature, "shape", ())), getattr(feature, "default_value", None)
    is_fixed = isinstance(feature, FixedLenFeature)
    if None in shape or len(shape) + (not is_fixed) > leaves.MAX_RANK:
        raise ValueError(f"features[{key!r}] needs a fixed shape, got {shape!r}")
    if is_fixed:
        default = None if given is None else _default(key, given, dtype, shape)
        return _FeatureRequest(key, _FIXED, dtype, shape, default)
    padding = (b"" if dtype.hasobject else 0) if given is None else given
    return _FeatureRequest(key, _OPEN, dtype, (None, *shape), _default(key, padding, dtype, ()))


def _parse(op: Op, records: Any, wanted: list[_FeatureRequest]) -> list[Any]:
    inputs, features = [records], []
    for key, mode, dtype, shape, fallback in wanted:
        position, field = -1 if fallback is None else len(inputs), 1 + _LIST_DTYPES.index(dtype)
        inputs += [] if fallback is None else [fallback]
        dtype, shape = (INT64, ()) if mode == _COUNT else (dtype, shape)
        features.append(ops.Feature(key.encode(), position, field, mode, dtype, shape))
        if len(shape_of(records) + shape) > leaves.MAX_RANK:
            raise ValueError(f"features[{key!r}] would have over {leaves.MAX_RANK} dimensions")
    return call(op, *inputs, features=tuple(features))


def _unpadded(op: Op, records: Any, wanted: _FeatureRequest, padded: Any) -> Any:
    if current_path() is not None:
        raise Untraceable(
            "a VarLenFeature of several records is ragged; FixedLenSequenceFeature pads"
        )
    counts = _parse(op, records, [wanted._replace(mode=_COUNT)])[0]
    return leaves.object_array([row[:n].copy() for row, n in zip(padded, counts)], counts.shape)


def _parse_features(records: Any, features: Any) -> dict[str, Any]:
    if not isinstance(features, Mapping) or not features:
        raise ValueError(f"features must be a dict that is not empty, got {features!r}")
    wanted = [_request_for(key, feature) for key, feature in features.items()]
    for key, feature in features.items():
        if not getattr(feature, "allow_missing", True):
            raise ValueError(f"in an Example, features[{key!r}] needs allow_missing=True")
    parsed = dict(zip(features, _parse(ops.PARSE_EXAMPLE, records, wanted)))
    for one in wanted if shape_of(records) else ():
        if isinstance(features[one.key], VarLenFeature):
            parsed[one.key] = _unpadded(ops.PARSE_EXAMPLE, records, one, parsed[one.key])
    return parsed


def _records(serialized: Any) -> Any:
    records = as_strings("serialized", serialized)
    if len(shape := shape_of(records)) > 1:
        raise ValueError(f"serialized must be one record or a vector of them, got shape {shape}")
    return records


@traceable
def parse_single_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """The named features of a serialized `tf.train.Example`, as a dict.

    `features` maps each name to a `FixedLenFeature`, `VarLenFeature` or `FixedLenSequenceFeature`.

    >>> record = io.encode_example({"label": 3, "name": "cat"})
    >>> io.parse_single_example(record, {"name": io.FixedLenFeature((), bytes)})
    {'name': b'cat'}
    """
    return _parse_features(one_string("serialized", serialized), features)


@traceable
def parse_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """As `parse_single_example`, for one record or a batch, which gives each feature a first axis.

    Parsing before `batch` is about as fast.

    >>> records = [io.encode_example({"label": label}) for label in (3, 5)]
    >>> io.parse_example(records, {"label": io.FixedLenFeature((), np.int64)})
    {'label': array([3, 5])}
    """
    return _parse_features(_records(serialized), features)


def _parse_list(record: Any, key: str, feature: Any) -> Any:
    if not isinstance(feature, FixedLenSequenceFeature | VarLenFeature):
        raise TypeError(
            f"sequence_features[{key!r}] must be a FixedLenSequenceFeature or VarLenFeature, "
            f"got {feature!r}"
        )
    wanted, may_be_missing = (
        _request_for(key, feature),
        bool(getattr(feature, "allow_missing", True)),
    )
    (steps,) = call(_FEATURE_LIST, record, key=key.encode(), may_be_missing=may_be_missing)
    if isinstance(feature, VarLenFeature):
        return _unpadded(_PARSE_FEATURE, steps, wanted, _parse(_PARSE_FEATURE, steps, [wanted])[0])
    step = _FeatureRequest(key, _FIXED, wanted.dtype, wanted.shape[1:], None)
    return _parse(_PARSE_FEATURE, steps, [step])[0]


@traceable
def parse_single_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The context and the lists of a serialized `tf.train.SequenceExample`, as two dicts.

    `context_features` is as for `parse_single_example`. Each of `sequence_features` is a
    `FixedLenSequenceFeature` with the shape of one step, or a `VarLenFeature`. Steps are a list's
    first axis.

    >>> record = io.encode_sequence_example({}, {"steps": [[1], [2]]})
    >>> steps = {"steps": io.FixedLenSequenceFeature((), np.int64)}
    >>> io.parse_single_sequence_example(record, None, steps)
    ({}, {'steps': array([1, 2])})
    """
    if not context_features and not sequence_features:
        raise ValueError("give context_features, sequence_features, or both")
    record = one_string("serialized", serialized)
    lists = {key: _parse_list(record, key, f) for key, f in (sequence_features or {}).items()}
    return _parse_features(record, context_features) if context_features else {}, lists


@traceable
def parse_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """As `parse_single_sequence_example`, for a batch. It runs as Python.

    It returns three dicts: the context, the lists, and the number of steps that each
    `FixedLenSequenceFeature` had before it was padded.

    >>> records = [io.encode_sequence_example({}, {"steps": s}) for s in ([[1], [2]], [[3]])]
    >>> steps = {"steps": io.FixedLenSequenceFeature((), np.int64)}
    >>> io.parse_sequence_example(records, None, steps)[1]["steps"]
    array([[1, 2],
           [3, 0]])
    """
    if current_path() is not None:
        raise Untraceable("use `parse_single_sequence_example`, and then `padded_batch`")
    records, lists, lengths = _records(serialized), {}, {}
    for key, feature in (sequence_features or {}).items():
        rows = [_parse_list(record, key, feature) for record in records.ravel()]
        if isinstance(feature, VarLenFeature):
            lists[key] = leaves.object_array(rows, records.shape)[()]
            continue
        wanted, sizes = _request_for(key, feature), np.array(list(map(len, rows)), np.int64)
        shape: Any = (sizes.max(initial=0), *wanted.shape[1:])
        padded = np.full((len(rows), *shape), wanted.fallback, wanted.dtype)
        for into, row in zip(padded, rows):
            into[: len(row)] = row
        lists[key] = padded.reshape(records.shape + shape)
        lengths[key] = sizes.reshape(records.shape)[()]
    return _parse_features(records, context_features) if context_features else {}, lists, lengths
