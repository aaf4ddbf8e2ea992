"""The few functions of torchvision that are not traced through, down to tensors and images."""

from . import branching, colours, dispatch, files, functional, policies, tv_tensors, warps  # noqa: F401
