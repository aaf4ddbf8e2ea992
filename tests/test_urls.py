"""URLs as fsspec understands them: chains, archives, accounts and signatures."""

import base64
import json
import tarfile
import traceback
import warnings
import zipfile
from contextlib import suppress
from urllib.parse import urlsplit

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem

import pipeline
from bench.webserver import Server
from pipeline import Dataset, TextLineDataset
from pipeline._base.secrets import redacted
from pipeline._io.fs import downloads
from tests.every_reader import READERS, write_files
from tests.helpers import assert_same, pull, resumed, rows_of

SECRET = "dummysecret"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("served"))
    members = sorted(path for path in folder.rglob("*") if path.is_file())
    with (
        zipfile.ZipFile(folder / "all.zip", "w", zipfile.ZIP_DEFLATED) as zipped,
        tarfile.open(folder / "all.archive", "w") as tarred,
    ):
        for path in members:
            zipped.write(path, f"in/{path.relative_to(folder)}")
            tarred.add(path, f"in/{path.relative_to(folder)}")
    (folder / "lines.txt").write_text("a\nb\nc\nd\n")
    (folder / "damaged").write_bytes(b'"\0a,b\n{"a' * 50)
    return folder


@pytest.fixture(scope="module")
def server(files):
    with Server(files) as server:
        yield server


@pytest.mark.parametrize(
    "chain",
    [
        "zip://in{}::file://{files}/all.zip",
        "zip://in{}::{web}/all.zip",
        "tar://in{}::{files}/all.archive",
        "simplecache::{web}{}",
        "simplecache::zip://in{}::{web}/all.zip",
    ],
)
@pytest.mark.parametrize("name", READERS)
def test_every_reader_reads_through_a_chain(name, chain, files, server, monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 40_000)
    start, end = chain.format("\0", files=files, web=server.url).split("\0")
    assert_same(rows_of(READERS[name](start, end=end)), rows_of(READERS[name](files)))


def test_a_chain_names_what_is_missing_and_follows_a_new_archive(tmp_path):
    for text in ("old", "newer"):
        with zipfile.ZipFile(tmp_path / "texts.zip", "w") as archive:
            archive.writestr("a.txt", text)
        assert list(TextLineDataset(f"zip://*.txt::{tmp_path}/texts.zip")) == [text.encode()]
    for url in (f"zip://b.txt::{tmp_path}/texts.zip", f"zip://a.txt::{tmp_path}/absent.zip"):
        with pytest.raises(FileNotFoundError):
            TextLineDataset(url)


class Accounts(LocalFileSystem):
    """As in `abfs://container@account/path`, the account is no part of the names that it lists."""

    protocol = "accounts"

    def __init__(self, account="default", **settings):
        super().__init__(**settings)
        self.account = account

    @classmethod
    def _strip_protocol(cls, path):
        return urlsplit(path).path.rstrip("/")

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {"account": urlsplit(path).hostname or "default"}

    def cat_file(self, path, start=None, end=None, **settings):
        assert self.account == "named"
        return super().cat_file(path, start, end)


@pytest.mark.parametrize("name", READERS)
def test_matches_keep_the_account_of_their_pattern(name, files):
    fsspec.register_implementation("accounts", Accounts, clobber=True)
    dataset = READERS[name](f"accounts://container@named{files}")
    assert_same(rows_of(dataset), rows_of(READERS[name](files)))


@pytest.fixture(params=["signature", "password"])
def signed(request, server):
    def url_of(name, secret=SECRET):
        if request.param == "password":
            return f"{server.url.replace('//', f'//user:{secret}@')}/{name}"
        return f"{server.url}/{name}?X-Amz-Credential=user&X-Amz-Signature={secret}"

    return url_of


MISTAKES = {
    "lines": lambda url: TextLineDataset(url).map(lambda line: 1 // 0),
    "tfrecord": pipeline.TFRecordDataset,
    "tuples": lambda url: pipeline.CsvDataset(url, [0]),
    "csv": lambda url: pipeline.read_csv(url, columns=["absent"]),
    "jsonl": lambda url: pipeline.read_jsonl(url, columns=["absent"]),
    "parquet": lambda url: pipeline.read_parquet(url, columns=["absent"]),
    "tar": pipeline.read_tar,
    "not a path": lambda url: pipeline.read_csv([url, 3]),
    "tfds": pipeline.read_tfds,
    "folder": pipeline.image_folder,
    "load": Dataset.load,
    "save": lambda url: Dataset.range(3).save(url),
    "cache": lambda url: Dataset.range(3).cache(url),
    "image": lambda url: (
        Dataset.list_files(url).map(pipeline.io.read_file).map(pipeline.io.decode_image)
    ),
}


@pytest.mark.parametrize("name", ["absent", "damaged", "0.csv", "tables/0.parquet"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_no_error_warning_or_plan_shows_a_secret(mistake, name, signed):
    shown = []
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            dataset = MISTAKES[mistake](signed(name))
            shown += [dataset.explain(), repr(dataset)]
            list(dataset)
        except Exception as error:
            shown += [*traceback.format_exception(error), repr(error)]
    shown += (str(warning.message) for warning in warned)
    assert "127.0.0.1" in "".join(shown)
    assert SECRET not in "".join(shown)


def strings_in(data):
    """Also as they read once base64 is undone."""
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings_in(item)
    elif isinstance(data, str):
        yield data
        with suppress(ValueError):
            yield base64.b64decode(data).decode("latin-1")


@pytest.mark.parametrize(
    "build",
    [
        lambda url: TextLineDataset([url] * 3).shuffle(3, seed=1),
        lambda url: pipeline.read_csv(url).shuffle(2, seed=1),
        lambda url: Dataset.list_files([url] * 2, seed=1).interleave(TextLineDataset, 2),
        lambda url: Dataset.from_tensor_slices([url] * 2).flat_map(TextLineDataset),
        lambda url: (
            Dataset.list_files([url] * 9, seed=1).repeat(2).shuffle(4, 1).map(pipeline.io.read_file)
        ),
    ],
    ids=["lines", "table", "interleave", "slices", "held names"],
)
def test_a_state_has_no_secret_and_resumes_with_a_new_one(build, signed):
    pull(rows := iter(build(signed("lines.txt"))), 1)
    state = rows.state_dict()
    assert not any(SECRET in text for text in strings_in(state))
    assert_same(resumed(build(signed("lines.txt", "another")), state), list(rows))


def test_urls_that_are_data_are_held_as_they_are(tmp_path):
    urls = [b"https://example.invalid/%d.jpg?width=9" % number for number in range(9)]
    (tmp_path / "urls").write_bytes(b"\n".join(urls))
    pull(rows := iter(dataset := TextLineDataset(tmp_path / "urls").shuffle(5, seed=0)), 2)
    state = rows.state_dict()
    assert "held" in json.dumps(state) and list(resumed(dataset, state)) == list(rows)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no file 'https://host/a b?sig=x&y=z'", "no file 'https://host/a b?...'"),
        ("(on https://host/a?token), then", "(on https://host/a?...), then"),
        ("sftp://user:word@host/a", "sftp://user:...@host/a"),
        ("https://token@host/a", "https://...@host/a"),
        ("zip://a::abfs://box@account/a.zip?sig=x", "zip://a::abfs://box@account/a.zip?..."),
        ("s3://bucket/part-?.csv, hf://datasets/a/b@main/c", None),
        ("/data/what?a=b", None),
    ],
)
def test_only_the_secret_is_left_out(text, shown):
    assert redacted(text) == (shown or text)
