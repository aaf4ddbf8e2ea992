"""The tuner's policy, on simulated stages."""

import random
from dataclasses import dataclass

import pytest

from pipeline._runtime.core.tuning import Tuner, TuningBounds, TuningHistory

CORES = 16


@dataclass
class Stage:
    """Seconds for each row: holding the GIL, computing without it, and waiting."""

    gil: float = 0
    cpu: float = 0
    wait: float = 0
    #: Computing on a pool of the function's own, which uses every core.
    pooled: float = 0
    #: The cores that threads which have nothing to do with it keep busy.
    busy: float = 0
    #: The rows a second that its server can give, and that its consumer wants.
    served: float = 1e9
    wanted: float = 1e9

    def rate(self, parallelism):
        # Each thread that queues for the GIL slows it a little.
        gil = self.gil * (1 + parallelism / 200)
        limits = [parallelism / (gil + self.cpu + self.wait + self.pooled / CORES), self.served]
        return min(*limits, 1 / (gil or 1e-12), CORES / (gil + self.cpu + self.pooled or 1e-12))

    def window(self, parallelism, noise):
        capacity = self.rate(parallelism) * noise
        rate = min(capacity, self.wanted)
        alone = self.gil + self.cpu + self.wait
        latency = parallelism / capacity if capacity <= self.wanted else alone
        elapsed = max(0.015, parallelism / rate)
        rows = max(1, round(rate * elapsed))
        seconds = {
            "elapsed": elapsed,
            "wall": rows * latency,
            "cpu": rows * min(latency, (self.gil + self.cpu) / noise),
            "busy_time": min(parallelism, rate * latency) * elapsed,
            "starved": elapsed * (1 - rate / self.wanted),
        }
        seconds["process_cpu"] = seconds["cpu"] + rows * self.pooled / noise + self.busy * elapsed
        return window(seconds, chunks=rows, rows=rows, most_active=parallelism)


def window(seconds, **counts):
    blank = dict.fromkeys(("wall", "cpu", "busy_time", "starved", "full", "starved_after_full"), 0)
    blank["process_cpu"] = seconds.get("cpu", 0)
    counts = {"chunks": 1, "rows": 1, "most_active": 1, "fewest_held": 0, "most_held": 0} | counts
    counts["rows_since_change"] = counts["rows"]
    return {name: int(time * 1e9) for name, time in (blank | seconds).items()} | counts


def python_tuner():
    settings = {"parallelism": (1, CORES, 1024), "depth": (1, 4096), "slots_per_worker": 2}
    return Tuner(TuningBounds(TuningHistory(), **settings, cores=CORES, is_python=True))


def run(tuner, stage, windows, seed=0):
    noise, widths = random.Random(seed), []
    for _ in range(windows):
        widths.append(tuner.parallelism)
        tuner.tune(**stage.window(tuner.parallelism, noise.lognormvariate(0, 0.04)))
    return widths


def share_of_the_best(stage, widths):
    best = min(stage.wanted, max(map(stage.rate, range(1, 1025))))
    return (
        sum(min(stage.wanted, stage.rate(parallelism)) for parallelism in widths)
        / len(widths)
        / best
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("stage", "most_calls"),
    [
        (Stage(wait=0.02), 1024),
        (Stage(wait=0.02, busy=CORES / 2), 1024),
        (Stage(wait=0.02, served=2000, busy=CORES), 80),
        (Stage(wait=0.02, gil=5e-5), 400),
        (Stage(wait=0.02, served=2000), 80),
        (Stage(wait=0.02, wanted=5000), 200),
        (Stage(wait=0.02, wanted=100), 4),
        (Stage(wait=0.01, gil=0.001), 24),
        (Stage(wait=0.02, cpu=0.002), 352),
        (Stage(gil=0.001), 1),
        (Stage(cpu=0.001), CORES),
        (Stage(cpu=0.001, wanted=2000), 4),
        (Stage(cpu=0.003, gil=0.001), 8),
    ],
    ids=repr,
)
def test_it_settles_near_the_best_rate_and_no_wider_than_it_need_be(stage, most_calls, seed):
    widths = run(python_tuner(), stage, 1000, seed)[500:]
    assert share_of_the_best(stage, widths) > 0.93
    assert sorted(widths)[len(widths) // 2] <= most_calls


@pytest.mark.parametrize("seed", range(5))
def test_work_on_a_pool_of_its_own_is_not_taken_for_waiting(seed):
    assert max(run(python_tuner(), Stage(gil=1e-4, pooled=0.1), 1000, seed)) <= 2 * CORES


def test_a_stage_that_waits_is_wide_within_a_few_windows():
    assert run(python_tuner(), Stage(wait=0.02), 3)[-1] == 1024


@pytest.mark.parametrize("seed", range(5))
def test_it_follows_when_costs_change(seed):
    tuner = python_tuner()
    for stage, low, high in [
        (Stage(gil=0.001), 1, 2),
        (Stage(wait=0.02, served=10_000), 180, 500),
        (Stage(cpu=0.001), CORES, 2 * CORES),
        (Stage(gil=0.001), 1, 2),
    ]:
        widths = run(tuner, stage, 400, seed)
        assert low <= sorted(widths[60:80])[10] <= high


@pytest.mark.parametrize(("stage", "wide"), [(Stage(cpu=0.001), False), (Stage(wait=0.01), True)])
def test_native_work_goes_past_the_cores_only_while_it_waits(stage, wide):
    tuner = Tuner(
        TuningBounds(TuningHistory(), parallelism=(CORES + 1, CORES + 1, 128), cores=CORES)
    )
    assert max(run(tuner, stage, 50)) == (128 if wide else CORES + 1)
    assert run(tuner, Stage(cpu=0.001), 50)[-1] == CORES + 1


def test_a_width_that_was_set_by_hand_stays():
    tuner = Tuner(TuningBounds(TuningHistory(), parallelism=(3, 3, 3), cores=CORES, is_python=True))
    assert set(run(tuner, Stage(wait=0.02), 50) + run(tuner, Stage(cpu=1e-3, wanted=9), 50)) == {3}


def feed_bursts(tuner, burst, count):
    """The consumer takes `burst` slots at once, and pauses for longer than they take to make."""
    for _ in range(count):
        short = max(0, burst - tuner.depth) * 0.001
        times = {"elapsed": 0.002 * burst + short, "full": 0.001 * burst}
        held = {"fewest_held": max(0, tuner.depth - burst), "most_held": tuner.depth}
        tuner.tune(
            **window(times | {"starved": short, "starved_after_full": short}, chunks=burst, **held)
        )
    return tuner.depth


def test_a_buffer_grows_to_cover_bursts_and_shrinks_when_they_stop():
    tuner = Tuner(TuningBounds(TuningHistory(), depth=(8, 4096)))
    assert feed_bursts(tuner, 100, 300) == 128
    assert feed_bursts(tuner, 1, 5000) == 8


@pytest.mark.parametrize("waiting", ["full", "starved"])
def test_a_buffer_does_not_grow_when_one_side_is_simply_slower(waiting):
    tuner = Tuner(TuningBounds(TuningHistory(), depth=(8, 4096)))
    for _ in range(500):
        tuner.tune(**window({"elapsed": 0.02, waiting: 0.015}))
    assert tuner.depth == 8
