from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._plan.piece import Piece, Stage
from .._plan.planner import Planner
from .._plan.seeds import Randomness
from .._runtime.writer import settle
from .._spec import ONE_INT64, Spec
from .executors import Processes
from .fingerprint import digest_value
from .peeking import KeptResults, peek_spec
from .tables import Table


def _item_of(items: Any, index: Any) -> Any:
    item = items[int(index)]
    if type(item) is not list:
        return item
    # A mapped function's list would be a tuple. Here it is an array, if it can be.
    array = settle(item)
    return array if isinstance(array, np.ndarray) else item


class Indexable(Table):
    """Any object with `__len__` and `__getitem__`."""

    randomness: Randomness

    def __init__(self, items: Any, parallelism: int | None, processes: Processes | None) -> None:
        self.items, self.count, self.parallelism = items, len(items), parallelism
        self.randomness, self.processes = Randomness(), processes
        self._kept = KeptResults()

    def describe(self) -> str:
        return f"from_indexable({type(self.items).__name__})"

    def signature(self) -> str:
        return f"from_indexable({self.count})"

    def functions(self) -> list[Callable[..., Any]]:
        return [type(self.items)]

    def contents(self) -> object:
        return digest_value(self.items)

    def look_up(self, index: Any) -> Any:
        return _item_of(self.items, index)

    def spec(self) -> Spec:
        return peek_spec(self)

    def lower(self, plan: Planner) -> Piece:
        piece = self.positions(plan)
        stage = Stage(
            self.look_up,
            self._kept.around(self.look_up, peeking=plan.peeking),
            self.label,
            plan.seed(self.randomness),
            plan.line(self.label, runs_as="Python", node=self),
            ONE_INT64,
            may_trace=False,
            parallelism=self.parallelism,
            is_source=True,
        )
        if self.processes is not None:
            look_up = partial(_item_of, self.items)
            stage.in_processes = self.processes.calling(look_up, self.label, self._kept, plan)
        return plan.add_stage(piece, stage)
