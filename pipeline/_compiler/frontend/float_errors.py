"""Tells quickly whether `np.seterr` asks for what native code cannot give."""

import contextvars
from functools import lru_cache

import numpy as np

_context = contextvars.Context()
_context.run(np.seterr, all="ignore")
#: NumPy keeps its settings in this variable, and `np.geterr` is too slow to call for each row.
(_SETTINGS,) = _context


@lru_cache(maxsize=8)
def _reports(settings: object) -> bool:
    return not {"raise", "call", "log", "print"}.isdisjoint(np.geterr().values())


def reports_float_errors() -> bool:
    return _reports(_SETTINGS.get())
