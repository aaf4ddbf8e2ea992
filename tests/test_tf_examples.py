"""Batches of Examples, SequenceExamples and tensors. integration/ compares them with TensorFlow."""

import numpy as np
import pytest

from pipeline import DataError, Dataset, io
from tests.helpers import Failure, assert_same, counting_python, rows_of

FEATURES = {
    "n": io.FixedLenFeature([], np.int64, -1),
    "pair": io.FixedLenFeature([2], np.float32),
    "words": io.FixedLenSequenceFeature([], bytes, True, "pad"),
    "boxes": io.FixedLenSequenceFeature([2], np.int64, True),
}
RECORDS = [
    io.encode_example({"n": -(2**63), "pair": (1.0, 2.5), "words": ["a", ""], "boxes": [[1, 2]]}),
    io.encode_example(
        {"boxes": np.arange(40) * 2**40, "other": 1, "pair": np.float16([3, 4]), "words": []}
    ),
]


def strings(rows):
    return np.array(rows, object)


def compiled(records, function):
    with counting_python() as calls:
        rows = list(records.map(function))
    assert not calls
    return rows


def test_a_batch_is_parsed_and_padded(no_leaks):
    expected = {
        "n": np.int64([-(2**63), -1]),
        "pair": np.float32([[1, 2.5], [3, 4]]),
        "words": strings([[b"a", b""], [b"pad", b"pad"]]),
        "boxes": np.stack(
            [np.pad([[1, 2]], ((0, 19), (0, 0))), np.arange(40).reshape(20, 2) * 2**40]
        ),
    }
    batches = Dataset.from_tensor_slices(RECORDS).repeat(3).batch(2)
    assert_same([io.parse_example(RECORDS, FEATURES)], [expected])
    assert_same(compiled(batches, lambda batch: io.parse_example(batch, FEATURES)), [expected] * 3)
    assert io.parse_example([], FEATURES)["boxes"].shape == (0, 0, 2)
    ragged = io.parse_example(RECORDS, {"words": io.VarLenFeature(bytes)})["words"]
    assert [row.tolist() for row in ragged] == [[b"a", b""], []]


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (io.encode_example({}), "'pair' is missing.*at index 1"),
        (io.encode_example({"pair": [1, 2]}), "'pair' holds int64, not float32"),
        (
            io.encode_example({"pair": [1.0, 2.0], "boxes": [1]}),
            "'boxes' has 1 values.*multiple of 2",
        ),
        (b"\n\x05", "not a serialized Example, at index 1"),
    ],
)
def test_a_bad_record_in_a_batch_is_named(record, said):
    with pytest.raises(DataError, match=said):
        io.parse_example([RECORDS[0], record], FEATURES)


