"""JSON Lines and Parquet."""

import datetime
import decimal
import gzip
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import DataError, TensorSpec, read_jsonl, read_parquet
from pipeline._io.formats import fields, jsonl, parquet_batches, text_blocks
from pipeline._io.fs import streams
from tests.helpers import Failure, assert_same, is_native, pull, resumed, rows_of


def strings(*texts):
    return np.array(list(texts), object)


NESTED = [
    {
        "id": 1, "text": "é\n", "score": 0.5, "ok": True, "ids": [1, 2], "maybe": 7,
        "meta": {"source": "web", "page": {"number": 3}},
        "turns": [{"role": "user", "size": 4}, {"role": "bot", "size": 5}],
        "boxes": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], "outlines": [[1], [2, 3]],
    },
    {"id": 2, "score": 1, "ok": False, "ids": [], "meta": {"page": {"number": 0}}, "boxes": []},
]  # fmt: skip
EXPECTED = [
    {
        "id": 1, "text": "é\n".encode(), "score": 0.5, "ok": True, "ids": np.int64([1, 2]),
        "maybe": 7.0, "meta": {"source": b"web", "page": {"number": 3}},
        "turns": {"role": strings(b"user", b"bot"), "size": np.int64([4, 5])},
        "boxes": np.arange(1.0, 7).reshape(3, 2),
        "outlines": np.array([np.int64([1]), np.int64([2, 3])], object),
    },
    {
        "id": 2, "text": b"", "score": 1.0, "ok": False, "ids": np.int64([]),
        "maybe": np.nan, "meta": {"source": b"", "page": {"number": 0}},
        "turns": {"role": strings(), "size": np.int64([])},
        "boxes": np.empty((0, 2)), "outlines": strings(),
    },
]  # fmt: skip


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_jsonl(path, rows):
    path.write_text(as_lines(rows))
    return read_jsonl


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return read_parquet


either_format = pytest.mark.parametrize("write", [write_jsonl, write_parquet])


@either_format
def test_nested_fields_and_nulls(write, tmp_path):
    dataset = write(tmp_path / "rows", NESTED)(tmp_path / "rows")
    assert_same(rows_of(dataset), EXPECTED)
    assert_same(rows_of(pickle.loads(pickle.dumps(dataset))), EXPECTED)
    assert dataset.element_spec["boxes"] == TensorSpec((None, None), np.float64)
    dataset = write(tmp_path / "rows", NESTED)(tmp_path / "rows", dtypes={"outlines": str})
    assert is_native(dataset.map(lambda row: row["ids"].sum() + row["meta"]["page"]["number"]))


@either_format
def test_columns_dtypes_and_defaults_reach_nested_fields(write, tmp_path):
    dataset = write(tmp_path / "rows", NESTED)(
        tmp_path / "rows",
        ["maybe", "meta", "ids"],
        dtypes={"ids": np.uint8, "meta.page": str},
        defaults={"maybe": -1, "meta.source": "none"},
    )
    first = {
        "maybe": 7,
        "meta": {"source": b"web", "page": b'{"number": 3}'},
        "ids": np.uint8([1, 2]),
    }
    second = {
        "maybe": -1,
        "meta": {"source": b"none", "page": b'{"number": 0}'},
        "ids": np.uint8([]),
    }
    assert_same(rows_of(dataset), [first, second])


@either_format
def test_a_value_that_its_dtype_cannot_hold_costs_one_row(write, tmp_path):
    dataset = write(tmp_path / "rows", [{"a": 1}, {"a": 300}, {"a": 3}])(
        tmp_path / "rows", dtypes={"a": np.int8}
    )
    assert_same(rows_of(dataset), [{"a": np.int8(1)}, Failure("DataError"), {"a": np.int8(3)}])
    with pytest.raises(
        DataError, match=r"'a' has 300, which int8 cannot hold.*(line 2|record 1) of .*rows"
    ):
        list(dataset)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text[:-1].encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(NESTED).encode(),
        lambda text: json.dumps(NESTED, indent=2).replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(json.dumps(NESTED, indent="\t").encode()),
        lambda text: "\n".join(json.dumps(row, indent=2) for row in NESTED).encode(),
        lambda text: ("\n  " + text.replace("}\n", "} \n\n")).encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    ],
)
def test_json_lines_saved_another_way_give_the_same_rows(save, tmp_path):
    (tmp_path / "rows").write_bytes(save(as_lines(NESTED)))
    assert_same(rows_of(read_jsonl(tmp_path / "rows")), EXPECTED)


