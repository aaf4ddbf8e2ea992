"""Settings for a whole pipeline."""

from collections.abc import Callable
from typing import Any

from . import _checks

__all__ = ["Options"]

_CHECKS: dict[str, Callable[[Any], Any]] = {
    "seed": _checks.seed,
    "deterministic": lambda value: _checks.optional_flag("deterministic", value),
    "optimize": lambda value: _checks.optional_flag("optimize", value),
    "threads": lambda value: _checks.optional_integer("threads", value, at_least=1),
    "ram_budget": lambda value: _checks.optional_integer("ram_budget", value, at_least=1),
    "_chunk_rows": lambda value: _checks.optional_integer("_chunk_rows", value, at_least=1),
}


class Options:
    """Given to `Dataset.with_options`. A setting left at None keeps its earlier value or default.

    Attributes:
        seed: Seeds every stage that has no seed of its own.
        deterministic: False allows elements to come out of order.
        optimize: False turns off merging, fusion and reordering. The output is the same.
        threads: The most worker threads that one iterator may use at once.
        ram_budget: The most bytes that one iterator may read ahead.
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
        if name not in _CHECKS:
            raise AttributeError(f"Options has no setting {name!r}")
        super().__setattr__(name, _CHECKS[name](value))

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def merge(self, options: "Options") -> "Options":
        """These settings, overridden by those that `options` gives."""
        merged = Options()
        vars(merged).update(self._given() | options._given())
        return merged

    def __eq__(self, other: object) -> bool:
        return self._given() == other._given() if isinstance(other, Options) else NotImplemented

    def __repr__(self) -> str:
        return f"Options({', '.join(f'{name}={value!r}' for name, value in self._given().items())})"
