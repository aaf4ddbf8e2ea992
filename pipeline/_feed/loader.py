"""What the adapters share: their arguments, a plan for this rank, epochs and checkpoints."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .. import _checks
from .._graph import mistakes
from .._graph.node import length_of
from . import casting, cautions, checkpoints, sharding
from .agreement import Agreement
from .feeder import Converter, Feeder, Place
from .passes import AdapterPass, Plan
from .ranks import Ranks

if TYPE_CHECKING:
    from ..dataset import Dataset


def _checked_shard(shard: Any) -> bool | tuple[int, int]:
    if shard is None or isinstance(shard, bool):
        return shard is not False
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise TypeError(f"shard must be True, False or (index, count), got {shard!r}")
    count = _checks.integer("shard's count", shard[1], at_least=1, at_most=2**40)
    return _checks.integer("shard's index", shard[0], at_least=0, at_most=count - 1), count


class Loader:
    """A dataset's elements for a training framework. Iterate over it once for each epoch.

    Among several ranks it gives this rank's share. Loaders count their own epochs, so reading the
    dataset itself does not change what they give.
    """

    def __init__(self, dataset: "Dataset", dtype: Any, shard: Any, remainder: str) -> None:
        self._dataset = dataset
        self._dtype, self._shard = casting.float_dtype(dtype), _checked_shard(shard)
        self._shards_by_default = shard is None
        self._remainder = _checks.choice("remainder", remainder, ["drop", "keep", "pad"])
        self._latest: Place | None = None
        self._loaded: Place | None = None  # where the next pass begins

    def _ranks(self) -> Ranks | None:
        """Asked each time, since the job may be set up after the loader is made."""
        raise NotImplementedError

    def _converter(self) -> Converter:
        raise NotImplementedError

    def _usual_share(self, ranks: Ranks) -> tuple[int, int]:
        return ranks.rank, ranks.size

    def _new_plan(self, share: sharding.Share, has_ranks: bool) -> Plan:
        root = self._dataset._traced_node
        plan = Plan(root, is_sharded_here=share.among > 1)
        # Padding adds a leaf, however many ranks there are.
        if plan.is_sharded_here or share.remainder == "pad":
            sharded = sharding.sharded(root, share)
            plan.node, plan.moves_in_step = sharded.node, sharded.moves_in_step
            cautions.warn_of_repeated_work(sharded)
        if plan.is_sharded_here and not has_ranks:
            mistakes.check_shard(root, share.among)
        if plan.is_sharded_here and self._shards_by_default:
            cautions.warn_of_generators(root)
        if self._dtype is not None:
            plan.node = casting.with_cast(plan.node, self._dtype)
        if has_ranks:
            is_unasked = self._shard is True
            plan.checks_steps = is_unasked and share.remainder != "keep" and share.among == 1
            plan.checks_steps &= bool(sharding.own_shards(root))
            plan.agreement = Agreement(root, plan.is_sharded_here, is_unasked)
        return plan

    def _plan(self, ranks: Ranks | None) -> Plan:
        own, among = self._shard if isinstance(self._shard, tuple) else (0, 1)
        if ranks and self._shard is True and not sharding.own_shards(self._dataset._traced_node):
            own, among = self._usual_share(ranks)
        share = sharding.Share(own, among, self._remainder)
        # Kept with the dataset, whose caches and tuning must outlast an adapter made for one epoch.
        plans: dict[object, Plan] = vars(self._dataset).setdefault("_plans", {})
        key = share, self._shard, self._dtype, ranks is not None
        if key not in plans:
            plans[key] = self._new_plan(share, ranks is not None)
        return plans[key]

    def _current_plan(self) -> Plan:
        return self._plan(self._ranks())

    def _new_place(self) -> Place:
        ranks = self._ranks()
        return Place(AdapterPass(self._plan(ranks), ranks))

    def _feed(self, converter: Converter, *, keeps_last: bool = False) -> Feeder:
        if self._loaded is not None and self._loaded.is_used:
            self._loaded = None
        self._latest = self._loaded or self._new_place()
        return Feeder(self._latest, converter, keeps_last=keeps_last)

    def __iter__(self) -> Feeder:
        return self._feed(self._converter())

    def __len__(self) -> int:
        """The steps of one epoch on this rank. It raises `TypeError` if unknown or infinite."""
        return length_of(self._current_plan().node)

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch. Without it, epochs follow one another."""
        self._dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last element delivered, as plain data that survives JSON.

        Between passes it is the start of the next epoch. Any rank can load it.
        """
        place = self._latest
        if place is None or place.elements.has_ended:
            place = self._new_place()
        return checkpoints.save(place.elements, place.before_early)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from what a loader's `state_dict` returned.

        If the saved pass had ended, it is the next epoch. For indexable data the number of ranks
        may differ, with the same global batch. It raises `ValueError` if the state is damaged, or
        is from another pipeline or other data.
        """
        place = self._new_place()
        has_ended = checkpoints.load(place.elements, state)
        self._latest, self._loaded = place, None if has_ended else place

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None, "_loaded": None}
