"""The few functions of torchvision that are not traced through, down to tensors and images."""

from . import branching, dispatch, functional, tv_tensors  # noqa: F401
