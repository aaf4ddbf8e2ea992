"""Chains of the kinds of stage that a map can become give what a plain loop gives."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import assert_same, configured

ROWS = np.arange(13.0)[:, None] + np.arange(5000) % 7


def native(log, state):
    return lambda x: x * 2 + 1


def in_place(log, state):
    def function(x):
        x[1:] += 3
        return x

    return function


def impure(log, state):
    def function(x):
        log.append(float(x[-1]))
        return x + 1

    return function


def assigning(log, state):
    def function(x):
        state.last = float(x[1])
        return x if state.last % 3 else x - 1

    return function


def reading(log, state):
    return lambda x: x + state.last


def restoring(log, state):
    def function(x):
        old, state.gain = state.gain, 3
        x = x * state.gain
        state.gain = old
        return x + state.gain

    return function


def sometimes_python(log, state):
    def function(x):
        try:
            return x + [1, 2, 3][int(x[0]) % 5]
        except IndexError:
            return x - 1

    return function


def split(log, state):
    def function(x):
        y = np.floor(np.sqrt(np.abs(x) + 1) * 2 + x)
        log.append(float(y[2]))
        return np.maximum(np.floor(np.sqrt(np.abs(y) * 3 + 1)), y - 4)

    return function


KINDS = [native, in_place, impure, assigning, restoring, sometimes_python, split]


def functions_of(kinds):
    log, state = [], SimpleNamespace(last=0.0, gain=1)
    return [kind(log, state) for kind in kinds], (log, state)


def plainly(functions, x):
    for function in functions:
        x = function(x.copy())
    return x


@pytest.mark.parametrize("seed", range(60))
def test_elements_and_effects(seed):
    rng = random.Random(seed)
    kinds = rng.choices(KINDS, k=rng.randint(2, 5))
    if assigning in kinds:  # a stage before it would see its changes only from the next epoch
        kinds.insert(rng.randint(kinds.index(assigning) + 1, len(kinds)), reading)
    (plain, expected_effects), (mapped, effects) = functions_of(kinds), functions_of(kinds)
    dataset = rng.choice([Dataset.from_tensor_slices(ROWS), Dataset.from_generator(lambda: ROWS)])
    for function in mapped:
        dataset = dataset.map(function)
    dataset = dataset.batch(4).unbatch() if rng.random() < 0.5 else dataset
    dataset = configured(dataset, **rng.choice([{}, {"chunk_rows": 3}]))
    for _ in range(2):
        assert_same(list(dataset), [plainly(plain, x) for x in ROWS])
        assert effects == expected_effects
