"""A loader's iterator, which converts elements and starts device copies a step early."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, Self

from ..._execution.iterator import Bookmark
from ..._runtime.core.finalizing import Finalizing
from ..._runtime.core.structure import flatten
from .epoch import LoaderIterator

#: Returns a leaf's path in the element, for an error message.
Path = Callable[[], str]


class Converter:
    """Converts elements to a framework's types, for one epoch."""

    #: `begin` only starts a copy, so it is called a step early.
    is_asynchronous = False
    #: It holds each array until its copy has finished, and never hands one to the user.
    takes_pinned_memory = False

    def leaf(self, value: Any, path: Path) -> Any:
        return value

    def begin(self, element: Any) -> Any:
        structure, leaves = flatten(element)
        return structure.pack(
            self.leaf(value, lambda i=i: f"element{structure.paths()[i]}")  # type: ignore[misc]
            for i, value in enumerate(leaves)
        )

    def finish(self, begun: Any) -> Any:
        return begun

    def close(self) -> None:
        pass


class EpochPosition:
    """An iterator's position. It outlives the iterator, so a checkpoint can follow a `break`."""

    def __init__(self, elements: LoaderIterator) -> None:
        self.elements = elements
        self.is_used = False
        #: The positions before the prefetched element, and before the last one delivered.
        self.before_prefetched: Bookmark | None = None
        self.before_last: Bookmark | None = None


class ConvertingIterator(Finalizing):
    """One epoch of a loader, as `iter(loader)` returns it.

    It is used as a dataset's iterator is, and is closed when it is dropped, or at the end of a
    `with` block.
    """

    _has_begun = False

    def __init__(
        self, position: EpochPosition, converter: Converter, *, keeps_last: bool = False
    ) -> None:
        self._position, self._converter = position, converter
        position.elements.takes_pinned_memory = converter.takes_pinned_memory
        #: Whether to record `before_last`.
        self._keeps_last = keeps_last
        self._prefetched: tuple[Any, Exception | None] | None = None
        self._lock = threading.RLock() if converter.is_asynchronous else nullcontext()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock:
            return self._step()

    def _step(self) -> Any:
        position = self._position
        elements = position.elements
        self._has_begun = position.is_used = True
        if self._keeps_last:
            position.before_last = position.before_prefetched or elements._bookmark()
        prefetched, self._prefetched, position.before_prefetched = self._prefetched, None, None
        try:
            if prefetched and prefetched[1]:
                raise prefetched[1]
            begun = prefetched[0] if prefetched else self._converter.begin(next(elements))
        except StopIteration:
            if elements.has_ended:
                elements.note_step(has_ended=True)
            self._converter.close()
            raise
        finally:
            prefetched = None  # avoids a cycle through the error's traceback
        elements.note_step(has_ended=False)
        element = self._converter.finish(begun)
        if self._converter.is_asynchronous and elements._is_ready:
            position.before_prefetched = elements._bookmark()
            try:
                self._prefetched = self._converter.begin(next(elements)), None
            except Exception as error:
                self._prefetched = None, error
        return element

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that survives JSON.

        It is for an iterator's `load_state_dict`. A loader has a `state_dict` of its own.
        """
        with self._lock:
            return self._position.elements._state_at(self._position.before_prefetched)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues from what an iterator's `state_dict` returned.

        It raises `ValueError` if the state is damaged, or is from another pipeline or other data.
        """
        with self._lock:
            self._position.elements.load_state_dict(state)
            self._prefetched = self._position.before_prefetched = self._position.before_last = None

    def close(self) -> None:
        """Stops the threads and frees the buffers. After it, `next` raises `StopIteration`."""
        self._prefetched, self._position.is_used = None, True
        self._converter.close()
        self._position.elements.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _finalize(self) -> None:
        # Frameworks make iterators that they never read. A loaded position must survive those.
        if self._has_begun:
            self.close()
