"""The iterator that an adapter gives: elements, converted, and sent on their way a step early."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, Self

from ..._execution.iterator import Bookmark
from ..._runtime.core.finalizing import Finalizing
from ..._runtime.core.structure import flatten
from .epoch import LoaderIterator

#: Gives a leaf's place in the element, for a message.
Path = Callable[[], str]


class Converter:
    """Turns elements into a framework's, for one pass."""

    #: `begin` only starts a copy, so it pays to call it early.
    is_asynchronous = False
    #: It keeps each array until its copy has ended, and gives none of them away.
    takes_pinned_memory = False

    def leaf(self, value: Any, path: Path) -> Any:
        return value

    def begin(self, element: Any) -> Any:
        structure, leaves = flatten(element)
        return structure.pack(
            self.leaf(value, lambda i=i: f"element{structure.paths()[i]}")  # type: ignore[misc]
            for i, value in enumerate(leaves)
        )

    def hand_over(self, begun: Any) -> Any:
        return begun

    def close(self) -> None:
        pass


class Place:
    """A feeder's place. It outlives the feeder, so that a checkpoint can follow a `break`."""

    def __init__(self, elements: LoaderIterator) -> None:
        self.elements = elements
        self.is_used = False
        #: Before the element that was fetched early, and before the last one delivered.
        self.before_early: Bookmark | None = None
        self.before_last: Bookmark | None = None


class Feeder(Finalizing):
    """One epoch of a loader, as `iter(loader)` returns it.

    It is used as a dataset's iterator is, and is closed when it is dropped, or at the end of a
    `with` block.
    """

    _has_begun = False

    def __init__(self, place: Place, converter: Converter, *, keeps_last: bool = False) -> None:
        self._place, self._converter = place, converter
        place.elements.takes_pinned_memory = converter.takes_pinned_memory
        #: The place before the latest element is remembered too.
        self._keeps_last = keeps_last
        self._early: tuple[Any, Exception | None] | None = None
        self._turn = threading.RLock() if converter.is_asynchronous else nullcontext()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._turn:
            return self._step()

    def _step(self) -> Any:
        place = self._place
        elements = place.elements
        self._has_begun = place.is_used = True
        if self._keeps_last:
            place.before_last = place.before_early or elements._bookmark()
        early, self._early, place.before_early = self._early, None, None
        try:
            if early and early[1]:
                raise early[1]
            begun = early[0] if early else self._converter.begin(next(elements))
        except StopIteration:
            if elements.has_ended:
                elements.note_step(has_ended=True)
            self._converter.close()
            raise
        finally:
            early = None  # or the error's traceback would keep this frame, and it the error
        elements.note_step(has_ended=False)
        element = self._converter.hand_over(begun)
        if self._converter.is_asynchronous and elements._is_ready:
            place.before_early = elements._bookmark()
            try:
                self._early = self._converter.begin(next(elements)), None
            except Exception as error:
                self._early = None, error
        return element

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that survives JSON.

        It is for an iterator's `load_state_dict`. A loader has a `state_dict` of its own.
        """
        with self._turn:
            return self._place.elements._state_at(self._place.before_early)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from what an iterator's `state_dict` returned.

        It raises `ValueError` if the state is damaged, or is from another pipeline or other data.
        """
        with self._turn:
            self._place.elements.load_state_dict(state)
            self._early = self._place.before_early = self._place.before_last = None

    def close(self) -> None:
        """Stops the threads and frees the buffers. After it, `next` raises `StopIteration`."""
        self._early, self._place.is_used = None, True
        self._converter.close()
        self._place.elements.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _finalize(self) -> None:
        # Frameworks make iterators that they never read, and a loaded place must outlast those.
        if self._has_begun:
            self.close()
