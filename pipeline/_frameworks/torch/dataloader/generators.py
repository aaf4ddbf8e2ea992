"""Saves and sets the states of Python's, NumPy's and torch's random generators."""

import base64
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

GLOBAL = (torch.default_generator, random.random.__self__, np.random.rand.__self__)  # type: ignore[attr-defined]


def is_global(generator: Any) -> bool:
    return any(generator is each for each in GLOBAL)


def get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    else:
        generator.set_state(state)


@contextmanager
def preserved(generators: Sequence[Any]) -> Iterator[None]:
    states = list(map(get_state, generators))
    try:
        yield
    finally:
        for generator, state in zip(generators, states):
            set_state(generator, state)


def encode(state: Any) -> Any:
    """As plain data, which survives JSON and `torch.load`."""
    if isinstance(state, torch.Tensor):
        return base64.b64encode(state.numpy().tobytes()).decode()
    if isinstance(state, dict):
        return {key: encode(value) for key, value in state.items()}
    if isinstance(state, tuple):
        return list(map(encode, state))
    return state.tolist() if isinstance(state, np.ndarray | np.generic) else state


def load(generators: Sequence[Any], encoded: Sequence[Any]) -> None:
    for generator, state in zip(generators, encoded, strict=True):
        if isinstance(generator, torch.Generator):
            state = torch.frombuffer(bytearray(base64.b64decode(state)), dtype=torch.uint8)
        set_state(generator, state)
