"""Batches, mixtures and windows that go by a function of each element."""

from collections import defaultdict

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from tests.helpers import as_python, natively

LENGTHS = np.random.default_rng(0).integers(0, 40, 600)
ROWS = [np.full(length, i + 1, np.int32) for i, length in enumerate(LENGTHS)]


@pytest.mark.parametrize("size_of", [len, as_python(len)])
def test_each_batch_is_as_large_as_the_budget_allows(size_of):
    batches = list(Dataset.from_tensor_slices(ROWS).batch_by_size(size_of, 100, padding_values=-1))
    assert [row[row > 0].tolist() for batch in batches for row in batch] == [
        row.tolist() for row in ROWS
    ]
    ends = np.cumsum(list(map(len, batches)))
    for batch, following in zip(batches, LENGTHS[ends[:-1]]):
        assert batch.size <= 100 < (len(batch) + 1) * max(batch.shape[1], following)


def test_seconds_are_a_size_too_and_a_collator_may_pad():
    rows = Dataset.from_tensor_slices(ROWS)
    by_seconds = natively(rows.batch_by_size(lambda x: len(x) / 16, 6.25))
    assert list(map(len, by_seconds)) == list(rows.batch_by_size(len, 100, collate=len))


@pytest.mark.parametrize(
    ("size_of", "error", "said"),
    [
        (lambda x: x + 9, ValueError, "size is 9.*budget of 8"),
        (lambda x: x - 1, ValueError, "negative"),
        (lambda x: np.nan * x, ValueError, "not finite"),
        (lambda x: b"1", TypeError, "one number"),
    ],
)
def test_a_bad_size_is_named(size_of, error, said):
    with pytest.raises(error, match=said):
        list(Dataset.range(3).batch_by_size(size_of, 8))


def test_a_collator_gets_a_list_of_whole_elements():
    pairs = Dataset.from_tensor_slices((ROWS[:5], list("abcde")))
    batches = pairs.batch(2, num_parallel_calls=2, collate=lambda b: b"".join(t for _, t in b))
    assert list(batches) == [b"ab", b"cd", b"e"] and len(batches) == 3


def test_a_mixture_by_size_gives_each_its_share_of_the_tokens():
    short, long = (Dataset.from_tensors(np.full(n, n)).repeat() for n in (3, 200))
    rows = Dataset.sample_from_datasets([short, long], [0.7, 0.3], size_func=len)
    assert np.mean(np.concatenate(natively(rows.take(5000))) == 3) == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("shape", [(3, 1, 1, True), (2, 5, 2, False), (4, 2, 1, False)])
def test_each_key_has_the_windows_of_its_own_rows(is_sorted, as_text, shape, no_leaks):
    keys = np.random.default_rng(1).integers(0, 40, 500)
    keys = np.sort(keys) if is_sorted else keys

    def stacked(windows):
        return windows.flat_map(lambda w: Dataset.zip(w).batch(shape[0]))

    rows = Dataset.from_tensor_slices(
        {"key": keys.astype(str) if as_text else keys, "t": range(500)}
    )
    found = defaultdict(list)
    for window in natively(stacked(rows.window(*shape, key=lambda row: row["key"]))):
        found[int(window["key"][0])].append(window["t"].tolist())
    for key in range(40):
        own = Dataset.from_tensor_slices({"t": (keys == key).nonzero()[0]})
        assert found[key] == [window["t"].tolist() for window in stacked(own.window(*shape))]


def test_packed_rows_become_a_language_models_inputs():
    examples = {"input_ids": [[5, 6, 7], [8, 9]], "labels": [[5, -100, 7], [8, 9]]}
    packed = Dataset.from_tensor_slices(examples).pack(6, "fit")
    (batch,) = natively(packed.batch(1).map(pipeline.causal_lm_inputs))
    assert {key: value.tolist() for key, value in batch.items()} == {
        "input_ids": [[5, 6, 7, 8, 9, 0]],
        "position_ids": [[0, 1, 2, 0, 1, 0]],
        "labels": [[-100, -100, 7, -100, 9, -100]],
        "use_cache": False,
    }
    uneven = Dataset.from_tensor_slices(examples | {"labels": [[5], [8, 9]]}).pack(6, "fit")
    with pytest.raises(ValueError, match="as many labels"):
        list(uneven.map(pipeline.causal_lm_inputs))
