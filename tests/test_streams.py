"""Lines, fixed-length records and tar files."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import pipeline
from pipeline import DataError, FixedLengthRecordDataset, TextLineDataset, TFRecordDataset, read_tar
from tests.helpers import Failure, assert_same, is_native, rows_of, run_script, tar_of

TEXT = "HK, one\n\nzwölf €\n" + "x" * 300_000 + "\nlast"
LINES = TEXT.encode().split(b"\n")
PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "zlib with a small window": lambda data: zlib.compress(data, wbits=10),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}
any_packing = pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)


@any_packing
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_lines_saved_another_way_are_the_same(pack, end, encoding, tmp_path):
    (tmp_path / "text").write_bytes(pack(TEXT.replace("\n", end).encode(encoding)))
    is_marked = encoding not in ("utf-16-be", "cp1252")
    dataset = TextLineDataset(tmp_path / "text", encoding=None if is_marked else encoding)
    assert list(dataset) == LINES
    iterator, resumed = iter(dataset), iter(dataset)
    next(iterator)
    resumed.load_state_dict(iterator.state_dict())
    assert list(resumed) == LINES[1:]


@pytest.mark.parametrize("start", [b"HK", b"x^2", b"8O", b"(S", b"BZh", b"PK"])
def test_text_that_starts_as_an_archive_does_is_text(start, tmp_path):
    for text in (start + b"\n", start + b" and so on\n" * 999):
        (tmp_path / "text").write_bytes(text)
        assert list(TextLineDataset(tmp_path / "text")) == text.splitlines()


def test_an_encoding_is_named_or_asked_for(tmp_path):
    (path := tmp_path / "text").write_bytes(b"a\n%s\nb\n" % "привет".encode("cp1251"))
    assert rows_of(TextLineDataset(path)) == [b"a", Failure("DataError"), b"b"]
    with pytest.raises(DataError, match=r"not UTF-8.*encoding=.*line 2 of .*text"):
        list(TextLineDataset(path))
    assert list(TextLineDataset(path, encoding="cp1251"))[1] == "привет".encode()
    assert list(TextLineDataset(path, encoding="bytes"))[1] == "привет".encode("cp1251")
    lines = iter(TextLineDataset(path, encoding="ascii"))
    assert next(lines) == b"a"
    with pytest.raises(DataError, match=r"not ascii.*line 2"):
        next(lines)


@pytest.mark.parametrize(
    "line",
    ["café".encode("cp1252"), "да".encode("cp1251"), "好".encode("gbk"), "é é".encode()[:-1]],
)
def test_no_encoding_is_guessed(line, tmp_path):
    (tmp_path / "text").write_bytes(b"a\n%s\nb\n" % line)
    assert rows_of(TextLineDataset(tmp_path / "text")) == [b"a", Failure("DataError"), b"b"]


def test_a_line_over_the_limit_is_refused(tmp_path):
    (tmp_path / "text").write_bytes(b"12345\r\n123456\nnext\n")
    assert rows_of(TextLineDataset(tmp_path / "text", max_line_bytes=5)) == [
        b"12345",
        Failure("DataError"),
    ]
    with pytest.raises(DataError, match=r"max_line_bytes=1000000.*line 1 of /dev/zero"):
        list(TextLineDataset("/dev/zero", encoding="bytes", max_line_bytes=1_000_000))


def test_the_lines_before_damage_are_given(tmp_path):
    (tmp_path / "text").write_bytes(gzip.compress(b"a\nb\nc")[:-4])
    assert rows_of(TextLineDataset(tmp_path / "text")) == [b"a", b"b", Failure("DataError")]


def test_a_pipe_is_read_once(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, "\ufeffa\nb\n".encode())
    os.close(writing)
    assert list(TextLineDataset(f"/dev/fd/{reading}")) == [b"a", b"b"]
    with pytest.raises(ValueError, match="is a pipe"):
        read_tar(f"/dev/fd/{reading}")
    os.close(reading)


@any_packing
def test_fixed_length_records(pack, tmp_path):
    # It starts as zlib does.
    data = b"\x78\x9c" + np.random.default_rng(0).bytes(300_003)
    (tmp_path / "data").write_bytes(pack(data))
    records = FixedLengthRecordDataset(tmp_path / "data", 1000, header_bytes=2, footer_bytes=3)
    assert list(records) == [data[at : at + 1000] for at in range(2, 300_002, 1000)]
    with pytest.raises(DataError, match=r"ends with 5 bytes.*record 300 of .*data"):
        list(FixedLengthRecordDataset(tmp_path / "data", 1000))
    with pytest.raises(DataError, match="shorter than header_bytes"):
        list(FixedLengthRecordDataset(tmp_path / "data", 1, header_bytes=10**12))


@any_packing
def test_what_the_writer_writes_is_read(pack, tmp_path):
    records = [b"", b"abc", bytes(40056)]
    with pipeline.io.TFRecordWriter(tmp_path / "records") as writer:
        for record in reversed(records):
            writer.write(record)
    written = (tmp_path / "records").read_bytes()
    assert written[-35:-16].hex() == "0300000000000000b099490e6162636e57f121"
    (tmp_path / "records").write_bytes(pack(written))
    assert list(TFRecordDataset(tmp_path / "records")) == records[::-1]
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"")


@pytest.mark.parametrize("reads", [None, 2])
@pytest.mark.parametrize("named", [str, pipeline.Dataset.list_files])
def test_shards_open_only_their_own_files(reads, named, tmp_path):
    for number in range(4):
        (tmp_path / f"é-{number:02}.txt").write_text(f"{number}\n")
    pattern = str(tmp_path / "é-{00..03}.txt")
    names = pattern if named is str else named(pattern, shuffle=False)
    dataset = TextLineDataset(names, num_parallel_reads=reads, shard=(1, 2))
    (tmp_path / "é-00.txt").unlink()
    assert is_native(dataset)
    assert list(dataset) == [b"1", b"3"]


MEMBERS = {
    "./d.1/a.JPG": b"first", "./d.1/._a.JPG": b"stray", "./d.1/a.meta.json": b"",
    "./README": b"stray", "./d.1": None,
    f"{'é' * 60}/{'b' * 90}.meta.json": b"{}", f"{'é' * 60}/{'b' * 90}.jpg": bytes(70_000),
}  # fmt: skip
SAMPLES = [
    {"__key__": b"./d.1/a", "jpg": b"first", "meta.json": b""},
    {"__key__": f"{'é' * 60}/{'b' * 90}".encode(), "jpg": bytes(70_000), "meta.json": b"{}"},
]


@any_packing
@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_tar_members_are_grouped_into_samples(pack, format, tmp_path):
    (tmp_path / "0.tar").write_bytes(pack(tar_of(MEMBERS, format) * 2))
    assert list(read_tar(tmp_path)) == SAMPLES * 2
    assert (
        list(read_tar(tmp_path, ["JPG"]).map(lambda sample: len(sample["jpg"]))) == [5, 70_000] * 2
    )


def test_a_tar_sample_that_differs_is_an_error_unless_foreseen(tmp_path):
    members = {
        "a.x": b"1",
        "b.y": b"2",
        "c.x": b"3",
        "c.y": b"4",
        "d.x": b"5",
        "d.X": b"6",
        "e.x": b"7",
    }
    (path := tmp_path / "0.tar").write_bytes(tar_of(members))
    assert [row == Failure("DataError") for row in rows_of(read_tar(path))] == [0, 1, 1, 1, 0]
    for arguments, said in (
        ({}, "'b.y' has a suffix.*columns="),
        ({"columns": ["x"]}, "'b.x' is missing"),
    ):
        with pytest.raises(DataError, match=f"{said}.*record 1 of .*0.tar"):
            list(read_tar(path, **arguments))
    rows = rows_of(read_tar(path, defaults={"x": "", "y": b"none"}))
    expected = [(b"1", b"none"), (b"", b"2"), (b"3", b"4"), Failure("DataError"), (b"7", b"none")]
    assert_same(
        [row if isinstance(row, Failure) else (row["x"], row["y"]) for row in rows], expected
    )


def test_empty_shards_may_come_first(tmp_path):
    for number, data in enumerate([b"", tar_of({}), tar_of({"a.x": b"1"})]):
        (tmp_path / f"{number}.tar").write_bytes(data)
    assert list(read_tar(tmp_path)) == [{"__key__": b"a", "x": b"1"}]


def test_a_suffix_that_is_not_ascii_finds_its_default(tmp_path):
    (tmp_path / "0.tar").write_bytes(tar_of({"a.x": b"", "a.ÉX": b"1", "b.x": b""}))
    assert [row["Éx"] for row in read_tar(tmp_path, defaults={"ÉX": b"0"})] == [b"1", b"0"]


def test_a_damaged_tar_gives_its_whole_samples_and_then_an_error(tmp_path):
    whole = tar_of({"a.x": b"1", "b.x": b"2" * 600}, tarfile.GNU_FORMAT)
    for damaged in (whole[:1100], whole[:1600], whole[:1030] + b"!" + whole[1031:]):
        (tmp_path / "0.tar").write_bytes(damaged)
        assert rows_of(read_tar(tmp_path, ["x"])) == [
            {"__key__": b"a", "x": b"1"},
            Failure("DataError"),
        ]
        assert len(rows_of(read_tar(tmp_path))) == 2
    (tmp_path / "0.tar").write_bytes(whole[:1024])
    with pytest.raises(DataError, match="lacks a tar file's end"):
        list(read_tar(tmp_path, ["x"]))
    (tmp_path / "0.tar").write_bytes(whole)
    with pytest.raises(DataError, match="600 bytes is over max_record_bytes=5"):
        list(read_tar(tmp_path, max_record_bytes=5))
    (tmp_path / "0.tar").write_bytes(b"text" * 500)
    with pytest.raises(DataError, match=r"not a sound tar file.*0\.tar"):
        read_tar(tmp_path)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_every_member_of_an_archive_is_read_or_is_an_error(pack, tmp_path):
    member = pack(b"line\n" * 99_999)
    # An encoding sends gzip through Python too.
    read = lambda: rows_of(TextLineDataset(tmp_path / "text", encoding="ascii").batch(99_999))  # noqa: E731
    (tmp_path / "text").write_bytes(member + bytes(4) + member)
    assert list(map(len, read())) == [99_999] * 2
    for damaged in (b"!" + member[1:], member[:-9]):
        (tmp_path / "text").write_bytes(member + damaged)
        assert len(read()[0]) == 99_999
        assert any(type(row) is Failure for row in read())


def test_raw_data_that_starts_as_gzip_does_can_be_said_to_be_plain(tmp_path):
    (tmp_path / "data").write_bytes(b"\x1f\x8b\x08\0" * 2)
    assert len(list(FixedLengthRecordDataset(tmp_path / "data", 4, compression_type=""))) == 2


def test_a_writer_is_safe_among_threads_and_across_a_fork(tmp_path):
    records = [np.random.default_rng(seed).bytes(20_000) for seed in range(200)]
    with (
        pipeline.io.TFRecordWriter(tmp_path / "a", "GZIP") as writer,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(writer.write, records))
    assert sorted(TFRecordDataset(tmp_path / "a")) == sorted(records)
    script = """
        import os, sys, pipeline
        writer = pipeline.io.TFRecordWriter(sys.argv[1])
        writer.write(b"once")
        if os.fork():
            os.wait()
            writer.close()
    """
    assert run_script(script, str(tmp_path / "b")) == (0, "", "")
    assert list(TFRecordDataset(tmp_path / "b")) == [b"once"]


@pytest.mark.parametrize("ending", ["raise KeyError", "os._exit(1)", "sys.exit(1)"])
@pytest.mark.parametrize("opening", ["with {} as writer:", "if writer := {}:"])
def test_a_writer_that_fails_leaves_the_old_file(opening, ending, tmp_path):
    with pipeline.io.TFRecordWriter(tmp_path / "train") as writer:
        writer.write(b"old")
    script = f"""
        import os, sys, pipeline
        {opening.format("pipeline.io.TFRecordWriter(sys.argv[1])")}
            writer.write(b"new")
            writer.flush()
            {ending}
    """
    assert run_script(script, str(tmp_path / "train"))[0] == 1
    assert list(TFRecordDataset(tmp_path / "*")) == [b"old"]


def test_a_writer_that_is_dropped_says_where_its_records_are(tmp_path):
    with pytest.warns(UserWarning, match="train was not written") as caught:
        pipeline.io.TFRecordWriter(tmp_path / "train").write(b"new")
    assert list(TFRecordDataset(str(caught[0].message).rpartition(" in ")[2])) == [b"new"]


def test_a_writer_keeps_links_and_modes_and_names_a_missing_folder(tmp_path):
    (tmp_path / "real").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    with pipeline.io.TFRecordWriter(tmp_path / "link") as writer:
        writer.write(b"new")
    writer.close()
    with pytest.raises(KeyError), pipeline.io.TFRecordWriter(tmp_path / "other"):
        raise KeyError
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]
    assert list(TFRecordDataset(tmp_path / "real")) == [b"new"]
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    with pytest.raises(FileNotFoundError, match="absent/train'"):
        pipeline.io.TFRecordWriter(tmp_path / "absent/train")


def test_a_writer_that_fails_cuts_its_pipe_short():
    reading, writing = os.pipe()
    with pytest.raises(KeyError), pipeline.io.TFRecordWriter(f"/dev/fd/{writing}") as writer:
        writer.write(b"first")
        raise KeyError
    os.close(writing)
    assert rows_of(TFRecordDataset(f"/dev/fd/{reading}")) == [b"first", Failure("DataError")]
    os.close(reading)


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_a_link_in_a_tar_is_an_error_that_costs_its_sample(kind, tmp_path):
    with tarfile.open(tmp_path / "0.tar", "w") as archive:
        for name in ("a.x", "a.\x1b", "b.x", "b.\x1b"):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (kind, "b.x") if name == "a.\x1b" else (member.type, "")
            archive.addfile(member, io.BytesIO())
    assert [row == Failure("DataError") for row in rows_of(read_tar(tmp_path))] == [True, False]
    with pytest.raises(DataError, match=r"'a\.\\x1b' is a link.*--hard-dereference"):
        list(read_tar(tmp_path, defaults={"\x1b": ""}))
    assert [row["__key__"] for row in read_tar(tmp_path, ["x"])] == [b"a", b"b"]


@any_packing
@pytest.mark.parametrize("size", [2**50, -1024])
@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_first_member_of_an_absurd_size_is_refused(kind, size, pack, tmp_path):
    member = tarfile.TarInfo("0.jpg")
    member.type, member.size = kind, size
    (tmp_path / "0.tar").write_bytes(pack(member.tobuf(tarfile.GNU_FORMAT) + bytes(512)))
    with pytest.raises(DataError, match="not a sound tar file"):
        read_tar(tmp_path)
