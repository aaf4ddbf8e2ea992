"""Settings for a whole pipeline."""

from collections.abc import Callable
from typing import Any

from .._base import checks

_CHECKS: dict[str, Callable[[Any], Any]] = {
    "seed": checks.seed,
    "deterministic": lambda value: checks.optional_flag("deterministic", value),
    "optimize": lambda value: checks.optional_flag("optimize", value),
    "threads": lambda value: checks.optional_integer("threads", value, at_least=1),
    "ram_budget": lambda value: checks.optional_integer("ram_budget", value, at_least=1),
    "_chunk_rows": lambda value: checks.optional_integer("_chunk_rows", value, at_least=1),
}


#: tf.data's settings that mean one of ours. A value of 0 there is "no limit".
_EQUIVALENTS = {
    "experimental_deterministic": "deterministic",
    "threading.private_threadpool_size": "threads",
    "autotune.cpu_budget": "threads",
    "autotune.ram_budget": "ram_budget",
    "experimental_optimization.apply_default_optimizations": "optimize",
}
#: tf.data's settings that are accepted and ignored.
_ACCEPTED = {
    "": "dataset_name framework_type experimental_external_state_policy experimental_slack "
    "experimental_symbolic_checkpoint experimental_warm_start",
    "threading": "max_intra_op_parallelism",
    "autotune": "enabled autotune_algorithm initial_parallelism min_parallelism",
    "experimental_distribute": "auto_shard_policy num_devices",
    "experimental_service": "pinned",
    "experimental_optimization": "autotune autotune_buffers filter_fusion filter_parallelization "
    "filter_with_random_uniform_fusion hoist_random_uniform inject_prefetch map_and_batch_fusion "
    "map_and_filter_fusion map_fusion map_parallelization noop_elimination parallel_batch "
    "reorder_data_discarding_ops seq_interleave_prefetch shuffle_and_repeat_fusion",
    "experimental_optimization.map_vectorization": "enabled use_choose_fastest",
}


class _Group:
    """A nested group of tf.data's settings, such as `options.threading`."""

    def __init__(self, options: "Options", prefix: str) -> None:
        vars(self).update(_options=options, _prefix=prefix)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._options, f"{self._prefix}.{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._options, f"{self._prefix}.{name}", value)


def _is_accepted(name: str) -> bool:
    group, _, setting = name.rpartition(".")
    return setting in _ACCEPTED.get(group, "").split()


class Options:
    """Given to `Dataset.with_options`. A setting left at None keeps its earlier value or default.

    Attributes:
        seed: Seeds every stage that has no seed of its own.
        deterministic: False would allow another order. Elements stay in order all the same.
        optimize: False turns off merging, fusion and reordering. The output is the same.
        threads: The most threads, native or Python, that may work for one iterator at once.
        ram_budget: The most bytes that one iterator may read ahead.

    tf.data's nested names, such as `threading.private_threadpool_size`, are accepted too.

    >>> seeded = Dataset.range(5).shuffle(5).with_options(pipeline.Options(seed=1, threads=2))
    >>> print(*seeded)
    3 4 1 0 2
    """

    __module__ = "pipeline"

    seed: int | None = None
    deterministic: bool | None = None
    optimize: bool | None = None
    threads: int | None = None
    ram_budget: int | None = None
    _chunk_rows: int | None = None  # fixes every chunk's size, for tests

    def __init__(
        self,
        *,
        seed: int | None = None,
        deterministic: bool | None = None,
        optimize: bool | None = None,
        threads: int | None = None,
        ram_budget: int | None = None,
    ) -> None:
        self.seed = seed
        self.deterministic = deterministic
        self.optimize = optimize
        self.threads = threads
        self.ram_budget = ram_budget

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _EQUIVALENTS:
            name, value = _EQUIVALENTS[name], None if type(value) is int and value <= 0 else value
        if name not in _CHECKS and not _is_accepted(name):
            raise AttributeError(f"Options has no setting {name!r}")
        vars(self)[name] = _CHECKS[name](value) if name in _CHECKS else value

    def __getattr__(self, name: str) -> Any:
        name = "threading" if name == "experimental_threading" else name
        if name in _EQUIVALENTS:
            return getattr(self, _EQUIVALENTS[name])
        if name in _ACCEPTED:
            return _Group(self, name)
        if not _is_accepted(name):
            raise AttributeError(f"Options has no setting {name!r}")
        return None

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def merge(self, options: "Options") -> "Options":
        """These settings, overridden by those that `options` gives.

        >>> merged = pipeline.Options(seed=1, threads=2).merge(pipeline.Options(threads=4))
        >>> merged.seed, merged.threads
        (1, 4)
        """
        merged = Options()
        vars(merged).update(self._given() | options._given())
        return merged

    def __eq__(self, other: object) -> bool:
        return self._given() == other._given() if isinstance(other, Options) else NotImplemented

    def __repr__(self) -> str:
        return f"Options({', '.join(f'{name}={value!r}' for name, value in self._given().items())})"
