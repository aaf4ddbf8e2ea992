import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import DataError, Dataset, strings
from pipeline.strings import Vocabulary
from tests.helpers import (
    Failure,
    as_python,
    assert_same,
    counting_python,
    is_native,
    natively,
    rows_of,
)

TEXTS = [
    b"",
    b"  A b\tC ",
    b"a,,b,",
    "Straße İé".encode(),
    b"<br />x<br />",
    b"nul\0 \0",
    b"Z" * 3000,
]
WORDS = Vocabulary(["", "[UNK]", "b", "a,,b,"], unknown="[UNK]")


def array(*texts):
    return np.array(list(texts), object)


#: Each op, and what plain Python gives for one string.
OPS = {
    "strip": (strings.strip, bytes.strip),
    "lower": (strings.lower, bytes.lower),
    "upper": (strings.upper, bytes.upper),
    "unicode lower": (lambda s: strings.lower(s, "utf-8"), lambda s: s.decode().lower()),
    "unicode upper": (lambda s: strings.upper(s, "utf-8"), lambda s: s.decode().upper()),
    "length": (strings.length, lambda s: np.int32(len(s))),
    "characters": (lambda s: strings.length(s, "UTF8_CHAR"), lambda s: np.int32(len(s.decode()))),
    "split": (lambda s: strings.split(s, length=2), lambda s: array(*s.split(), b"", b"")[:2]),
    "join": (lambda s: strings.join([s, "-", s], "+"), lambda s: s + b"+-+" + s),
    "split and join": (
        lambda s: strings.reduce_join(strings.split(s, ",", length=4), -1, separator="|"),
        lambda s: b"|".join([*s.split(b","), b"", b"", b""][:4]),
    ),
    "replace": (
        lambda s: strings.regex_replace(s, "<(br) />", r"\1"),
        lambda s: s.replace(b"<br />", b"br"),
    ),
    "replace once": (
        lambda s: strings.regex_replace(s, r"<(br) />", r"\\\1\0", replace_global=False),
        lambda s: s.replace(b"<br />", b"\\br<br />", 1),
    ),
    "match": (lambda s: strings.regex_full_match(s, "Z+|a"), lambda s: set(s) == {ord("Z")}),
    "lookup": (WORDS.lookup, lambda s: {b"": 0, b"a,,b,": 3}.get(s, 1)),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_gives_the_same_alone_compiled_and_on_batches(name, no_leaks):
    op, plain = OPS[name]
    expected, texts = list(map(plain, TEXTS)), Dataset.from_tensor_slices(TEXTS)
    assert_same(map(op, TEXTS), expected)
    assert_same(op(array(*TEXTS)), expected)
    assert_same(op(array(*TEXTS, *TEXTS).reshape(2, -1).T)[:, 1], expected)
    assert len(op(array())) == 0
    backwards = texts.batch(3).map(lambda batch: op(batch[::-1])[::-1]).unbatch()
    with counting_python() as calls:
        for dataset in (texts.map(op), backwards):
            assert_same(dataset, expected)
    assert not calls


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.text(" \tab,", max_size=9), st.sampled_from([None, ",", "ab", "aa", " "]), st.integers(-1, 3)
)
def test_split_is_pythons(text, sep, most):
    assert strings.split(text, sep, most).tolist() == [
        part.encode() for part in text.split(sep, most)
    ]


def test_parts_of_a_path_can_be_picked_and_compared():
    names = array(b"no", b"yes")
    paths = Dataset.from_tensor_slices(["/d/yes/1.wav", "no/2.wav"])
    labels = paths.map(lambda path: np.argmax(strings.split(path, "/")[-2] == names))
    assert is_native(labels)
    assert list(labels) == [1, 0]


def test_splitting_a_batch_is_ragged_and_says_how_to_compile():
    dataset = Dataset.from_tensor_slices(["a b", "c"]).batch(2).map(strings.split)
    assert "length=" in dataset.explain()
    assert [parts.tolist() for parts in next(iter(dataset))] == [[b"a", b"b"], [b"c"]]


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        (
            np.float32,
            {" 1.5\n": 1.5, "-2e3": -2000, "inf": np.inf, ".1": 0.1},
            ["", "1,5", "1 2", "1\0"],
        ),
        (np.float64, {"0.1": 0.1, "1" + "0" * 300: 1e300}, ["x", "-"]),
        (np.int32, {"+7": 7, "-2147483648": -(2**31), "007": 7}, ["2147483648", "1.0", "-", ""]),
        (np.int64, {"9223372036854775807": 2**63 - 1}, ["9223372036854775808", "9" * 30]),
        (np.uint64, {"18446744073709551615": 2**64 - 1}, ["-1", "18446744073709551616"]),
    ],
)
def test_to_number(dtype, good, bad):
    dataset = Dataset.from_tensor_slices([*good, *bad]).map(lambda s: strings.to_number(s, dtype))
    assert_same(rows_of(dataset), [*map(dtype, good.values()), *[Failure("DataError")] * len(bad)])
    with pytest.raises(DataError, match=f"'{bad[0]}' is not.*element {len(good)}"):
        list(dataset)


