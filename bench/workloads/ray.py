"""`imagenet` with uint8 output, on a Ray cluster of this one machine."""

import os

import numpy as np

from bench import photos
from bench.workload import Workload
from bench.workloads.imagenet import BATCH, augmented_with_opencv, our_dataset

workload = Workload("ray", photos.prepare, tolerance=0.15, has_workers=True)


def _start_ray():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray

    ray.init("local", num_cpus=photos.CORES, include_dashboard=False, log_to_driver=False)
    return ray


def _as_bytes(x):
    return x.astype(np.uint8)


@workload.entrant("pipeline", needs="ray")
def ours(folder):
    _start_ray()
    dataset = our_dataset(folder, finish=_as_bytes).distribute(photos.CORES)
    return lambda: dataset


@workload.entrant("pipeline, local")
def ours_local(folder):
    return lambda: our_dataset(folder, finish=_as_bytes)


def _augment(files):
    import cv2

    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    decoded = (cv2.imdecode(np.fromfile(path, np.uint8), flags) for path in files["path"])
    return {"image": np.stack(list(map(augmented_with_opencv, decoded))), "label": files["label"]}


@workload.entrant("Ray Data with OpenCV", needs="ray.data")
def ray_data(folder):
    ray = _start_ray()
    ray.data.DataContext.get_current().enable_progress_bars = False
    files = [{"path": path, "label": label} for path, label in photos.loose(folder)]
    order = np.random.default_rng(0).permutation(len(files))
    listed = ray.data.from_items([files[i] for i in order], override_num_blocks=4 * photos.CORES)
    dataset = listed.materialize().map_batches(_augment, batch_size=BATCH)
    return lambda: dataset.iter_batches(batch_size=BATCH)