@pytest.mark.parametrize("name_size", [0, 1, 5, 6, 7, 13, 14, 15, 60, 116, 119, 200])
def test_what_one_record_teaches_the_parser_never_misleads_it(name_size, cpu_variant):
    """Names that differ in one letter swap places, and values take every size."""
    names = ["k" * name_size] + [
        "k" * at + "q" + "k" * (name_size - at - 1) for at in range(name_size)
    ]
    values = [0, -1, *(2**bits + step for bits in range(7, 63, 7) for step in (-1, 0))]
    rows = [
        {name: values[(row + at) % len(values)] for at, name in enumerate(names)}
        for row in range(2 * len(names) + len(values))
    ]
    records = [
        io.encode_example({names[at // 2 % len(names) * (at % 2)]: 5}) * (at % 3 == 0)
        + io.encode_example({names[at // 2 % len(names) * (at % 2)]: 0} | row | {"end": "." * 9})
        for at, row in enumerate(rows)
    ]
    parsed = io.parse_example(records, dict.fromkeys(names, io.FixedLenFeature([], np.int64)))
    assert {name: own.tolist() for name, own in parsed.items()} == {
        n: [row[n] for row in rows] for n in names
    }


def test_sequence_examples(no_leaks):
    context, lists = {"id": io.FixedLenFeature([], bytes)}, {
        "xy": io.FixedLenSequenceFeature([2], np.float32),
        "absent": io.FixedLenSequenceFeature([], bytes, allow_missing=True),
    }  # fmt: skip
    records = [
        io.encode_sequence_example({"id": "a"}, {"xy": np.ones((n, 2)), "tags": [[1] * n, []]})
        for n in (2, 0)
    ]
    expected = [
        ({"id": b"a"}, {"xy": np.ones((n, 2), "f4"), "absent": strings([])}) for n in (2, 0)
    ]
    parse = lambda record: io.parse_single_sequence_example(record, context, lists)  # noqa: E731
    assert_same(compiled(Dataset.from_tensor_slices(records), parse), expected)
    _, padded, lengths = io.parse_sequence_example(records, None, lists)
    assert (padded["xy"].sum(axis=(1, 2)).tolist(), lengths["xy"].tolist()) == ([4, 0], [2, 0])
    _, ragged = io.parse_single_sequence_example(
        records[0], None, {"tags": io.VarLenFeature(np.int64)}
    )
    assert [step.tolist() for step in ragged["tags"]] == [[1, 1], []]
    with pytest.raises(DataError, match="'xy' is missing, and allow_missing"):
        parse(RECORDS[0])
    with pytest.raises(DataError, match=r"'xy' has 1 values.*at step 1"):
        parse(io.encode_sequence_example({"id": "a"}, {"xy": [[1.0, 2.0], [3.0]]}))


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefd", object])
def test_a_serialized_tensor_comes_back(dtype, no_leaks):
    flat = strings([b"", b"a\0"] * 3) if dtype is object else np.arange(-2, 4).astype(dtype)
    arrays = [flat.reshape(3, 2), flat.reshape(2, 3).T, flat[:0].reshape(0, 2)]
    records = list(map(io.serialize_tensor, arrays))
    assert_same([io.parse_tensor(record, dtype) for record in records], arrays)
    parse = lambda record: io.parse_tensor(record, dtype, shape=(None, 2))  # noqa: E731
    assert_same(compiled(Dataset.from_tensor_slices(records), parse), arrays)
    assert_same([io.parse_tensor(io.serialize_tensor(flat[1]), dtype)], [flat[1]])


def test_a_tensor_that_is_not_as_expected_is_refused():
    record = io.serialize_tensor(np.zeros((4, 2), np.int32))
    for arguments, said in (
        ((record, np.float32), "dtype is not out_type"),
        ((record[:-1], np.int32), "not a serialized tensor"),
        ((b"\x08\x03\x12\x09\x12\x07\x08\x80\x80\x80\x80\x80\x20", np.int32), "over max_bytes"),
    ):
        with pytest.raises(DataError, match=said):
            io.parse_tensor(*arguments)
    with pytest.raises(DataError, match="another shape"):
        io.parse_tensor(record, np.int32, shape=(None, 3))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((np.uint16,), np.uint16([0x0201, 0x0403])),
        ((">i2",), np.int16([0x0102, 0x0304])),
        ((np.int16, False), np.int16([0x0102, 0x0304])),
        ((np.uint8, True, 6), np.uint8([1, 2, 3, 4, 0, 0])),
        ((np.uint16, True, 2), np.uint16([0x0201])),
        ((bool, True, 5), np.array([True] * 4 + [False])),
    ],
)
def test_decode_raw(arguments, expected):
    records, decode = (
        Dataset.from_tensors(b"\1\2\3\4").repeat(2),
        lambda data: io.decode_raw(data, *arguments),
    )
    assert_same([decode(b"\1\2\3\4"), *compiled(records, decode)], [expected] * 3)
    assert_same(
        [decode([b"\1\2\3\4"] * 2), *compiled(records.batch(2), decode)],
        [np.stack([expected] * 2)] * 2,
    )
    uneven = Dataset.from_tensor_slices([b"\1\0", b"\1"]).map(
        lambda data: io.decode_raw(data, np.int16)
    )
    assert_same(rows_of(uneven), [np.int16([1]), Failure("DataError")])


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (1j, "real numbers or strings"),
        ([1, "a"], "one shape"),
        (2**63, "int64 cannot"),
        ([2**63, -1], "int64 cannot"),
        (1e300, "float32 cannot"),
    ],
)
def test_a_value_that_an_example_cannot_hold_is_named(value, said):
    with pytest.raises((TypeError, ValueError), match=f"feature 'x' .*{said}"):
        io.encode_example({"x": value})


def test_a_thousand_features_are_found_in_any_order():
    values = {f"f{at}": at for at in range(1000)}
    records = [io.encode_example(dict(order(values.items()))) for order in (list, list, reversed)]
    features = dict.fromkeys(list(values)[::2], io.FixedLenFeature((), np.int64))
    parsed = Dataset.from_tensor_slices(records).map(lambda r: io.parse_single_example(r, features))
    assert list(parsed) == [{name: values[name] for name in features}] * 3