def test_json_values_of_mixed_kinds_are_text(tmp_path):
    values = [1, "a", {"b": [None]}, 2**70, "2024-01-02", "\ud83d"]
    (tmp_path / "rows").write_text("".join(json.dumps({"v": v, "n": None}) + "\n" for v in values))
    texts = [b"1", b"a", b'{"b": [null]}', b"%d" % 2**70, b"2024-01-02", "\ufffd".encode()]
    assert list(read_jsonl(tmp_path / "rows")) == [{"v": text, "n": b""} for text in texts]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"a": 1.5}', "'a' has 1.5, which is not int64.*dtypes={'a': float}"),
        ('{"a": "x"}', "dtypes={'a': str}"),
        ('{"a": null}', "'a' is missing.*defaults="),
        ('{"a": 1', "not JSON.*column"),
        ('{"a": 1}{"a": 2}', "not JSON"),
        ("null", "not an object"),
        ('{"a": ' + "[" * 100_000, "max_depth=100"),
    ],
)
def test_a_bad_json_line_is_named_and_costs_only_itself(line, said, tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "SAMPLE_BYTES", 10)
    (tmp_path / "rows").write_text('{"a": 1}\n\n{"a": 2}\n' + line + '\n{"a": 3.0}\n')
    dataset = read_jsonl(tmp_path / "rows")
    assert_same(rows_of(dataset), [{"a": 1}, {"a": 2}, Failure("DataError"), {"a": 3}])
    with pytest.raises(DataError, match=f"{said}.*line 4 of .*rows"):
        list(dataset)


@pytest.mark.parametrize(
    ("early", "late", "columns", "said", "settled_by", "expected"),
    [
        ({"a": 1}, {"a": 2, "b": 5}, None, "'b' is not in.*columns=", {"columns": ["a"]}, {"a": 2}),
        (
            {"a": 1}, {"a": 2, "b": 5}, None, "'b' is not in.*dtypes= and defaults=",
            {"dtypes": {"b": int}, "defaults": {"b": 0}}, {"a": 2, "b": 5},
        ),
        (
            {"m": [{"a": 1}], "x": 1}, {"m": [{"b": 2}], "y": 2}, ["m"], "'m.b'.*{'m': str}",
            {"dtypes": {"m": str}}, {"m": strings(b'{"b": 2}')},
        ),
        ({"a": None}, {"a": 0.5}, None, "{'a': float}", {"dtypes": {"a": float}}, {"a": 0.5}),
        (
            {"a": None}, {"a": True}, None, "'a' has true",
            {"dtypes": {"a": bool}, "defaults": {"a": False}}, {"a": True},
        ),
        ({"a": []}, {"a": [1]}, None, "'a' has 1", {"dtypes": {"a": int}}, {"a": np.int64([1])}),
        ({"a": "x"}, {"a": [1]}, None, "{'a': str}", {"dtypes": {"a": str}}, {"a": b"[1]"}),
        (
            {"a": [0.5]}, {"a": [2**53 + 1]}, None, "9007199254740993, which float64 would round",
            {"dtypes": {"a": float}}, {"a": np.float64([2**53])},
        ),
    ],
)  # fmt: skip
def test_what_comes_after_the_sample_is_an_error_until_told(
    early, late, columns, said, settled_by, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(fields, "SAMPLE_BYTES", 1)
    write_jsonl(path := tmp_path / "rows", [early, late, early | {"new": None}])
    assert [type(row) for row in rows_of(read_jsonl(path, columns))] == [dict, Failure, dict]
    with pytest.raises(DataError, match=f"{said}.*line 2 of"):
        list(read_jsonl(path, columns))
    assert_same(list(read_jsonl(path, **{"columns": columns} | settled_by))[1:2], [expected])


def test_a_bare_nan_is_null(tmp_path):
    first = {"text": "a", "list": [1], "id": 2**60 + 1, "score": 0.5}
    write_jsonl(path := tmp_path / "rows", [first, dict.fromkeys(first, np.nan)])
    rows = list(read_jsonl(path, defaults={"text": "-", "id": 0, "score": 2.0}))
    assert_same(rows[1:], [{"text": b"-", "list": np.int64([]), "id": 0, "score": 2.0}])
    assert [row["score"] for row in read_jsonl(path, ["score"], defaults={"score": 2})] == [0.5, 2]


def test_sparse_objects_are_parsed_a_few_at_a_time_and_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 1000)
    write_jsonl(path := tmp_path / "rows", [{f"k{at % 50}": at} for at in range(200)])
    with streams.Stream.of_file(path) as stream:
        assert max(len(block[0].lines) for block in jsonl._blocks(stream, 0, 0, 99, 50)) == 4
    iterator = iter(dataset := read_jsonl(path))
    for at in range(0, 200, 25):
        rest = resumed(dataset, iterator.state_dict())
        assert [np.nansum(list(row.values())) for row in rest] == list(range(at, 200))
        pull(iterator, 25)


