"""The `Dataset` class."""

from ._api.dataset import Dataset

__all__ = ["Dataset"]
