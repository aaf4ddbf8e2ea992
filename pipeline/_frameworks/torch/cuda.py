"""Copies batches to a GPU on a separate stream, from memory that is pinned in place.

A pooled buffer is pinned the first time that it arrives here. The pool then keeps it, and prefers
it for iterators that feed a GPU, so their workers write straight into pinned memory.
"""

import os
import warnings
from collections import deque
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np

from ..._base.optional import require
from ..._runtime.core import native
from ..._runtime.core.export import Buffer, pooled_bytes
from ..._runtime.core.structure import flatten
from ..._types.spec import DType
from ..._types.stacking import array_over
from ..common.converting import Path
from .forking import keep_after_fork
from .tensors import ToTensors

#: Smaller arrays share their sizes with scratch memory, and are quicker to copy than to pin.
_SMALLEST_PINNED = 1 << 20
#: CUDA puts a copy up to this size in its command queue, so it is asynchronous from any memory.
_LARGEST_UNSTAGED = 64 << 10
_MAX_IN_FLIGHT, _BATCHES_BETWEEN_UNPINNING = 3, 16
#: Idle pinned memory that is kept for later epochs, unless the latest epochs used more.
_KEPT_BYTES = 256 << 20
_PORTABLE = 1  # cudaHostRegisterPortable

#: For each recent epoch, the size of each pinned mapping that it used, by address. Three entries
#: cover a training epoch, its validation and the current epoch.
_latest_mappings: deque[dict[int, int]] = deque(maxlen=3)


@cache
def _copy_stream(device: Any) -> Any:
    """Returns the device's one copy stream. Torch keeps a pool of GPU memory for each stream."""
    return require("torch", "as_torch").cuda.Stream(device)


