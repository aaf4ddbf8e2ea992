"""`pack(length, "best_fit")`."""

from itertools import islice

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import assert_same, configured, pull, resumed

CANDIDATES = 256


def model(sizes, room):
    """The sequences in each row. A size has one number for each key."""
    rows, waiting, unread = [], [], iter(range(len(sizes)))
    while waiting := [*waiting, *islice(unread, CANDIDATES - len(waiting))]:
        free = room - sizes[rows[-1]].sum(0) if rows else 0
        fitting = [i for i, fits in zip(waiting, (sizes[waiting] <= free).all(1)) if fits]
        rows += [] if fitting else [[]]
        rows[-1].append(max(fitting, key=lambda i: sizes[i].sum(), default=waiting[0]))
        waiting.remove(rows[-1][-1])
    return rows


def sequences(lengths):
    return [np.full(length, i + 1, np.int32) for i, length in enumerate(lengths)]


@pytest.mark.parametrize("chunk_rows", [1, 7, None])
@pytest.mark.parametrize("room", [[40], [40, 25]])
def test_rows_follow_the_rule(room, chunk_rows):
    sizes = np.random.default_rng(0).integers(1, 25, (600, len(room)))
    keys = "ab"[: len(room)]
    source = Dataset.from_tensor_slices(dict(zip(keys, map(sequences, sizes.T))))
    rows = list(configured(source.pack(dict(zip(keys, room)), "best_fit"), chunk_rows=chunk_rows))
    for row, numbers in zip(rows, model(sizes, np.array(room)), strict=True):
        for key, lengths in zip(keys, sizes.T):
            expected = np.repeat(np.add(numbers, 1), lengths[numbers])
            assert np.trim_zeros(row[key]).tolist() == expected.tolist()


def test_rows_are_full():
    lengths = np.random.default_rng(0).lognormal(6, 0.8, 3000).astype(int).clip(1, 2047)
    rows = list(Dataset.from_tensor_slices(sequences(lengths)).pack(2048, "best_fit", eos=-1))
    used = sum(np.count_nonzero(row["segment_ids"]) for row in rows)
    assert used == (lengths + 1).sum() > 0.98 * 2048 * len(rows)


@pytest.mark.parametrize("steps", [0, 1, 40, 130, 170, 10_000])
def test_a_state_keeps_the_sequences_that_wait(steps):
    lengths = np.random.default_rng(1).integers(0, 34, 500)  # a few are too long
    lists = [sequence.tolist() for sequence in sequences(lengths)]
    dataset = Dataset.from_generator(lambda: lists).pack(32, "best_fit")
    whole, iterator = pull(iter(dataset)), iter(dataset)
    assert_same(pull(iterator, steps) + pull(resumed(dataset, iterator.state_dict())), whole)
    errors = [row for row in whole if isinstance(row, str)]
    tokens = np.concatenate([row["tokens"] for row in whole if not isinstance(row, str)])
    assert errors == ["ValueError"] * (lengths > 32).sum()
    assert np.array_equal(np.bincount(tokens, minlength=501)[1:], lengths * (lengths <= 32))
