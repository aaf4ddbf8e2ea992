"""`from_indexable`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..._base.errors import UsageError
from ..._execution.executors import Processes
from ..._execution.peeking import KeptResults, peek_spec
from ..._runtime.core import leaves
from ..._types.spec import ONE_INT64, Spec
from .. import checks
from ..advice import Advice
from ..analysis.fingerprint import digest_value
from ..captures import Capture
from ..piece import Piece, Stage
from ..planner import Planner
from ..seeds import Randomness
from .random_access import RandomAccessSource


def _item_of(items: Any, index: Any) -> Any:
    item = items[int(index)]
    if type(item) is not list:
        return item
    # A mapped function's list of arrays would be a tuple. Here it is one array, if it can be.
    array = leaves.as_array(item)
    return item if array is None else array


class Indexable(RandomAccessSource):
    """Any object with `__len__` and `__getitem__`."""

    randomness: Randomness
    #: Its length when `split` divided it.
    was_split_at: int | None = None

    def __init__(self, items: Any, parallelism: int | None, processes: Processes | None) -> None:
        self.items, self.parallelism = items, parallelism
        self.randomness, self.processes = Randomness(), processes
        self._kept, self._advice = KeptResults(), Advice()
        self._advice.is_inspected = True  # it is given only an index

    @property
    def count(self) -> int:  # type: ignore[override]
        """It may grow or shrink between passes."""
        return len(self.items)

    def describe(self) -> str:
        return f"from_indexable({type(self.items).__name__})"

    def signature(self) -> str:
        return f"from_indexable({self.count})"

    def functions(self) -> list[Callable[..., Any]]:
        return [type(self.items)]

    def user_objects(self) -> list[Any]:
        return [self.items]

    def contents(self) -> object:
        return digest_value(self.items)

    def spec(self) -> Spec:
        return peek_spec(self)

    def _length_now(self) -> Capture:
        count = self.count

        def refuse() -> None:
            raise UsageError(
                f"the length of {self.label} changed from {count} to {self.count} under repeat, "
                f"which keeps its first length; iterate once for each epoch instead"
            )

        return Capture((), lambda: self.count != count, refuse)

    def lower(self, plan: Planner) -> Piece:
        if plan.is_real and self.was_split_at not in (None, self.count):
            raise UsageError(
                f"the length of {self.label} changed from {self.was_split_at} to {self.count} "
                f"after split; split it again, by key= if elements are to stay in their parts"
            )
        plan.watch(self._length_now())
        piece, look_up = self.positions(plan), partial(_item_of, self.items)
        checked = checks.checking_draws(look_up, plan.if_random(self.label))
        stage = Stage(
            look_up,
            self._kept.around(checked, peeking=plan.peeking),
            self.label,
            plan.seed(self.randomness),
            plan.line(self.label, runs_as="Python", node=self),
            ONE_INT64,
            may_trace=False,
            parallelism=self.parallelism,
            is_source=True,
            advice=self._advice,
        )
        if self.processes is not None:
            stage.in_processes = self.processes.calling(checked, self, self._kept, plan)
        return plan.add_stage(piece, stage)
