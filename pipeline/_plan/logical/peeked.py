"""What Python stages computed while `element_spec` looked at the first element.

That look uses up no epoch, so the next epoch asks for the same rows, and is given these results.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..._runtime.core import draws
from ..._runtime.core.leaves import as_element
from ..._runtime.core.writer import normalize_element

_END = object()


def _own_copy(result: Any) -> Any:
    return normalize_element(as_element(result) if type(result) is list else result)


class KeptResults:
    """Of one function, by row."""

    def __init__(self) -> None:
        self._results: dict[object, Any] = {}
        self._keys: list[int] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptResults, ()

    def __bool__(self) -> bool:
        return bool(self._results)

    def expect(self, keys: list[int]) -> None:
        """If the generators of earlier stages give other keys now, the rows are others too."""
        if keys != self._keys:
            self._results, self._keys = {}, keys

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
                self._values.append(
                    value if type(value) in (int, float) else normalize_element(value)
                )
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
