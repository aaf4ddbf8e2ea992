"""The ops that the passes know. Any other op is declared beside the code that emits it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core.program import HAS_START, HAS_STEP, HAS_STOP, INTEGER, NEW_AXIS
from ..._types.spec import DType, Shape
from .graph import Op, Region, Return, Value
from .types import SIZE, Dim, Symbol, TensorType, broadcast_dims, common_type


class Loop(NamedTuple):
    """A function with the signature of a ufunc's inner loop."""

    name: str
    address: int
    data: int = 0
    #: Which one, for a loop with two results.
    result: int = 0
    #: For a loop of csrc/kernels/array/arithmetic.c.
    operators: tuple[int, ...] = ()


class Stream(NamedTuple):
    """Which random numbers a node draws."""

    has_own_seed: bool
    #: Added to the node's first input, to number the draw.
    draw: int
    #: The position of its function, among those fused into one program.
    stage: int = 0
    #: Whether it stands for a draw from another library's generator, whose state keys it.
    is_translated: bool = False

    @property
    def key(self) -> int:
        """Its place among the keys, of which each stage has three."""
        return 3 * self.stage + (2 if self.is_translated else self.has_own_seed)


class Feature(NamedTuple):
    """One result of a parser. The `parse_example` kernel describes the first four fields."""

    key: bytes
    default_input: int
    field: int
    mode: int
    dtype: DType
    shape: Shape


def same_type(first: Value, *others: Value, **attrs: Any) -> TensorType:
    return first.type


def as_dims(sizes: Iterable[Value]) -> list[Dim | None]:
    """What is known of the sizes that these int64 scalars hold."""
    dims: list[Dim | None] = []
    for size in sizes:
        if size.dtype != SIZE.dtype or size.dims:
            raise TypeError(f"a size must be one int64, got {size.dtype} of shape {size.shape}")
        if size.node.op is DIMENSION:
            dims.append(size.node.inputs[0].dims[size.node.attrs["axis"]])
        else:
            number = size.constant_int()
            dims.append(None if number is None or number < 0 else number)
    return dims


def resized_type(dtype: DType, image: Value, height: Value, width: Value) -> TensorType:
    return TensorType(dtype, (*image.dims[:-3], *as_dims([height, width]), image.dims[-1]))


def parsed_types(records: Value, *defaults: Value, features: Sequence[Feature]) -> list[TensorType]:
    return [TensorType(feature.dtype, records.dims + feature.shape) for feature in features]


def parser_parameters(features: Sequence[Feature]) -> tuple[Any, ...]:
    return tuple(feature[:4] for feature in features)


def _sliced_size(size: Dim, code: int, bounds: Iterator[Value]) -> Dim | None:
    flags = (HAS_STEP, HAS_START, HAS_STOP)
    parts = {flag: next(bounds).constant_int() for flag in flags if code & flag}
    if parts in ({}, {HAS_STEP: -1}):
        return size
    if isinstance(size, Symbol) or None in parts.values() or parts.get(HAS_STEP) == 0:
        return None
    return len(range(size)[parts.get(HAS_START) : parts.get(HAS_STOP) : parts.get(HAS_STEP)])


def _indexed_type(array: TensorType, codes: Sequence[int], bounds: Iterator[Value]) -> TensorType:
    sizes, dims = iter(array.dims), []
    for code in codes:
        if code == INTEGER:
            next(sizes), next(bounds)
        else:
            dims.append(1 if code == NEW_AXIS else _sliced_size(next(sizes), code, bounds))
    return TensorType(array.dtype, dims)


def _picked_type(array: Value, index: Value, axis: int) -> TensorType:
    return TensorType(array.dtype, array.dims[:axis] + array.dims[axis + 1 :])


def _gathered_type(array: Value, *indices: Value, axis: int) -> TensorType:
    chosen = broadcast_dims([index.dims for index in indices])
    return TensorType(
        array.dtype, (*array.dims[:axis], *chosen, *array.dims[axis + len(indices) :])
    )


def _padded_crop_type(
    padding: Value, part: Value, *bounds: Value, codes: Sequence[int], crops: Sequence[Any]
) -> TensorType:
    result, remaining = padding.type, iter(bounds)
    _indexed_type(result, codes, remaining)  # skips the bounds of the assignment
    for crop in crops:
        result = _indexed_type(result, crop, remaining)
    return result


def _decoded_type(*inputs: Value, channels: int, wide: bool, shape: Shape, **_: Any) -> TensorType:
    return TensorType(np.dtype(np.uint16 if wide else np.uint8), (*shape, channels or None))


