"""Reads a dataset's first elements, for its spec or a preview, without using up an epoch.

They come from a real iteration, which keeps what Python computed for the next one.
"""

from collections.abc import Generator
from contextlib import closing
from typing import Any

from .._base.weak import WeakKeys
from .._plan.analysis.generator_keys import Access
from .._plan.analysis.seeds import SeedAllocator
from .._plan.analysis.typed import TypedNode, typed
from .._plan.logical.node import Keyed, Node
from .._plan.physical.plan import Purpose
from .._plan.planner import Planner
from .._runtime.iterators.cursor import Cursor
from .._types.spec import Spec, joined, tuple_of
from .builders import build
from .iteration import Context, Iteration

_END = object()
_peeked: WeakKeys[list[Spec]] = WeakKeys()


class _Peek(Cursor):
    def __init__(self, node: Node) -> None:
        self._node: Node | None = node

    def _open(self) -> bool:
        node, self._node = self._node, None
        if node is not None:
            planner = Planner(node)
            plan, seeds = planner.plan(Purpose.PEEK), SeedAllocator(planner.options.seed)
            iteration = Iteration(plan.settings, planner.options)
            root = build(Context.seeded(iteration, plan, seeds, Access.PEEK))
            self._attach(iteration.run, root, False)
        return node is not None

    def _stopped(self, finished: bool, failure: BaseException | None) -> None:
        self._detach()
        if failure is not None:
            raise failure


def peeked(node: Node) -> Generator[Any, None, None]:
    cursor = _Peek(node)
    try:
        while (element := next(cursor, _END)) is not _END:
            yield element
    finally:
        cursor._detach()


def _spec_of_first_element(node: Node) -> Spec:
    if known := _peeked.setdefault(node, []):
        return known[0]
    with closing(peeked(node)) as elements:
        element = next(elements, _END)
    if element is _END:
        raise ValueError(
            f"{node.label} runs as Python and gave no element, so its element_spec is unknown"
        )
    known.append(Spec.from_element(element))
    return known[0]


def element_spec(member: TypedNode) -> Spec:
    node = member.node
    if member.spec is not None:
        return member.spec
    if isinstance(node, Keyed):  # the keys may be Python's where the elements are not
        specs = [joined(tuple_of(1), [element_spec(typed(node.elements))])]
    else:
        specs = list(map(element_spec, member.inputs[: node.spec_arity]))
    return member.spec_for(specs) or node.declared or _spec_of_first_element(node)
