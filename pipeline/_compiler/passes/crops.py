"""Moves a crop into the op that makes the image, so that only the crop is computed."""

from itertools import islice

import numpy as np

from ..._runtime.core.program import HAS_STEP
from .. import ir
from ..ir import Node, Region, Value, ops
from ..report import Report

_LARGEST_SCANNED = 16 << 20


def _only_slices(node: Node) -> bool:
    return all(code < HAS_STEP for code in node.attrs["codes"])


def slices_to_crops(body: Region, report: Report) -> Region:
    """Turns a slice of a decoded image's rows and columns into a crop."""

    def rule(old: Node, new: Node) -> list[Value] | None:
        if new.op is not ops.INDEX or new.inputs[0].node.op is not ops.DECODE_IMAGE:
            return None
        if not _only_slices(new) or new.attrs["codes"][-1]:
            return None
        image, given, spans = new.inputs[0], iter(new.inputs[1:]), []
        for axis, code in enumerate(new.attrs["codes"][:2]):
            size = Value(new.derive(ops.DIMENSION, image, axis=axis))
            bounds = islice(given, code.bit_count())
            spans.append(new.derive(ops.SLICE_BOUNDS, size, *bounds, code=code).results())
        (top, height), (left, width) = spans
        return new.derive(ops.CROP, image, top, left, height, width).results()

    return ir.rewrite(body, rule)


def _needed_whole(body: Region) -> set[Node]:
    whole: set[Node] = set()
    for path in ir.paths(body):
        whole.update(value.node for value in path)
        cropped: set[Node] = set()
        for node in ir.in_order(path):
            for value in node.operands if node.op is not ops.DIMENSION else ():
                # Two crops would each pay for the entropy decoding.
                if node.op is not ops.CROP or value.node in cropped:
                    whole.add(value.node)
                cropped.add(value.node)
    return whole


def resize_only_crops(body: Region, report: Report) -> Region:
    """Resizes only the part of the image that the crop depends on, which is a crop in turn."""
    whole = _needed_whole(body)

    def size_of(image: Value, axis: int) -> Value:
        if (size := image.shape[axis]) is not None:
            return ir.constant(np.array(size, np.int64))
        return Value(image.node.derive(ops.DIMENSION, image, axis=axis % image.rank))

    def rule(old: Node, new: Node) -> list[Value] | None:
        if old.op not in (ops.CROP, ops.DIMENSION) or old.inputs[0].node in whole:
            return None
        if old.inputs[0].node.op is not ops.RESAMPLE_BYTES:
            return None
        resize = new.inputs[0].node
        image, height, width, box, *earlier_crop = resize.inputs
        if earlier_crop:
            return None
        if old.op is ops.DIMENSION:
            axis = old.attrs["axis"] - image.rank
            return [{-3: height, -2: width}.get(axis) or size_of(image, axis)]
        report.resizes_only_crop = True
        inputs = height, width, box, *new.inputs[1:], size_of(image, -3), size_of(image, -2)
        sources = resize.derive(ops.RESAMPLE_SOURCES, *inputs, filter=resize.attrs["filter"])
        part = Value(resize.derive(ops.CROP, image, *sources.results()))
        return resize.replace(part, *inputs).results()

    return ir.rewrite(body, rule)


def decode_only_crops(body: Region, report: Report) -> Region:
    whole = _needed_whole(body)

    def rule(old: Node, new: Node) -> list[Value] | None:
        if old.op not in (ops.CROP, ops.DIMENSION) or old.inputs[0].node in whole:
            return None
        decode = new.inputs[0].node
        if decode.op is not ops.DECODE_IMAGE or len(decode.inputs) > 1:
            return None
        if old.op is ops.DIMENSION:
            settings = {name: decode.attrs[name] for name in ops.IMAGE_SIZE.attributes}
            sizes = decode.derive(ops.IMAGE_SIZE, *decode.inputs, **settings)
            return [Value(sizes, old.attrs["axis"])]
        report.decodes_only_crop = True
        box, shape = new.inputs[1:], new.types[0].shape[:2]
        return decode.replace(*decode.inputs, *box, shape=shape).results()

    return ir.rewrite(body, rule)


def _is_uniform(value: Value) -> bool:
    """Whether the array is one repeated number."""
    if (array := value.array) is None:
        is_broadcast = value.node.op is ops.BROADCAST and not value.node.inputs[0].shape
        return is_broadcast and not value.dtype.hasobject
    raw = b"" if array.dtype.hasobject or array.nbytes > _LARGEST_SCANNED else array.tobytes()
    return bool(raw) and raw == raw[: array.itemsize] * array.size


def pad_only_crops(body: Region, report: Report) -> Region:
    uses = ir.count_uses(body)

    def rule(old: Node, new: Node) -> list[Value] | None:
        if old.op is not ops.INDEX or not _only_slices(old) or uses[old.inputs[0].node] > 1:
            return None
        padded = new.inputs[0].node
        if padded.op is not ops.CROP_PADDED and not (
            padded.op is ops.ASSIGN and _only_slices(padded) and _is_uniform(padded.inputs[0])
        ):
            return None
        report.pads_only_crop = True
        inputs, codes = padded.inputs + new.inputs[1:], padded.attrs["codes"]
        crops = (*padded.attrs.get("crops", ()), old.attrs["codes"])
        return padded.derive(ops.CROP_PADDED, *inputs, codes=codes, crops=crops).results()

    return ir.rewrite(body, rule)
