"""Compiled lookups in dicts, sets and lists give what Python's own give."""

import bisect
from collections import OrderedDict, defaultdict, namedtuple
from functools import partial
from types import MappingProxyType

import numpy as np
import pytest

from pipeline import Dataset
from tests.against_python import check
from tests.helpers import natively

Pair = namedtuple("Pair", "name size")
WORDS = [b"cat", b"dog", b"", "é".encode(), b"owl", b"cat\x00", b"1"] * 3
NUMBERS = np.arange(-3, 12)
KEYS = ["cat", "", "é", b"dog", 1, 2.0, 2.5, np.int16(-3), None, 2**62, 7, 8, 9, np.str_("owl")]
VALUES = {
    "ints": lambda n: n * 7 - 20,
    "floats": lambda n: n / 3,
    "bools": lambda n: n % 3 == 0,
    "NumPy scalars": np.float32,
    "str": lambda n: "é" * n,
    "bytes": lambda n: b"%d\x00" % n,
    "arrays": lambda n: np.arange(6).reshape(2, 3) * n,
    "ragged arrays": lambda n: np.arange(2 * n, dtype=np.uint8).reshape(n, 2),
    "tuples": lambda n: (n, (str(n), np.ones(2) * n)),
    "namedtuples": lambda n: Pair(str(n), n),
    "lists": lambda n: list(range(n + 1)),
    "dicts": lambda n: {"name": str(n), "box": (n, n / 2)},
}


def for_each_type_of_key(function):
    check(lambda word: function(word.decode()), WORDS)
    check(function, WORDS)
    check(function, NUMBERS.astype(np.int8))
    check(lambda n: function(int(n)), NUMBERS)
    check(function, NUMBERS > 3)


@pytest.mark.parametrize("make", VALUES.values(), ids=VALUES)
def test_values_of_a_dict(make):
    table, default = {key: make(n) for n, key in enumerate(KEYS)}, make(20)
    for_each_type_of_key(lambda key: table[key])
    for_each_type_of_key(lambda key: table.get(key, default))


@pytest.mark.parametrize("make", VALUES.values(), ids=VALUES)
def test_items_of_a_long_list(make):
    items = [make(n) for n in range(100)]
    check(lambda n: items[n], np.arange(-105, 105, 5))


@pytest.mark.parametrize("kind", [dict.fromkeys, set, list])
def test_membership(kind):
    keys = kind(KEYS)
    for_each_type_of_key(lambda key: key in keys)


def test_index_finds_the_first():
    keys = KEYS[::-1] + KEYS
    for_each_type_of_key(lambda key: keys.index(key))


def test_values_of_several_types():
    table = {b"cat": 1, b"dog": 2.5, b"owl": None, b"": 4, b"1": 2**60}

    def scaled(word):
        found = table.get(word)
        return -1.0 if found is None else float(found)

    check(scaled, WORDS)


def test_a_value_may_be_needed_as_a_constant():
    modes = {0: "edge", 1: "wrap", 2: "reflect"}
    check(lambda x, n: np.pad(x, 2, modes[n]), np.arange(20).reshape(4, 5), np.arange(4))


def test_a_dict_chooses_a_function():
    functions = {b"cat": lambda x: x + 1, b"dog": lambda x: -x}
    check(lambda word, n: functions[word](n), WORDS, np.arange(len(WORDS)))


def test_a_value_cannot_be_changed_natively():
    table = {0: np.zeros(2), 1: np.ones(2)}

    def bump(n):
        found = table[n % 2]
        found += 1
        return found

    assert [row[0] for row in Dataset.range(4).map(bump)] == [1, 2, 2, 3]


def test_a_large_vocabulary_compiles_and_its_changes_are_seen():
    vocabulary = {f"w{n}": n for n in range(200_000)}
    words = Dataset.from_tensor_slices(["w7", "w199999", "new"])
    ids = words.map(lambda word: vocabulary.get(word.decode(), -1))
    assert natively(ids) == [7, 199_999, -1]
    vocabulary["w7"], vocabulary["new"] = 8, vocabulary.pop("w199999")
    assert natively(ids) == [8, -1, 199_999]


@pytest.mark.parametrize("row", [tuple, list, lambda pair: dict(zip("01", pair))])
@pytest.mark.parametrize("count", [100, 10_001])
def test_a_table_of_rows_follows_changes(row, count):
    rows = [row((f"{n}.jpg", n % 7)) for n in range(count)]
    name, label = "01" if type(rows[0]) is dict else (0, 1)
    dataset = Dataset.range(-2, 2).map(lambda n: len(rows[n][name]) * 10 + rows[n][label])
    for _ in range(2):
        assert natively(dataset) == [len(rows[n][name]) * 10 + rows[n][label] for n in range(-2, 2)]
        if row is tuple:
            rows[-1] = ("", 9)
        else:
            rows[-1][label] = 9


def test_bisect():
    ends = [0, 3, 3, 8]
    check(lambda n: (bisect.bisect_left(ends, n), bisect.bisect(ends, int(n))), NUMBERS)


def test_a_captured_list_as_the_index_of_a_write():
    columns = [0, 2]

    def function(x):
        x[:, columns] = x[:, columns] * 2
        return x

    check(function, np.arange(24.0).reshape(2, 4, 3))


@pytest.mark.parametrize("make", [OrderedDict, partial(defaultdict, int), MappingProxyType])
def test_other_mappings_are_searched_for_a_constant(make):
    table = make({"a": [1]})
    check(lambda x: x + ("a" in table) + 2 * ("b" in table), NUMBERS)
