"""Progress bars for long work that the user waits for. They need tqdm."""

import importlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar

from . import machine

T = TypeVar("T")

#: Shorter work shows nothing.
DELAY_SECONDS = 1.0


def _is_watched() -> bool:
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    return (is_terminal or "ipykernel" in sys.modules) and machine.rank_and_size()[0] == 0


class Progress:
    """Shows only on a terminal or in a notebook, and only on the first rank."""

    def __init__(self, description: str, total: int | None, unit: str) -> None:
        self._settings = {"desc": description, "total": total, "unit": unit}
        self._due = time.monotonic() + DELAY_SECONDS if _is_watched() else None
        self._done, self._lock = 0, threading.Lock()
        self._bar: Any = None

    def advance(self, amount: int = 1) -> None:
        if self._due is None:
            return
        with self._lock:
            self._done += amount
            if self._bar is not None:
                self._bar.update(amount)
            elif self._due is not None and time.monotonic() >= self._due:
                self._show()

    @property
    def may_show(self) -> bool:
        return self._due is not None

    def over(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.advance()
            yield item

    def _show(self) -> None:
        with suppress(ModuleNotFoundError):
            bar = importlib.import_module("tqdm.auto").tqdm
            self._bar = bar(initial=self._done, unit_scale=True, leave=False, **self._settings)
        if self._bar is None:
            self._due = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
