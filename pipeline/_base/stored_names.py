"""The names under which our private functions and classes appear in users' files.

Cache fingerprints hash the names of the functions in a graph, and states and saved datasets name
the classes of namedtuples. With an explicit stored name, the code can be renamed or moved.
"""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_classes: dict[tuple[str, str], Any] = {}


def stored_as(name: str, module: str | None = None) -> Callable[[T], T]:
    """A decorator. The names are part of the file formats, and never change.

    `module` is for a namedtuple that can be an element.
    """

    def decorate(definition: T) -> T:
        setattr(definition, "_stored_as", (module, name))  # noqa: B010
        if module is not None:
            _classes[module, name] = definition
        return definition

    return decorate


def stored_name(definition: Any) -> str:
    """Returns the stored name of a function, class or module; by default its `__name__`."""
    explicit = vars(definition).get("_stored_as")
    return str(explicit[1] if explicit else definition.__name__)


def stored_path(container: type) -> tuple[str, str]:
    """The module and the qualified name of a namedtuple."""
    return vars(container).get("_stored_as") or (container.__module__, container.__qualname__)


def class_stored_as(module: str, name: str) -> Any:
    return _classes.get((module, name))
