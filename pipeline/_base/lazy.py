"""A module that is imported when it is first used. `importlib`'s is not thread-safe on 3.11."""

import importlib
from typing import Any


class LazyModule:
    def __init__(self, name: str, package: str) -> None:
        self._path = name, package

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(*self._path), attribute)
        setattr(self, attribute, value)
        return value
