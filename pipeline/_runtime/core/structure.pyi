from collections.abc import Iterable
from typing import Any, final

import numpy as np

@final
class Structure:
    container: Any
    keys: tuple[Any, ...] | None
    children: tuple[Structure, ...]
    width: int
    def __init__(
        self,
        container: Any = None,
        children: tuple[Structure, ...] = (),
        keys: tuple[Any, ...] | None = None,
    ) -> None: ...
    def pack(self, leaves: Iterable[Any]) -> Any: ...
    def paths(self) -> list[str]: ...

@final
class Layout:
    structure: Structure
    dtypes: tuple[np.dtype[Any], ...]
    kinds: bytes

LEAF: Structure

def flatten(value: object) -> tuple[Structure, list[Any]]: ...
def intern_layout(
    structure: Structure, dtypes: tuple[np.dtype[Any], ...], kinds: bytes
) -> Layout: ...