def _is_small_array(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject
    return is_array and value.nbytes <= _LARGEST_UNSTAGED


class _OnCurrentStream(ToTensors):
    """For an element of small arrays, where a second stream would cost more than it saved."""

    def move(self, tensor: Any, array: Any) -> Any:
        return tensor.to(self._device, non_blocking=True)


class ToCuda(ToTensors):
    is_asynchronous = takes_pinned_memory = True

    def __init__(self, device: Any, dtype: DType | None) -> None:
        super().__init__(device, dtype)
        self._cuda, self._process = self._torch.cuda, os.getpid()
        self._direct, self._batches = _OnCurrentStream(device, dtype), 0
        self._stream: Any = None
        self._consumer: Any = None
        #: For each batch, the event that marks the end of its copies, and their source tensors.
        self._in_flight: deque[tuple[Any, list[Any]]] = deque()
        self._sources: list[Any] = []
        self._targets: list[Any] = []
        self._mappings: dict[int, int] = {}
        self._can_pin = True

    def _pin(self, buffer: Any) -> bool:
        if type(buffer) is not Buffer or buffer.mapping[1] < _SMALLEST_PINNED:
            return False
        if not buffer.is_pinned and self._can_pin:
            failure = int(self._cuda.cudart().cudaHostRegister(*buffer.mapping, _PORTABLE))
            buffer.is_pinned = self._can_pin = not failure
            if failure:
                self._forget_error()
                message = f"CUDA could not pin a batch (error {failure}), so it is copied twice"
                warnings.warn(message, stacklevel=2)
        if buffer.is_pinned:
            self._mappings.update([buffer.mapping])
        return bool(buffer.is_pinned)

    def _forget_error(self) -> None:
        """Clears CUDA's last error by running a kernel, since torch has no call for it."""
        try:
            self._torch.ones(1, device=self._device)  # zeros may be a memset, and no kernel
        except RuntimeError:
            return

    def _is_plain(self, tensor: Any) -> bool:
        is_dense = tensor.layout == self._torch.strided and not tensor.is_nested
        return bool(tensor.is_cpu and is_dense and not tensor.is_quantized)

    def leaf(self, value: Any, path: Path, depth: int = 0) -> Any:
        if not isinstance(value, self._torch.Tensor) or self._is_plain(value):
            return super().leaf(value, path, depth)
        # The consumer's stream may still be writing it, or it has no `record_stream`.
        with self._cuda.stream(self._consumer):
            return value.to(self._device, self._dtype if value.is_floating_point() else None)

    def _container(self, value: Any, path: Path, depth: int) -> Any:
        if self._dtype is not None or not callable(getattr(value, "to", None)):
            return super()._container(value, path, depth)
        with self._cuda.stream(self._consumer):  # its own `to` makes tensors that we do not see
            return super()._container(value, path, depth)

    def cast(self, tensor: Any) -> Any:
        if (cast := super().cast(tensor)) is not tensor:
            self._targets.append(cast)
        return cast

    def _staged(self, tensor: Any) -> Any:
        """Returns a copy in pinned memory, or the tensor itself if that is not possible."""
        array = array_over(tensor)
        if array is None or tensor.is_pinned():
            return tensor
        memory = pooled_bytes(max(array.nbytes, _SMALLEST_PINNED), may_be_pinned=True)
        if not self._pin(memory.base):
            return tensor
        staged = memory[: array.nbytes].view(array.dtype).reshape(array.shape)
        np.copyto(staged, array)
        return self._torch.from_numpy(staged).view(tensor.dtype)

    def move(self, tensor: Any, array: Any) -> Any:
        if tensor.nbytes > _LARGEST_UNSTAGED and (array is None or not self._pin(array.base)):
            tensor = self._staged(tensor)
        # Torch does not know the pool's memory, and would let it be reused during the copy.
        self._sources.append(tensor)
        self._targets.append(tensor.to(self._device, non_blocking=True))
        return self._targets[-1]

    def _release(self, most_in_flight: int) -> None:
        in_flight = self._in_flight
        while in_flight and (len(in_flight) > most_in_flight or in_flight[0][0].query()):
            in_flight[0][0].synchronize()
            in_flight.popleft()

    def _unpin_idle(self) -> None:
        used = {
            start: size for seen in list(_latest_mappings) for start, size in seen.copy().items()
        }
        kept = max(_KEPT_BYTES, sum(used.values()))
        while mapping := native.take_idle_pinned(kept):
            if int(self._cuda.cudart().cudaHostUnregister(mapping[0])):
                self._forget_error()
            else:
                native.unmap(*mapping)

    def _start(self) -> None:
        self._stream = _copy_stream(self._device)
        # One more than can be in flight, since the consumer has yet to wait for the one before.
        self._events = cycle([self._cuda.Event() for _ in range(_MAX_IN_FLIGHT + 1)])
        _latest_mappings.append(self._mappings)
        keep_after_fork(self)

    def begin(self, element: Any) -> Any:
        if self._device.index is None:
            self._device = self._direct._device = self._torch.device(
                "cuda", self._cuda.current_device()
            )
        if all(map(_is_small_array, flatten(element)[1])):
            return element, None, None
        # Otherwise unpinning, and leaving our stream, would create a context on the current device.
        with self._cuda.device(self._device.index):
            if self._stream is None:
                self._start()
            self._release(_MAX_IN_FLIGHT - 1)
            if self._batches % _BATCHES_BETWEEN_UNPINNING == 1:  # the first shows how much to keep
                self._unpin_idle()
            self._batches += 1
            return self._copy(element)

    def _copy(self, element: Any) -> Any:
        self._consumer, copied = self._cuda.current_stream(self._device.index), next(self._events)
        try:
            self._cuda.set_stream(self._stream)
            return super().begin(element), self._targets, copied
        finally:  # copies may be under way even if a later leaf was refused
            self._cuda.set_stream(self._consumer)
            copied.record(self._stream)
            self._in_flight.append((copied, self._sources))
            self._sources, self._targets = [], []

    def finish(self, begun: Any) -> Any:
        element, tensors, copied = begun
        if copied is None:
            return self._direct.begin(element)
        consumer = self._cuda.current_stream(self._device.index)
        consumer.wait_event(copied)
        for tensor in tensors:
            tensor.record_stream(consumer)
            keep_after_fork(tensor.untyped_storage())
        return element

    def close(self) -> None:
        if self._in_flight and self._process == os.getpid():
            with self._cuda.device(self._device):
                self._release(0)
                self._unpin_idle()
