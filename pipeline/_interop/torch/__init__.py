"""Lets traced code use torch's CPU tensors. Each is an array that follows torch's rules."""

from . import arithmetic, creation, draws, layers, modules, reductions, shapes  # noqa: F401