def test_text_that_is_not_utf8_costs_only_its_row():
    texts = Dataset.from_tensor_slices([b"A", b"\xff", b"B"] * 9)
    assert (
        rows_of(texts.map(lambda s: strings.lower(s, "utf-8")))
        == [b"a", Failure("DataError"), b"b"] * 9
    )
    assert list(texts.map(lambda s: strings.regex_replace(s, "A", ""))) == [b"", b"\xff", b"B"] * 9


def test_a_vocabulary_is_built_from_counts():
    lines = Dataset.from_tensor_slices(["b a c", "c b  d", "c"])
    for tokens in (
        lines.map(strings.split),
        lines.batch(2).map(strings.split),
        [["b", "a"], "c", "c", "b", "c", "d"],
    ):
        words = Vocabulary.build(tokens, 5)
        assert words.tokens.tolist() == [b"", b"[UNK]", b"c", b"b", b"a"]
    assert pickle.loads(pickle.dumps(words)).lookup(["d", "c", ""]).tolist() == [1, 2, 0]
    assert (
        len(Vocabulary.build(lines.map(strings.split), min_count=2, reserved=(), unknown=None)) == 2
    )
    with pytest.raises(ValueError, match="infinite"):
        Vocabulary.build(lines.repeat())


def test_unknown_strings_go_to_buckets_or_raise():
    tokens = [b"%d" % number for number in range(20_000)]
    hashed = Vocabulary(tokens, oov_buckets=7)
    assert hashed.lookup(tokens).tolist() == list(range(20_000))
    assert hashed.lookup("x") == 20_000 + strings.to_hash_bucket_fast("x", 7)
    shares = Dataset.from_tensor_slices(["10"]).map(lambda s: hashed.lookup(s) / hashed.size())
    assert is_native(shares)
    assert list(shares) == [10 / 20_007]
    with pytest.raises(DataError, match="'x' is not in the vocabulary"):
        Vocabulary([]).lookup("x")


def test_a_file_cache_notices_another_vocabulary(tmp_path):
    def ids(words, wrap=lambda function: function):
        return list(Dataset.from_tensor_slices(["a"]).map(wrap(words)).cache(tmp_path / "ids"))

    for wrap in (lambda words: lambda s: words.lookup(s), lambda words: words.lookup):
        (tmp_path / "ids.pipeline").unlink(missing_ok=True)
        assert ids(Vocabulary(["a", "b"]), wrap) == [0]
        with pytest.warns(UserWarning, match="rebuilt"):
            assert ids(Vocabulary(["b", "a"]), wrap) == [1]


@pytest.mark.parametrize(
    ("use", "error", "said"),
    [
        (lambda: strings.lower([1]), TypeError, "must hold strings, got int64"),
        (lambda: strings.lower("a", "latin-1"), ValueError, "'latin-1'"),
        (lambda: strings.regex_replace("a", "(?=a)", ""), ValueError, r"RE2 refuses b'\(\?=a\)'"),
        (lambda: strings.regex_replace("a", "a", r"\1"), ValueError, "RE2 refuses"),
        (lambda: strings.regex_full_match("a", "a)(b"), ValueError, "RE2 refuses"),
        (lambda: strings.to_number("1", bool), ValueError, "out_type"),
        (lambda: strings.join([["a", "b"], ["a", "b", "c"]]), ValueError, "broadcast"),
        (lambda: Vocabulary(["a", b"a"]), ValueError, "b'a' more than once"),
        (lambda: Vocabulary(["a"], unknown="b"), ValueError, "one of tokens"),
        (lambda: Vocabulary.build(Dataset.range(2).map(as_python(float))), TypeError, "token"),
    ],
)
def test_a_mistake_is_named(use, error, said):
    with pytest.raises(error, match=said):
        use()


def test_integers_are_hashed_and_looked_up_as_their_digits():
    numbers = np.array([0, 7, -12, 2**63 - 1, -(2**63)])
    digits = [str(number) for number in numbers]
    by_text = Vocabulary(digits[1:3], oov_buckets=50)
    vocabulary = Vocabulary(numbers[1:3], oov_buckets=50)
    rows = Dataset.from_tensor_slices(numbers).map(
        lambda n: (strings.to_hash_bucket_fast(n, 1000), vocabulary.lookup(n))
    )
    wanted = zip(strings.to_hash_bucket_fast(digits, 1000), by_text.lookup(digits))
    assert natively(rows) == list(wanted)
    assert vocabulary.lookup(np.int8([[7, -12]])).tolist() == [[0, 1]]
    assert vocabulary.tokens.tolist() == [7, -12]
    large = strings.to_hash_bucket_fast(np.uint64(2**64 - 1), 1000)
    assert large == strings.to_hash_bucket_fast(str(2**64 - 1), 1000)
    with pytest.raises(TypeError, match="must hold strings"):
        by_text.lookup(7)


@pytest.mark.parametrize("dtype", [np.int64, np.int16, str])
def test_counting_a_dataset_equals_counting_a_list(dtype):
    values = np.random.default_rng(0).zipf(1.5, (9000, 4)).clip(max=500).astype(dtype)[:, ::2]
    built = Vocabulary.build(Dataset.from_tensor_slices(values), 100)
    assert built.tokens.tolist() == Vocabulary.build(values.tolist(), 100).tokens.tolist()
    assert built.lookup(np.array([1, 777]).astype(dtype)).tolist() == [2, 1]