def test_a_folder_leaves_out_no_spelling_of_its_suffix(tmp_path):
    for name in ("0.parquet", "1.parquet.gzip", "2.parq", "3.parquet.snappy"):
        pq.write_table(pa.table({"v": [int(name[0])]}), tmp_path / name)
    assert [row["v"] for row in read_parquet(tmp_path)] == [0, 1, 2, 3]


def test_a_file_of_metadata_is_not_taken_for_a_row(tmp_path):
    (tmp_path / "dataset_info.json").write_text(json.dumps({"licence": "MIT"}, indent=2))
    write_jsonl(tmp_path / "train.jsonl", [{"text": "a"}])
    with pytest.raises(DataError, match=r"train\.jsonl has none of .*dataset_info.*pattern"):
        read_jsonl(tmp_path)


def test_a_parquet_file_that_lacks_a_named_column_needs_a_default(tmp_path):
    pq.write_table(pa.table({"text": ["a"]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"content": ["b"]}), tmp_path / "1.parquet")
    with pytest.raises(DataError, match=r"1\.parquet has no column 'text'.*defaults="):
        read_parquet(tmp_path, ["text"])
    rows = read_parquet(tmp_path, ["text"], defaults={"text": "-"})
    assert list(rows) == [{"text": b"a"}, {"text": b"-"}]


def test_a_file_that_lacks_a_named_field_is_an_error_unless_it_has_a_default(tmp_path):
    write_jsonl(tmp_path / "0.jsonl", [{"id": 0}, {"text": "a"}])
    write_jsonl(tmp_path / "1.jsonl", [{"content": "text"}] * 2)
    write_jsonl(tmp_path / "2.jsonl", [])
    assert rows_of(read_jsonl(tmp_path, ["text"])) == [{"text": b""}, {"text": b"a"}, "DataError"]
    with pytest.raises(DataError, match=r"no field 'text'.*defaults=.*1\.jsonl"):
        list(read_jsonl(tmp_path, ["text"]))
    assert len(list(read_jsonl(tmp_path, ["text"], defaults={"text": ""}))) == 4


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.text(st.sampled_from('"\\[]{}, \né'), max_size=5), min_size=1, max_size=5),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([1, 7, 999]),
)
def test_a_json_array_is_read_and_resumed_in_any_pieces(tmp_path_factory, texts, indent, size):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_text(json.dumps([{"a": text} for text in texts], indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "PIECE_BYTES", size)
        patch.setattr(text_blocks, "BLOCK_BYTES", size)
        rows = pull(iterator := iter(dataset := read_jsonl(path)), 1)
        rows += resumed(dataset, iterator.state_dict())
    assert rows == [{"a": text.encode()} for text in texts]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"a": 1}, {"a": 2}, {"a"', "ends inside"),
        ('[{"a": 1}, {"a": 2}] [{"a": 3}]', "goes on after"),
        ('[{"a": 1}, {"a": 2}, {"a": 3} {"a": 4}]', "not JSON"),
        ('[{"a": 1}, {"a": 2}, 3]', "not an object"),
        ('[{"a": 1}]\n[{"a": 2}]\n', "holds a JSON list"),
    ],
)
def test_a_damaged_json_array_is_named(text, said, tmp_path):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(DataError, match=said):
        list(read_jsonl(tmp_path / "rows"))


