"""Fuses the mirroring and the normalising that follow a padded crop of an image into it."""

import numpy as np

from .. import ir
from ..ir import Node, Op, Region, TensorType, Value, ops
from ..report import Report
from .flips import flips_of

_WIDTH, _MOST_CHANNELS = 1, 4
#: Where the condition is among its inputs. The two operands follow.
_MIRRORS = -3


def _fused_type(*inputs: Value, loop: ops.Loop, **slices: object) -> TensorType:
    crop = ops.CROP_PADDED.type_rule(*inputs[:_MIRRORS], **slices)
    assert isinstance(crop, TensorType)
    return TensorType(np.dtype(np.float32), crop.dims)


_FUSED = Op(
    "crop_padded_fused",
    _fused_type,
    ("codes", "crops", "loop"),
    parameters=lambda codes, crops, loop: (len(crops), codes, crops, loop.operators),
)


def _is_per_channel(operand: Value, channels: int) -> bool:
    fits = operand.shape[-1:] in [(), (1,), (channels,)] and not set(operand.shape[:-1]) - {1}
    return operand.memory is not None and operand.rank <= 3 and fits


def _fused(step: Node) -> Node | None:
    (image, *operands), loop = step.inputs, step.attrs["loop"]
    is_normalising = loop.name.startswith("astype(float32), ") and step.types[0].dtype == np.float32
    if not is_normalising or image.dtype != np.uint8 or image.rank != 3:
        return None
    channels, mirrors = image.shape[-1], ir.constant(np.array(False))
    if not channels or channels > _MOST_CHANNELS:
        return None
    if not all(_is_per_channel(operand, channels) for operand in operands):
        return None
    if image.node.op in (ops.FLIP_IF, ops.INDEX):
        if list(flips := flips_of(image.node) or {}) != [_WIDTH]:
            return None
        image, mirrors = image.node.inputs[0], flips[_WIDTH]
    if (crop := image.node).op is not ops.CROP_PADDED:
        return None
    return step.derive(_FUSED, *crop.inputs, mirrors, *operands, **crop.attrs, loop=loop)


def _mirrored_if(condition: Value, then: Value, otherwise: Value) -> Value | None:
    """One value for both, if all that they differ in is that the first is mirrored."""
    if then == otherwise:
        return then
    if then.node.op is not _FUSED or then.node.inputs[_MIRRORS] != ir.constant(np.array(True)):
        return None

    def with_mirroring(mirrors: Value) -> Value:
        inputs = then.node.inputs
        return Value(then.node.replace(*inputs[:_MIRRORS], mirrors, *inputs[_MIRRORS + 1 :]))

    is_alike = with_mirroring(ir.constant(np.array(False))) == otherwise
    return with_mirroring(condition) if is_alike else None


def _without_branches(region: Region) -> Region:
    """One call then writes all of a batch's rows, in their order."""
    if not isinstance(region, ir.If):
        return region
    then, otherwise = _without_branches(region.then), _without_branches(region.otherwise)
    if isinstance(then, ir.Return) and isinstance(otherwise, ir.Return) and then != otherwise:
        pairs = zip(then.values, otherwise.values)
        merged = [value for pair in pairs if (value := _mirrored_if(region.condition, *pair))]
        if len(merged) == len(then.values):
            return ir.Return(tuple(merged))
    return ir.If(region.condition, then, otherwise)


def fuse_into_padded_crops(body: Region, report: Report) -> Region:
    def rule(old: Node, new: Node) -> list[Value] | None:
        if new.op is not ops.ELEMENTWISE or (fused := _fused(new)) is None:
            return None
        report.fused_loops += (tuple(new.attrs["loop"].name.split(", ")),)
        return fused.results()

    return _without_branches(ir.rewrite(body, rule))
