"""Text that a function takes for a `str` is an error, whether or not the function compiles."""

import logging
import os
import re
import time

import numpy as np
import pytest

from pipeline import Dataset, io, strings
from tests.helpers import as_python

LABELS, HELD_OUT = {"cat": 0, "dog": 1}, frozenset({"dog"})
WORD = re.compile(rb"\w+")
TABLE = {"word": ["cat", "dog"], "n": [1, 2]}
SOURCES = {
    "native": lambda: Dataset.from_tensor_slices(TABLE),
    "after Python": lambda: Dataset.from_tensor_slices(TABLE).map(as_python(dict)),
    "generator": lambda: Dataset.from_generator(lambda: [{"word": b"cat", "n": 1}]),
}


class Keeper:
    def __init__(self):
        self.unwanted = ["dog"]

    def __call__(self, row):
        return self.keeps(row["word"])

    def keeps(self, word):
        return word not in self.unwanted


def after_a_side_effect(row):
    time.time()
    word = row["word"].strip().lower()
    return row["n"] > 5 or word == "cat"


def by_match(row):
    match row["word"]:
        case "cat":
            return 0
    return 1


def in_a_loop(row):
    return [word in LABELS for word in row["word"].split()]


WRONG = [
    lambda row: row["word"] != "dog",
    lambda row: "cat" == row["word"],  # noqa: SIM300
    lambda row: row["word"][:1] == "c",
    lambda row: row["word"] in ("é", "dog"),
    lambda row: row["word"] in {"cat", "dog", "owl"},
    lambda row: row["word"] in HELD_OUT,
    lambda row: LABELS.get(row["word"], -1),
    lambda row: LABELS[row["word"]],
    lambda row: f"a {row['word']}",
    lambda row: str(row["word"]),
    lambda row: "a %s" % row["word"],  # noqa: UP031
    lambda row: "{} {}".format(row["n"], row["word"]),
    lambda row: os.path.exists(f"photos/{row['word']}.jpg"),
    lambda row: any(row["word"] == name for name in LABELS),
    lambda row: np.isin(row["word"], ["dog"]),
    lambda row: "{word}".format(**row),
    lambda row: "{word}".format_map(row),
    lambda row: "%(word)s" % row,  # noqa: UP031
    lambda row: len(set(row["word"].split()) & HELD_OUT),
    lambda row: HELD_OUT.isdisjoint(row["word"].split()),
    lambda row: list(map(LABELS.get, row["word"].split())),
    lambda row: [LABELS.get(word) for word in row["word"][:0].split()],
    lambda row: [LABELS.get(word) for word in WORD.findall(row["word"])],
    lambda row: LABELS.get(os.path.basename(row["word"]), -1),
    lambda row: LABELS.get(strings.split(row["word"], ",")[0], -1),
    Keeper(),
    after_a_side_effect,
    by_match,
    in_a_loop,
]


def for_both_kinds(row):
    word = row["word"]
    word = word.decode() if isinstance(word, bytes) else word
    return LABELS[word]


def with_messages(row):
    logging.getLogger("words").debug(f"met {row['word']}")
    if row["n"] < 0:
        raise ValueError(f"{row['word']} has a negative count")
    return row["n"] - 1


def with_a_growing_table(row, ids={"padding": -1}):  # noqa: B006
    if row["word"] not in ids:
        ids[row["word"]] = len(ids) - 1
    return ids[row["word"]]


RIGHT = [
    (lambda row: row["word"] == b"cat", True),
    (lambda row: row["word"].decode() == "cat", True),
    (lambda row: str(row["word"], "utf-8") in HELD_OUT, False),
    (lambda row: row["word"] in (b"cat", "cat"), True),
    (lambda row: "word" in row, True),
    (lambda row: f"{row['word'].decode()}s {row['n']}", b"cats 1"),
    (lambda row: f"{row['word']!r}", b"b'cat'"),
    (lambda row: b"%s!" % row["word"], b"cat!"),
    (lambda row: "{n}".format(**row), b"1"),
    (lambda row: "%(n)s" % row, b"1"),  # noqa: UP031
    (lambda row: len(set(row["word"].decode().split()) - HELD_OUT), 1),
    (for_both_kinds, 0),
    (with_messages, 0),
    (with_a_growing_table, 0),
]
every_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
either_way = pytest.mark.parametrize("wrap", [lambda function: function, as_python])


@every_source
@either_way
@pytest.mark.parametrize("function", WRONG)
def test_text_that_is_taken_for_str_raises_with_the_remedy(source, wrap, function):
    with pytest.raises(ValueError, match=r"bytes.py:\d+: text is `bytes`.*(write b'|\.decode\(\))"):
        list(source().map(wrap(function)).ignore_errors())


@every_source
@either_way
@pytest.mark.parametrize(("function", "expected"), RIGHT)
def test_text_that_is_used_rightly_is_let_be(source, wrap, function, expected):
    assert next(iter(source().map(wrap(function)))) == expected


@pytest.mark.parametrize(
    "build",
    [
        lambda rows, test: rows.filter(test),
        lambda rows, test: rows.take_while(test),
        lambda rows, test: rows.map(test, 2),
        lambda rows, test: rows.map(test, 1, executor="process"),
        lambda rows, test: rows.batch(2).map(test),
        lambda rows, test: rows.flat_map(lambda row: Dataset.range(int(test(row)))),
        lambda rows, test: rows.scan(0, lambda state, row: (state, test(row))),
        lambda rows, test: rows.group_by_window(lambda r: int(test(r)), lambda _, w: w, 2),
        lambda rows, test: rows.split([1.0], key=lambda row: int(test(row)))[0],
        lambda rows, test: [rows.reduce(0, lambda total, row: total + test(row))],
    ],
)
def test_every_kind_of_function_is_checked(build):
    with pytest.raises(ValueError, match="text is `bytes`"):
        list(build(SOURCES["native"](), lambda row: row["word"] != "dog"))


def test_a_batch_of_text_is_not_looked_up_among_str():
    batches = SOURCES["native"]().batch(2)
    for function in (lambda b: np.isin(b["word"], ["dog"]), lambda b: list(map(str, b["word"]))):
        with pytest.raises(ValueError, match="text is `bytes`"):
            list(batches.map(function))


@pytest.mark.parametrize("function", [LABELS.get, HELD_OUT.__contains__, str, "a {}".format])
def test_so_is_a_built_in_function(function):
    with pytest.raises(ValueError, match=r"^text is `bytes`"):
        list(Dataset.from_tensor_slices(TABLE["word"]).map(function))


def test_text_is_followed_out_of_a_record():
    def label(record):
        return LABELS.get(
            io.parse_single_example(record, {"k": io.FixedLenFeature([], bytes)})["k"]
        )

    with pytest.raises(ValueError, match="text is `bytes`"):
        list(Dataset.from_tensors(io.encode_example({"k": "cat"})).map(label))


def test_looking_for_mistakes_runs_no_hook_of_a_captured_object():
    names = []

    class Spy:
        def __getattribute__(self, name):
            names.append(name)
            return len

    spy = Spy()
    dataset = Dataset.from_tensor_slices([b"a", b"bc"]).map(lambda text: spy.measure(text))
    assert list(dataset) == [1, 2]
    assert names == ["measure"] * 2
