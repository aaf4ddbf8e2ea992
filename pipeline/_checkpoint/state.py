"""An iterator's state as plain data. docs/formats.md describes it."""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._plan.analysis.blocks import blocks_for
from .._plan.analysis.seeds import SEED_FIELDS
from .._plan.analysis.typed import TypedNode, typed
from .._plan.logical.files import Files
from .._plan.logical.node import Node
from .._plan.logical.shuffles import GlobalShuffle

FORMAT = "pipeline-iterator"
#: Version 4 adds the keys of generators to `seeds`. A state that has none is written as version 3.
VERSION = 4


class State(NamedTuple):
    graph: list[str]
    seeds: list[list[int]]
    #: None once the iteration has ended.
    position: dict[str, Any] | None
    #: A sample of each source. Version 1 has none.
    data: Sequence[list[str]] = ()


class Graph(NamedTuple):
    """The stages that a state knows of, inputs first."""

    root: Node
    stages: list[Node]
    signatures: list[str]


def _signature(member: TypedNode, ram_budget: int | None) -> str | None:
    node = member.node
    if isinstance(node, Files) and node.files.stamps:
        return node.signature_without_queries()
    if isinstance(node, GlobalShuffle) and (blocks := blocks_for(member, ram_budget)):
        return (
            f"{node.signature()} by blocks, in {blocks.windows(ram_budget)} windows of ram_budget"
        )
    return node.signature()


def graph_of(root: Node) -> Graph:
    budget = root.options().ram_budget
    texts = ((each.node, _signature(each, budget)) for each in typed(root).walk())
    signed = [(node, text) for node, text in texts if text is not None]
    return Graph(root, [node for node, _ in signed], [text for _, text in signed])


def upgraded(saved: State, graph: Graph) -> State:
    """Up to version 2, a URL was named with its query."""
    if saved.graph == graph.signatures:
        return saved
    pairs = zip(graph.stages, graph.signatures)
    current = {node.signature(): now for node, now in pairs if isinstance(node, Files)}
    return saved._replace(graph=[current.get(then, then) for then in saved.graph])


def _canonical(fields: Sequence[Any]) -> str:
    return json.dumps(fields, sort_keys=True, separators=(",", ":"))


def to_dict(state: State) -> dict[str, Any]:
    text = _canonical(state)
    fields = dict(zip(State._fields, json.loads(text)))
    version = VERSION if any(len(seed) > SEED_FIELDS for seed in state.seeds) else 3
    return {"format": FORMAT, "version": version, **fields, "crc32": zlib.crc32(text.encode())}


def check_graph(saved: list[str], graph: list[str]) -> None:
    for stage, (then, now) in enumerate(zip([*saved, "nothing"], [*graph, "nothing"]), 1):
        if then != now:
            raise ValueError(
                f"the state is from another pipeline or other data: stage {stage} was {then}, "
                f"and here it is {now}"
            )


def check_format(data: Any, name: str, version: int) -> None:
    if not isinstance(data, Mapping) or data.get("format") != name:
        raise ValueError(f"expected what state_dict() returned, got {data!r:.100}")
    if data.get("version") not in range(1, version + 1):
        raise ValueError(
            f"the state has format version {data.get('version')!r}, and this release reads up to "
            f"{version}; upgrade pipeline-native"
        )


def from_dict(data: Any) -> State:
    check_format(data, FORMAT, VERSION)
    fields = State._fields[:-1] if data["version"] == 1 else State._fields
    try:
        text = _canonical([data[field] for field in fields])
        intact = zlib.crc32(text.encode()) == data["crc32"]
    except (KeyError, TypeError, ValueError):
        intact = False
    if not intact:
        raise ValueError("the state is damaged: it does not match its checksum")
    return State(*json.loads(text))
