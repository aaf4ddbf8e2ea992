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

from pipeline import DataError, TensorSpec, read_jsonl, read_parquet
from pipeline._sources import fields, parquet

from .helpers import Failure, assert_same, is_native, rows_of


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
        "boxes": np.arange(1.0, 7).reshape(3, 2), "outlines": strings(b"[1]", b"[2, 3]"),
    },
    {
        "id": 2, "text": b"", "score": 1.0, "ok": False, "ids": np.int64([]),
        "maybe": np.nan, "meta": {"source": b"", "page": {"number": 0}},
        "turns": {"role": strings(), "size": np.int64([])},
        "boxes": np.empty((0, 0)), "outlines": strings(),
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
        lambda text: text.encode("cp1252"),
        lambda text: ("\n  " + text.replace("}\n", "} \n\n")).encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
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


def test_a_json_field_that_comes_late_is_warned_of_and_can_be_named(tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "SAMPLE_BYTES", 1)
    write_jsonl(tmp_path / "rows", [{"a": 1}, {"a": 2, "b": 5}])
    with pytest.warns(UserWarning, match=r"\['b'\].*left out"):
        assert list(read_jsonl(tmp_path / "rows")) == [{"a": 1}, {"a": 2}]
    named = read_jsonl(tmp_path / "rows", dtypes={"b": int}, defaults={"b": 0})
    assert list(named) == [{"a": 1, "b": 0}, {"a": 2, "b": 5}]


@pytest.mark.parametrize("indent", [None, 1])
def test_one_json_array_is_not_taken_for_lines(indent, tmp_path):
    (tmp_path / "rows").write_text(json.dumps([{"a": 1}, {"a": 2}], indent=indent))
    with pytest.raises(DataError, match="each line must be one JSON object"):
        read_jsonl(tmp_path / "rows")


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
    ids=lambda given: str(getattr(given, "type", "")),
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


def test_decimals_become_the_nearest_float(tmp_path):
    texts = [f"{cents / 100:.2f}" for cents in range(-2000, 2000)]
    prices = pa.array([*map(decimal.Decimal, texts), None], pa.decimal128(9, 2))
    pq.write_table(pa.table({"price": prices}), tmp_path / "prices.parquet")
    (batch,) = read_parquet(tmp_path).batch(len(prices))
    np.testing.assert_array_equal(batch["price"], [*map(float, texts), np.nan])


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_old_timestamps_that_nanoseconds_cannot_hold_never_wrap(scheme, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MOST_ROWS", 2)
    days = np.array(["2020-01-02", "9999-12-31", "NaT", "0001-01-01", "1969-12-31"] * 2, "M8[us]")
    stored = pa.array(days, from_pandas=True)
    nested = pa.StructArray.from_arrays([stored, pa.array(range(10))], ["day", "number"])
    lists = pa.ListArray.from_arrays(range(11), stored)
    table = pa.table({"day": stored, "inner": nested, "days": lists})
    pq.write_table(table, tmp_path / "a.parquet", 7, use_deprecated_int96_timestamps=True)
    path = f"{scheme}{tmp_path}/a.parquet"

    for column, name in {"day": "day", "inner": "inner.day", "days": "days"}.items():
        rows = rows_of(read_parquet(path, [column]))
        assert [isinstance(row, Failure) for row in rows] == [False, True, False, True, False] * 2
        with pytest.raises(DataError, match=f"give dtypes={{'{name}': 'datetime64\\[us\\]'}}"):
            list(read_parquet(path, [column]))
    units = {"day": "M8[us]", "inner.day": "M8[D]", "days": "M8[s]"}
    (batch,) = read_parquet(path, dtypes=units).batch(10)
    for found in (batch["day"], batch["inner"]["day"], batch["days"][:, 0]):
        np.testing.assert_array_equal(found, days)
    assert batch["inner"]["number"].tolist() == list(range(10))


def test_old_timestamps_keep_their_nanoseconds(tmp_path):
    times = np.array(["2020-01-02T03:04:05.123456789"], "M8[ns]")
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"at": times}), path, use_deprecated_int96_timestamps=True)
    assert_same(rows_of(read_parquet(path)), [{"at": times[0]}])
