"""Readers, writers and caches against an S3 server on loopback."""

import tempfile
from contextlib import nullcontext

import pytest
import s3fs

import pipeline
from pipeline import Dataset, TFRecordDataset, io
from pipeline._sources import downloads

from ..every_reader import READERS, write_files
from ..helpers import as_python, assert_same, rows_of


@pytest.fixture(scope="module")
def bucket(s3_options):
    filesystem = s3fs.S3FileSystem(use_listings_cache=False, **s3_options)
    filesystem.call_s3("create_bucket", Bucket="data")
    return filesystem


@pytest.fixture(scope="module")
def files(bucket, tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("uploaded"))
    (folder / "._0.csv").write_bytes(b"\0")
    bucket.put(f"{folder}/", "data/é files/", recursive=True)
    return folder


@pytest.mark.parametrize("name", READERS)
def test_every_reader_gives_what_it_gives_from_disk(name, files, s3_options, monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 40_000)
    for shard in (None, (1, 2)):
        dataset = READERS[name]("s3://data/é files", storage_options=s3_options, shard=shard)
        assert_same(rows_of(dataset), rows_of(READERS[name](files, shard=shard)))


def test_a_prefix_is_a_folder_and_what_is_missing_is_named(files, s3_options):
    assert len(pipeline.read_parquet("s3://data/é files/tables", storage_options=s3_options)) == 9
    for url in ("s3://data/absent", "s3://absent/*.tfrecord"):
        with pytest.raises(FileNotFoundError) as raised:
            TFRecordDataset(url, storage_options=s3_options)
        assert raised.value.filename == url


def test_records_are_written_and_listed(bucket, s3_options):
    for number in range(3):
        with io.TFRecordWriter(
            f"s3://data/written/{number}", "GZIP", storage_options=s3_options
        ) as writer:
            writer.write(b"%d" % number)
    names = Dataset.list_files("s3://data/written/*", shuffle=False, storage_options=s3_options)
    assert next(iter(names)) == b"s3://data/written/0"
    assert list(TFRecordDataset(names, num_parallel_reads=2)) == [b"0", b"1", b"2"]


@pytest.mark.parametrize("method", ["cache", "snapshot"])
def test_a_cache_is_uploaded_whole_shared_and_rebuilt(
    method, bucket, s3_options, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    calls = []

    def cached():
        lines = pipeline.TextLineDataset(f"s3://data/{method}.txt", storage_options=s3_options)
        counted = lines.map(as_python(lambda line: calls.append(line) or line))
        return getattr(counted, method)(f"s3://data/{method}/rows", storage_options=s3_options)

    bucket.pipe(f"data/{method}.txt", b"a\nb")
    assert list(cached().take(1)) == [b"a"]
    assert not bucket.find(f"data/{method}/")
    assert [list(cached()), list(cached()), len(calls)] == [[b"a", b"b"], [b"a", b"b"], 3]
    bucket.pipe(f"data/{method}.txt", b"c\nd")
    with pytest.warns(UserWarning, match="rebuilt") if method == "cache" else nullcontext():
        assert list(cached()) == [b"c", b"d"]
    assert not list(tmp_path.iterdir())


def test_save_and_load(bucket, s3_options):
    Dataset.range(9).save("s3://data/saved", storage_options=s3_options)
    assert sorted(
        Dataset.load("s3://data/saved", storage_options=s3_options).global_shuffle()
    ) == list(range(9))
    with pytest.raises(FileNotFoundError, match="s3://absent"):
        Dataset.range(9).save("s3://absent/saved", storage_options=s3_options)


def test_a_writer_that_fails_leaves_the_old_file(bucket, s3_options, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    bucket.pipe({"data/kept[1]": b"old", "data/kept1": b"other"})
    with (
        pytest.warns(UserWarning, match="was not written"),
        pytest.raises(TypeError),
        io.TFRecordWriter("s3://data/kept[1]", storage_options=s3_options) as writer,
    ):
        writer.write(b"new")
        writer.write(None)
    assert list(pipeline.TextLineDataset("s3://data/kept[1]", storage_options=s3_options)) == [
        b"old"
    ]
    assert list(TFRecordDataset(tmp_path / "*")) == [b"new"]
