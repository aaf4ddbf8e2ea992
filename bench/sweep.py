"""Looks for hand-set values that beat the defaults, and then measures the best beside them."""

import warnings
from functools import partial
from typing import Any

import pipeline
from bench import paired
from pipeline._api.dataset import _dataset
from pipeline._base import machine
from pipeline._plan.logical.maps import Interleave, Map
from pipeline._plan.rewrites.copying import with_inputs

CORES = machine.pool_width()
KNOBS = {
    "num_parallel_calls": sorted({1, 2, CORES, 2 * CORES, 128, 256, 384, 512, 2048}),
    "prefetch": [2, 16, 128],
    "threads": sorted({1, max(1, CORES // 4), max(1, CORES // 2), CORES - 1, CORES} - {0}),
}


def _with_calls(node: Any, calls: int) -> Any:
    if len(node.inputs) != 1:
        return node
    changed = with_inputs(node, [_with_calls(node.source, calls)])
    if isinstance(node, Map) or (isinstance(node, Interleave) and node.cycle > 1):
        changed.parallelism = min(calls, getattr(node, "cycle", calls))
    return changed


def hand_set(dataset: Any, values: dict[str, int]) -> Any:
    if calls := values.get("num_parallel_calls"):
        dataset = _dataset(_with_calls(dataset._traced_node, calls))
    if "prefetch" in values:
        dataset = dataset.prefetch(values["prefetch"])
    return dataset.with_options(pipeline.Options(threads=values.get("threads")))


def best_values(dataset: Any, step: Any) -> dict[str, int]:
    """One knob after another. The first is always set, so that the default cannot win."""
    best: dict[str, int] = {}
    fastest = 0.0
    for knob, choices in KNOBS.items():
        tried = [best | {knob: choice} for choice in choices]
        rates = [max(paired.rate(hand_set(dataset, v), step) for _ in range(2)) for v in tried]
        if max(rates) > fastest:
            fastest, best = max(rates), tried[rates.index(max(rates))]
    return best


def main() -> None:
    warnings.filterwarnings("ignore", ".*caps it")
    for workload, build, rounds in paired.each_workload(__doc__):
        default = build()
        paired.rate(default, workload.step)  # both sides are timed after a first epoch
        values = best_values(default, workload.step)
        sides = (
            partial(paired.rate, d, workload.step) for d in (default, hand_set(default, values))
        )
        print(
            f"{workload.name:<11}default/best {paired.ratio(*sides, rounds)}; {values}", flush=True
        )


if __name__ == "__main__":
    main()