def _resampled_type(image: Value, *others: Value, **_: Any) -> TensorType:
    return resized_type(image.dtype, image, *(others[5:7] or others[:2]))


def _elementwise_type(*operands: Value, loop: Loop, dtype: DType) -> TensorType:
    types = [node.types[slot] for node, slot in operands]
    dims = broadcast_dims([each.dims for each in types])
    is_unchanged = dims is types[0].dims and dtype is types[0].dtype
    return types[0] if is_unchanged else TensorType(dtype, dims)


def _switch_types(index: Value, *cases: Region) -> list[TensorType]:
    returned = (case.values for case in cases if isinstance(case, Return))
    return [common_type([value.type for value in values]) for values in zip(*returned)]


#: Runs only the region that its input numbers, and gives what that region returns.
SWITCH = Op("switch", _switch_types, has_kernel=False)
#: Runs its region for as long as the first of its variables is true. Its inputs are their first
#: values, the region returns their next ones, and its results are their last. `label` names it.
WHILE = Op(
    "while",
    lambda *_, label, types: [TensorType(dtype, shape) for dtype, shape in types],
    ("label", "types"),
)
#: In the region of the `while` that has this label: one of its variables.
CARRIED = Op(
    "carried",
    lambda label, number, dtype, shape: TensorType(dtype, shape),
    ("label", "number", "dtype", "shape"),
    has_kernel=False,
)
ELEMENTWISE = Op("elementwise", _elementwise_type, ("loop", "dtype"))
#: True, once its input has been computed.
EVALUATED = Op("evaluated", lambda value: TensorType(np.dtype(bool)))
DIMENSION = Op("dimension", lambda array, axis: SIZE, ("axis",))
GATHER = Op("gather", _gathered_type, ("axis",))

CONTIGUOUS = Op("contiguous", same_type, is_view=True)
BROADCAST = Op("broadcast", lambda x, *sizes: TensorType(x.dtype, as_dims(sizes)), is_view=True)
CROP = Op("crop", lambda x, top, left, *size: resized_type(x.dtype, x, *size), is_view=True)
FLIP_IF = Op("flip_if", same_type, ("axis",), is_view=True)
PICK = Op("pick", _picked_type, ("axis",), is_view=True)
TRANSPOSE = Op(
    "transpose",
    lambda array, axes: TensorType(array.dtype, [array.dims[axis] for axis in axes]),
    ("axes",),
    is_view=True,
)

# csrc/kernels/array/index.h describes the codes, and the bounds that each takes.
INDEX = Op(
    "index",
    lambda array, *bounds, codes: _indexed_type(array.type, codes, iter(bounds)),
    ("codes",),
    is_view=True,
    parameters=lambda codes: (len(codes), codes),
)
ASSIGN = Op(
    "assign",
    same_type,
    ("codes",),
    updates_input=True,
    parameters=lambda codes: (1, len(codes), codes),
)
SLICE_BOUNDS = Op("slice_bounds", lambda size, *bounds, code: [SIZE] * 2, ("code",))
CROP_PADDED = Op(
    "crop_padded",
    _padded_crop_type,
    ("codes", "crops"),
    parameters=lambda codes, crops: (len(crops), codes, crops),
)

RESIZE_BILINEAR = Op("resize_bilinear", lambda *inputs: resized_type(np.dtype(np.float32), *inputs))
IMAGE_SIZE = Op(
    "image_size",
    lambda contents, **_: [SIZE] * 3,
    ("channels", "wide", "jpeg", "max_pixels", "raw_indices"),
)
#: Further inputs, if any, are the box to decode. `shape` is the result's height and width.
DECODE_IMAGE = Op("decode_image", _decoded_type, (*IMAGE_SIZE.attributes, "shape"))
# csrc/kernels/image/resample_bytes.c describes the inputs of these two.
RESAMPLE_BYTES = Op("resample_bytes", _resampled_type, ("filter", "width_first"))
RESAMPLE_SOURCES = Op("resample_sources", lambda *inputs, filter: [SIZE] * 4, ("filter",))
PARSE_EXAMPLE = Op("parse_example", parsed_types, ("features",), parameters=parser_parameters)


def filled_type(*inputs: Value, callback: Any, rank: int) -> TensorType:
    return TensorType(callback.target_dtype, as_dims(inputs[len(inputs) - rank :]))


#: A Python function fills a box of an array that it could compute whole. The last inputs are the
#: box's first index on each axis, and then its sizes.
FILL_REGION = Op("python_fill_region", filled_type, ("callback", "rank"))
