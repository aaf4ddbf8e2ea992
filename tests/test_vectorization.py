"""Loops that only append to lists run as comprehensions, and those that do more do not."""

import numpy as np
import pytest

from pipeline import Dataset
from tests.against_python import check

VOCABULARY = {b"the": 1, b"fox": 2, b"7": 3}
WORDS = [b"the", b"Fox,", b"a", b"7", b"-12", b"0", b"jumps", b"x"]
_generator = np.random.default_rng(0)
TEXTS = [b" ".join(_generator.choice(WORDS, _generator.integers(0, 9))) for _ in range(200)]
COUNTS = _generator.integers(0, 5, len(TEXTS))
SIGNAL = _generator.random(5000)


def uppercase(text, n):
    words = []
    for word in text.split():
        words.append(word.upper())
    return b" ".join(words)


def filtered(text, n):
    ids = [101, int(n)]
    for word in text.split():
        if len(word) <= n:
            continue
        if word.startswith(b"-"):
            ids.append(-1)
        else:
            ids.append(VOCABULARY.get(word.lower().strip(b","), 0))
    ids.append(102)
    return ids


def two_lists(text, n):
    words, lengths = [], [0]
    for at, word in enumerate(text.split(), 1):
        if len(word) > 1:
            words.append(word[:n])
            lengths.append(at * len(word))
    return b"/".join(words), lengths


def zipped(text, n):
    pairs = []
    for first, second in zip(text.split(), text.split(b"a")):
        pairs.append(first + second)
    return b"/".join(pairs)


def by_index(text, n):
    words, lengths = text.split(), [0]
    for at in range(len(words)):
        lengths.append(len(words[at]) - at)
    return lengths


def counted_by_hand(text, n):
    words, lengths, at = text.split(), [0], 2
    while at < len(words):
        lengths.append(len(words[at]))
        at += 1
    return lengths, at


def characters(text, n):
    codes = [0]
    for character in text.decode():
        codes.append(ord(character) if character.isalpha() else 0)
    return codes


def in_a_branch(text, n):
    lengths = [0]
    if n > 2:
        for word in text.split():
            lengths.append(len(word))
    return lengths


def one_after_another(text, n):
    words, lengths = [], [0]
    for word in text.split():
        words.append(word.strip(b","))
    for word in words:
        lengths.append(len(word))
    return lengths


def raising(text, n):
    shares = [0]
    for word in text.split():
        if word == b"x" and n == 1:
            raise OverflowError
        shares.append(60 // (len(word) - 5))
    return shares


def long_and_fixed(text, n):
    values = []
    for value in SIGNAL * n:
        if value > 0.5:
            values.append(np.sqrt(value))
    return np.array(values)


def keeps_last(text, n):
    lengths, word = [0], b""
    for word in text.split():
        lengths.append(len(word))
    return lengths, word


def reads_the_list(text, n):
    totals = [0]
    for word in text.split():
        totals.append(totals[-1] + len(word))
    return totals


def breaks(text, n):
    lengths = [0]
    for word in text.split():
        if word == b"0":
            break
        lengths.append(len(word))
    return lengths


def appends_twice(text, n):
    lengths = [0]
    for word in text.split():
        lengths.append(len(word))
        if n:
            lengths.append(0)
    return lengths


def reads_a_shorter_list(text, n):
    lengths, parts = [0], text.split(b"a")
    for at, word in enumerate(text.split()):
        lengths.append(len(parts[at]) if at < len(parts) else len(word))
    return lengths


def steps_by_two(text, n):
    words, lengths, at = text.split(), [0], 0
    while at < len(words):
        lengths.append(len(words[at]))
        at += 2
    return lengths


def shares_costly_work(text, n):
    words, lengths = [], [0]
    for word in text.split():
        words.append(plain := word.replace(b"o", b""))
        lengths.append(len(plain))
    return b"/".join(words), lengths


def is_vectorized(function):
    dataset = Dataset.from_tensor_slices((np.array(TEXTS, object), COUNTS)).map(function)
    return "vectorises a loop" in dataset.explain()


@pytest.mark.parametrize(
    "function",
    [
        uppercase,
        filtered,
        two_lists,
        zipped,
        by_index,
        counted_by_hand,
        characters,
        in_a_branch,
        one_after_another,
        raising,
        long_and_fixed,
    ],
)
def test_a_loop_that_only_appends_is_vectorized(function):
    check(function, TEXTS, COUNTS)
    assert is_vectorized(function)


@pytest.mark.parametrize(
    "function",
    [
        keeps_last,
        reads_the_list,
        breaks,
        appends_twice,
        reads_a_shorter_list,
        steps_by_two,
        shares_costly_work,
    ],
)
def test_other_loops_stay_loops(function):
    check(function, TEXTS, COUNTS)
    assert not is_vectorized(function)


def test_a_first_iteration_past_the_later_limit_still_runs():
    def function(text, n):
        words, lengths, at, limit = text.split(), [0], 0, int(n)
        while at < limit:
            lengths.append(len(words[at]))
            at, limit = at + 1, len(words)
        return lengths

    check(function, TEXTS, COUNTS)
    assert is_vectorized(function)
