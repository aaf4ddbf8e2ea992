"""Every reader over HTTP, from a server that is slow, drops connections, or refuses."""

import gzip
import itertools
import os
import threading

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from bench.webserver import Server
from pipeline import DataError, Dataset, TextLineDataset, TFRecordDataset
from pipeline._io.fs import downloads, filesystems, remote
from pipeline._io.fs.versions import Stamp
from tests.every_reader import READERS, write_files
from tests.helpers import (
    Failure,
    assert_same,
    configured,
    is_native,
    pull,
    rows_of,
    run_script,
    wait_until,
)

BLOCK = 64 << 10
LINES = [b"%099d" % number for number in range(5000)]


@pytest.fixture(autouse=True)
def small_and_quick(monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", BLOCK)
    monkeypatch.setattr(remote, "LONG_BACKOFF", (0.001,) * 4)
    monkeypatch.setattr(remote, "SHORT_BACKOFF", (0.001,) * 4)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "lines.txt").write_bytes(b"\n".join(LINES))
    with Server(tmp_path) as server:
        yield server


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("served"))


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("trouble", [{}, {"drops_after": 20_000}, {"has_ranges": False}], ids=str)
def test_every_reader_gives_what_it_gives_from_disk(name, trouble, files):
    def needs_a_token(method, path, headers):
        return None if headers["Token"] == "secret" else 403

    with Server(files, refuses=needs_a_token, **trouble) as server:
        dataset = READERS[name](server.url, storage_options={"headers": {"Token": "secret"}})
        assert_same(rows_of(dataset), rows_of(READERS[name](files)))
        assert "secret" not in dataset.explain() + repr(dataset) + repr(iter(dataset).state_dict())
        with pytest.raises(PermissionError, match=f"storage_options.*{server.url}"):
            READERS[name](server.url)


def test_after_a_drop_no_byte_is_lost_or_fetched_twice(server):
    server.behaviour.drops_after = 20_000
    assert list(TextLineDataset(f"{server.url}/lines.txt")) == LINES
    ranges = sorted((start, size) for _, start, size in server.behaviour.served if size > 1)
    assert [start for start, _ in ranges] == [0, *np.cumsum([size for _, size in ranges])[:-1]]


