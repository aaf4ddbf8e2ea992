"""The Python stage of a function that is split, and the native stage that may follow it."""

from collections.abc import Callable
from typing import Any

from ..._base.checks import AUTOTUNE
from ..._compiler.breaks.tail import Tail
from ..._compiler.frontend.trace import arguments_of
from ..._plan.physical.info import Execution, StageInfo
from ..._plan.physical.operators import Apply, Stage
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.program import Program
from ..._runtime.core.transform import Step, Transform
from ..._runtime.iterators.map import Map
from ..._runtime.iterators.prefetch import CALLER_PULLS
from ..iteration import Context


class SplitStage:
    """For one iteration."""

    def __init__(self, stage: Stage) -> None:
        assert stage.split is not None
        self._stage, self._split = stage, stage.split
        #: Set once the stage that follows has its program.
        self._tail: Tail | None = None

    def _after_head(self, element: Any, outputs: Any) -> Any:
        return self._split.call(arguments_of(element), outputs, self._tail)

    def _from_start(self, *args: Any) -> Any:
        if self._stage.info.execution is Execution.NATIVE:  # it compiled at its first row
            return self._stage.function(*args)
        return self._split.call(args, None, self._tail)

    def function(self) -> Callable[..., Any]:
        """What Python calls for a row."""
        if self._stage.follows_head:
            return self._after_head
        return self._stage.function if self._split.is_whole else self._from_start

    def inspector(self, inspect: Callable[..., None]) -> Callable[..., None]:
        """`inspect` takes the arguments of the user's function."""
        if not self._stage.follows_head:
            return inspect
        return lambda element, outputs: inspect(*arguments_of(element))

    def _compile_tail(self, *first_row: object) -> Program | None:
        self._tail = self._split.tail()
        return self._tail.program if self._tail else None

    def _finish(self, row: Any) -> Any:
        assert self._tail is not None
        return self._tail.in_python(row)

    def with_tail(self, python: Iterator, operator: Apply, context: Context) -> Iterator:
        """Only a batch asks for rows enough to gain from a stage of their own."""
        stage, label = self._stage, self._stage.info.label
        is_serial = operator.python_calls is None and operator.info.execution is Execution.PYTHON
        if operator.batch_size is None or not is_serial or not context.is_for_consumer:
            return python
        if not self._split.may_have_tail:
            return python
        step = Step(self._finish, label, context.seed(stage.use), unpacks=False)
        iterator = Map(
            context.run,
            label,
            python,
            Transform(context.run, [step], compiler=self._compile_tail, is_partial=True),
            native_puller=CALLER_PULLS,
            native=context.iteration.limits.for_native_map(AUTOTUNE, stage.node),
            python=None,
            lockstep=False,
            may_merge=False,
        )
        iterator.infos = (StageInfo(f"{label}, last lines", node=stage.node),)
        iterator.write_into_batches(operator.batch_size)
        return iterator
