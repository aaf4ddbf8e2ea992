"""The other processes of a job, met through their framework's key-value store.

Nothing here is a collective, so one rank may look at a dataset by itself.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

_PREFIX = "pipeline/"


class Ranks:
    rank: int
    size: int

    def first(self, key: str, value: str) -> str:
        """The value from whichever rank offered one first."""
        raise NotImplementedError

    def put(self, key: str, value: str) -> None:
        raise NotImplementedError

    def peek(self, key: str) -> str | None:
        raise NotImplementedError

    def are_in_lockstep(self) -> bool:
        """Whether a rank with more steps than the others would hang."""
        return True

    def await_neighbour(
        self, key: str, is_settled: Callable[[str], bool], seconds: float
    ) -> str | None:
        """What the next rank has put at `key/rank`, once it is settled. None if it never is."""
        deadline = time.monotonic() + seconds
        while True:
            value = self.peek(f"{key}/{(self.rank + 1) % self.size}")
            if value is not None and is_settled(value):
                return value
            if time.monotonic() > deadline:
                return None
            time.sleep(0.002)


class _TorchRanks(Ranks):
    def __init__(self, distributed: Any) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._store = distributed.distributed_c10d._get_default_store()

    def first(self, key: str, value: str) -> str:
        return str(self._store.compare_set(_PREFIX + key, "", value).decode())

    def put(self, key: str, value: str) -> None:
        self._store.set(_PREFIX + key, value)

    def peek(self, key: str) -> str | None:
        exists = self._store.check([_PREFIX + key])
        return self._store.get(_PREFIX + key).decode() if exists else None

    def are_in_lockstep(self) -> bool:
        """Without gradients there is nothing to exchange at each step."""
        return bool(sys.modules["torch"].is_grad_enabled())


class _JaxRanks(Ranks):
    def __init__(self, jax: Any) -> None:
        self.rank, self.size = jax.process_index(), jax.process_count()
        self._client = jax._src.distributed.global_state.client
        self._error = jax.errors.JaxRuntimeError

    def first(self, key: str, value: str) -> str:
        try:
            self._client.key_value_set(_PREFIX + key, value)
        except self._error:
            if (earlier := self.peek(key)) is None:
                raise
            return earlier
        return value

    def put(self, key: str, value: str) -> None:
        self._client.key_value_set(_PREFIX + key, value, allow_overwrite=True)

    def peek(self, key: str) -> str | None:
        try:
            return str(self._client.key_value_try_get(_PREFIX + key))
        except self._error:
            return None


def of_torch() -> Ranks | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return _TorchRanks(distributed) if distributed.get_world_size() > 1 else None


def of_jax(jax: Any) -> Ranks | None:
    return _JaxRanks(jax) if jax.process_count() > 1 else None