def test_a_json_line_over_the_limit_is_refused(tmp_path):
    write_jsonl(tmp_path / "rows", [{"a": "x"}] * 3 + [{"a": "x" * 99}])
    with pytest.raises(DataError, match=r"max_line_bytes=50.*line 4"):
        list(read_jsonl(tmp_path / "rows", max_line_bytes=50))


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, 2], pa.uint16()), np.uint16([1, 2])),
        (pa.array(np.float16([1.5, 2])), np.float16([1.5, 2])),
        (pa.array([True, None]), np.float64([1, np.nan])),
        (pa.array(["a", None], pa.large_string()), [b"a", b""]),
        (pa.array(["a", "b"]).dictionary_encode(), [b"a", b"b"]),
        (pa.array([b"a\0", b"\xff\xfe"], pa.binary(2)), [b"a\0", b"\xff\xfe"]),
        (pa.array([decimal.Decimal("1.25"), None]), np.float64([1.25, np.nan])),
        (pa.array([datetime.date(2024, 1, 2), None]), np.array(["2024-01-02", "NaT"], "M8[D]")),
        (pa.array([5, None], pa.timestamp("ms", "Asia/Tokyo")), np.array([5, "NaT"], "M8[ms]")),
        (pa.array([5, 6], pa.time32("ms")), np.array([5, 6], "m8[ms]")),
        (pa.array([5, 6], pa.duration("us")), np.array([5, 6], "m8[us]")),
        (pa.array([None, None]), [b"", b""]),
        (pa.array([2**60 + 1], pa.decimal128(38, 0)), np.int64([2**60 + 1])),
        (pa.array([1, 2], pa.decimal32(5, 0)), np.int64([1, 2])),
        (pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)), np.int8([[1, 2], [3, 4]])),
        (pa.array([[1], []], pa.large_list(pa.int8())), [np.int8([1]), np.int8([])]),
        (
            pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
            [
                {"key": strings(b"k"), "value": np.int8([1])},
                {"key": strings(), "value": np.int8([])},
            ],
        ),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(4).reshape(4, 2, 2)),
            np.eye(4).reshape(4, 2, 2),
        ),
    ],
    ids=lambda case: str(getattr(case, "type", "")),
)
def test_each_arrow_type_has_a_dtype(array, expected, tmp_path):
    pq.write_table(pa.table({"v": array}), tmp_path / "rows")
    assert_same([row["v"] for row in read_parquet(tmp_path / "rows")], list(expected))


def test_parquet_is_divided_by_row_group_and_knows_its_length(tmp_path):
    for number, (start, end) in enumerate([(0, 25), (25, 25), (25, 50)]):
        table = pa.table({"a": np.arange(start, end)})
        pq.write_table(table, tmp_path / f"{number}.parquet", row_group_size=10)
    (tmp_path / "_SUCCESS").touch()
    shares = [read_parquet(tmp_path, shard=(index, 3)) for index in range(3)]
    assert [row["a"] for share in shares for row in share] == list(range(50))
    assert [len(share) for share in shares] == [len(list(share)) for share in shares] == [20, 5, 25]
    with pytest.raises(ValueError, match="at least 9 row groups"):
        read_parquet(tmp_path, shard=(0, 9))


def test_a_null_in_any_parquet_file_is_foreseen(tmp_path):
    write_parquet(tmp_path / "0.parquet", [{"a": 1, "b": {"c": 1}}])
    write_parquet(tmp_path / "1.parquet", [{"a": 2, "b": {"c": 1}}, {"a": None, "b": None}])
    assert_same(rows_of(read_parquet(tmp_path))[2:], [{"a": np.nan, "b": {"c": np.nan}}])


