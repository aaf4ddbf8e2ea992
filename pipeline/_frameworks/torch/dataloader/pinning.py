"""For `pin_memory=True`: the pool's threads write each batch into torch's own pinned memory.

The program makes its own copies from it, on any stream. Only torch's allocator knows when those
have ended, so the runtime's pool of pinned memory would not be safe.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...._runtime.core.export import Buffer
from ..forking import keep_after_fork

#: A smaller column is quicker to copy afterwards.
_SMALLEST = 32 << 10


def allocate(size: int) -> NDArray[np.uint8] | None:
    if size < _SMALLEST:
        return None
    memory = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
    keep_after_fork(memory.untyped_storage())
    return memory.numpy()  # type: ignore[no-any-return]


def pinned_tensor(column: Any, tensor: Any) -> Any:
    """Returns `column`'s tensor on the storage that `allocate` made for it, if there is one."""
    memory: Any = column.base.allocation if type(column.base) is Buffer else None
    if memory is None:
        return tensor
    storage = memory.base.untyped_storage()
    return tensor.set_(
        storage, (tensor.data_ptr() - storage.data_ptr()) // column.itemsize, tensor.shape
    )
