"""Types, as programs hold them."""

from functools import lru_cache

from ..._runtime.core import leaves, program
from ..._types.spec import DType, Shape


def size_words(shape: Shape) -> list[int]:
    return [-1 if size is None else size for size in shape]


@lru_cache(maxsize=1024)
def type_words(dtype: DType, shape: Shape) -> list[int]:
    itemsize = program.ITEM_SIZE if dtype.hasobject else dtype.itemsize
    padding = [0] * (leaves.MAX_RANK - len(shape))
    return [leaves.kind_of(dtype), len(shape), itemsize, *size_words(shape), *padding]
