"""What feeding a device costs: `python -m bench.device cuda`. It prints JSON.

Batches of 256 x 3 x 224 x 224 floats cost almost nothing to make, so the copies are what is timed.
It fails if pinned or resident memory goes on growing.
"""

import argparse
import json
import statistics
import time
from collections import deque
from typing import Any

import numpy as np
import torch

from bench.measure import status_bytes
from pipeline import Dataset
from pipeline._frameworks.torch import cuda

SHAPE, STEPS, EPOCHS = (256, 3, 224, 224), 12, 12
BATCH_BYTES = 4 * int(np.prod(SHAPE))
#: Longer than a batch takes to make, so that one is always ready.
STEP_SECONDS = 0.15
#: The read-ahead is tuned, and so varies. A leak of a batch in each epoch is more than this.
MOST_BATCHES_GAINED = 4


def wait_for(device: str) -> None:
    getattr(torch, device).synchronize()


def pinned_bytes() -> int:
    """Of the mappings that the latest passes met."""
    return sum({at: size for met in cuda._latest_mappings for at, size in met.items()}.values())


def memory(loader: Any, device: str) -> dict[str, list[int]]:
    """The most that was held in each epoch. Every third is dropped in its middle."""
    found: dict[str, list[int]] = {"resident": [], "pinned": [], "device": []}
    for epoch in range(EPOCHS):
        steps = range(STEPS // 2 if epoch % 3 == 2 else STEPS)
        held = [status_bytes("/proc/self/status", "VmRSS:") for _ in zip(steps, loader)]
        wait_for(device)
        found["resident"].append(max(held))
        found["pinned"].append(pinned_bytes())
        found["device"].append(torch.cuda.memory_reserved() if device == "cuda" else 0)
    return found


def is_flat(held: list[int]) -> bool:
    third = len(held) // 3
    return max(held[-third:]) - max(held[:third]) <= MOST_BATCHES_GAINED * BATCH_BYTES


def gigabytes_a_second(batches: Any, device: str) -> float:
    start = time.perf_counter()
    size = sum(batch.nbytes for batch in batches)
    wait_for(device)
    return size / (time.perf_counter() - start) / 1e9


def microseconds_of_next(loader: Any) -> dict[str, float]:
    batches, times = iter(loader), []
    for _ in range(STEPS):
        time.sleep(STEP_SECONDS)
        start = time.perf_counter()
        next(batches)
        times.append(1e6 * (time.perf_counter() - start))
    return {"median": statistics.median(times[2:]), "most": max(times[2:])}


def microseconds_a_small_batch(device: str) -> dict[str, float]:
    """Of 256 rows of 64 floats and a label, beside the loop that moves each tensor itself."""
    steps = 2000
    rows = np.ones((256 * steps, 64), np.float32), np.arange(256 * steps)
    batches = Dataset.from_tensor_slices(rows).batch(256)

    def by_hand() -> Any:
        return ([x.to(device, non_blocking=True) for x in batch] for batch in batches.as_torch())

    def once(loader: Any) -> float:
        start = time.perf_counter()
        deque(loader, maxlen=0)
        wait_for(device)
        return 1e6 * (time.perf_counter() - start) / steps

    pairs = [(once(batches.as_torch(device)), once(by_hand())) for _ in range(5)]
    return dict(zip(["pipeline", "by hand"], map(statistics.median, zip(*pairs))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    device = parser.parse_args().device
    rows = Dataset.range(STEPS * SHAPE[0]).map(lambda i: np.full(SHAPE[1:], i, np.float32))
    loader = rows.batch(SHAPE[0]).as_torch(device)
    held = memory(loader, device)
    rates = {"pipeline": gigabytes_a_second(loader, device)}
    if device == "cuda":
        sources = {"pageable": torch.ones(SHAPE), "pinned": torch.ones(SHAPE).pin_memory()}
        for name, source in sources.items():
            copies = (source.to(device, non_blocking=True) for _ in range(STEPS))
            rates[f"torch, from {name} memory"] = gigabytes_a_second(copies, device)
    times = {"next()": microseconds_of_next(loader), "small": microseconds_a_small_batch(device)}
    print(json.dumps({"bytes": held, "GB/s": rates, "microseconds": times}))
    if growing := [name for name, sizes in held.items() if not is_flat(sizes)]:
        raise SystemExit(f"memory grows from epoch to epoch: {', '.join(growing)}")


if __name__ == "__main__":
    main()
