"""Finds a Python stage's spec from its first element, without computing anything twice.

The peek is a real pass that keeps what each Python stage computed. It uses up no epoch, so the
next pass asks for the same rows, and is given what was kept.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._plan.logical.node import Node
from .._plan.planner import Planner
from .._plan.seeds import SeedAllocator
from .._runtime.core import draws
from .._runtime.core.leaves import as_element
from .._runtime.core.writer import settle
from .._runtime.iterators.cursor import Cursor
from .._types.spec import Spec

_END = object()


class _Peek(Cursor):
    def __init__(self, node: Node) -> None:
        self._node: Node | None = node

    def _open(self) -> bool:
        node, self._node = self._node, None
        if node is not None:
            plan = Planner(node.options(), SeedAllocator(node.options().seed), peeking=True)
            self._attach(plan.run, plan.finish(node.lower(plan))[0], False)
        return node is not None

    def _stopped(self, finished: bool, failure: BaseException | None) -> None:
        self._detach()
        if failure is not None:
            raise failure


def peek_spec(node: Node) -> Spec:
    if node.peeked is not None:
        return node.peeked
    cursor = _Peek(node)
    try:
        element = next(cursor, _END)
    finally:
        cursor._detach()
    if element is _END:
        raise ValueError(
            f"{node.label} runs as Python and gave no element, so its element_spec is unknown"
        )
    node.peeked = Spec.from_element(element)
    return node.peeked


def _own_copy(result: Any) -> Any:
    return settle(as_element(result) if type(result) is list else result)


class KeptResults:
    """Of one function, by row."""

    def __init__(self) -> None:
        self._results: dict[object, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptResults, ()

    def __bool__(self) -> bool:
        return bool(self._results)

    def around(self, function: Callable[..., Any], *, peeking: bool) -> Callable[..., Any]:
        results = self._results

        def keeping(*args: Any) -> Any:
            row = draws.current_row()
            if row not in results:
                results[row] = _own_copy(function(*args))
            return results[row]

        def reusing(*args: Any) -> Any:
            kept = results.pop(draws.current_row(), _END)
            return function(*args) if kept is _END else kept

        return keeping if peeking else reusing if results else function

    def around_many(self, many: Callable[[list[Any]], list[Any]]) -> Callable[..., list[Any]]:
        """For a function of many calls, each of which starts with its row."""

        def reusing(calls: list[Any]) -> list[Any]:
            kept = [self._results.pop(call[0], _END) for call in calls]
            fresh = iter(many([call for call, result in zip(calls, kept) if result is _END]))
            return [next(fresh) if result is _END else result for result in kept]

        return reusing if self._results else many


class KeptValues:
    """Of one generator: what it has yielded, and the generator itself."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._rest: Iterator[Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptValues, ()

    def keeping(self, start: Callable[[], Iterable[Any]]) -> Iterator[Any]:
        yield from self._values[:]
        if self._rest is None:
            self._rest = iter(start())
        try:
            for value in self._rest:
                self._values.append(value if type(value) in (int, float) else settle(value))
                yield self._values[-1]
        except Exception:
            self._values, self._rest = [], None
            raise

    def reusing(self, start: Callable[[], Iterable[Any]]) -> Iterable[Any]:
        values, rest = self._values, self._rest
        self._values, self._rest = [], None
        return start() if rest is None else _resumed(values, rest)


def _resumed(values: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from values
        for value in rest:  # noqa: UP028 - `yield from` would close a file that is the user's
            yield value
    finally:
        if hasattr(rest, "throw"):
            rest.close()  # type: ignore[attr-defined]
