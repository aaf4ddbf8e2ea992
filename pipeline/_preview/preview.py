"""Shows a dataset's first examples, as a figure or as a table."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from .._execution.peeking import peeked
from .._plan.logical.batch import Batch, ListBatch, Unbatch
from .._plan.logical.groups import Buckets, SizedBatch
from .._plan.logical.maps import Map
from .._plan.logical.node import Keyed, Node
from .._plan.logical.repeat import Repeat
from .._plan.logical.settings import Prefetch, WithOptions
from .._plan.logical.subsets import Take
from .._plan.rewrites.copying import stacked_on
from . import figure
from .examples import Example, example_of, unbatched

_FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf")


def _is_batched(node: Node) -> bool:
    while node.inputs and not isinstance(node, Batch | Buckets | SizedBatch | Unbatch):
        node = node.inputs[0]
    return isinstance(node, Batch | Buckets | SizedBatch)


def _before_collation(root: Node) -> Node:
    """A collator may arrange a batch in any way, so the examples are taken from before it."""
    node, options = root, list[Node]()
    while isinstance(node, Map | Prefetch | WithOptions | Repeat | Take):
        options += [node] * isinstance(node, WithOptions)
        node = node.source
    is_list = isinstance(node, ListBatch) or (isinstance(node, SizedBatch) and node.padding is None)
    if not is_list:
        return root
    return stacked_on(node.elements if isinstance(node, Keyed) else node.inputs[0], options)


def _table_lines(examples: Sequence[Example]) -> Iterator[str]:
    names = list(dict.fromkeys(name for example in examples for name in example.texts))
    rows = [[example.texts.get(name, "") for name in names] for example in examples]
    rows = [names, *rows] if any(name and not name.isdigit() for name in names) else rows
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def preview(
    node: Node, count: int, path: str | None, class_names: Sequence[str], box_format: str | None
) -> None:
    node = _before_collation(node)
    with closing(peeked(node)) as elements:
        rows = chain.from_iterable(map(unbatched, elements)) if _is_batched(node) else elements
        examples = [example_of(row, class_names) for row in islice(rows, count)]
    if any(example.panels for example in examples):
        drawn = figure.grid_of(examples, box_format)
        if path is None:
            figure.show(drawn)
        else:
            drawn.savefig(path)
        return
    table = "\n".join(_table_lines(examples)) if examples else "The dataset is empty."
    if path is None:
        print(table)
    elif path.lower().endswith(_FIGURE_SUFFIXES):
        figure.page_of(table or " ").savefig(path)
    else:
        Path(path).write_text(table + "\n", "utf-8")
