"""A replacement for `torch.utils.data.DataLoader`. Importing this module imports torch."""

from ._base.optional import require as _require

_require("torch", "pipeline.torch")

from ._frameworks.torch.dataloader.loader import DataLoader  # noqa: E402

__all__ = ["DataLoader"]
