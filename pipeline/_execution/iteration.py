"""What the iterators of one iteration over a dataset share. Under `repeat` it has many epochs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._base import machine
from .._io.fs.downloads import MAX_BYTES_AHEAD, Downloads
from .._plan.analysis import blocks
from .._plan.analysis.generator_keys import Access, GeneratorKeys
from .._plan.analysis.seeds import SeedAllocator
from .._plan.analysis.uses import CacheScope, Use
from .._plan.logical.node import Node
from .._plan.logical.stored import StoredSeeds
from .._plan.physical.plan import PhysicalPlan, Purpose, Settings
from .._runtime.core import native
from .._runtime.core.draws import Seed
from .._runtime.core.orders import Listed
from .._runtime.core.run import Run
from .._runtime.core.transform import Fallbacks
from .._runtime.core.tuning import ConcurrencyLimiter
from .._types.options import Options
from .budgets import Limits
from .segment_cache import SegmentCache

_NO_SEED = Seed(0, 0, 0)


class Capture(NamedTuple):
    """Values that running stages have read, and that the training loop may change."""

    #: The nodes that read them. With none, a new plan cannot go on from the same place.
    nodes: Sequence[Node]
    #: Its argument asks for a slower check, which also finds rare kinds of change.
    has_changed: Callable[[bool], bool]
    #: Makes the running stage take the change, for the rows that it has yet to compute.
    renew: Callable[[], None]


class Iteration:
    def __init__(self, settings: Settings, options: Options) -> None:
        self.options, self.limits = options, Limits(options, settings)
        native.add_cores(machine.cores_of_openmp())
        native.set_pool_size(settings.cores)
        self.run = Run(self.limits.budget, options._chunk_rows or 0)
        self.downloads = Downloads(min(self.limits.budget.bytes // 4, MAX_BYTES_AHEAD), self.run)
        #: When it resumes: for each generator, checksums of what may be its first element.
        self.first_elements: Mapping[Node, Sequence[str]] = {}
        #: For each cache that is filling: an error that may pass, which `ignore_errors` dropped.
        self.outages: dict[CacheScope, BaseException] = {}
        #: What each `ignore_errors` has skipped. Those in inner datasets share one count.
        self.skipped: dict[object, Any] = {}
        self.segment_cache = SegmentCache(blocks.capacity(options.ram_budget))
        #: The native form of each Listed step, until its Dispatch is built.
        self.lists: defaultdict[object, Listed] = defaultdict(Listed)


class Context(NamedTuple):
    """What a builder has to hand, for one plan's operators."""

    iteration: Iteration
    plan: PhysicalPlan
    seeds: Sequence[Seed]
    #: The same seeds, as a cache stores them.
    stored_seeds: StoredSeeds
    generator_keys: GeneratorKeys
    #: Where stages note what they captured. None if nobody will look.
    captures: list[Capture] | None = None
    #: In a compiled `interleave`: its counts, which its stages add to.
    fallbacks: Fallbacks | None = None
    #: In a dataset that an `interleave` opened in Python.
    limiter: ConcurrencyLimiter | None = None

    @classmethod
    def seeded(
        cls, iteration: Iteration, plan: PhysicalPlan, seeds: SeedAllocator, access: Access
    ) -> "Context":
        allocated = seeds.allocate(plan.seeds)
        keys = GeneratorKeys(plan.seeds, seeds.taken, access)
        return cls(iteration, plan, allocated, seeds.taken, keys)

    @property
    def run(self) -> Run:
        return self.iteration.run

    @property
    def is_for_consumer(self) -> bool:
        """The user will get these elements, so errors and warnings about the pipeline are due."""
        return self.plan.settings.purpose is Purpose.ITERATE

    @property
    def is_peeking(self) -> bool:
        return self.plan.settings.purpose is Purpose.PEEK

    def seed(self, use: Use) -> Seed:
        return _NO_SEED if use.seed is None else self.seeds[use.seed]

    def captures_for(self, use: Use) -> list[Capture] | None:
        """None before a cache, whose contents stay as they were made."""
        return self.captures if use.scope.cache is None else None
