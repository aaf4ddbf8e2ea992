"""Imports packages that import torchvision.

PyPI's torchvision has its detection ops only beside a CUDA build of torch, and cannot be imported
unless they are declared. Its transforms are plain torch.
"""

from importlib import import_module
from importlib.metadata import version

import torch

__all__ = ["import_module"]

if "+cpu" in torch.__version__ and "+cpu" not in version("torchvision"):
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")
