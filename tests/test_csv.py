import bz2
import csv
import gzip
import io
import lzma
import pickle
import tracemalloc
import zlib

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline import CsvDataset, DataError, read_csv
from pipeline._io.formats import fields, text_blocks
from pipeline._io.fs import streams
from tests.helpers import Failure, assert_same, is_native, pull, resumed, rows_of

CLEAN = 'id,name,price,count\n007,Zoë,1.5,3\n010,"a, ""b""\nc",-20.25,4\n123,,1000.0,5\n'
ROWS = [
    {"id": b"007", "name": "Zoë".encode(), "price": 1.5, "count": 3},
    {"id": b"010", "name": b'a, "b"\nc', "price": -20.25, "count": 4},
    {"id": b"123", "name": b"", "price": 1000.0, "count": 5},
]
SEMICOLONS = 'id;name;price;count\n007;Zoë;1,5;3\n010;"a, ""b""\nc";-20,25;4\n123;;1000,0;5\n'


def with_line_ends(end):
    return CLEAN.replace("\n", end).replace(f'"{end}c', '"\nc')


SAVED_AS = {
    "clean": CLEAN,
    "no last newline": CLEAN[:-1],
    "crlf": with_line_ends("\r\n"),
    "cr cr lf": with_line_ends("\r\r\n"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": "\ufeff".encode("utf-16-be") + CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "semicolons": SEMICOLONS,
    "tabs and points": SEMICOLONS.replace(";", "\t").replace("1,5", "1.5").replace("0,", "0."),
    "pipes": SEMICOLONS.replace(";", "|").replace("1,5", "1.5").replace("0,", "0."),
    "sep line": "sep=;\n" + SEMICOLONS,
    "grouped digits": SEMICOLONS.replace("1000,0", "1.000,0"),
    "grouped digits and points": CLEAN.replace("1000.0", '"1,000.0"'),
    "title": "Stock, as of today\n" + CLEAN,
    "title and a gap": "Stock\nMade on 2024-01-02\n\n" + CLEAN,
    "padded title": "Stock;;;\nMade on;2024;;\n;;;\n" + SEMICOLONS,
    "comments": "# a, b, c\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("3\n010", '3\n\n,,,\n  \n"","","",""\n010') + ",,,\n\n",
    "empty columns": with_line_ends(",,\n"),
    "rows end with a delimiter": with_line_ends(",\n").replace("count,", "count"),
    "spaces in the header": CLEAN.replace("id,name,price", "id, name ,price "),
    "spaces round numbers": CLEAN.replace(",1.5,3", ", 1.5 , 3"),
    "all quoted": CLEAN.replace("007,Zoë,1.5,3", '"007","Zoë","1.5","3"'),
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "zlib": zlib.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(fields, "SAMPLE_BYTES", 40)


def errors_of(dataset):
    iterator, found = iter(dataset), []
    while True:
        try:
            next(iterator)
        except StopIteration:
            return found
        except DataError as error:
            found.append(str(error))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_saved_another_way_gives_the_same_rows(way, block_bytes, write, monkeypatch):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", block_bytes)
    assert_same(rows_of(read_csv(write(SAVED_AS[way]))), ROWS)


def test_lone_carriage_returns_end_lines(write):
    assert_same(
        rows_of(read_csv(write("a,b\r1,x\r2,y\r"))), [{"a": 1, "b": b"x"}, {"a": 2, "b": b"y"}]
    )


def test_an_encoding_with_no_mark_must_be_named(write):
    path = write(CLEAN.encode("cp1252"))
    assert_same(rows_of(read_csv(path)), [Failure("DataError"), *ROWS[1:]])
    with pytest.raises(DataError, match=r"not UTF-8.*encoding=.*line 2 of"):
        list(read_csv(path))
    for encoding in ("cp1252", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        path = write(CLEAN.replace("id,", "é,").encode(encoding))
        with pytest.raises(DataError, match="encoding="):
            read_csv(path)
        assert [row["é"] for row in read_csv(path, encoding=encoding)] == [b"007", b"010", b"123"]


@pytest.mark.parametrize(
    ("content", "cause", "settled_by", "first"),
    [
        ("a;b\n1,234;x\n", "'1,234'.*decimal=", {"decimal": ","}, {"a": 1.234, "b": b"x"}),
        ("a;b\n1,234;x\n", "'1,234'.*decimal=", {"decimal": "."}, {"a": 1234, "b": b"x"}),
        ('a,b\n"1,2",x\n', "'1,2'.*dtypes=", {"dtypes": {"a": str}}, {"a": b"1,2", "b": b"x"}),
        ("a\tb\n8,20\tx\n", "'8,20'.*decimal=", {"decimal": ","}, {"a": 8.2, "b": b"x"}),
        ("a|b\n8,2|x\n", "'8,2'.*dtypes=", {"dtypes": {"a": str}}, {"a": b"8,2", "b": b"x"}),
        ("v\nmm\n1.5\n2\n", "'mm' among", {"skip_lines": 2, "names": ["v"]}, {"v": 1.5}),
        ("v\n" + "1\n" * 20 + "?\n", "'[?]' among.*na_values=", {"na_values": ["?"]}, {"v": 1.0}),
        ("a,b;c\nx,y;z\n", "delimiter=", {"delimiter": ";"}, {"a,b": b"x,y", "c": b"z"}),
        ("1,2\n3,4\n", "may not be a header", {"names": ["a", "b"]}, {"a": 1, "b": 2}),
        ("1,2\n3,4\n", "may not be a header", {"header": False}, {"column_0": 1, "column_1": 2}),
        ("1,2\n3,4\n", "may not be a header", {"header": True}, {"1": 3, "2": 4}),
        ("text\nhi, you\nso, no\n", "skip_lines=", {"delimiter": "\t"}, {"text": b"hi, you"}),
        (
            "Pets\nname,kind\nRex,dog\n",
            "skip_lines=",
            {"skip_lines": 1},
            {"name": b"Rex", "kind": b"dog"},
        ),
        ("a;b\n1.234;x\n", "'1.234'.*decimal=", {"decimal": ","}, {"a": 1234, "b": b"x"}),
        ("a;b\n24.12;1,5\n", "'1,5'.*decimal=", {"decimal": ","}, {"a": b"24.12", "b": 1.5}),
        ("a.jpg,0\nb.jpg,1\n", "header=False", {"names": ["a", "b"]}, {"a": b"a.jpg", "b": 0}),
        (
            "1,5;2,5\n3,5;4,5\n",
            "delimiter=",
            {"delimiter": ";", "names": ["a", "b"]},
            {"a": 1.5, "b": 2.5},
        ),
        ("kinds\nA|B|C\nB|C|D\n", "delimiter=", {"delimiter": ","}, {"kinds": b"A|B|C"}),
        ("a,,\nx,y,z\nx,y,z\n", "skip_lines=", {"skip_lines": 0, "columns": ["a"]}, {"a": b"x"}),
    ],
)
def test_an_ambiguous_file_is_refused_until_told(content, cause, settled_by, first, write):
    with pytest.raises(DataError, match=f"{cause}.*table.csv"):
        read_csv(write(content))
    assert_same([next(iter(read_csv(write(content), **settled_by)))], [first])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2"], np.int64([1, -2])),
        (["1", "2.5", "1e3", "-inf", "+4"], np.float64([1, 2.5, 1000, -np.inf, 4])),
        (["1", "", "NA"], np.float64([1, np.nan, np.nan])),
        (["true", "FALSE"], np.array([True, False])),
        (["True", ""], np.float64([1, np.nan])),
        (["NA", "FR"], [b"NA", b"FR"]),
        (["0", "01"], [b"0", b"01"]),
        (["1", "0x1F"], [b"1", b"0x1F"]),
        (["+4915112345678"], [b"+4915112345678"]),
        (["1", "18446744073709551616"], [b"1", b"18446744073709551616"]),
        (["9007199254740993", ""], [b"9007199254740993", b""]),
        (["9007199254740993", "0.5"], [b"9007199254740993", b"0.5"]),
        (["9007199254740994", "1e30"], np.float64([2**53 + 2, 1e30])),
        (["1"] * 60 + [f"C{n}" for n in range(6)], [b"1"] * 60 + [b"C%d" % n for n in range(6)]),
        (["word", "4"], [b"word", b"4"]),
        (["12e345", "3e10"], [b"12e345", b"3e10"]),
        (["01"] * 20 + ["none"], [b"01"] * 20 + [b"none"]),
        (["01/02/2024", "5%"], [b"01/02/2024", b"5%"]),
        (["", ""], [b"", b""]),
    ],
)
def test_a_column_gets_a_dtype_that_loses_nothing(cells, expected, write):
    path = write("k,v\n" + "".join(f"k,{cell}\n" for cell in cells))
    assert_same([row["v"] for row in read_csv(path)], list(expected))


@pytest.mark.parametrize(
    ("late", "said", "fix"),
    [
        ("2.5", "'2.5', which is not int64.*dtypes={'v': float}", {"dtypes": {"v": float}}),
        ("007", "'007'.*dtypes={'v': str}", {"dtypes": {"v": str}}),
        ("0x1F", "'0x1F'", {"dtypes": {"v": str}}),
        ("?", "'[?]'.*na_values=", {"na_values": ["?"], "defaults": {"v": -1}}),
        ("", "'v' is missing.*defaults=", {"defaults": {"v": -1}}),
    ],
)
def test_a_type_that_changes_past_the_sample_costs_one_row(late, said, fix, write, small_sample):
    path = write("k,v\n" + "k,1\n" * 30 + f'"a\nb",{late}\n' + "k,3.0\n")
    assert_same(rows_of(read_csv(path, ["v"])), [{"v": 1}] * 30 + [Failure("DataError"), {"v": 3}])
    with pytest.raises(DataError, match=f"{said}.*line 32 of .*table.csv"):
        list(read_csv(path))
    assert len(list(read_csv(path, **fix))) == 32


def test_columns_dtypes_and_defaults(write):
    path = write("a,b,c,d,e\n1, ?,2024-01-02 03:04:05,007,\n, x,,8,1.5\n")
    dataset = read_csv(
        path,
        ["e", "a", "b", "c", "d"],
        dtypes={"c": "datetime64[s]", "d": np.uint8, "e": np.float16},
        defaults={"a": -1, "b": "none"},
        na_values=["?"],
    )
    (batch,) = dataset.batch(2)
    assert list(batch) == ["e", "a", "b", "c", "d"]
    expected = {
        "e": np.float16([np.nan, 1.5]),
        "a": np.int64([1, -1]),
        "b": np.array([b"none", b" x"], object),
        "c": np.array(["2024-01-02T03:04:05", "NaT"], "datetime64[s]"),
        "d": np.uint8([7, 8]),
    }
    assert_same([batch], [expected])
    assert is_native(dataset.map(lambda row: row["a"] + row["d"]))
    assert_same(rows_of(pickle.loads(pickle.dumps(dataset))), rows_of(dataset))


def test_names_that_repeat_or_are_missing_get_their_own(write):
    (row,) = read_csv(write(",x,x,x.1\n0,1,2,3\n"))
    assert row == {"column_0": 0, "x": 1, "x.2": 2, "x.1": 3}


def test_files_may_differ_in_order_and_dialect_and_be_empty(write, tmp_path):
    write("", "0.csv")
    write("a,b\n1,x\n", "1.csv")
    write("Title\nb;a\ny;2.5\n", "2.CSV")
    write("a,b", "3.csv")
    write(gzip.compress(b"a\tb\n3\tz\n"), "4.tsv.gz")
    write("a,c\n4,w\n", "5.csv")
    for stray in ("._1.csv", "_SUCCESS", "notes.md"):
        write("\0", stray)
    expected = [{"a": 1.0, "b": b"x"}, {"a": 2.5, "b": b"y"}, {"a": 3.0, "b": b"z"}]
    assert_same(rows_of(read_csv(tmp_path)), [*expected, Failure("DataError")])
    assert "no column 'b'" in errors_of(read_csv(tmp_path))[0]
    write("a,b,c\n4,w,w\n", "5.csv")
    with pytest.raises(DataError, match=r"first lacks, \['c'\].*columns=.*5.csv"):
        list(read_csv(tmp_path))
    assert len(list(read_csv(tmp_path, ["a", "b"]))) == 4
    write("a,b,,\n4,w,,note\n", "5.csv")
    assert "['column_3']" in errors_of(read_csv(tmp_path))[0]


def test_bad_rows_name_their_lines_and_the_rest_are_read(write):
    path = write('a,b\n1,"x\ny"\n\n2\n3,z\n4,z,z\n5,z\n6,"open\n7,z\n')
    assert [row["a"] for row in rows_of(read_csv(path)) if isinstance(row, dict)] == [1, 3, 5]
    short, long, unclosed = errors_of(read_csv(path))
    assert "has 1 cells" in short and "line 5 of" in short
    assert "has 3 cells" in long and "line 7 of" in long
    assert "never closed" in unclosed and "line 9 of" in unclosed
    with pytest.raises(ZeroDivisionError) as raised:
        list(read_csv(path).ignore_errors(True).map(lambda row: 1 // int(row["a"] - 3)))
    assert "line 6 of" in raised.value.__notes__[0]


def test_a_record_over_the_limit_is_refused_without_reading_on(write):
    path = write(gzip.compress(b"a,b\n" + b"1,x\n" * 9 + b'2,"' + b"y\n" * 50_000_000, 1))
    dataset = read_csv(path, max_line_bytes=1000)
    tracemalloc.start()
    (error,) = errors_of(dataset)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "max_line_bytes=1000" in error and "line 11 of" in error
    assert peak < 20 << 20


def test_long_cells_and_wide_headers_are_read(write):
    text = "word " * 400_000
    assert [row["b"] for row in read_csv(write(f"a,b\n1,{text}\n2,x\n"))] == [text.encode(), b"x"]
    names = [f"a long name for the column numbered {at:040}" for at in range(1000)]
    (row,) = read_csv(write(",".join(names) + "\n" + ",".join(["1"] * 1000)))
    assert row == dict.fromkeys(names, 1)


@pytest.mark.parametrize("kind", ["gzip", "zstd", "xz"])
def test_a_truncated_archive_is_an_error(kind, write, small_sample):
    data = ("a,b\n" + "".join(f"{i},{i * i}\n" for i in range(300_000))).encode()
    packed = {"gzip": gzip.compress, "xz": lambda d: lzma.compress(d, preset=0)}.get(
        kind, lambda d: pa.compress(d, kind, asbytes=True)
    )(data)
    *rows, last = rows_of(read_csv(write(packed[:-200])).batch(1000, drop_remainder=True))
    assert last == Failure("DataError")
    assert np.concatenate([row["a"] for row in rows]).tolist() == list(range(1000 * len(rows)))


CELLS = st.text(st.sampled_from('ab"\n\r,; é0'), max_size=4)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from([1, 5, 999]))
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, block_bytes):
    csv.writer(text := io.StringIO()).writerows([("k", "a", "b"), *(("k", *row) for row in rows)])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_blocks, "BLOCK_BYTES", block_bytes)
        found = list(read_csv(path, ["a", "b"], dtypes={"a": str, "b": str}))
    assert found == [{"a": a.encode(), "b": b.encode()} for a, b in rows]


