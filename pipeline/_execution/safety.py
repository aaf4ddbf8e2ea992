"""Refuses a pipeline that would run, and give a wrong result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._base import machine
from .._base.errors import UsageError
from .._plan.analysis.ordering import draws_order, reachable_from
from .._plan.analysis.seeds import SeedAllocator
from .._plan.analysis.typed import Effect
from .._plan.analysis.uses import Use
from .._plan.logical.history import StageHistory
from .._plan.logical.indexable import Indexable
from .._plan.logical.maps import Elementwise
from .._plan.logical.node import Node
from .._plan.logical.shuffles import RandomNumbers
from .._plan.physical.plan import PhysicalPlan, Purpose


def frozen_draws_error(use: Use, plan: PhysicalPlan) -> str | None:
    """What to raise if this use draws at random. None if it may."""
    node, cache = use.node, use.scope.cache
    if cache is None or cache.node.freezes or plan.settings.purpose is not Purpose.ITERATE:
        return None
    # The draws of `split` are the same in every epoch, and those of a mixture only order it.
    only_orders = isinstance(node, Elementwise) and node.draws_order
    if only_orders or node.randomness is None or not node.randomness.each_epoch:
        return None
    label = "Dataset.random" if isinstance(node, RandomNumbers) else node.label
    return (
        f"{label} draws at random before {cache.node.label}, so every epoch would get the same "
        f"draws; move it after that, or give that freeze=True"
    )


def refusing_draws(function: Callable[..., Any], error: str | None) -> Callable[..., Any]:
    """The same function, for Python to call. It raises `error` if it is seen to draw."""
    if error is None:
        return function
    from .._compiler.introspection.generators import DrawDetector

    return partial(DrawDetector(function, error).call, function)


def inspector(function: Callable[..., Any], history: StageHistory) -> Callable[..., None] | None:
    """Given the arguments of a Python function's first call, it looks for text taken for `str`."""

    def inspect(*arguments: Any) -> None:
        from .._compiler.introspection.call_checks import check_call

        check_call(function, *arguments)
        history.is_inspected = True

    return None if history.is_inspected else inspect


def check_threads(function: Callable[..., Any], label: str, history: StageHistory) -> None:
    """For a function that several threads will run at once."""
    if history.is_safe_on_threads:
        return
    from .._compiler.introspection import generators

    if call := generators.seeding_call(reachable_from(function)):
        raise UsageError(
            f"{label} calls `{call}` on several threads, which share that generator, so each would "
            f"upset the others' draws; give it executor='process', or no num_parallel_calls"
        )
    history.is_safe_on_threads = True


def _check_before_shard(node: Node, seeds: SeedAllocator) -> None:
    """Shards are parts of one whole only if every process has the same order."""
    if (randomness := node.randomness) is None:
        return
    if seeds.is_private(randomness) and draws_order(node):
        raise UsageError(
            f"a shard follows {node.label}, which has no seed, so each process would shuffle "
            f"its own way and the shards would overlap; give it seed=, or call "
            f"pipeline.random.set_seed with the same number in each"
        )
    is_forgotten = randomness.each_epoch and randomness.is_reset_by_workers
    if is_forgotten and machine.rank_and_size()[1] > 1 and draws_order(node):
        raise UsageError(
            f"a shard follows {node.label} in a DataLoader worker, which cannot tell what "
            f"epoch the other ranks are in; call the dataset's set_epoch before each, or use "
            f"as_torch() and no worker"
        )


def check_plan(plan: PhysicalPlan, seeds: SeedAllocator | None = None) -> None:
    """An inner dataset has no `seeds`, since its randomness comes from the row that opened it."""
    for use in plan.uses:
        node = use.node
        if seeds is not None and use.scope.shards:
            _check_before_shard(node, seeds)
        if use.scope.is_cached:
            continue
        if (error := frozen_draws_error(use, plan)) and Effect.DRAWS in use.typed.effects:
            raise UsageError(error)
        if isinstance(node, Indexable) and node.was_split_at not in (None, use.typed.cardinality):
            raise UsageError(
                f"the length of {node.label} changed from {node.was_split_at} to {node.count} "
                f"after split; split it again, by key= if elements are to stay in their parts"
            )
        if use in plan.templates:
            check_plan(plan.templates[use])
