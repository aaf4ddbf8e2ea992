"""What one iteration may use, and what the tuner may choose within that."""

from typing import NamedTuple

from .._base import machine
from .._base.checks import AUTOTUNE
from .._base.weak import WeakKeys
from .._plan.passes.parallelism import MOST_EXPLICIT_CALLS, MOST_PYTHON_CALLS
from .._plan.physical.plan import Settings
from .._runtime.core.tuning import ConcurrencyLimiter, TuningBounds, TuningHistory
from .._types.options import Options

_SHARE_OF_MEMORY, _LARGEST_BUDGET = 4, 8 << 30
#: Under the default budget, calls start together on the guess that each gives no more than this.
_GUESSED_BYTES = 64 << 20
_MOST_NATIVE_CALLS = 128
_PREFETCH_DEPTH, _DEEPEST, _MOST_REQUESTED = 8, 4096, 1 << 16

_histories: WeakKeys[dict[str, TuningHistory]] = WeakKeys()


def tuning_history_of(node: object, role: str) -> TuningHistory:
    """Files are taken to be slow until they prove not to be, so that all are opened at once."""
    known = {} if node is None else _histories.setdefault(node, {})
    return known.setdefault(role, TuningHistory(pull_waits=role == "reads"))


class Budget(NamedTuple):
    """csrc/scheduler/run.h describes the fields."""

    threads: int
    cores: int
    counts_every_thread: bool
    bytes: int
    unmeasured_bytes: int


class Limits:
    def __init__(self, options: Options, settings: Settings) -> None:
        self.cores, alone = settings.cores, settings.is_alone
        self.threads = min(options.threads or self.cores, self.cores)
        self._cap = options.threads
        memory = machine.usable_memory() // machine.ranks_on_host() // _SHARE_OF_MEMORY
        self.budget = Budget(
            0 if alone else options.threads or self.cores,
            self.cores,
            alone or options.threads is not None,
            options.ram_budget or min(memory, _LARGEST_BUDGET),
            options.ram_budget or _GUESSED_BYTES,
        )

    def for_native_map(
        self, calls: int, node: object, depth: tuple[int, int] | None = None
    ) -> TuningBounds:
        """One call for each thread and the consumer. More help only if they wait, as for a disk."""
        most_calls = _MOST_NATIVE_CALLS if calls == AUTOTUNE else calls
        parallelism = min(most_calls, self.threads + 1)
        return TuningBounds(
            tuning_history_of(node, "native"),
            parallelism=(
                parallelism,
                parallelism,
                parallelism if self.budget.counts_every_thread else most_calls,
            ),
            depth=depth or (1, 16 * parallelism),
            slots_per_worker=4,
            cores=self.threads,
        )

    def for_requests(self, node: object) -> TuningBounds:
        """As a native map, but only the consumer's requests limit how far it reads ahead."""
        return self.for_native_map(AUTOTUNE, node, depth=(_MOST_REQUESTED, _MOST_REQUESTED))

    def for_parsing(self, node: object) -> TuningBounds:
        """Each slot is a whole block of a table, so few are held."""
        parallelism = self.threads + 1
        return TuningBounds(
            tuning_history_of(node, "parsing"),
            parallelism=(parallelism, parallelism, parallelism),
            depth=(1, 2 * parallelism),
            slots_per_worker=2,
            cores=self.threads,
        )

    def _for_python(self, calls: int, most: int, node: object) -> TuningBounds:
        most_calls = min(most if calls == AUTOTUNE else calls, self._cap or MOST_EXPLICIT_CALLS)
        first = min(most_calls, max(2, self.threads))
        return TuningBounds(
            tuning_history_of(node, "Python"),
            parallelism=(1, first, most_calls)
            if calls == AUTOTUNE
            else (most_calls, most_calls, most_calls),
            depth=(1, _DEEPEST),
            slots_per_worker=2,
            cores=self.threads,
            is_python=True,
        )

    def for_python_map(self, calls: int, node: object) -> TuningBounds:
        return self._for_python(calls, MOST_PYTHON_CALLS, node)

    def for_processes(self, processes: int, node: object) -> TuningBounds:
        """Two threads wait on each, so that it has a chunk to go on with."""
        return self._for_python(2 * processes, MOST_PYTHON_CALLS, node)

    def for_interleave(self, calls: int, cycle: int, node: object) -> ConcurrencyLimiter:
        return ConcurrencyLimiter(self._for_python(calls, cycle, node))

    def for_prefetch(
        self, size: int, node: object, role: str, *, copies: bool = False
    ) -> TuningBounds:
        """With `copies`, the ring's workers stack the batches."""
        fixed = min(size, _DEEPEST)
        depth = (_PREFETCH_DEPTH, _DEEPEST) if size == AUTOTUNE else (fixed, fixed)
        parallelism = min(self.threads + 1, depth[0]) if copies else 1
        return TuningBounds(
            tuning_history_of(node, role),
            parallelism=(parallelism, parallelism, parallelism),
            depth=depth,
        )
