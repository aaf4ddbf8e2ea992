"""Folds a chain of elementwise steps on a uint8 image into a table of its 256 results."""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.core import program
from .. import ir
from ..ir import Node, Op, Region, TensorType, Value, ops
from ..report import Report
from .combine import AS_LEVELS

_CHANNEL_TABLES = Op("channel_tables", lambda image, tables: TensorType(tables.dtype, image.dims))
_LEVELS = np.arange(256, dtype=np.uint8)
_MOST_CHANNELS = 4
#: A smaller image would not repay the work of its table.
_FEWEST_VALUES = 16_384
#: Costs are in steps on float32, such as an addition.
_COSTS = {"divide": 2, "astype": 0.5}
_QUICK = "add subtract multiply divide astype clip maximum minimum where rint floor".split()  # noqa: SIM905
_SLOW_STEP, _BYTE_TABLE, _CHANNEL_TABLE = 8, 7, 5


class _Chain(NamedTuple):
    source: Value
    #: In order. The last gives the result.
    steps: tuple[Node, ...]
    #: Whether an operand differs among the channels, which come first.
    is_by_channel: bool


def _is_image(value: Value) -> bool:
    is_large = None in value.shape or math.prod(value.shape) >= _FEWEST_VALUES  # type: ignore[arg-type]
    return value.dtype == np.uint8 and value.rank >= 2 and is_large


def _is_lookup(node: Node) -> bool:
    return node.op is ops.GATHER and len(node.inputs) == 2 and node.inputs[0].shape == (256,)


def _is_per_channel(operand: Value, source: Value) -> bool:
    return source.rank == 3 and operand.shape == (source.shape[0] or -1, 1, 1)


def _extended(node: Node, chains: dict[Node, _Chain]) -> _Chain | None:
    if _is_lookup(node) and _is_image(index := node.inputs[1]):
        index = index.node.inputs[0] if index.node.op is ops.CONTIGUOUS else index
        before = chains.get(index.node, _Chain(index, (), False))
        return None if before.is_by_channel else before._replace(steps=(*before.steps, node))
    if node.op is not ops.ELEMENTWISE:
        return None
    varying = [x for x in node.inputs if x.node in chains or _is_image(x)]
    parts = [chains.get(x.node, _Chain(x, (), False)) for x in varying]
    if len({part.source for part in parts}) != 1:
        return None
    source = parts[0].source
    others = [x for x in node.inputs if x not in varying and set(x.shape) - {1}]
    if len(node.types[0].shape) != source.rank or not all(
        _is_per_channel(x, source) for x in others
    ):
        return None
    steps = dict.fromkeys(step for part in parts for step in part.steps)
    return _Chain(source, (*steps, node), bool(others) or any(part.is_by_channel for part in parts))


def _cost(step: Node) -> float:
    if step.op is ops.GATHER:
        return _BYTE_TABLE
    name, dtype = step.attrs["loop"].name.partition("(")[0], step.types[0].dtype
    is_quick = name in _QUICK or (
        dtype.kind != "f" and "divide" not in name and name != "remainder"
    )
    return (_COSTS.get(name, 1) if is_quick else _SLOW_STEP) * dtype.itemsize / 4


def _table(chain: _Chain, levels: Value, renewed: dict[Value, Value]) -> Value:
    """The chain's steps, applied to `levels`."""
    known = {chain.source: levels}

    def operand(value: Value) -> Value:
        inner = value.node.inputs[0] if value.node.op is ops.CONTIGUOUS else value
        return known.get(value) or known.get(inner) or renewed[value]

    for step in chain.steps:
        known[Value(step)] = Value(step.replace(*map(operand, step.inputs)))
    return known[Value(chain.steps[-1])]


def _looked_up(chain: _Chain, renewed: dict[Value, Value]) -> Value | None:
    last, source, cost = chain.steps[-1], renewed[chain.source], sum(map(_cost, chain.steps))
    channels, dtype = source.shape[0], last.types[0].dtype
    if source.rank == 3 and channels and channels <= _MOST_CHANNELS and dtype == np.float32:
        if cost <= _CHANNEL_TABLE:
            return None
        tables = _table(chain, ir.constant(np.tile(_LEVELS, (channels, 1, 1))), renewed)
        return Value(last.derive(_CHANNEL_TABLES, source, tables))
    if chain.is_by_channel or cost <= _BYTE_TABLE * (1 if dtype.itemsize == 1 else 2):
        return None
    table = _table(chain, ir.constant(_LEVELS), renewed)
    while table.rank > 1:
        table = Value(last.derive(ops.PICK, table, ir.constant(np.array(0)), axis=0))
    return Value(last.derive(ops.GATHER, table, Value(last.derive(ops.CONTIGUOUS, source)), axis=0))


def fold_point_ops(body: Region, report: Report) -> Region:
    nodes, chains = ir.nodes_of(body), dict[Node, _Chain]()
    for node in nodes:
        if chain := _extended(node, chains):
            chains[node] = chain
    # Only a chain that something else reads is folded, and not each of its beginnings.
    readers = (node for node in nodes if node not in chains)
    ends = {value.node for node in readers for value in node.operands}
    ends.update(value.node for path in ir.paths(body) for value in path)
    renewed: dict[Value, Value] = {}

    def rule(old: Node, new: Node) -> list[Value] | None:
        folded = _looked_up(chains[old], renewed) if old in chains and old in ends else None
        renewed.update(zip(old.results(), [folded] if folded else new.results()))
        return folded and [folded]

    return ir.rewrite(body, rule)


def _has_bounds(clip: Node, *bounds: float) -> bool:
    given = (value.memory for value in clip.inputs[1:])
    return all(x is not None and x.shape == () and x == bound for x, bound in zip(given, bounds))


def _as_levels(old: Node, new: Node) -> list[Value] | None:
    if new.op is not ops.ELEMENTWISE or new.attrs["loop"].name != "astype(uint8)":
        return None
    clip = new.inputs[0].node
    is_clip = clip.op is ops.ELEMENTWISE and clip.attrs["loop"].name == "clip"
    if not is_clip or clip.types[0].dtype != np.float32 or not _has_bounds(clip, 0, 255):
        return None
    loop = ops.Loop(AS_LEVELS, program.named_loop("as_levels"))
    return new.replace(clip.inputs[0], loop=loop).results()


def clip_as_it_casts(body: Region, report: Report) -> Region:
    return ir.rewrite(body, _as_levels)
