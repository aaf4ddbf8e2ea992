"""Gives a graph random access, by putting indexed forms in place of its readers and `concatenate`.

A graph that needs none keeps its streams, and so its saved states and the parts of its `split`.
"""

from functools import partial

from ..._runtime.core import draws
from ..._runtime.iterators.interleave import first_inner_id
from ..analysis.typed import TypedNode, cardinality_of, typed
from ..logical.combine import Concatenate, IndexedConcatenate, Zip
from ..logical.files import Files
from ..logical.maps import Interleave, Map
from ..logical.node import INFINITE, UNKNOWN, Node
from ..logical.readers import FileShard, Reader
from ..logical.segmented import IndexedFiles, SegmentedSource
from ..logical.settings import Prefetch, WithOptions
from ..logical.shuffles import Shuffle
from ..logical.subsets import AssertCardinality, Subset
from .copying import stacked_on, with_inputs


def reader_of(node: Node) -> Reader | None:
    """The reader that gives the rows of `node`, though perhaps in another order."""
    if isinstance(node, AssertCardinality) and isinstance(node.source, Interleave):
        node = node.source
    reader = node.reader if isinstance(node, Interleave) else node
    return reader if isinstance(reader, Reader) else None


def names_of(reader: Reader) -> Files | None:
    names = reader.source.source if isinstance(reader.source, Shuffle) else reader.source
    return names if type(names) is Files else None


def indexed_files(node: Node, file_shard: tuple[int, int] = (0, 1)) -> IndexedFiles | None:
    """The rows of a reader, in the order of its files. It may raise NoRandomAccess."""
    if (reader := reader_of(node)) is None or (names := names_of(reader)) is None:
        return None
    numbers = range(file_shard[0], file_shard[1] * names.count, file_shard[1])
    ids = [draws.derive(n, 0) if node is reader else first_inner_id(n) for n in numbers]
    return IndexedFiles(reader, names, ids)


def _indexed_share(shard: FileShard, any_order: bool, index: int, count: int) -> Node:
    return _indexed(shard.build(index, count), any_order, (index, count))


def _indexed(node: Node, any_order: bool, file_shard: tuple[int, int] = (0, 1)) -> Node:
    """With `any_order`, the rows may come in another order than the stream's."""
    root = node
    later: list[Node] = []
    while isinstance(node, Map | Prefetch | WithOptions | Subset):
        later.append(node)
        any_order, node = any_order and not isinstance(node, Subset), node.source
    found: Node | None = None
    if isinstance(node, FileShard):
        source = _indexed(node.source, any_order, (node.index, node.count))
        found = shard = with_inputs(node, [source])
        assert isinstance(shard, FileShard)
        shard.build = partial(_indexed_share, node, any_order)
    elif isinstance(node, Zip):
        found = with_inputs(node, [_indexed(each, False) for each in node.inputs])
    elif type(node) is Concatenate:
        found = IndexedConcatenate(node, [_indexed(each, any_order) for each in node.inputs])
    elif reader := reader_of(node):
        is_in_order = node is reader and not isinstance(reader.source, Shuffle)
        found = indexed_files(node, file_shard) if any_order or is_in_order else None
    return root if found is None else stacked_on(found, later)


def with_random_access(root: Node, *, any_order: bool) -> Node:
    """The same rows, as an indexable graph if there is one. It may raise NoRandomAccess."""
    if typed(root).is_indexable:
        return root
    indexed = _indexed(root, any_order)
    for node in indexed.walk():
        if isinstance(node, IndexedFiles):
            node.data.check()
    return indexed


def _with_counts(root: Node, counts: dict[Node, int]) -> TypedNode:
    graph = typed(root)
    for member in graph.walk():
        if member.node in counts:
            member.assume_cardinality(counts[member.node])
    return graph


def _counted(root: Node) -> int:
    """Indexes the local files under `root`, if that will tell its length."""
    unknown = (each.node for each in typed(root).walk() if each.cardinality == UNKNOWN)
    sources = {node: found for node in unknown if (found := indexed_files(node))}
    local = {node: source for node, source in sources.items() if not source.names.files.stamps}
    if (guess := _with_counts(root, dict.fromkeys(local, 1)).cardinality) < 0:
        return guess
    counts = {node: source.data.refresh().count for node, source in local.items()}
    return _with_counts(root, counts).cardinality


def refresh(root: Node) -> None:
    """Indexes again any files that have changed."""
    for data in {node.data for node in root.walk() if isinstance(node, SegmentedSource)}:
        data.refresh()


def length_of(root: Node) -> int:
    """It raises only TypeError, since `list(dataset)` asks for the length too."""
    unknown = "of unknown length; assert_cardinality(n) declares one"
    try:
        refresh(root)
        count = cardinality_of(root)
        count = _counted(root) if count == UNKNOWN else count
    except (OSError, ValueError) as error:
        raise TypeError(f"the dataset is {unknown}. {str(error).partition(';')[0]}") from error
    if count < 0:
        raise TypeError(f"the dataset is {'infinite' if count == INFINITE else unknown}")
    return count
