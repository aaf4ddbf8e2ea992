"""`from_table` on Arrow's tables, and the nested values that it shares with the file readers."""

import datetime
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline import DataError, Dataset
from tests.helpers import Failure, assert_same, in_any_order, is_native, pull, resumed, rows_of

CHAT = [{"role": "user", "content": "é?"}, {"role": "assistant", "content": "yes"}]


def every_type(count=50):
    n = np.arange(count)
    return pa.table(
        {
            "small": n.astype(np.int8),
            "half": n.astype(np.float32) / 2,
            "flag": n % 2 == 0,
            "gaps": [None if i == 40 else i for i in range(count)],
            "text": [None if i % 7 == 0 else "é" * i for i in range(count)],
            "large": pa.array([b"x" * i for i in range(count)], pa.large_binary()),
            "kind": pa.array(["a", "b"] * (count // 2)).dictionary_encode(),
            "day": [datetime.date(2020, 1, 1 + i % 28) for i in range(count)],
            "ids": pa.array(
                [None if i == 3 else [i] * (i % 4) for i in range(count)], pa.list_(pa.int32())
            ),
            "words": [["a", "bc"][: i % 3] for i in range(count)],
            "pair": pa.array([[i, 1.5] for i in range(count)], pa.list_(pa.float32(), 2)),
            "boxes": [[[i, 0, 1, 2]] * (i % 3) for i in range(count)],
            "meta": [{"n": i, "tags": [{"k": "x"}] * (i % 2)} for i in range(count)],
        }
    )


@pytest.mark.parametrize("chunk", [1, 7, 50])
def test_rows_are_those_of_the_table_saved_as_parquet(chunk, tmp_path, no_leaks):
    whole = every_type()
    table = pa.Table.from_batches(whole.to_batches(chunk))[2:]
    pq.write_table(table, tmp_path / "a.parquet")
    rows, wanted = Dataset.from_table(table), pipeline.read_parquet(tmp_path / "a.parquet")
    assert rows.element_spec == wanted.element_spec and len(rows) == 48 and is_native(rows)
    assert_same(rows_of(rows), rows_of(wanted))
    assert in_any_order(rows.global_shuffle()) == in_any_order(wanted)


def test_memory_is_borrowed_and_rows_are_copies():
    values = np.arange(12, dtype=np.int32)
    rows = Dataset.from_table(pa.table({"x": pa.ListArray.from_arrays([0, 5, 12], values)}))
    next(iter(rows))["x"][:] = -1
    values[1] = 77
    assert next(iter(rows))["x"].tolist() == [0, 77, 2, 3, 4]


def test_columns_dtypes_and_bad_rows():
    table = pa.table({"a": [1, 300, None], "b": list("xyz")})
    rows = Dataset.from_table(table, ["a"], dtypes={"a": "int8"}, defaults={"a": 9})
    assert_same(rows_of(rows), [{"a": np.int8(1)}, Failure("DataError"), {"a": np.int8(9)}])
    with pytest.raises(DataError, match=r"300.*record 1 of from_table"):
        list(rows)
    with pytest.raises(ValueError, match="has no column 'c'"):
        Dataset.from_table(table, ["c"])
    with pytest.raises(TypeError, match="got dict; see from_tensor_slices"):
        Dataset.from_table({"a": [1]})
    assert list(Dataset.from_table(table[:0]).global_shuffle()) == []


def test_large_integers_with_gaps_are_never_rounded():
    rows = rows_of(Dataset.from_table(pa.table({"a": [2**60 + 1, None]})))
    assert_same(rows, [{"a": 2**60 + 1}, Failure("DataError")])


def test_states_and_fingerprints_notice_other_contents():
    first, second = (Dataset.from_table(pa.table({"a": [[1], [n]]})) for n in (2, 3))
    pull(saving := iter(first), 1)
    assert first.fingerprint() != second.fingerprint()
    with pytest.raises(ValueError, match="other contents"):
        resumed(second, saving.state_dict())


def read_as(kind, rows, path, **settings):
    if kind == "jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return pipeline.read_jsonl(path, **settings)
    if kind == "table":
        return Dataset.from_table(pa.Table.from_pylist(rows), **settings)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return pipeline.read_parquet(path, **settings)


every_kind = pytest.mark.parametrize("kind", ["jsonl", "parquet", "table"])


@every_kind
@pytest.mark.parametrize("shuffles", [False, True])
def test_lists_of_unequal_length_are_arrays_of_arrays(kind, shuffles, tmp_path, no_leaks):
    given = [
        {"n": 0, "turns": [[11, 12], [13], []], "m": [{"w": ["a"]}, {"w": ["b", "c"]}]},
        {"n": 1, "turns": [], "m": []},
    ]
    rows = read_as(kind, given, tmp_path / "a")
    first, second = sorted(rows.global_shuffle() if shuffles else rows, key=lambda row: row["n"])
    assert [(turn.dtype, turn.tolist()) for turn in first["turns"]] == [
        (np.int64, turn) for turn in given[0]["turns"]
    ]
    assert [words.tolist() for words in first["m"]["w"]] == [[b"a"], [b"b", b"c"]]
    assert len(second["turns"]) == 0
    as_text = read_as(kind, given, tmp_path / "a", dtypes={"turns": str})
    assert next(iter(as_text))["turns"].tolist() == [b"[11, 12]", b"[13]", b"[]"]


@every_kind
def test_a_column_of_dtype_list_gives_pythons_values_anew(kind, tmp_path, no_leaks):
    given = [{"messages": CHAT}, {"messages": CHAT[:1]}, {"messages": None}]
    rows = read_as(kind, given, tmp_path / "a", dtypes={"messages": list})
    assert [row["messages"] for row in rows] == [CHAT, CHAT[:1], []]
    shuffled = rows.global_shuffle()
    for _ in range(2):
        chats = sorted((row["messages"] for row in shuffled), key=len)
        assert chats == [[], CHAT[:1], CHAT]
        chats[1][0]["role"] = "changed"


def test_text_that_is_not_json_is_that_rows_error():
    rows = Dataset.from_table(pa.table({"a": ["[1]", "oops"]}), dtypes={"a": list})
    assert rows_of(rows) == [{"a": [1]}, Failure("DataError")]
