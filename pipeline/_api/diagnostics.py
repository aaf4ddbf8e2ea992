"""Refuses, as it is built, a pipeline that would leak or mispair its elements."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._base.weak import WeakKeys
from .._plan.analysis.ordering import draws_order, reshuffler
from .._plan.analysis.typed import typed
from .._plan.logical.batch import Batch
from .._plan.logical.combine import Choose, Concatenate, Enumerate
from .._plan.logical.files import Files
from .._plan.logical.generator import Generator
from .._plan.logical.node import Node
from .._plan.logical.shuffles import GlobalShuffle, Shuffle
from .._plan.logical.stored import Stored
from .._plan.logical.subsets import Shard, Skip, Take
from .._plan.rewrites.indexing import reader_of, with_random_access

_USER = 3  # the stack level of the call that built the dataset
#: A `take` this much shorter than a `skip` is a look at the data, and no part of a split.
_PREVIEW_SHARE = 0.1


class _Span(NamedTuple):
    """The positions of a node that a later `take` or `skip` keeps."""

    start: float = 0
    stop: float = math.inf

    def before(self, node: Node) -> "_Span":
        """This span in the node's input. A stage whose ratio is unknown counts as one to one."""
        if isinstance(node, Take) and node.count >= 0:
            if isinstance(node, Skip):
                return _Span(self.start + node.count, self.stop + node.count)
            return _Span(min(self.start, node.count), min(self.stop, node.count))
        ratio = node.size if isinstance(node, Batch) else node.count if type(node) is Shard else 1
        return _Span(self.start * ratio, self.stop * ratio)

    def is_split_from(self, other: "_Span", *, is_endless: bool) -> bool:
        first, second = sorted((self, other))
        if first.start == second.start or first.stop >= second.stop or second.start == second.stop:
            return False  # one holds the other
        if is_endless:  # such counts are mostly of steps
            return first.stop == second.start
        return first.stop > _PREVIEW_SHARE * second.start


_spans: WeakKeys[set[tuple[_Span, bool]]] = WeakKeys()
#: The code of the first filter after each `enumerate`.
_filters: WeakKeys[Any] = WeakKeys()


def _spans_upstream(cut: Node) -> Iterator[tuple[Node, _Span]]:
    stack = [(cut, _Span())]
    while stack:
        yield (top := stack.pop())
        node, span = top
        if not isinstance(node, Stored):
            stack += [(source, span.before(node)) for source in reversed(node.inputs)]


def _refuse_split(methods: str, node: Node) -> None:
    if (culprit := reshuffler(node)) is not None:
        raise ValueError(
            f"{methods} are splitting what {culprit.label} shuffles anew in every epoch, so each "
            f"part would see the other's elements; use split(), or cut before shuffling, or give "
            f"reshuffle_each_iteration=False and a seed"
        )


def check_filter(source: Node, predicate: Any) -> None:
    """Two filters straight after one `enumerate` divide the elements by their positions."""
    code = getattr(predicate, "__code__", predicate)
    if isinstance(source, Enumerate) and _filters.setdefault(source, code) is not code:
        _refuse_split("two filters after enumerate", source)


def check_cut(cut: Take) -> None:
    is_endless = typed(cut.source).is_endless
    found = list(_spans_upstream(cut))[1:]
    for node, span in found:
        others = _spans.setdefault(node, set())
        if not any(span.is_split_from(s, is_endless=is_endless and e) for s, e in others):
            continue
        _refuse_split("take and skip", node)
        if isinstance(node, Generator) and node.may_shuffle:
            node.order.require("take and skip")
    for node, span in found:
        _spans.setdefault(node, set()).add((span, is_endless))


def _shuffles_in(node: Node, route: tuple[object, ...] = ()) -> Iterator[tuple[Node, object]]:
    """The stages that draw anew in each epoch, each with the cache that keeps its order."""
    if isinstance(node, Shard) and node.count > 1:
        return  # each shard counts its own epochs
    route = (node,) if isinstance(node, Stored) and not route else route
    for source in node.inputs:
        yield from _shuffles_in(source, route)
    if node.randomness is not None and node.randomness.each_epoch:
        yield node, route


def check_zip(inputs: Sequence[Node]) -> None:
    earlier: dict[Node, object] = {}
    for source in inputs:
        found = dict(_shuffles_in(source))
        for node in found.keys() & earlier.keys():
            is_kept = found[node] and found[node] == earlier[node]
            if not is_kept and (
                draws_order(node) or (isinstance(node, Generator) and node.may_shuffle)
            ):
                raise ValueError(
                    f"zip reads {node.label} twice, and it shuffles another way each time, so the "
                    f"pairs would not match; make both parts in one map, or shuffle after zip. For "
                    f"random pairs, build the shuffle twice"
                )
        earlier |= found


def check_shuffle(source: Node, size: int) -> None:
    nodes = list(source.walk())
    classes = max((len(n.class_names or ()) for n in nodes if isinstance(n, Files)), default=0)
    mixed = any(isinstance(node, Shuffle | GlobalShuffle | Choose) for node in nodes)
    folder = next((node for node in nodes if isinstance(node, Files)), None)
    if classes <= 1 or mixed or folder is None:
        return
    known = typed(source).cardinality
    if 0 < size < (rows := known if known >= 0 else folder.count) / 2:
        warnings.warn(
            f"the folder is sorted by class, and shuffle({size}) holds too few of its {rows} "
            f"elements to mix the classes; use global_shuffle()",
            stacklevel=_USER,
        )


def check_decoder(source: Node, function: Any) -> None:
    """A decoder that is mapped over a folder would take each label for its second argument."""
    name, module = (str(getattr(function, key, "")) for key in ("__name__", "__module__"))
    is_decoder = name.startswith("decode_") and module.startswith("pipeline._ops.")
    if is_decoder and any(node.class_names is not None for node in source.walk()):
        spec = typed(source).spec
        if spec is not None and isinstance(spec.nested(), tuple) and spec.leaves[-1].shape == ():
            raise TypeError(
                f"the elements are (contents, label), so {name} would be given the label too; "
                f"write map(lambda contents, label: ({name}(contents), label))"
            )


def _can_be_indexed(node: Node) -> bool:
    return typed(with_random_access(node, any_order=False)).is_indexable


def check_indexable(source: Node, method: str, remedy: str) -> None:
    culprit = typed(source)
    if culprit.is_indexable:
        return
    while len(culprit.inputs) == 1 or isinstance(culprit.node, Concatenate):
        streams = (each for each in culprit.inputs if not _can_be_indexed(each.node))
        if (earlier_one := next(streams, None)) is None:
            break
        culprit = earlier_one
    is_source = not culprit.inputs or reader_of(culprit.node) is not None
    earlier = "" if is_source else "call it earlier, or "
    raise ValueError(
        f"{method} needs random access, which {culprit.node.label} does not give; {earlier}{remedy}"
    )
