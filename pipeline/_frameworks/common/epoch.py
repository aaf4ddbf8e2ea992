"""One epoch of a loader. Loaders count their epochs apart from the dataset's."""

from dataclasses import dataclass
from enum import Enum, auto

from ..._checkpoint.positions import rows_before
from ..._checkpoint.state import State
from ..._execution.iterator import DatasetIterator
from ..._plan.analysis.seeds import SeedAllocator
from ..._plan.analysis.typed import typed
from ..._plan.logical.node import UNKNOWN, Node
from ..._plan.logical.readers import FileShard, Reader
from ..._plan.logical.shuffles import Shuffle
from ..._plan.logical.subsets import Shard
from ..._plan.logical.virtual_shards import RoundRobin
from ..._plan.planner import Planner
from ..._plan.rewrites.sharding import UNEVEN
from .agreement import Agreement
from .ranks import Ranks

#: Among ranks, an iteration that is dropped within this many steps uses up no epoch.
_PREVIEW_STEPS = 4
_STEPS_TO_JOIN = 100


class Placement(Enum):
    """Where a loader's plain shard goes."""

    #: Before as much work as it can.
    EARLY = auto()
    #: After every stage whose rows would depend on it.
    LATE = auto()


@dataclass
class RankPlan:
    """What a loader reads on this rank."""

    planner: Planner
    #: The index of the loader's share, and how many there are.
    share: tuple[int, int]
    is_left_to_caller: bool
    #: Rank 0's position is every rank's.
    moves_in_step: bool = False
    #: The pipeline shards itself, and nobody has said that ranks may differ in length.
    checks_steps: bool = False
    agreement: Agreement | None = None
    #: Every rank runs a map on the whole dataset.
    repeats_work: bool = False
    #: What `len` last gave. A loop that knows it may never read to the end.
    counted_length: int | None = None

    @property
    def node(self) -> Node:
        return self.planner.root

    @property
    def is_sharded_here(self) -> bool:
        return self.share[1] > 1

    @property
    def has_own_place(self) -> bool:
        """Whether another rank's state would leave this one a stream to replay."""
        nodes = self.node.walk()
        first = next((at for at, n in enumerate(nodes) if isinstance(n, Shard)), len(nodes))
        if any(isinstance(node, FileShard | RoundRobin) for node in nodes):
            return True
        return any(isinstance(node, UNEVEN | Shuffle | Reader) for node in nodes[first:])


class LoaderIterator(DatasetIterator):
    def __init__(self, plan: RankPlan, ranks: Ranks | None) -> None:
        super().__init__(plan.planner)
        self.plan, self.ranks = plan, ranks
        self.steps, self._length = 0, typed(plan.node).cardinality
        self._uncounted: SeedAllocator | None = None
        self._is_counted = False
        self._number: int | None = None  # among the epochs, if its progress is published

    def _new_allocator(self, saved: list[list[int]] | None = None) -> SeedAllocator:
        agreement, ranks = self.plan.agreement, self.ranks
        pairs = agreement.seeds(ranks) if agreement and ranks else {}
        reader = "adapter", self.plan.share, self.plan.is_left_to_caller
        return SeedAllocator(self._planner.options.seed, saved, reader=reader, agreed=pairs)

    def _open(self) -> bool:
        agreement, ranks = self.plan.agreement, self.ranks
        if agreement and ranks and self.plan.checks_steps and ranks.are_in_lockstep():
            agreement.check_lengths()
            if self._length == UNKNOWN and self._number is None:
                self._number = agreement.epochs
        return super()._open()

    def _use_up_epoch(self, allocator: SeedAllocator) -> None:
        self._uncounted = allocator
        if self.plan.agreement is None or not self.plan.agreement.may_be_a_preview():
            self._count(was_long=False)

    def _count(self, *, was_long: bool) -> None:
        if self._uncounted is not None:
            self._uncounted.commit()
        if self.plan.agreement is not None:
            self.plan.agreement.count_epoch(is_new=not self._is_counted, was_long=was_long)
        self._uncounted, self._is_counted = None, True

    @property
    def has_ended(self) -> bool:
        return self._finished

    def note_step(self, *, has_ended: bool) -> None:
        """The consumer is being given an element, or has found that there is none."""
        self.steps += not has_ended
        agreement, ranks = self.plan.agreement, self.ranks
        if agreement is None or ranks is None:
            return
        agreement.announce(ranks)
        is_complete = has_ended or self.steps in (self._length, self.plan.counted_length)
        if is_complete or self.steps == _PREVIEW_STEPS + 1:
            self._count(was_long=True)
            agreement.note_epoch(ranks, is_complete=is_complete)
        if self._number is not None:
            number, self._number = self._number, None if is_complete else self._number
            agreement.note_progress(ranks, number, self.steps, is_complete)
        if is_complete or self.steps == _STEPS_TO_JOIN:
            agreement.check_neighbour(ranks)

    def _load(self, saved: State) -> None:
        super()._load(saved)
        self.steps = rows_before(self._loaded) if self._loaded else 0
        self._uncounted = None
        self._count(was_long=True)
