"""What profiling costs: each workload's rate with a profile on, over its rate with none."""

from functools import partial

import pipeline
from bench import paired


def _profiled(dataset, step) -> float:
    with pipeline.profile():
        return paired.rate(dataset, step)


def main() -> None:
    for workload, build, rounds in paired.each_workload(__doc__):
        dataset = build()
        paired.rate(dataset, workload.step)
        sides = (partial(run, dataset, workload.step) for run in (_profiled, paired.rate))
        print(f"{workload.name:<11}on/off {paired.ratio(*sides, rounds)}", flush=True)


if __name__ == "__main__":
    main()