def test_parquet_files_that_disagree_or_are_damaged_are_named(tmp_path):
    write_parquet(tmp_path / "0.parquet", [{"a": 1, "b": 2}])
    write_parquet(tmp_path / "1.parquet", [{"a": 1, "b": [2]}])
    with pytest.raises(DataError, match=r"1\.parquet differs.*Field b"):
        read_parquet(tmp_path)
    dataset = read_parquet(tmp_path, ["a"])
    write_parquet(tmp_path / "0.parquet", [{"a": 1}] * 2)
    assert_same(rows_of(dataset), [Failure("DataError"), {"a": 1}])
    (tmp_path / "1.parquet").write_text("a,b\n")
    with pytest.raises(DataError, match=r"cannot read the Parquet file.*1\.parquet"):
        read_parquet(tmp_path)
    table = pa.table({"a": np.arange(1000)})
    pq.write_table(table, tmp_path / "0.parquet", compression="none", write_page_checksum=True)
    data = bytearray((tmp_path / "0.parquet").read_bytes())
    data[500] ^= 1
    (tmp_path / "0.parquet").write_bytes(data)
    with pytest.raises(DataError, match=r"CRC.*0\.parquet"):
        list(read_parquet(tmp_path / "0.parquet"))


@either_format
def test_the_advice_for_lists_that_turn_ragged_works(write, tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "SAMPLE_BYTES", 1)
    even, ragged = {"m": [{"calls": [{"id": 1}]}]}, {"m": [{"calls": []}, {"calls": [{"id": 2}]}]}
    read, paths = write(tmp_path / "0", [even]), [tmp_path / "0", tmp_path / "1"]
    write(tmp_path / "1", [even, ragged, even])
    assert [type(row) for row in rows_of(read(paths))] == [dict, dict, Failure, dict]
    with pytest.raises(DataError, match=r"dtypes=\{'m.calls': str\}"):
        list(read(paths))
    rows = list(read(paths, dtypes={"m.calls": str}))
    assert rows[2]["m"]["calls"].tolist() == [b"[]", b'[{"id": 2}]']


def test_json_dtypes_are_checked_and_reach_late_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "SAMPLE_BYTES", 1)
    write_jsonl(
        path := tmp_path / "rows",
        [{"f": 1, "t": [1], "m": {"a": 1}}, {"f": 0, "t": 2, "m": {"a": 1, "b": 2}}],
    )
    dataset = read_jsonl(path, dtypes={"f": bool, "t": str, "m.b": int}, defaults={"m.b": -1})
    assert_same(list(dataset)[1:], [{"f": False, "t": strings(b"2"), "m": {"a": 1, "b": 2}}])
    with pytest.raises(ValueError, match="dtypes names 'lable'"):
        read_jsonl(path, dtypes={"lable": float})


def test_parquet_files_with_other_columns_and_widths_are_unified(tmp_path):
    first = {
        "a": pa.array([1], pa.int32()),
        "path": [None],
        "at": pa.array([1], pa.timestamp("ms")),
    }
    second = {"a": [2**40], "path": ["01"], "at": pa.array([1], pa.timestamp("us")), "new": [3]}
    for folder, columns in (("run=1/label=0/kind=a%20b", first), ("run=1/label=1/kind=c", second)):
        (tmp_path / folder).mkdir(parents=True)
        pq.write_table(pa.table(columns), tmp_path / folder / "part.parquet")
    expected = {
        "a": np.int64([1, 2**40]),
        "path": strings(b"", b"01"),
        "at": np.array([1000, 1], "M8[us]"),
        "new": np.float64([np.nan, 3]),
        "label": np.int64([0, 1]),
        "kind": strings(b"a b", b"c"),
    }
    assert_same(read_parquet(tmp_path).batch(2), [expected])
    assert list(read_parquet(tmp_path, ["run", "new"], defaults={"new": 0})) == [
        {"run": 1, "new": 0},
        {"run": 1, "new": 3},
    ]
    with pytest.raises(ValueError, match=r"no column 'z'.*'path'"):
        read_parquet(tmp_path, ["z"])