def test_retries_are_bounded_and_the_next_file_is_still_read(server, tmp_path):
    (tmp_path / "next.txt").write_text("next")
    dataset, tries = TextLineDataset([f"{server.url}/lines.txt", f"{server.url}/next.txt"]), []

    def fails_in_the_third_block(method, path, headers):
        if (headers["Range"] or "").startswith(f"bytes={2 * BLOCK}-"):
            return tries.append(path) or 503

    server.behaviour.refuses = fails_in_the_third_block
    assert rows_of(dataset) == [*LINES[: 2 * BLOCK // 100], Failure("OSError"), b"next"]
    assert len(tries) == 5
    with pytest.raises(OSError, match=f"503.*{server.url}/lines.txt"):
        list(dataset)


def test_a_server_that_fails_for_a_while_is_not_taken_for_a_missing_file(server):
    statuses = iter([503, 503, 429, 429])
    server.behaviour.refuses = lambda *request: next(statuses, None)
    assert len(list(TextLineDataset(f"{server.url}/lines.txt?version=1"))) == len(LINES)
    with pytest.raises(FileNotFoundError, match=f"{server.url}/absent"):
        TextLineDataset(f"{server.url}/absent")
    with pytest.raises(FileNotFoundError, match="No file matches"):
        TextLineDataset(f"{server.url}/*.absent")
    with pytest.raises(FileNotFoundError, match="No class folders"):
        pipeline.image_folder(f"{server.url}/lines.txt")


@pytest.mark.parametrize(
    ("status", "tries", "error"),
    [
        *[(status, 5, OSError) for status in (408, 429, 500, 502, 503, 504)],
        *[(401, 1, PermissionError), (403, 1, PermissionError), (400, 1, OSError)],
        *[(404, 1, FileNotFoundError), (410, 1, FileNotFoundError)],
    ],
)
def test_only_the_status_decides_whether_to_try_again(status, tries, error, server):
    dataset, asked = TextLineDataset(f"{server.url}/lines.txt?Credential=403&Retry=503"), []
    server.behaviour.refuses = lambda method, *_: method == "GET" and (asked.append(1) or status)
    with pytest.raises(OSError) as raised:
        list(dataset)
    assert (type(raised.value), len(asked)) == (error, tries)


def test_a_stalled_reply_is_asked_for_again_but_not_for_ever(server, monkeypatch):
    monkeypatch.setattr(filesystems, "STALL_SECONDS", 0.5)
    dataset, over = TextLineDataset(f"{server.url}/lines.txt"), threading.Event()
    stalls = iter([True])

    def stall(method, *_):
        return method == "GET" and next(stalls, False) and over.wait() and 503

    server.behaviour.refuses = stall
    try:
        assert list(dataset) == LINES
        stalls = itertools.repeat(True)
        with pytest.raises(TimeoutError, match=r"stopped answering.*lines\.txt"):
            list(dataset)
    finally:
        over.set()


def test_a_file_system_that_reads_ahead_sends_each_byte_once(server, tmp_path):
    class Buffered(fsspec.AbstractFileSystem):
        """As the Hugging Face Hub's is built, with no `cat_file` of its own."""

        protocol = "buffered"
        web = fsspec.filesystem("http")

        def info(self, path, **settings):
            return self.web.info(f"{server.url}/{path}")

        def _open(self, path, mode="rb", block_size=None, **settings):
            return File(self, path, mode, block_size or "default", **settings)

    class File(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            return self.fs.web.cat_file(f"{server.url}/{self.path}", start, end)

    fsspec.register_implementation("buffered", Buffered, clobber=True)
    assert list(TextLineDataset("buffered://lines.txt")) == LINES
    sent = sum(size for *_, size in server.behaviour.served)
    assert sent == (tmp_path / "lines.txt").stat().st_size


@pytest.mark.parametrize(
    "version",
    [
        lambda tag: {"ETag": tag, "LastModified": "same second"},  # s3fs
        lambda tag: {"etag": tag, "generation": tag},  # gcsfs and adlfs
        lambda tag: {"blob_id": tag, "lfs": None, "last_commit": None},  # the Hugging Face Hub
        lambda tag: {"xet_hash": tag},  # its buckets
        lambda tag: {"ETag": "", "Last-Modified": tag},
    ],
)
def test_each_store_tells_two_versions_of_one_size_apart(version):
    assert Stamp.of({"size": 9} | version("a")) != Stamp.of({"size": 9} | version("b"))


def test_many_files_are_downloaded_at_once_and_keep_their_order(server, tmp_path):
    for number in range(24):
        (tmp_path / f"{number:02}.part").write_text(str(number))
    names = Dataset.list_files(f"{server.url}/*.part", seed=1)
    expected = [
        b"%d" % int(name[-7:-5]) for name in Dataset.list_files(tmp_path / "*.part", seed=1)
    ]
    together = threading.Barrier(24, timeout=20)
    server.behaviour.refuses = lambda method, *_: method == "GET" and together.wait() and None
    assert list(TextLineDataset(names)) == expected


def test_downloads_stay_within_the_budget_and_stop_with_the_iterator(server):
    dataset = TextLineDataset([f"{server.url}/lines.txt"] * 50)
    with iter(configured(dataset, ram_budget=16 * BLOCK, chunk_rows=1)) as lines:
        next(lines)
        wait_until(lambda: sum(size for *_, size in server.behaviour.served) >= 4 * BLOCK)
        wait_until(lambda: not any("download" in thread.name for thread in threading.enumerate()))
    assert sum(size for *_, size in server.behaviour.served) <= 8 * BLOCK


def test_resuming_fetches_neither_finished_files_nor_what_it_skips(server, tmp_path):
    (tmp_path / "first.txt").write_bytes(gzip.compress(b"first"))
    dataset = configured(TextLineDataset(f"{server.url}/*.txt"), ram_budget=1)
    with iter(dataset) as lines:
        pull(lines, 4900)
        state = lines.state_dict()
    server.behaviour.served.clear()
    resumed = iter(dataset)
    resumed.load_state_dict(state)
    assert list(resumed) == LINES[4899:]
    assert {path for path, *_ in server.behaviour.served} == {"/lines.txt"}
    assert sum(size for *_, size in server.behaviour.served) < 4 * BLOCK


def test_a_file_that_changes_midway_is_an_error(server, tmp_path):
    lines = iter(configured(TextLineDataset(f"{server.url}/lines.txt"), ram_budget=1, chunk_rows=1))
    next(lines)
    os.utime(tmp_path / "lines.txt", (0, 0))
    with pytest.raises(DataError, match=r"lines\.txt changed"):
        list(lines)


def test_only_the_wanted_parquet_columns_and_groups_are_downloaded(server, tmp_path):
    noise = np.random.default_rng(0).random(200_000)
    table = pa.table({"id": np.arange(len(noise)) // 1000, "noise": noise})
    pq.write_table(table, tmp_path / "wide.parquet", row_group_size=50_000)
    dataset = pipeline.read_parquet(f"{server.url}/wide.parquet", ["id"], shard=(1, 2))
    assert next(iter(dataset.batch(10**6)))["id"].tolist() == table["id"][100_000:].to_pylist()
    assert sum(size for *_, size in server.behaviour.served) < noise.nbytes / 4


def test_stages_after_a_download_stay_native(files):
    with Server(files) as server:
        assert is_native(Dataset.list_files(f"{server.url}/*.tfrecord").interleave(TFRecordDataset))
        sizes = pipeline.image_folder(f"{server.url}/images").map(lambda data, label: len(data))
        assert "native" in sizes.explain().splitlines()[-1]
        contents = Dataset.list_files(f"{server.url}/*.csv", shuffle=False).map(
            pipeline.io.read_file
        )
        assert list(contents) == [path.read_bytes() for path in sorted(files.glob("*.csv"))]


def test_a_saved_dataset_loads_over_http_but_cannot_be_written_there(server, tmp_path):
    Dataset.range(5).save(tmp_path / "saved")
    assert sum(Dataset.load(f"{server.url}/saved").global_shuffle()) == 10
    with pytest.raises(OSError, match="Read-only"):
        Dataset.range(5).save(f"{server.url}/other")


def test_a_saved_datasets_download_holds_out_as_a_pass_does(server, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "LONG_BACKOFF", (0.001,) * 9)
    Dataset.range(5).save(tmp_path / "saved")
    statuses = iter([503] * 8)
    server.behaviour.refuses = lambda method, *_: method == "GET" and next(statuses, None)
    assert sum(Dataset.load(f"{server.url}/saved")) == 10


def test_neither_closing_nor_exit_waits_for_a_stalled_server(server):
    stalled = threading.Event()
    server.behaviour.refuses = lambda method, path, _: method == "GET" and stalled.wait() and None
    script = """
        import os, signal, sys, threading, pipeline
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        for closes in (True, False):
            lines = iter(pipeline.TextLineDataset([sys.argv[1]] * 3))
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                next(lines)
            except KeyboardInterrupt:
                print("interrupted")
            if closes:
                lines.close()
    """
    try:
        assert run_script(script, f"{server.url}/lines.txt") == (0, "interrupted\n" * 2, "")
    finally:
        stalled.set()


def test_a_small_file_that_is_replaced_after_its_size_was_asked_is_not_cut(server, tmp_path):
    (tmp_path / "small").write_text("old")
    dataset = TextLineDataset(f"{server.url}/small")

    def replace(method, *_):
        if method == "GET":
            (tmp_path / "small").write_text("longer")

    server.behaviour.refuses = replace
    assert rows_of(dataset) == [Failure("DataError")]


def test_a_server_without_ranges_is_asked_for_one_large_file_at_a_time(server):
    server.behaviour.has_ranges = False
    with iter(configured(TextLineDataset([f"{server.url}/lines.txt"] * 9), chunk_rows=1)) as lines:
        next(lines)
        wait_until(lambda: not any("download" in thread.name for thread in threading.enumerate()))
    assert len(server.behaviour.served) == 1


def test_a_forked_child_reads_and_leaves_the_parents_connections_alone(server):
    script = """
        import gc, os, sys, pipeline
        lines = pipeline.TextLineDataset([sys.argv[1]] * 20)
        count = len(list(lines))
        for _ in range(2):
            if not (child := os.fork()):
                gc.collect()
                sys.exit(len(list(lines)) != count)
            print(os.waitpid(child, 0)[1], len(list(lines)) == count, flush=True)
    """
    assert run_script(script, f"{server.url}/lines.txt")[:2] == (0, "0 True\n" * 2)
