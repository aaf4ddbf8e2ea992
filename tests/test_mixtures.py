"""Mixtures of many sources."""

import zlib

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import configured, pull, resumed

WEIGHTS = {
    "equal": lambda count: None,
    "uneven": lambda count: [1 / (1 + at) ** 3 for at in range(count)],
    "extreme": lambda count: [(0, 1e-300, 1, 1e-17)[at % 4] for at in range(count)],
}


def mixture(count, weights, stops=False):
    """Its sources end one after another."""
    numbers = (Dataset.range(100 * at, 100 * at + 9 + at % 40) for at in range(count))
    sources = [source.filter(lambda x: x % 7 > 0) for source in numbers]
    return Dataset.sample_from_datasets(sources, WEIGHTS[weights](count), 5, stops)


#: Of the orders that a scan of the weights gives, as the first release did.
RECORDED = {
    (3, "equal"): 0xEAFA313E,
    (64, "equal"): 0x4302050F,
    (257, "equal"): 0x6F397741,
    (257, "equal", True): 0x52DDE63B,
    (100, "uneven"): 0xA1F523F3,
    (37, "extreme"): 0x142A73AC,
}


@pytest.mark.parametrize(("arguments", "checksum"), RECORDED.items(), ids=str)
def test_seeded_orders_never_change(arguments, checksum):
    assert zlib.crc32(np.array(list(mixture(*arguments)), "<i8")) == checksum


@pytest.mark.parametrize("chunk_rows", [1, None])
def test_a_mixture_of_many_resumes_anywhere(chunk_rows):
    def build():
        return configured(mixture(100, "equal"), chunk_rows=chunk_rows)

    rows, given, states = iter(build()), [], {}
    while more := pull(rows, 611):
        given += more
        states[len(given)] = rows.state_dict()
    assert sorted(given) == [x for x in range(10_000) if x % 7 and x % 100 < 9 + x // 100 % 40]
    for count, state in states.items():
        assert list(resumed(build(), state)) == given[count:]