def write_columns(folder, *arrays):
    for number, array in enumerate(arrays):
        pq.write_table(pa.table({"v": array}), folder / f"{number}.parquet")
    return folder


CATEGORY = pa.dictionary(pa.int8(), pa.string())


@pytest.mark.parametrize(
    ("value", "kinds", "expected"),
    [
        ("a", [pa.string(), CATEGORY, pa.string_view(), pa.large_binary(), pa.json_()], b"a"),
        (["a"], [pa.list_(CATEGORY), pa.large_list(pa.string())], strings(b"a")),
        ({"w": "a"}, [pa.struct({"w": pa.string()}), pa.struct({"w": CATEGORY})], {"w": b"a"}),
        (5, [pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("ms", "UTC")], np.datetime64(5, "ms")),
    ],
)
def test_parquet_files_may_hold_the_same_values_in_other_ways(value, kinds, expected, tmp_path):
    write_columns(tmp_path, *(pa.array([value], kind) for kind in kinds))
    assert_same([row["v"] for row in read_parquet(tmp_path)], [expected] * len(kinds))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, 1], [np.nan, 1.0]),
        ([True, None], [1.0, np.nan]),
        ([{"a": 1, "b": 2}, {"a": 1}], [{"a": 1, "b": 2.0}, {"a": 1, "b": np.nan}]),
        ([[], [1]], [np.int64([]), np.int64([1])]),
    ],
)
def test_a_parquet_file_may_have_no_value_for_a_field(values, expected, tmp_path):
    write_columns(tmp_path, *([value] for value in values))
    assert_same([row["v"] for row in read_parquet(tmp_path)], expected)


def test_a_tensor_that_is_stored_transposed_is_turned_back(tmp_path):
    stored = np.arange(48).reshape(2, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[2, 0, 1])
    storage = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    write_columns(tmp_path, pa.ExtensionArray.from_storage(kind, storage))
    assert_same([row["v"] for row in read_parquet(tmp_path)], stored.transpose(0, 3, 1, 2))


def test_an_id_in_a_decimal_column_with_a_scale_is_not_rounded(tmp_path):
    ids = pa.array([decimal.Decimal(7), decimal.Decimal(2**60 + 1), None], pa.decimal128(38, 10))
    pq.write_table(pa.table({"id": ids}), path := tmp_path / "ids.parquet")
    rows = rows_of(read_parquet(path))
    assert (rows[0], rows[1], np.isnan(rows[2]["id"])) == ({"id": 7}, "DataError", True)
    exact = read_parquet(path, dtypes={"id": int}, defaults={"id": 0})
    assert [row["id"] for row in exact] == [7, 2**60 + 1, 0]


def test_decimals_become_the_nearest_float(tmp_path):
    texts = [f"{cents / 100:.2f}" for cents in range(-2000, 2000)]
    prices = pa.array([*map(decimal.Decimal, texts), None], pa.decimal128(9, 2))
    pq.write_table(pa.table({"price": prices}), tmp_path / "prices.parquet")
    (batch,) = read_parquet(tmp_path).batch(len(prices))
    np.testing.assert_array_equal(batch["price"], [*map(float, texts), np.nan])


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_old_timestamps_reach_from_year_1_to_9999(scheme, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_batches, "_MAX_ROWS", 2)
    days = np.array(["2020-01-02", "9999-12-31", "NaT", "0001-01-01", "1969-12-31"] * 2, "M8[us]")
    stored = pa.array(days, from_pandas=True)
    nested = pa.StructArray.from_arrays([stored, pa.array(range(10))], ["day", "number"])
    lists = pa.ListArray.from_arrays(range(11), stored)
    table = pa.table({"day": stored, "inner": nested, "days": lists})
    pq.write_table(table, tmp_path / "a.parquet", 7, use_deprecated_int96_timestamps=True)
    path = f"{scheme}{tmp_path}/a.parquet"

    for units in ({}, {"day": "M8[us]", "inner.day": "M8[D]", "days": "M8[s]"}):
        (batch,) = read_parquet(path, dtypes=units).batch(10)
        for found in (batch["day"], batch["inner"]["day"], batch["days"][:, 0]):
            np.testing.assert_array_equal(found, days)
        assert batch["inner"]["number"].tolist() == list(range(10))
    for column, name in {"day": "day", "inner": "inner.day", "days": "days"}.items():
        rows = rows_of(read_parquet(path, [column], dtypes={name: "M8[ns]"}))
        assert [isinstance(row, Failure) for row in rows] == [False, True, False, True, False] * 2


