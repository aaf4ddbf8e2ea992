"""Communication between the ranks of a job, through a key-value store.

Nothing here is a collective, so one rank may read a dataset by itself.
"""

import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

_PREFIX = "pipeline/"
#: The part of `torch.distributed.Store` that is used.
_STORE_METHODS = ("set", "get", "check", "compare_set")
_JAX_METHODS = ("key_value_set", "key_value_try_get")


class Ranks(NamedTuple):
    rank: int
    size: int
    store: Any
    #: Whether a rank with more steps than the others would hang.
    are_in_lockstep: Callable[[], bool]

    def first(self, key: str, value: str) -> str:
        """Sets `key` unless another rank has, and returns its value."""
        return str(self.store.compare_set(_PREFIX + key, "", value).decode())

    def put(self, key: str, value: str) -> None:
        self.store.set(_PREFIX + key, value)

    def peek(self, key: str) -> str | None:
        exists = self.store.check([_PREFIX + key])
        return self.store.get(_PREFIX + key).decode() if exists else None

    def await_neighbour(
        self, key: str, is_settled: Callable[[str], bool], seconds: float
    ) -> str | None:
        """Waits for the next rank's value at `key/rank` to satisfy `is_settled`, and returns it.

        Returns None after `seconds`.
        """
        deadline = time.monotonic() + seconds
        while True:
            value = self.peek(f"{key}/{(self.rank + 1) % self.size}")
            if value is not None and is_settled(value):
                return value
            if time.monotonic() > deadline:
                return None
            time.sleep(0.002)


class _JaxStore(NamedTuple):
    """Gives the client of JAX's coordination service the methods of a torch store."""

    client: Any
    error: type[Exception]

    def set(self, key: str, value: str) -> None:
        self.client.key_value_set(key, value, allow_overwrite=True)

    def get(self, key: str) -> bytes:
        return str(self.client.key_value_try_get(key)).encode()

    def check(self, keys: list[str]) -> bool:
        try:
            return all(self.get(key) is not None for key in keys)
        except self.error:
            return False

    def compare_set(self, key: str, expected: str, value: str) -> bytes:
        """Only for an empty `expected`, which means that the key is not set."""
        try:
            self.client.key_value_set(key, value)
        except self.error:
            if not self.check([key]):
                raise
        return self.get(key)


def _has_methods(value: Any, names: tuple[str, ...]) -> bool:
    return all(callable(getattr(value, name, None)) for name in names)


def checked_store(store: Any) -> Any:
    if store is not None and not _has_methods(store, _STORE_METHODS):
        raise TypeError(
            f"store must be a torch.distributed.Store, or have its methods "
            f"{', '.join(_STORE_METHODS)}; got {store!r:.200}"
        )
    return store


def _default_store(framework: str, find: Callable[[], Any], methods: tuple[str, ...]) -> Any:
    """Neither framework has a public way to get the job's store, so the private one is checked."""
    try:
        store = find()
    except (AttributeError, TypeError):
        store = None
    if not _has_methods(store, methods):
        raise RuntimeError(
            f"the ranks need a key-value store to agree on seeds, and {framework}'s own was not "
            f"found; give store=, such as a torch.distributed.TCPStore"
        )
    return store


def of_torch(store: Any) -> Ranks | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    if (size := distributed.get_world_size()) == 1:
        return None
    if store is None:
        store = _default_store(
            "torch", lambda: distributed.distributed_c10d._get_default_store(), _STORE_METHODS
        )
    # Without gradients, the ranks exchange nothing at each step.
    return Ranks(distributed.get_rank(), size, store, sys.modules["torch"].is_grad_enabled)


def of_jax(jax: Any, store: Any) -> Ranks | None:
    if (size := jax.process_count()) == 1:
        return None
    if store is None:
        client = _default_store(
            "JAX", lambda: jax._src.distributed.global_state.client, _JAX_METHODS
        )
        store = _JaxStore(client, jax.errors.JaxRuntimeError)
    return Ranks(jax.process_index(), size, store, lambda: True)
