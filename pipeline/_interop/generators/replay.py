"""Runs a compiled function in Python for one row, with the draws that native code gives that row.

If a row that fell back drew again, whatever draws lead to an error would become rarer.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend.copies import unproxy
from ..._compiler.frontend.sandbox import Sandbox
from ..._compiler.frontend.state import Untraceable, is_traceable
from ..._compiler.frontend.translations import translation_of
from .matching import translation_of_draw
from .stream import replayed_key


class _Replay(Sandbox):
    """It holds real arrays and calls real functions, but for those that draw."""

    def _substitute_for(self, value: Any) -> Any:
        if callable(value) and not translation_of_draw(value):
            is_allowed = self._allowed_call(value) and not is_traceable(value)
            if is_allowed or translation_of(value):
                return value
        return super()._substitute_for(value)

    def _array(self, value: Any) -> Any:
        view = value.view()
        view.flags.writeable = False
        return view

    def _adopt(self, result: Any) -> Any:
        return result if isinstance(result, np.ndarray) else super()._adopt(result)


def _replay(function: Callable[..., Any], key: int, /, *arguments: Any) -> Any:
    token = replayed_key.set(key)
    try:
        return unproxy(_Replay().admit(function)(*copy.deepcopy(arguments)))
    except Untraceable:
        pass  # this row needs something that the trace did not, and has had no effect yet
    finally:
        replayed_key.reset(token)
    return function(*arguments)


def replay_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """What takes the key of the row's translated draws, and then the function's arguments."""
    return partial(_replay, function)
