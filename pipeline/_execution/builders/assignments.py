"""The two stages of a map whose assignments to captured objects are left to Python."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._compiler.frontend.trace import arguments_of
from ..._interop.generators.replay import Replay
from ..._plan.physical.operators import Stage


def left_with_key(key: int, element: Any) -> tuple[int, Any, tuple[Any]]:
    """What the native stage gives for a row that it cannot do, if that has translated draws."""
    return -1, element, (np.uint64(key),)


def in_python(stage: Stage) -> Callable[..., Any]:
    """What the Python stage calls with such a row."""
    assert stage.deferred is not None
    replay = Replay(function := stage.function, stage.deferred.guard)

    def call(path: int, element: Any, keys: tuple[Any, ...]) -> Any:
        arguments = arguments_of(element)
        return replay(int(keys[0]), *arguments) if keys else function(*arguments)

    return call
