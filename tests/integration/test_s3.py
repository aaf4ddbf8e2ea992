"""Readers, writers and caches against an S3 server on loopback."""

import json
import tempfile
import traceback
import zipfile
from contextlib import nullcontext
from io import BytesIO

import pytest
import s3fs

import pipeline
from pipeline import DataError, Dataset, TextLineDataset, TFRecordDataset, io
from pipeline._io.fs import downloads, remote
from tests.every_reader import READERS, write_files
from tests.helpers import as_python, assert_same, configured, pull, resumed, rows_of
from tests.integration.s3_server import as_user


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


def numbered_lines(word):
    return b"".join(b"%s %06d\n" % (word, number) for number in range(50_000))


@pytest.mark.parametrize("user", ["dummy-lister", "dummy-stranger"])
def test_refused_access_is_not_tried_again(user, files, s3_options, monkeypatch):
    monkeypatch.setattr(remote, "LONG_BACKOFF", (3600,))
    monkeypatch.setattr(remote, "SHORT_BACKOFF", (3600,))
    with pytest.raises(PermissionError, match=r"storage_options.*s3://data/é files"):
        list(READERS["tfrecord"]("s3://data/é files", storage_options=as_user(s3_options, user)))


@pytest.mark.parametrize("new", [numbered_lines(b"new"), b"cut"], ids=["same size", "cut"])
def test_an_object_that_is_replaced_is_noticed(new, bucket, s3_options, monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 40_000)
    bucket.pipe("data/replaced.txt", old := numbered_lines(b"old"))
    dataset = TextLineDataset("s3://data/replaced.txt", storage_options=s3_options)
    lines = iter(configured(dataset, ram_budget=1, chunk_rows=1))
    given = pull(lines, 9)
    state = lines.state_dict()
    bucket.pipe("data/replaced.txt", new)
    with pytest.raises(DataError, match=r"replaced\.txt changed"):
        given.extend(lines)
    assert given == old.splitlines()[: len(given)]
    with pytest.raises(ValueError, match="other data"):
        next(resumed(dataset, state))


def test_a_state_follows_a_file_from_disk_to_a_bucket_and_back(bucket, s3_options, tmp_path):
    (tmp_path / "moved.txt").write_bytes(data := numbered_lines(b"line"))
    bucket.pipe("data/moved.txt", data)
    local = TextLineDataset(tmp_path / "moved.txt")
    uploaded = TextLineDataset("s3://data/moved.txt", storage_options=s3_options)
    for before, after in ((local, uploaded), (uploaded, local)):
        pull(lines := iter(before), 30_000)
        assert list(resumed(after, lines.state_dict())) == data.splitlines()[30_000:]


def test_members_of_a_zip_in_a_bucket_are_read_also_through_a_cache(bucket, s3_options, tmp_path):
    with zipfile.ZipFile(packed := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("b", "a"):
            archive.writestr(f"train/{name}.txt", name)
    bucket.pipe({"data/texts.zip": packed.getvalue(), "data/plain/a.txt": b"plain"})
    options = {"s3": s3_options, "simplecache": {"cache_storage": str(tmp_path)}}
    for url, expected in {
        "zip://train/*.txt::s3://data/texts.zip": [b"a", b"b"],
        "zip://train/*.txt::simplecache::s3://data/texts.zip": [b"a", b"b"],
        "simplecache::s3://data/plain/*.txt": [b"plain"],
    }.items():
        assert list(TextLineDataset(url, storage_options=options)) == expected


def test_a_presigned_url_is_read_resumes_when_signed_again_and_stays_secret(bucket, s3_options):
    bucket.pipe("data/signed.txt", data := numbered_lines(b"line"))
    signer = s3fs.S3FileSystem(config_kwargs={"signature_version": "s3v4"}, **s3_options)
    first, second = (signer.url("data/signed.txt", expires=seconds) for seconds in (600, 900))
    signature = first.rpartition("Signature=")[2]
    pull(lines := iter(dataset := TextLineDataset(first)), 30_000)
    assert list(resumed(TextLineDataset(second), lines.state_dict())) == data.splitlines()[30_000:]
    with pytest.raises(PermissionError) as raised:
        TextLineDataset(first.replace("signed.txt", "other.txt"))
    shown = [*traceback.format_exception(raised.value), json.dumps(lines.state_dict())]
    assert signature not in "".join([*shown, dataset.explain(), repr(dataset)])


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
        Dataset.load("s3://absent/saved", storage_options=s3_options)
    writer = as_user(s3_options, "dummy-writer")  # who may not make a bucket
    with pytest.raises(PermissionError, match="s3://absent"):
        Dataset.range(9).save("s3://absent/saved", storage_options=writer)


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
