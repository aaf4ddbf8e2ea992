"""What the loaders share: their arguments, a plan for this rank, epochs and checkpoints."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from ..._base import checks
from ..._ops.casting import float_dtype
from ..._plan.analysis.ordering import reshuffles
from ..._plan.logical.indexable import Indexable
from ..._plan.logical.node import Node
from ..._plan.logical.repeat import Repeat
from ..._plan.logical.virtual_shards import VirtualSharding
from ..._plan.planner import Planner
from ..._plan.rewrites import sharding
from ..._plan.rewrites.casting import with_cast
from ..._plan.rewrites.copying import with_arrays
from ..._plan.rewrites.indexing import length_of
from ..._plan.rewrites.virtual_sharding import sharding_for, virtually_sharded
from . import checkpoints, diagnostics
from .agreement import Agreement
from .converting import Converter, ConvertingIterator, EpochPosition
from .epoch import LoaderIterator, Placement, RankPlan
from .ranks import Ranks, checked_store

T = TypeVar("T")


class DatasetLike(Protocol):
    """What a loader needs of a `Dataset`."""

    _traced_node: Node

    def set_epoch(self, epoch: int) -> None: ...


class Division(NamedTuple):
    share: sharding.Share
    has_ranks: bool
    #: The caller gives each rank a part of what it reads, which must be the same on all of them.
    is_left_to_caller: bool = False
    #: None for the best. A loaded epoch goes on with the one that its state allows.
    placement: Placement | VirtualSharding | None = None


def _checked_shard(shard: Any) -> bool | tuple[int, int]:
    if shard is None or isinstance(shard, bool):
        return shard is not False
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise TypeError(f"shard must be True, False or (index, count), got {shard!r}")
    count = checks.integer("shard's count", shard[1], at_least=1, at_most=2**40)
    return checks.integer("shard's index", shard[0], at_least=0, at_most=count - 1), count


class Loader:
    """A dataset's elements for a training framework. Iterate over it once for each epoch.

    Among several ranks it gives this rank's share. Loaders count their own epochs, so reading the
    dataset itself does not change what they give.
    """

    def __init__(
        self, dataset: DatasetLike, dtype: Any, shard: Any, remainder: str | None, store: Any
    ) -> None:
        self._dataset, self._store = dataset, checked_store(store)
        self._dtype, self._shard = float_dtype(dtype), _checked_shard(shard)
        self._shards_by_default = shard is None
        self._remainder = remainder
        if remainder is not None:
            checks.choice("remainder", remainder, ["drop", "keep", "pad", "repeat"])
        self._latest: EpochPosition | None = None
        self._loaded: EpochPosition | None = None  # where the next epoch begins

    def _ranks(self) -> Ranks | None:
        """It is asked each time, since the job may be set up after the loader is made."""
        raise NotImplementedError

    def _converter(self) -> Converter:
        raise NotImplementedError

    def _usual_share(self, ranks: Ranks) -> tuple[int, int]:
        return ranks.rank, ranks.size

    def _evaluates(self, ranks: Ranks | None) -> bool:
        """A fixed order counts as evaluation, or the same elements would always be dropped."""
        root = self._dataset._traced_node
        return not (reshuffles(root) or any(isinstance(node, Repeat) for node in root.walk()))

    def _division(self, ranks: Ranks | None, remainder: str | None) -> Division:
        root = self._dataset._traced_node
        own, among = self._shard if isinstance(self._shard, tuple) else (0, 1)
        if ranks and self._shard is True and not sharding.own_shards(root):
            own, among = self._usual_share(ranks)
        if not (remainder := self._remainder or remainder):
            remainder = "repeat" if among > 1 and self._evaluates(ranks) else "drop"
        return Division(sharding.Share(own, among, remainder), ranks is not None)

    def _kept(self, key: object, make: Callable[[], T]) -> T:
        """Keeps `make()` on the dataset, since a loader may be made anew for each epoch."""
        kept: dict[object, Any] = vars(self._dataset).setdefault("_plans", {})
        if key not in kept:
            kept[key] = make()
        return kept[key]  # type: ignore[no-any-return]

    def _share(self, division: Division) -> sharding.Sharded:
        root, share, placement = self._dataset._traced_node, division.share, division.placement
        is_divided = share.among > 1 or isinstance(self._shard, tuple)
        if placement is None and is_divided and share.remainder != "pad":
            placement = None if division.is_left_to_caller else sharding_for(root, share.among)
        if isinstance(placement, VirtualSharding):
            if (node := virtually_sharded(root, share, placement)) is None:
                raise ValueError(
                    f"the state is from another pipeline: this one has no {placement.shards} "
                    f"virtual shards"
                )
            return sharding.Sharded(node, moves_in_step=False)
        # Padding adds a leaf, however many ranks there are.
        if share.among == 1 and share.remainder != "pad":
            return sharding.Sharded(root, moves_in_step=False)
        return sharding.sharded(root, share, keeps_order=placement is Placement.LATE)

    def _new_plan(self, division: Division) -> RankPlan:
        root, share = self._dataset._traced_node, division.share
        sharded = self._share(division)
        node = with_arrays(sharded.node)
        node = node if self._dtype is None else with_cast(node, self._dtype)
        plan = RankPlan(Planner(node), share[:2], division.is_left_to_caller, sharded.moves_in_step)
        if (message := diagnostics.repeated_work(sharded)) and division.placement is None:
            warnings.warn(message, stacklevel=2)
        plan.repeats_work = bool(message)
        if division.has_ranks:
            is_unasked = self._shard is True
            plan.checks_steps = is_unasked and share.remainder != "keep" and share.among == 1
            plan.checks_steps &= bool(sharding.own_shards(root))
            is_divided = plan.is_sharded_here or division.is_left_to_caller
            settings = is_divided, plan.is_sharded_here and self._shards_by_default
            plan.agreement = self._kept(settings, lambda: Agreement(root, *settings))
        return plan

    def _plan(self, division: Division) -> RankPlan:
        nodes = self._dataset._traced_node.walk()
        lengths = tuple(node.count for node in nodes if isinstance(node, Indexable))
        key = division, self._shard, self._shards_by_default, self._dtype, lengths
        return self._kept(key, lambda: self._new_plan(division))

    def _current_plan(self) -> RankPlan:
        return self._plan(self._division(self._ranks(), None))

    def _new_position(self, division: Division | None = None) -> EpochPosition:
        ranks = self._ranks()
        plan = self._plan(division or self._division(ranks, None))
        return EpochPosition(LoaderIterator(plan, ranks))

    def _iterate(self, converter: Converter, *, keeps_last: bool = False) -> ConvertingIterator:
        if self._loaded is not None and self._loaded.is_used:
            self._loaded = None
        self._latest = self._loaded or self._new_position()
        return ConvertingIterator(self._latest, converter, keeps_last=keeps_last)

    def __iter__(self) -> ConvertingIterator:
        return self._iterate(self._converter())

    def __len__(self) -> int:
        """The steps of one epoch on this rank. It raises `TypeError` if unknown or infinite."""
        plan = self._current_plan()
        plan.counted_length = length = length_of(plan.node)
        return length

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. Without it, epochs follow one another.

        >>> loader = Dataset.range(5).global_shuffle(seed=0).batch(5).as_torch()
        >>> loader.set_epoch(3)
        >>> list(loader)
        [tensor([2, 0, 1, 3, 4])]
        """
        self._dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that survives JSON.

        Between passes it is the start of the next epoch. Any rank can load it.

        >>> Dataset.range(4).batch(2).as_torch().state_dict()["format"]
        'pipeline-loader'
        """
        place = self._latest
        if place is None or place.elements.has_ended:
            place = self._new_position()
        return checkpoints.save(place.elements, place.before_prefetched)

    def load_state_dict(self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Makes the next pass go on from what a loader's `state_dict` returned.

        If the saved pass had ended, it is the next epoch. The number of ranks may differ, with the
        same global batch. Given the list of all ranks' states, no rank replays its part of a
        stream. It raises `ValueError` if the state is damaged, or is from another pipeline or data.

        >>> first, second = (Dataset.range(4).batch(2).as_torch() for _ in range(2))
        >>> next(batches := iter(first))
        tensor([0, 1])
        >>> second.load_state_dict(first.state_dict())
        >>> list(second)
        [tensor([2, 3])]
        """
        saved, failures = checkpoints.states_in(state), []
        division = self._division(self._ranks(), checkpoints.remainder_in(saved[0]))
        for placement in checkpoints.placements_for(saved[0], division.share):
            try:
                place = self._new_position(division._replace(placement=placement))
                has_ended = checkpoints.load(place.elements, saved)
            except ValueError as failure:
                failures.append(failure)
                continue
            if place.elements.plan.repeats_work and not has_ended:
                warnings.warn(diagnostics.AS_SAVED, stacklevel=2)
            self._latest, self._loaded = place, None if has_ended else place
            return
        raise failures[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None, "_loaded": None}