def test_old_timestamps_keep_their_nanoseconds(tmp_path):
    times = np.array(["2020-01-02", "1960-01-02T03:04:05.123456789"], "M8[ns]")
    path, expected = tmp_path / "a.parquet", [{"at": time} for time in times]
    pq.write_table(pa.table({"at": times}), path, use_deprecated_int96_timestamps=True)
    assert_same(rows_of(read_parquet(path)), expected)
    pq.write_table(pa.table({"at": times}), path, 1, use_deprecated_int96_timestamps=True)
    assert rows_of(read_parquet(path)) == [expected[0], "DataError"]
    with pytest.raises(DataError, match=r"'at' has nanoseconds.*datetime64\[ns\]"):
        list(read_parquet(path))
    assert_same(rows_of(read_parquet(path, dtypes={"at": "M8[ns]"})), expected)


@pytest.mark.parametrize(
    ("kind", "large"),
    [(pa.int64(), -(2**60) - 1), (pa.uint64(), 2**64 - 1), (pa.decimal128(38, 0), 2**60 + 1)],
)
def test_large_ids_beside_nulls_are_exact(kind, large, tmp_path):
    write_columns(tmp_path, pa.array([1, None], kind), pa.array([large], kind))
    assert rows_of(read_parquet(tmp_path)) == [{"v": 1}, "DataError", {"v": large}]
    assert [int(row["v"]) for row in read_parquet(tmp_path, defaults={"v": 0})] == [1, 0, large]


@either_format
def test_an_empty_list_has_the_inner_sizes_that_the_others_share(write, tmp_path):
    rows = [{"same": [], "mixed": []}] + [
        {"same": [[[0] * 3] * 2], "mixed": [[0] * n]} for n in (1, 2)
    ]
    first, *_ = write(tmp_path / "rows", rows)(tmp_path / "rows")
    assert (first["same"].shape, first["mixed"].shape) == ((0, 2, 3), (0, 0))


@pytest.mark.parametrize("short_rows", [0, 5000])
@pytest.mark.parametrize("way", ["text", "category", "messages", "prefixes"])
def test_repeated_parquet_values_are_decoded_a_few_at_a_time(
    way, short_rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 16 << 10)
    short_rows *= way != "prefixes"
    indices = np.int32([0] * short_rows + [1, 2] * 2500)
    column = pa.DictionaryArray.from_arrays(indices, ["", "a" * 2000, "b" * 2000])
    how = {"store_schema": way == "category"}
    if way == "messages":
        column = pa.ListArray.from_arrays(
            range(len(column) + 1), pa.StructArray.from_arrays([column], ["w"])
        )
    if way == "prefixes":
        column = pa.array(["a" * 2000] * 5000)
        how |= {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(pa.table({"v": column}), tmp_path / "rows", **how)
    with open(tmp_path / "rows", "rb") as source:
        reader = parquet_batches.BatchReader(pq.ParquetFile(source), source, ["v"])
        lengths = [len(batch) for batch, _ in reader.batches(0)]
    assert sum(lengths) == len(indices) and max(lengths) * 2000 <= 16 * text_blocks.BLOCK_BYTES


def test_a_wide_table_has_as_many_rows_in_a_block_as_a_narrow_one(tmp_path):
    def batches(columns):
        values = {f"c.{at}": np.arange(1000.0) for at in range(columns)}
        pq.write_table(pa.table(values), path := tmp_path / "rows", use_dictionary=False)
        return len(
            list(parquet_batches.BatchReader(pq.ParquetFile(path), path, list(values)).batches(0))
        )

    assert batches(256) == batches(2560) > 1
