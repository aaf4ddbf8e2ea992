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


def assigning(stage: Stage) -> Callable[..., Any]:
    """What the Python stage calls with each row of the native one."""
    deferred, function = stage.deferred, stage.function
    assert deferred is not None
    replay = Replay(function, deferred.traced.guard)

    def finish(path: int, result: Any, outputs: tuple[Any, ...]) -> Any:
        if path >= 0:
            deferred.assign(path, outputs)
            return result
        arguments = arguments_of(result)
        return replay(int(outputs[0]), *arguments) if outputs else function(*arguments)

    return finish
