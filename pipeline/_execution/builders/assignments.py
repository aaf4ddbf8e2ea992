"""The two stages of a map whose assignments to captured objects are left to Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._compiler.frontend.assignments import Place
from ..._compiler.frontend.trace import arguments_of
from ..._interop.generators.replay import Replay
from ..._plan.physical.operators import Stage


def left_with_key(key: int, element: Any) -> tuple[int, Any, tuple[Any]]:
    """What the native stage gives for a row that it cannot do, if that has translated draws."""
    return -1, element, (np.uint64(key),)


class PythonStage:
    """Makes the assignments of the native stage's rows, and runs the rows that it left."""

    def __init__(self, stage: Stage) -> None:
        assert stage.deferred is not None
        self._function, self._deferred = stage.function, stage.deferred
        self._replay, self._label = Replay(stage.function, stage.deferred.guard), stage.node.label
        #: What an error kept a row from putting back. The native rows after it are then stale.
        self._unrestored: Place | None = None

    def call(self, path: int, element: Any, keys: tuple[Any, ...]) -> Any:
        arguments, places = arguments_of(element), self._deferred.restored
        before = [place.value() for place in places]
        try:
            return self._replay(int(keys[0]), *arguments) if keys else self._function(*arguments)
        finally:
            changed = (place for place, old in zip(places, before) if place.value() is not old)
            self._unrestored = next(changed, self._unrestored)

    def _assign_if_restored(self, path: int, outputs: list[Any]) -> None:
        if self._unrestored is not None:
            raise UsageError(
                f"an error kept {self._label} from putting {self._unrestored} back, and later "
                f"elements were computed with the earlier value; put it back in a `finally`"
            )
        self._deferred.assign(path, outputs)

    def assigner(self) -> Callable[[int, list[Any]], None]:
        return self._assign_if_restored if self._deferred.restored else self._deferred.assign
