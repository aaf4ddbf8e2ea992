"""Records a function's assignments to captured objects and dicts, in place of making them.

Many transforms keep their random parameters on themselves. If each call assigns a place before it
reads it, then no row depends on another, and Python can make the assignments afterwards.
"""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from .state import Impure, current_path

UNASSIGNED: Any = object()


class Assigns(Impure):
    """The function assigns to something that it captured."""


class Place(NamedTuple):
    """An attribute of an object, or with `dict.__setitem__` an item of a dict."""

    assign: Callable[[Any, Any, Any], None]
    owner: Any
    key: Hashable

    def __str__(self) -> str:
        return f"`[{self.key!r}]`" if self.assign is dict.__setitem__ else f"`.{self.key}`"


class OneOf(NamedTuple):
    """What a place holds after a join, if the paths' values cannot be merged into one."""

    path: Any
    #: For each path. It may be UNASSIGNED.
    values: tuple[Any, ...]


def _may_be_unassigned(value: Any) -> bool:
    return (
        any(map(_may_be_unassigned, value.values)) if type(value) is OneOf else value is UNASSIGNED
    )


class Assignments:
    """For all the tries at one trace."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self._numbers: dict[Hashable, int] = {}
        self._read: set[int] = set()
        self.written: set[int] = set()
        #: By the number of its place: what the current path has assigned.
        self.values: dict[int, Any] = {}
        #: For each place that may hold a OneOf: what restarts the trace without that join.
        self.forks: dict[int, Callable[[], NoReturn]] = {}
        #: How often `values` has been used.
        self.uses = 0
        #: By id: the captured dicts that it is known to assign to.
        self.dicts: dict[int, dict[Any, Any]] = {}
        #: Each object whose attributes were listed, and their names.
        self._listed: list[tuple[Any, list[Hashable]]] = []
        #: Gives the captured value that a stand-in is for, or UNASSIGNED.
        self.real_of: Callable[[Any], Any] = lambda stand_in: UNASSIGNED

    def _number(self, place: Place) -> int:
        key = place.assign, id(place.owner), place.key
        if key not in self._numbers:
            self._numbers[key] = len(self.places)
            self.places.append(place)
        return self._numbers[key]

    def _refuse(self, place: Place) -> NoReturn:
        raise Impure(f"{place} carries a value from one element to the next; use `scan`")

    def _value(self, number: int) -> Any:
        if type(value := self.values[number]) is OneOf:
            self.forks[number]()
        return value

    def read(self, place: Place) -> Any:
        """UNASSIGNED if the real value counts."""
        if (number := self._number(place)) in self.values:
            self.uses += 1
            return self._value(number)
        if number in self.written:
            self._refuse(place)
        self._read.add(number)
        return UNASSIGNED

    def list_attributes(self, owner: Any, names: Iterable[Hashable]) -> list[Any]:
        """The names that it has, and those that the current path has assigned."""
        listed = dict.fromkeys(names)
        for number in self.values:
            place = self.places[number]
            if place.owner is owner and place.assign is object.__setattr__:
                listed[place.key] = self._value(number)
        self._listed.append((owner, list(listed)))
        return list(listed)

    def check_unseen(self, containers: Iterable[object]) -> None:
        """`containers` were read whole, so none may hold an attribute that is assigned."""
        seen = {*map(id, containers), *self.dicts}
        for number in self.written:
            assign, owner, key = place = self.places[number]
            if any(each is owner and key not in names for each, names in self._listed):
                self._refuse(place)
            with suppress(AttributeError):
                if (
                    assign is object.__setattr__
                    and id(object.__getattribute__(owner, "__dict__")) in seen
                ):
                    self._refuse(place)

    def write(self, place: Place, value: Any) -> None:
        if (number := self._number(place)) in self._read:
            self._refuse(place)
        if _may_be_unassigned(self.values.get(number)):  # which would decide the order of keys
            self.forks[number]()
        self.written.add(number)
        self.values[number] = value
        self.uses += 1


def current_assignments() -> Assignments | None:
    """None unless this trace records them."""
    path = current_path()
    return path.context.assignments if path else None


def assigned_value(place: Place) -> Any:
    assignments = current_assignments()
    return assignments.read(place) if assignments else UNASSIGNED
