"""Files that are read by index: `global_shuffle` and `len` on readers and `concatenate`."""

import bz2
import functools
import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from bench import tfrecords
from bench.webserver import Server
from pipeline import DataError, Dataset, FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from pipeline._io.formats import indexing, record_files, record_index
from pipeline._io.fs import spool
from tests.helpers import (
    Failure,
    as_python,
    assert_same,
    configured,
    finish_script,
    in_any_order,
    is_native,
    pull,
    resumed,
    rows_of,
    start_script,
    tar_of,
)

SPANS = [range(0, 150), range(150, 150), range(150, 151), range(151, 400)]


def _text(i):
    return b"%d " % i + b"w" * (i * 7 % 50)


def _json_lines(ids):
    rows = ({"id": i, "text": _text(i).decode(), "tags": list(range(i % 3))} for i in ids)
    return "".join(json.dumps(row) + "\n" * (1 + (row["id"] % 9 == 0)) for row in rows)


def write_files(root, spans=SPANS, text=_text):
    for part, ids in enumerate(spans):
        tfrecords.write(root / f"{part}.rec", list(map(text, ids)))
        (root / f"{part}.txt").write_bytes(b"".join(text(i) + b"\r\n" for i in ids))
        (root / f"{part}.bin").write_bytes(b"head" + b"".join(b"%6d" % i for i in ids) + b"ft")
        (root / f"{part}.jsonl").write_text(_json_lines(ids))
        members = {f"{i}.{s}": text(i) for i in ids for s in ("txt", "cls")[: 1 + (i % 4 != 1)]}
        (root / f"{part}.tar").write_bytes(tar_of(members))
        columns = {
            "id": pa.array(ids, pa.int64()),
            "text": pa.array(map(text, ids), pa.binary()),
            "grid": pa.array([[[i, 1]] * (i % 3) for i in ids], pa.list_(pa.list_(pa.int32()))),
            "words": pa.array([["a", "bc"][: i % 3] for i in ids], pa.list_(pa.string())),
        }
        pq.write_table(pa.table(columns), root / f"{part}.parquet", row_group_size=40)
    return root


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("files"))


READERS = {
    "rec": TFRecordDataset,
    "txt": TextLineDataset,
    "bin": functools.partial(
        FixedLengthRecordDataset, record_bytes=6, header_bytes=4, footer_bytes=2
    ),
    "jsonl": pipeline.read_jsonl,
    "tar": functools.partial(pipeline.read_tar, defaults={"cls": b"none"}),
    "parquet": pipeline.read_parquet,
}
every_reader = pytest.mark.parametrize("kind", READERS)
indexed_reader = pytest.mark.parametrize("kind", ["rec", "txt", "jsonl", "tar"])


def read(kind, root, **settings):
    return READERS[kind](f"{root}/{{0..3}}.{kind}", **settings)


def with_a_draw(row):
    return row, pipeline.random.uniform()


@every_reader
@pytest.mark.parametrize("settings", [{}, {"num_parallel_reads": 2}, {"shard": (1, 2)}])
def test_a_global_shuffle_gives_the_streams_rows_with_their_draws(kind, settings, files, no_leaks):
    stream = read(kind, files, **settings).map(with_a_draw)
    shuffled = stream.global_shuffle(seed=0)
    stream.set_epoch(0)
    wanted = rows_of(stream)
    stream.set_epoch(0)
    first, second = rows_of(shuffled), rows_of(shuffled)
    assert in_any_order(first) == in_any_order(wanted)
    assert len(stream) == len(shuffled) == len(wanted) == len(second)
    assert in_any_order(r for r, _ in first[:20]) != in_any_order(r for r, _ in second[:20])
    assert is_native(shuffled)


@every_reader
@pytest.mark.parametrize("settings", [{}, {"num_parallel_reads": 2}])
def test_a_part_of_a_split_keeps_its_rows_when_it_is_shuffled(kind, settings, files):
    for part in read(kind, files, **settings).split([0.8, 0.2]):
        assert in_any_order(part.map(lambda x: x).global_shuffle()) == in_any_order(part)
    after = read(kind, files, **settings).global_shuffle().split([0.8, 0.2])[1]
    assert in_any_order(after) == in_any_order(part)


@every_reader
def test_a_state_is_a_count_and_follows_a_copy_of_the_files(kind, files, tmp_path):
    rows = iter(read(kind, files).global_shuffle(seed=1))
    pull(rows, 100)
    state = rows.state_dict()
    assert state["position"] == {"skip": 100}
    copy = shutil.copytree(files, tmp_path / "copy")
    assert_same(pull(resumed(read(kind, copy).global_shuffle(), state)), pull(rows))


