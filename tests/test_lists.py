"""Lists whose length depends on the data behave as Python's do."""

import math

import numpy as np
import pytest

from pipeline import Dataset
from pipeline._compiler.frontend.rules import aggregates
from tests.against_python import check
from tests.helpers import configured, is_native, natively

IDS = np.random.default_rng(0).integers(-5, 300, (60, 8))
LENGTHS = np.random.default_rng(1).integers(0, 9, 60)


def changed(items, n):
    same = items
    items += [7, int(n)]
    items.append(3)
    items.extend(items[:2])
    items.insert(n - 3, 9)
    items[-2] = items.pop() + items.pop(1)
    items.reverse()
    items *= 2
    return same


def padded(items, n):
    missing = 8 - len(items)
    return {"ids": items + [0] * missing, "mask": [1] * len(items) + missing * [0]}


def collected(items, n):
    batch = {"ids": [], "labels": [1]}
    batch["ids"] += items
    batch["labels"] += [-100] + items[1:]
    return {name: np.array([ids], dtype=np.int32) for name, ids in batch.items()}


def written(items, n):
    row = np.zeros(10, np.uint8)
    row[: len(items)] = items
    return row


@pytest.mark.parametrize(
    "function",
    [
        changed,
        padded,
        collected,
        written,
        lambda items, n: (len(items), 1 if items else 0, isinstance(items, list)),
        lambda items, n: (items[0], items[-1] / 2, items[n - 4]),
        lambda items, n: [1] + items[::-2] + items[1:n] + items * (n - 5) + [1, 2] * n,
        lambda items, n: (2 in items, items.count(n), items.copy() + [n.item()]),
        lambda items, n: (items + [4]).index(4),
        lambda items, n: (np.array(items, np.float32), np.asarray(items, np.int16)),
        lambda items, n: np.array(items, np.uint8),
        lambda items, n: np.concatenate([items + [1], np.ones(2, np.int8)]) + np.sum([1] + items),
        lambda items, n: (np.add(items + [1], np.int8(1)), items + [1] + np.ones(1, np.int8)),
        lambda items, n: np.arange(-9, 300)[[0] + items],
    ],
)
def test_operations(function):
    check(lambda ids, n: function(ids[:n].tolist(), n), IDS, LENGTHS)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint64, np.float32])
def test_an_empty_list_is_float64_to_numpy(dtype):
    columns = abs(IDS).astype(dtype), LENGTHS
    check(lambda ids, n: ids[:n].tolist(), *columns, most_in_python=0.2)


def test_a_real_list_that_is_shared_is_not_replaced():
    def grown(ids, n):
        items = same = [1]
        items += ids[:n].tolist()
        return len(same)

    dataset = Dataset.from_tensor_slices((IDS, LENGTHS)).map(grown)
    assert list(dataset) == list(LENGTHS + 1)
    assert is_native(dataset)


@pytest.mark.parametrize(
    "function",
    [
        lambda items: items - 1,
        lambda items: -items,
        lambda items: items + [0.5],
        lambda items: items + (1,),
        lambda items: items.sum(),
    ],
)
def test_a_list_is_not_taken_for_an_array(function):
    dataset = Dataset.from_tensor_slices((IDS, LENGTHS))
    assert not is_native(dataset.map(lambda ids, n: function(ids[:n].tolist())))


def test_a_sum_of_floats_can_make_up_for_its_rounding(monkeypatch):
    """As it does since Python 3.12."""
    monkeypatch.setattr(aggregates, "COMPENSATES", True)
    rows = np.tile([1e100, 1.0, -1e100, 0.5], (3, 10)) * [[1], [2], [0]]
    sums = Dataset.from_tensor_slices(rows).map(lambda row: sum(row.tolist()))
    assert list(natively(sums)) == [math.fsum(row) for row in rows]


@pytest.mark.parametrize("empty", [np.zeros(0, np.uint8), np.zeros((0, 4)), (1, 2)])
def test_another_result_for_an_empty_array_is_left_to_python(empty):
    check(lambda ids, n: ids[:n] * 2 if len(ids[:n]) else empty, IDS, LENGTHS, most_in_python=0.2)
    check(lambda ids, n: empty if not ids[:n].size else ids[:n], IDS, LENGTHS, most_in_python=0.2)


def edited(items, steps):
    for step, at, end in steps:
        if step == 0:
            items[at:end] = [at, end]
        elif step == 1:
            del items[at:end]
        elif step == 2:
            items.insert(at, end)
        elif step == 3:
            items = sorted(
                items[::-1] + [end], key=lambda x, at=at: x % (abs(at) + 2), reverse=at < 0
            )
        elif step == 4:
            items = [x + at for x in items if x % 3 != end] + [sum(items)]
        else:
            items += [max(items, default=at)] * (end % 3)
    return items + [len(set(items))]


@pytest.mark.parametrize("seed", range(8))
def test_random_edits(seed):
    steps = np.random.default_rng(seed).integers((0, -9, -9), (6, 9, 9), (5, 3)).tolist()
    check(lambda ids, n: edited(ids[:n].tolist(), steps), IDS, LENGTHS)
    check(lambda ids: edited(ids.tolist(), steps), IDS.reshape(10, -1))


@pytest.mark.parametrize("chunk_rows", [1, 40, 500])
def test_rows_of_words_that_share_memory_outlive_each_other(chunk_rows, no_leaks):
    def edited(text):
        words = [b"<", b"s>"] + text.split()
        words[0] = b"s"
        return words, words.count(b"w3")

    texts = [b" ".join(b"w%d" % (row * i % 7) for i in range(row % 90)) for row in range(500)]
    rows = Dataset.from_tensor_slices(texts).map(edited).filter(lambda words, count: count % 2 == 1)
    found = natively(configured(rows.shuffle(50), chunk_rows=chunk_rows))
    wanted = [(words, count) for words, count in map(edited, texts) if count % 2]
    assert sorted((words.tolist(), count) for words, count in found) == sorted(wanted)


def _kept_words(text, n):
    kept = []
    for word in text.split():
        if len(word) > n:
            kept.append(word.upper())
        elif word == b"a":
            kept += [b"_", word]
        else:
            kept.append(b"?")
    return b" ".join(kept)


def _merged_words(text, n):
    kept, before = [b"<"], b""
    for word in text.split():
        if len(word) == n and len(kept) > 1:
            before = kept.pop()
        kept.append(before + word)
    return b" ".join(kept), before


def _swapped_words(text, n):
    first, second, joined = b"x", b"y", b""
    for word in text.split():
        first, second = second, word[:n] if len(word) > 1 else first
        joined += first
    return first, second, joined


def _two_lists(text, n):
    kept = text.split()[:1]
    for word in text.split()[:20]:
        earlier = kept[:n]
        kept.append(word)
        kept.extend(earlier)
    return b" ".join(kept)


@pytest.mark.parametrize(
    ("function", "most_words"),
    [(_kept_words, 3000), (_swapped_words, 3000), (_merged_words, 200), (_two_lists, 200)],
)
def test_loops_over_words(function, most_words):
    rng = np.random.default_rng(0)
    counts = [0, 1, *rng.integers(0, most_words, 40)]
    texts = [b" ".join(rng.choice([b"a", b"of", b"the", b"word"], count)) for count in counts]
    check(function, texts, rng.integers(0, 4, len(texts)))