def test_csv_dataset_gives_tuples_with_defaults(write):
    path = write('1,x,2.5,u\n,,,\n3,"y,z",?,v\n4,w,1,\n')
    dataset = CsvDataset(path, [np.int32(9), ["none"], [0.5], bytes], na_value="?")
    first, third = (np.int32(1), b"x", 2.5, b"u"), (np.int32(3), b"y,z", 0.5, b"v")
    assert_same(rows_of(dataset), [first, Failure("DataError"), third, Failure("DataError")])
    assert "column_3 is empty" in errors_of(dataset)[0]
    chosen = CsvDataset(path, [9, "none"], header=True, exclude_cols=[2, 3])
    assert_same(rows_of(chosen), [(9, b"none"), (3, b"y,z"), (4, b"w")])
    assert "4 cells" in errors_of(CsvDataset(path, [0, 0]))[0]
    each = (
        pipeline.Dataset.list_files(path)
        .repeat(2)
        .interleave(lambda f: CsvDataset(f, [0], select_cols=[0]))
    )
    assert is_native(each)
    assert list(each) == [(1,), (1,), (0,), (0,), (3,), (3,), (4,), (4,)]


@pytest.mark.parametrize(
    ("arguments", "error", "said"),
    [
        ({"columns": ["z"]}, ValueError, r"no column 'z'.*\['a', 'b'\]"),
        ({"columns": "a"}, TypeError, "list of strings"),
        ({"dtypes": {"z": int}}, ValueError, "dtypes names 'z'"),
        ({"dtypes": {"a": complex}}, TypeError, "complex128"),
        ({"defaults": {"b": 0}}, ValueError, "'b' holds text"),
        ({"defaults": {"a": "x"}}, ValueError, "'a' holds int64"),
        ({"names": ["a"]}, DataError, "2 cells, but there are 1 names"),
        ({"delimiter": ", "}, ValueError, "one ASCII character"),
        ({"encoding": "klingon"}, ValueError, "klingon"),
        ({"shard": (0, 2)}, ValueError, r"at least 2 files.*\.shard\(2, 0\)"),
        ({"shard": (2, 2)}, ValueError, "index must be at most 1"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, said, write):
    with pytest.raises(error, match=said):
        read_csv(write("a,b\n1,x\n"), **arguments)


def test_what_is_no_table_is_named(write):
    for content, said in (("", "is empty"), (b"PK\3\4" + bytes(40), "spreadsheet")):
        with pytest.raises(DataError, match=said):
            read_csv(write(content))


@pytest.mark.parametrize(
    ("content", "count", "first"),
    [
        (
            "a,b,,\n" + "x,y,,\n" * 9 + "x,y,,note\n" + "x,y,,\n",
            11,
            {"a": b"x", "b": b"y", "column_3": b""},
        ),
        ("a,b\nr1,1,2\nr2,3,4\n", 2, {"column_0": b"r1", "a": 1, "b": 2}),
        (",column_0\n0,x\n", 1, {"column_0.1": 0, "column_0": b"x"}),
        (",0,1\n0,5,6\n", 1, {"column_0": 0, "0": 5, "1": 6}),
        ("land,2019,2020\nx,1,2\n", 1, {"land": b"x", "2019": 1, "2020": 2}),
        ("# made by x, 2\na,b\n1,2\n", 1, {"a": 1, "b": 2}),
        ('a, b, c\n1, x y, "p, q"\n', 1, {"a": 1, "b": b"x y", "c": b"p, q"}),
        ("a, b\tc\nx, y\tz\n", 1, {"a, b": b"x, y", "c": b"z"}),
        ('a\n1.5\n""\n\n3\n', 3, {"a": 1.5}),
        ("a,b\nx,101 202\n", 1, {"a": b"x", "b": b"101 202"}),
        ("a;b\nx;1 234,5\n", 1, {"a": b"x", "b": 1234.5}),
        ("a,b\n\\N,x\n1,y\n", 2, {"a": np.nan, "b": b"x"}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_no_row_or_column_is_taken_for_something_else(content, count, first, write):
    rows = list(read_csv(write(content)))
    assert_same([len(rows), rows[0]], [count, first])


def test_stray_quotes_are_an_error_that_names_the_fix(write):
    path = write('id\ttext\n1\t"Hello\n2\tfine\n3\t"So" said\n4\tok\n')
    assert_same(rows_of(read_csv(path)), [Failure("DataError"), {"id": 4, "text": b"ok"}])
    assert "quote=None" in errors_of(read_csv(path))[0]
    assert [row["text"] for row in read_csv(path, quote=None)] == [
        b'"Hello',
        b"fine",
        b'"So" said',
        b"ok",
    ]


@pytest.mark.parametrize("delimiter", "\t,|")
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_two_stray_quotes_swallow_no_rows(delimiter, end, write):
    text = 'text,label\nok,2\n"Great,1\nawful,0\n\nit is 5",0\nfine,1\n'
    path = write(text.replace(",", delimiter).replace("\n", end))
    with pytest.raises(DataError, match=r"quote=None.*multiline=True.*line 3 of"):
        list(read_csv(path))
    assert [row["label"] for row in read_csv(path, quote=None)] == [2, 1, 0, 0, 1]
    assert [row["label"] for row in read_csv(path, multiline=True)] == [2, 0, 1]


@pytest.mark.parametrize("first", ["1", "x"])
def test_prose_with_a_comma_on_each_line_is_one_cell(first, write):
    (row,) = read_csv(write(f'id,text\n{first},"Dear all\nwell, hello"\n'))
    assert row["text"] == b"Dear all\nwell, hello"


@pytest.mark.parametrize("early", ["", "0.5"])
@pytest.mark.parametrize("late", [2**53 + 1, -(2**63) + 1, 10**23])
def test_a_late_whole_number_is_not_rounded(early, late, write, small_sample):
    path = write(f"k,v\nk,{early}\n" + "k,1\n" * 30 + f"k,{late}\nk,1e30\n")
    assert_same(rows_of(read_csv(path, ["v"]))[-2:], [Failure("DataError"), {"v": 1e30}])
    assert f"'v' has {late}, which float64 would round" in errors_of(read_csv(path))[0]
    assert list(read_csv(path, dtypes={"v": float}))[-2]["v"] == float(late)


@pytest.mark.parametrize("early", ["", "NA"])
@pytest.mark.parametrize(("late", "dtype", "value"), [("0.5", float, 0.5), ("true", bool, True)])
def test_a_number_after_many_nulls_does_not_become_text(
    early, late, dtype, value, write, small_sample
):
    path = write("k,v\n" + f"k,{early}\n" * 30 + f"k,{late}\n")
    with pytest.raises(DataError, match=f"no value in its first.*'v': {dtype.__name__}.*line 32"):
        list(read_csv(path))
    assert list(read_csv(path, dtypes={"v": dtype}, defaults={"v": False}))[-1]["v"] == value
    assert list(read_csv(path, dtypes={"v": str}))[-1]["v"] == late.encode()
    assert list(read_csv(write("k,v\n" + f"k,{early}\n" * 30 + "k,word\n")))[-1]["v"] == b"word"


@pytest.mark.parametrize("size", [1, 2, 1000])
def test_quotes_may_be_escaped_as_spark_does(size, write, monkeypatch):
    monkeypatch.setattr(streams, "PIECE_BYTES", size)
    cells = {
        r'"say \"hi\", ok"': 'say "hi", ok',
        r'"a,\\"': "a,\\",
        r"\\host\d": r"\\host\d",
        r'"\n ""x"""': r'\n "x"',
        '"\\"\n\\""': '"\n"',
    }
    path = write("id,v\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert "escape='\\\\'" in errors_of(read_csv(path, dtypes={"v": str}))[0]
    rows = pull(iterator := iter(dataset := read_csv(path, escape="\\")), 2)
    rows += resumed(dataset, iterator.state_dict())
    assert [row["v"].decode() for row in rows] == list(cells.values())


def test_a_quotation_that_is_never_closed_costs_a_few_times_the_limit(write):
    path = write(b'a,b\n1,2\n3,"4\n' + b"5,6\n" * 5_000_000)
    tracemalloc.start()
    (error,) = errors_of(read_csv(path, max_line_bytes=4 << 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "quote=None" in error and "line 3 of" in error
    assert peak < 64 << 20


@pytest.mark.parametrize("late", ["1,250", "12.000", "1,5"])
def test_a_late_separator_is_not_guessed_at(late, write, small_sample):
    path = write("k;v\n" + "k;1\n" * 30 + f"k;{late}\n")
    (error,) = errors_of(read_csv(path))
    assert "line 32" in error and "dtypes={'v': float}" in error
    assert len(list(read_csv(path, dtypes={"v": float}, decimal=","))) == 31


def test_declared_dtypes_take_what_they_can_hold(write):
    path = write(
        "a,b,c\nTrue,1,2024-01-02T03:00:00Z\n,0,2024-01-02T03:00:00+01:00\nFalse,1,2024-01-02\n"
    )
    (batch,) = read_csv(path, dtypes={"a": float, "b": bool, "c": "datetime64[s]"}).batch(3)
    times = np.array(["2024-01-02T03", "2024-01-02T02", "2024-01-02"], "datetime64[s]")
    assert_same([batch], [{"a": np.float64([1, np.nan, 0]), "b": np.bool_([1, 0, 1]), "c": times}])


def test_many_bad_rows_cost_few_calls_of_the_parser(write, monkeypatch):
    path = write("a,b\n" + "1,x\n1.5,x\n300,x\n2\n" * 500)
    dataset, calls, parse = read_csv(path, dtypes={"a": np.int8}), [], pa.csv.read_csv
    monkeypatch.setattr(pa.csv, "read_csv", lambda *given: calls.append(1) or parse(*given))
    assert_same(rows_of(dataset), [{"a": np.int8(1), "b": b"x"}, *[Failure("DataError")] * 3] * 500)
    assert len(calls) < 10


def test_csv_dataset_guesses_nothing(write):
    assert rows_of(CsvDataset(write("1,250;2"), [0.0, 0], field_delim=";")) == [
        Failure("DataError")
    ]
    assert list(CsvDataset(write(",\n1, x\n"), [0, ""], header=True)) == [(1, b" x")]
    assert list(CsvDataset(write(f'"{"x" * 200_000}",1'), ["", 0])) == [(b"x" * 200_000, 1)]
