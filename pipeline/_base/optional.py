"""Packages that only some features need."""

import importlib
from typing import Any

_PACKAGES = {"PIL": "pillow", "ml_dtypes": "ml-dtypes", "pillow_heif": "pillow-heif"}


def require(module: str, feature: str) -> Any:
    top = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != top:
            raise
        package = _PACKAGES.get(top, top)
        raise ModuleNotFoundError(
            f"{feature} needs {package}: pip install {package}", name=top
        ) from None