def test_a_state_is_refused_once_the_records_have_moved(tmp_path):
    (path := tmp_path / "a.txt").write_text("x" * 2000 + "\nab\nc\n")
    state = iter(TextLineDataset(path).global_shuffle()).state_dict()
    path.write_text("x" * 2000 + "\na\nbc\n")
    with pytest.raises(ValueError, match="other data"):
        resumed(TextLineDataset(path).global_shuffle(), state)


def test_selections_zips_and_shuffled_files_go_before_a_global_shuffle(files):
    lines, table = read("txt", files), read("parquet", files)
    pairs = Dataset.zip(lines.skip(3), table.take(200)).shard(3, 1)
    assert in_any_order(pairs.global_shuffle()) == in_any_order(pairs)
    unordered = read("jsonl", files, shuffle_files=True)
    assert in_any_order(unordered.global_shuffle()) == in_any_order(unordered)
    listed = TFRecordDataset(Dataset.list_files(f"{files}/*.rec"))
    assert in_any_order(listed.global_shuffle()) == in_any_order(listed)
    with pytest.raises(ValueError, match="needs random access"):
        unordered.take(5).global_shuffle()


def test_many_files_need_few_descriptors(tmp_path):
    for number in range(100):
        (tmp_path / f"{number}.txt").write_text(f"{number}\n")
    before = len(os.listdir("/proc/self/fd"))
    rows = iter(TextLineDataset(tmp_path / "*.txt").global_shuffle())
    assert len({next(rows) for _ in range(99)}) == 99
    assert len(os.listdir("/proc/self/fd")) < before + 10


@pytest.mark.parametrize(
    "text", [b"\xef\xbb\xbfa\nb\n", b"a\rb\r", b"a\r\nb", b"a\n\n\xff\nb\n", b"", b"\n"]
)
def test_text_saved_another_way_gives_the_streams_lines(text, tmp_path):
    (path := tmp_path / "a.txt").write_bytes(text)
    lines = TextLineDataset(path)
    assert in_any_order(rows_of(lines.global_shuffle())) == in_any_order(rows_of(lines))


@pytest.mark.parametrize(
    ("name", "contents", "problem"),
    [
        ("a.txt", gzip.compress(b"a\n"), "compressed with gzip.*decompress it"),
        ("a.rec", bz2.compress(b"any"), "compressed with bzip2"),
        ("a.txt", "a\n".encode("utf-16"), "utf-16 text.*convert it"),
        ("a.jsonl", b'[{"a": 1}]', "JSON array.*one object on each line"),
    ],
)
def test_a_file_that_cannot_be_indexed_says_what_to_do(name, contents, problem, tmp_path):
    (path := tmp_path / name).write_bytes(contents)
    stream = READERS[path.suffix[1:]](path)
    with pytest.raises(ValueError, match=problem):
        stream.global_shuffle()
    with pytest.raises(TypeError, match="unknown length"):
        len(stream)


def test_csv_says_what_to_do(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="convert the files to Parquet"):
        pipeline.read_csv(tmp_path / "a.csv").global_shuffle()


@pytest.mark.parametrize("kind", ["rec", "bin", "jsonl", "tar"])
def test_a_cut_file_gives_the_streams_rows_and_its_error(kind, tmp_path, no_leaks):
    path = write_files(tmp_path) / f"0.{kind}"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    wanted = rows_of(read(kind, tmp_path))
    assert wanted.count(Failure("DataError")) == 1
    assert in_any_order(rows_of(read(kind, tmp_path).global_shuffle())) == in_any_order(wanted)


