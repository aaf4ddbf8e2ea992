"""What is remembered about a stage's function from one epoch to the next."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from ..._compiler.breaks.deferred import Deferred
from ..._compiler.breaks.split import SplitFunction
from ..._compiler.frontend.trace import NotTraced, Traced
from ..._interop.torch.results import ArrayTrace
from ..._runtime.core.program import RowIndex
from ..._runtime.core.transform import Fallbacks
from ..._types.spec import Spec

_FEWEST_FALLBACKS, _LARGE_SHARE = 64, 0.25


class Trace(NamedTuple):
    outcome: Traced | NotTraced
    #: What the function was given.
    input_spec: Spec
    #: The nodes that the function built have later serial numbers.
    serial: int = 0
    #: For a function that was not traced only because its result holds tensors.
    as_arrays: ArrayTrace | None = None


class StageHistory:
    """A pickled one is empty."""

    #: Analyses of the user's code skip it, or its guards would lead them to every global.
    _traced_contents = ()
    #: If it is traced only once its first element has arrived: how that last went.
    late_trace: Trace | None = None
    #: The rows that Python redid in the last epoch.
    fallbacks: Fallbacks | None = None
    #: If it does not compile: its split form, after what that was made for.
    split: tuple[Hashable, SplitFunction] | None = None
    #: If it assigns to what it captured: how it compiles without that, after the input's spec.
    deferred: tuple[Spec, Deferred | NotTraced] | None = None
    row_index: RowIndex | None = None
    #: These take an analysis of the function's code, so each is found out once.
    draws_order: bool | None = None
    is_inspected = is_safe_on_threads = False
    has_warned_of_speed = has_warned_of_data = _often_falls_back = False

    def __init__(self) -> None:
        self.traces: dict[Hashable, Trace] = {}
        #: The programs that end in this stage, each with the traces that it was compiled from.
        self.programs: dict[Hashable, Any] = {}
        #: For `interleave`: the histories of the functions in the datasets that it opens.
        self.inner: dict[Hashable, Any] = {}

    def often_falls_back(self) -> bool:
        """Whether Python has redone a large share of the rows of some epoch."""
        redone, rows = self.fallbacks.counts if self.fallbacks else (0, 0)
        self._often_falls_back |= redone >= max(_FEWEST_FALLBACKS, _LARGE_SHARE * rows)
        return self._often_falls_back

    def __reduce__(self) -> tuple[Any, ...]:
        return StageHistory, ()
