"""Profiles each planted bottleneck, follows the advice, and compares the gain with the forecast."""

import statistics
import tempfile
import time
from pathlib import Path

import pipeline
from bench.planted import PLANTED, Planted

ROUNDS = 3


def _seconds(dataset, step_time: float) -> float:
    start = time.perf_counter()
    for _ in dataset:
        time.sleep(step_time)
    return time.perf_counter() - start


def _try(case: Planted, folder: Path) -> tuple[float, float, str]:
    report = pipeline.profile(case.build(folder, False), step_time=case.step_time).to_dict()
    (found,) = report["datasets"]
    forecast = next((a["gain"] for a in found["advice"] if a["kind"] == case.advice), 1)
    before = _seconds(case.build(folder, False), case.step_time)
    mended = case.build(folder, True)
    if case.advice == "cache":
        list(mended)
    return forecast, before / _seconds(mended, case.step_time), found["bottleneck"]["text"]


def main() -> None:
    print(f"{'planted':<22}{'advice':<16}{'forecast':>9}{'gain':>7}  blamed")
    with tempfile.TemporaryDirectory() as folder:
        for name, case in PLANTED.items():
            forecasts, gains, blamed = zip(*(_try(case, Path(folder)) for _ in range(ROUNDS)))
            forecast, gain = statistics.median(forecasts), statistics.median(gains)
            print(f"{name:<22}{case.advice:<16}{forecast:>9.2f}{gain:>7.2f}  {blamed[-1]}")


if __name__ == "__main__":
    main()