def test_a_bad_row_names_its_line_or_record(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n\n\n{"a": 2}\n{"a": \n{"a": 3}\n')
    with pytest.raises(DataError, match=r"not JSON.*line 5 of .*a\.jsonl"):
        list(pipeline.read_jsonl(tmp_path / "a.jsonl").global_shuffle())
    pq.write_table(pa.table({"a": [1, 2, 3, 300]}), tmp_path / "a.parquet", row_group_size=2)
    rows = pipeline.read_parquet(tmp_path / "a.parquet", dtypes={"a": "int8"}).global_shuffle()
    with pytest.raises(DataError, match=r"300.*record 3 of .*a\.parquet"):
        list(rows)
    assert len(list(rows.ignore_errors(log_warning=True))) == 3


def test_a_file_that_lacks_a_column_is_one_error(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1.5, "b": 1}\n')
    (tmp_path / "b.jsonl").write_text('{"b": 1}\n{"b": 2}\n')
    rows = pipeline.read_jsonl(tmp_path, ["a"])
    assert in_any_order(rows_of(rows.global_shuffle())) == in_any_order(rows_of(rows))


def test_a_file_that_grows_is_indexed_again_for_the_next_epoch(tmp_path):
    (path := tmp_path / "a.txt").write_text("a\nb\n")
    lines = TextLineDataset(path).global_shuffle()
    assert sorted(lines) == [b"a", b"b"]
    path.write_text("aa\nb\nc\n")
    assert len(lines) == 3
    assert sorted(lines) == [b"aa", b"b", b"c"]


def test_a_file_that_changes_during_an_epoch_is_an_error(tmp_path):
    (path := tmp_path / "a.txt").write_text("a\nb\n")
    rows = iter(TextLineDataset(path).global_shuffle().repeat())
    next(rows)
    path.write_text("b\na\nc\n")
    with pytest.raises(DataError, match="changed while it was being read"):
        for _ in range(10**7):
            next(rows)


class TestIndexCache:
    @pytest.fixture(autouse=True)
    def cache(self, tmp_path, monkeypatch):
        monkeypatch.setenv("PIPELINE_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setattr(indexing, "_SMALLEST_CACHED", 100)
        self.folder, self.scans, scan = tmp_path / "cache" / "indexes", [], record_index.scan
        monkeypatch.setattr(record_index, "scan", lambda *a: self.scans.append(1) or scan(*a))
        (path := tmp_path / "a.txt").write_text("".join(f"{i}\n" for i in range(100)))
        self.path = path

    def lines(self):
        return sorted(TextLineDataset(self.path).global_shuffle())

    @indexed_reader
    def test_a_second_use_scans_nothing_and_writes_nothing_beside_the_data(self, kind, files):
        listed, path = sorted(os.listdir(files)), files / f"0.{kind}"
        first = rows_of(READERS[kind](path).global_shuffle(seed=0))
        assert_same(rows_of(READERS[kind](path).global_shuffle(seed=0)), first)
        assert len(self.scans) == 1 and sorted(os.listdir(files)) == listed

    def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(self):
        self.lines()
        before = self.path.stat()
        self.path.write_bytes(self.path.read_bytes().replace(b"1\n2\n", b"123\n"))
        os.utime(self.path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert self.lines() == sorted(self.path.read_bytes().split())

    def test_a_damaged_index_is_rebuilt(self):
        wanted = self.lines()
        (entry,) = self.folder.iterdir()
        intact = entry.read_bytes()
        flipped = (
            intact[:at] + bytes([intact[at] ^ 1]) + intact[at + 1 :]
            for at in range(0, len(intact), 7)
        )
        for damaged in [b"", intact[:30], intact[:-1], intact + b"x", *flipped]:
            entry.write_bytes(damaged)
            assert self.lines() == wanted and entry.read_bytes() == intact

    def test_a_folder_that_cannot_be_made_is_done_without(self, monkeypatch):
        monkeypatch.setenv("PIPELINE_CACHE_DIR", f"{self.path}/below-a-file")
        assert len(self.lines()) == 100

    def test_an_entry_that_is_unused_for_a_month_is_removed(self):
        self.folder.mkdir(parents=True)
        (old := self.folder / "old.index").touch()
        os.utime(old, (0, 0))
        self.lines()
        assert len(list(self.folder.iterdir())) == 1 and not old.exists()

    def test_several_processes_index_at_once(self, tmp_path):
        for number in range(3):
            (tmp_path / f"{number}.big").write_bytes(b"0123456789\n" * 200_000)
        source = "import sys, pipeline; print(len(pipeline.TextLineDataset(sys.argv[1])))"
        scripts = [start_script(source, f"{tmp_path}/*.big") for _ in range(3)]
        assert [finish_script(script)[1].strip() for script in scripts] == ["600000"] * 3
        assert len(TextLineDataset(f"{tmp_path}/*.big")) == 600_000 and not self.scans

    def test_version_1_opens(self):
        stored = (Path(__file__).parent / "formats" / "index-1.index").read_bytes()
        index = record_index.decode(stored, [9, 1], 9)
        assert (index.offsets.tolist(), index.gaps.tolist()) == ([0, 4, 9], [1])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    spans = [range(first, first + 500) for first in range(0, 2000, 500)]
    noise = np.random.default_rng(0).bytes(2000 * 300).hex().encode()
    return write_files(
        tmp_path_factory.mktemp("large"), spans, lambda i: noise[600 * i : 600 * (i + 1)]
    )


class TestBlocks:
    @pytest.fixture
    def server(self, large, monkeypatch):
        monkeypatch.setattr(record_files, "_SMALLEST_BLOCK", 8 << 10)
        with Server(large) as server:
            yield server

    @every_reader
    @pytest.mark.parametrize("budget", [None, 400_000])
    def test_remote_data_is_downloaded_about_once(self, kind, budget, large, server, no_leaks):
        rows = configured(read(kind, server.url).global_shuffle(seed=0), ram_budget=budget)
        server.behaviour.served.clear()
        assert in_any_order(rows) == in_any_order(read(kind, large))
        total = sum(path.stat().st_size for path in large.glob(f"*.{kind}"))
        footers = 4 * (64 << 10) * (kind == "parquet") + 4 * 4096 * (kind == "bin")
        assert sum(size for _, _, size in server.behaviour.served) < 1.1 * total + footers

    def test_without_disk_space_each_epoch_downloads_once(self, large, server, monkeypatch):
        monkeypatch.setattr(spool.shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(0, 0, 0))
        rows = configured(read("rec", server.url).global_shuffle(), ram_budget=400_000)
        assert len(rows) == 2000
        server.behaviour.served.clear()
        assert in_any_order(rows) == in_any_order(read("rec", large))
        total = sum(path.stat().st_size for path in large.glob("*.rec"))
        assert total <= sum(size for _, _, size in server.behaviour.served) < 1.05 * total

    def test_a_block_that_cannot_be_had_costs_only_its_rows(self, server):
        rows = read("parquet", server.url).global_shuffle()
        server.behaviour.refuses = lambda method, path, headers: 404 if "/1." in path else None
        assert rows_of(rows).count(Failure("FileNotFoundError")) == 500
        server.behaviour.refuses = lambda *request: None
        assert len(list(rows)) == 2000

    def test_a_window_mixes_blocks_from_all_over(self, large):
        rows = configured(read("parquet", large).global_shuffle(seed=0), ram_budget=1_200_000)
        assert "52 blocks, and rows in 5 windows" in rows.explain()
        first, second = ([row["id"] for row in rows] for _ in range(2))
        assert sorted(first) == sorted(second) == list(range(2000)) and first != second
        assert 8 <= len({(i // 500, i % 500 // 40) for i in first[:100]}) <= 13
        assert len({i // 500 for i in first[:100]}) >= 3

    def test_blocks_go_through_selections_and_concatenate(self, large):
        ids = read("parquet", large).map(lambda row: row["id"])
        joined = ids.skip(7).shard(2, 1).concatenate(Dataset.range(5000, 5300)).concatenate(ids)
        rows = configured(joined.global_shuffle(), ram_budget=600_000)
        assert "windows" in rows.explain() and sorted(rows) == sorted(joined)

    def test_a_state_needs_the_same_windows(self, large):
        rows = read("parquet", large).global_shuffle()
        saving = iter(configured(rows, ram_budget=600_000))
        pull(saving, 700)
        state = saving.state_dict()
        assert_same(pull(resumed(configured(rows, ram_budget=600_000), state)), pull(saving))
        with pytest.raises(ValueError, match="windows of ram_budget"):
            resumed(rows, state)

    def test_two_shuffles_by_blocks_are_refused(self, large):
        twice = read("parquet", large).global_shuffle().global_shuffle()
        with pytest.raises(ValueError, match="cannot follow another"):
            next(iter(configured(twice, ram_budget=600_000)))


class TestConcatenate:
    def test_rows_keep_their_draws_and_a_split_keeps_its_parts(self):
        parts = [Dataset.range(n * 3000, (n + 1) * 3000) for n in range(3)]
        parts[1] = parts[1].map(as_python(lambda x: x))
        joined = functools.reduce(Dataset.concatenate, parts)
        drawn = joined.map(with_a_draw)
        wanted = sorted(drawn)
        drawn.set_epoch(0)
        assert sorted(drawn.global_shuffle()) == wanted
        held_out = list(joined.split([0.9, 0.1])[1])
        assert held_out == sorted(held_out) == sorted(joined.split([0.9, 0.1])[1].global_shuffle())

    def test_it_nests_and_resumes_anywhere(self, files):
        lines = read("txt", files).concatenate(read("rec", files).global_shuffle(2, False))
        joined = Dataset.zip(lines.concatenate(lines.take(9)), Dataset.counter())
        rows = joined.concatenate(joined.skip(5)).global_shuffle(seed=0)
        saving = iter(rows)
        first = pull(saving, 1000)
        state, rest = saving.state_dict(), pull(saving)
        assert len(first + rest) == 2 * 809 - 5
        assert sorted(n for _, n in first + rest) == sorted([*range(809), *range(5, 809)])
        assert_same(pull(resumed(rows, state)), rest)

    def test_a_thousand_parts(self):
        parts = [Dataset.from_tensor_slices(np.arange(n * 5, n * 5 + 5)) for n in range(1000)]
        rows = functools.reduce(Dataset.concatenate, parts).global_shuffle().batch(5000)
        assert sorted(rows.get_single_element()) == list(range(5000))

    def test_a_part_with_no_random_access_is_named(self):
        with pytest.raises(ValueError, match=r"which filter.* does not give"):
            Dataset.range(3).concatenate(Dataset.range(3).filter(lambda x: x > 0)).global_shuffle()
