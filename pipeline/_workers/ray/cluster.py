"""The pool of actors of one `distribute`. It lasts across epochs, and replaces dead actors."""

import os
import sys
import threading
from collections import Counter
from functools import cache
from importlib.util import find_spec
from typing import Any

from ..._base.optional import require
from .. import shutdown
from ..common import import_paths


def ray_module() -> Any:
    return require("ray", "distribute")


@cache
def _actor_class() -> Any:
    from .actor import Actor

    # They reserve nothing, so that two datasets, or a trainer, never wait for each other's CPUs.
    return ray_module().remote(num_cpus=0)(Actor)


class Actors:
    def __init__(self, count: int) -> None:
        if "ray" not in sys.modules and find_spec("ray") is None:
            ray_module()
        self.count, self._lock = count, threading.Lock()
        self._cluster: object = None
        #: By worker number, the actor's handle and its node's id.
        self._handles: dict[int, tuple[Any, str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Actors, (self.count,)

    def connect(self) -> None:
        ray = ray_module()
        with self._lock:
            if not ray.is_initialized():
                os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
                ray.init(include_dashboard=False, logging_level="ERROR")
            context = ray.get_runtime_context()
            cluster = context.gcs_address, context.get_job_id(), context.get_node_id()
            if cluster != self._cluster:
                self._cluster, self._handles = cluster, {}
        shutdown.run_first_at_exit()  # before Ray shuts down

    def _least_loaded_node(self, avoided: str | None) -> str:
        placed = Counter(node for _, node in self._handles.values())
        nodes = (node for node in ray_module().nodes() if node["Alive"])
        cores = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in nodes}

        def load(node: str) -> tuple[bool, bool, float]:
            return not cores[node], node == avoided, (placed[node] + 1) / (cores[node] or 1)

        return str(min(cores, key=load))

    def _start(self, number: int, avoided: str | None = None) -> None:
        strategies = require("ray.util.scheduling_strategies", "distribute")
        node = self._least_loaded_node(avoided)
        # Ray often ignores soft affinity. If the node has gone, the actor dies and is replaced.
        strategy = strategies.NodeAffinitySchedulingStrategy(node, soft=False)
        handle = _actor_class().options(scheduling_strategy=strategy).remote(import_paths())
        self._handles[number] = handle, node

    def get(self, number: int) -> Any:
        with self._lock:
            if number not in self._handles:
                self._start(number)
            return self._handles[number][0]

    def replace(self, number: int, dead: Any) -> bool:
        """Restarts an actor, on another node if possible. Returns False if already replaced."""
        with self._lock:
            if self._handles.get(number, (None,))[0] is not dead:
                return False
            ray_module().kill(dead)
            self._start(number, avoided=self._handles.pop(number)[1])
            return True
