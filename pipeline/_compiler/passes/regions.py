"""Moves a slice or a crop into the decoder of a sound or a video, which then gives only that."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from ..._runtime.core.program import HAS_STEP, INTEGER, NEW_AXIS
from .. import ir
from ..ir import Node, Region, Value, ops
from ..report import Report

Spans = dict[int, Sequence[Value]]


def _goes_by_rows(node: Node) -> bool:
    """Whether each place on its first axis depends only on that place of its first input."""
    if node.op is ops.PICK:
        return bool(node.attrs["axis"])
    if node.op.name == "reduce":
        return 0 not in node.attrs["axes"]
    is_elementwise = node.op is ops.ELEMENTWISE and not any(x.rank for x in node.inputs[1:])
    return is_elementwise or node.op is ops.CONTIGUOUS


def _chain_to(value: Value) -> list[Node]:
    """The decoder and the steps from it to `value`, or nothing."""
    chain = [value.node]
    while chain[0].op is not ops.FILL_REGION:
        if not _goes_by_rows(chain[0]):
            return []
        chain.insert(0, chain[0].inputs[0].node)
    return chain


def _size_asked_by(node: Node) -> Value | None:
    """The decoder's input that a DIMENSION equals, if there is one."""
    chain = _chain_to(node.inputs[0]) if node.op is ops.DIMENSION else []
    if not chain or (len(chain) > 1 and node.attrs["axis"]):
        return None
    place: int = node.attrs["axis"] - chain[0].attrs["rank"]
    return chain[0].inputs[place]


def _shared(body: Region) -> set[Node]:
    """The nodes that are results, or that more than one other reads, on some path."""
    shared: set[Node] = set()
    for path in ir.paths(body):
        shared.update(value.node for value in path)
        readers = defaultdict[Node, int](int)
        for node in ir.in_order(path):
            for value in node.operands if _size_asked_by(node) is None else ():
                readers[value.node] += 1
        shared.update(node for node, count in readers.items() if count > 1)
    return shared


def _narrowed(chain: list[Node], spans: Spans) -> Value:
    """`spans` has a start and a size for some of the decoder's axes."""
    inputs, rank = list(chain[0].inputs), chain[0].attrs["rank"]
    for axis, (start, size) in spans.items():
        inputs[axis - 2 * rank], inputs[axis - rank] = start, size
    value = Value(chain[0].replace(*inputs))
    for node in chain[1:]:
        value = Value(node.replace(value, *node.inputs[1:]))
    return value


def _with_slices_moved(index: Node, chain: list[Node]) -> Value | None:
    decoder, bounds, rank = chain[0], iter(index.inputs[1:]), chain[0].attrs["rank"]
    spans: Spans = {}
    codes, kept, axis = list[int](), list[Value](), 0
    for code in index.attrs["codes"]:
        own = list(islice(bounds, {INTEGER: 1, NEW_AXIS: 0}.get(code, code.bit_count())))
        may_move = 0 < code < HAS_STEP and (not axis or len(chain) == 1)
        if may_move and index.inputs[0].shape[axis] is None:
            size = decoder.inputs[axis - rank]
            spans[axis] = index.derive(ops.SLICE_BOUNDS, size, *own, code=code).results()
            codes.append(0)
        else:
            codes.append(code)
            kept += own
        axis += code != NEW_AXIS
    if not spans:
        return None
    part = _narrowed(chain, spans)
    return Value(index.replace(part, *kept, codes=tuple(codes))) if any(codes) else part


def fill_only_crops(body: Region, report: Report) -> Region:
    shared = _shared(body)

    def rule(old: Node, new: Node) -> list[Value] | None:
        if old.op is ops.DIMENSION:
            return None if _size_asked_by(old) is None else [_size_asked_by(new) or Value(new)]
        if old.op not in (ops.INDEX, ops.CROP) or not (before := _chain_to(old.inputs[0])):
            return None
        if not shared.isdisjoint(before):
            return None
        chain, part = _chain_to(new.inputs[0]), None
        if old.op is ops.INDEX:
            part = _with_slices_moved(new, chain)
        elif len(chain) == 1 and chain[0].attrs["rank"] == 4:  # the function checks that it fits
            _, top, left, height, width = new.inputs
            part = _narrowed(chain, {1: (top, height), 2: (left, width)})
        report.decodes_only_crop |= part is not None
        return None if part is None else [part]

    return ir.rewrite(body, rule)
