"""Records a function's assignments to captured objects and dicts, in place of making them.

Many transforms keep their random parameters on themselves. If each call assigns a place before it
reads it, then no row depends on another, and Python can make the assignments afterwards. Nor does
any row depend on another through a setting that each call puts back.
"""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from ..ir import Location
from .state import Impure, current_path, user_location

UNASSIGNED: Any = object()


class Assigns(Impure):
    """The function assigns to something that it captured."""


class Place(NamedTuple):
    """An attribute of an object, or with `dict.__setitem__` an item of a dict."""

    assign: Callable[[Any, Any, Any], None]
    owner: Any
    key: Hashable

    @property
    def is_item(self) -> bool:
        return self.assign is dict.__setitem__

    def value(self) -> Any:
        """What it really holds now. UNASSIGNED for nothing, and for a slot."""
        with suppress(AttributeError):
            items = self.owner if self.is_item else object.__getattribute__(self.owner, "__dict__")
            return dict.get(items, self.key, UNASSIGNED)
        return UNASSIGNED

    def __str__(self) -> str:
        return f"`[{self.key!r}]`" if self.is_item else f"`.{self.key}`"


class OneOf(NamedTuple):
    """What a place holds after a join, if the paths' values cannot be merged into one."""

    path: Any
    #: For each path. It may be UNASSIGNED.
    values: tuple[Any, ...]


def _alternatives(value: Any) -> list[Any]:
    if type(value) is not OneOf:
        return [value]
    return [each for choice in value.values for each in _alternatives(choice)]


def _carrying(place: Place, location: Location | None) -> Impure:
    return Impure(f"{place} carries a value from one element to the next; use `scan`", location)


class Assignments:
    """For all the tries at one trace."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self._numbers: dict[Hashable, int] = {}
        self._read: set[int] = set()
        #: Where each place is first assigned.
        self._written: dict[int, Location | None] = {}
        #: For each that a path assigns before it returns: whether all leave it the real value.
        self._is_put_back: dict[int, bool] = {}
        #: By the number of its place: what the current path has assigned.
        self.values: dict[int, Any] = {}
        #: For each place that may hold a OneOf: what restarts the trace without that join.
        self.forks: dict[int, Callable[[], NoReturn]] = {}
        #: How often `values` has been used.
        self.uses = 0
        #: By id: the captured dicts that it is known to assign to.
        self.dicts: dict[int, dict[Any, Any]] = {}
        #: Each object or dict whose attributes or keys were listed, and those.
        self._listed: list[tuple[Any, list[Hashable]]] = []
        #: Gives the captured value that a stand-in is for, or UNASSIGNED.
        self.real_of: Callable[[Any], Any] = lambda stand_in: UNASSIGNED

    def _number(self, place: Place) -> int:
        key = place.assign, id(place.owner), place.key
        if key not in self._numbers:
            self._numbers[key] = len(self.places)
            self.places.append(place)
        return self._numbers[key]

    def _value(self, number: int) -> Any:
        if type(value := self.values[number]) is OneOf:
            self.forks[number]()
        return value

    def read(self, place: Place) -> Any:
        """UNASSIGNED if the real value counts."""
        if (number := self._number(place)) in self.values:
            self.uses += 1
            return self._value(number)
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

    def list_keys(self, owner: dict[Any, Any]) -> list[Hashable]:
        """No other key may then be assigned."""
        self._listed.append((owner, keys := list(owner)))
        return keys

    def end_path(self) -> None:
        for number, value in self.values.items():
            real = self.places[number].value()
            self._is_put_back[number] = self._is_put_back.get(number, True) and all(
                each is UNASSIGNED or each is real or self.real_of(each) is real is not UNASSIGNED
                for each in _alternatives(value)
            )

    def _read_and_written(self, *, is_put_back: bool) -> list[int]:
        numbers = (number for number in self._written if number in self._read)
        return [n for n in numbers if self._is_put_back.get(n, False) is is_put_back]

    def carried(self) -> list[Impure]:
        """An error for each place through which a row depends on an earlier one."""
        numbers = self._read_and_written(is_put_back=False)
        return [_carrying(self.places[number], self._written[number]) for number in numbers]

    def restored(self) -> list[Place]:
        return [self.places[number] for number in self._read_and_written(is_put_back=True)]

    def check(self, containers: Iterable[object]) -> None:
        """`containers` were read whole, so none may hold an attribute that is assigned."""
        if errors := self.carried():
            raise errors[0]
        seen = {*map(id, containers), *self.dicts}
        for number, location in self._written.items():
            assign, owner, key = place = self.places[number]
            if any(each is owner and key not in names for each, names in self._listed):
                raise _carrying(place, location)
            with suppress(AttributeError):
                if (
                    assign is object.__setattr__
                    and id(object.__getattribute__(owner, "__dict__")) in seen
                ):
                    raise _carrying(place, location)

    def write(self, place: Place, value: Any) -> None:
        number = self._number(place)
        if any(each is UNASSIGNED for each in _alternatives(self.values.get(number))):
            self.forks[number]()  # the path decides the order of keys
        self._written.setdefault(number, user_location())
        self.values[number] = value
        self.uses += 1


def current_assignments() -> Assignments | None:
    """None unless this trace records them."""
    path = current_path()
    return path.context.assignments if path else None


def assigned_value(place: Place) -> Any:
    assignments = current_assignments()
    return assignments.read(place) if assignments else UNASSIGNED
