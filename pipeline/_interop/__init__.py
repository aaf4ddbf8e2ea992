"""Translations of calls to other libraries. Importing it registers them, and imports no library."""

from . import (  # noqa: F401
    files,
    generators,
    numba,
    opencv,
    pandas,
    paths,
    pillow,
    scipy,
    stringzilla,
    timm,
    torch,
    torchvision,
)
