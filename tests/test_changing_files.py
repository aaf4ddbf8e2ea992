"""Files that are rewritten, cut or replaced: during a pass, or between a state and its resume."""

import gzip
import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from bench.webserver import Server
from pipeline import DataError, Dataset
from pipeline._io.fs import downloads
from tests.helpers import configured, pull, resumed, run_script, tar_of

ROWS = 3000


def texts(word, wide_from=ROWS):
    """They do not compress, so that no reader holds its whole file at once."""
    noise = np.random.default_rng(0)
    sizes = (1000 + (at >= wide_from) for at in range(ROWS))
    return [b"%s%s" % (word, noise.bytes(size).hex().encode()) for size in sizes]


def as_lines(rows):
    return b"".join(row + b"\n" for row in rows)


def write_parquet(path, rows):
    pq.write_table(pa.table({"text": rows}), path, row_group_size=200, compression="none")


def write_records(path, rows):
    with pipeline.io.TFRecordWriter(whole := path.with_name("whole")) as writer:
        for row in rows:
            writer.write(row)
    shutil.copyfile(whole, path)


def writing(encode):
    return lambda path, rows: path.write_bytes(encode(rows))


def column_of(reader, name):
    return lambda path: reader(path).map(lambda row: row[name])


FORMATS = {
    "lines": (writing(as_lines), pipeline.TextLineDataset),
    "gzip": (writing(lambda rows: gzip.compress(as_lines(rows), 0)), pipeline.TextLineDataset),
    "utf-16": (
        writing(lambda rows: as_lines(rows).decode().encode("utf-16")),
        pipeline.TextLineDataset,
    ),
    "tfrecord": (write_records, pipeline.TFRecordDataset),
    "fixed": (writing(b"".join), lambda path: pipeline.FixedLengthRecordDataset(path, 2003)),
    "csv": (writing(lambda rows: as_lines([b"text", *rows])), column_of(pipeline.read_csv, "text")),
    "jsonl": (
        writing(lambda rows: as_lines(b'{"text": "%s"}' % row for row in rows)),
        column_of(pipeline.read_jsonl, "text"),
    ),
    "parquet": (write_parquet, column_of(pipeline.read_parquet, "text")),
    "tar": (
        writing(lambda rows: tar_of({f"{at}.txt": row for at, row in enumerate(rows)})),
        column_of(pipeline.read_tar, "txt"),
    ),
}
OLD, NEW = texts(b"old"), texts(b"new")


@pytest.fixture(params=["disk", "web"])
def root(request, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 256 << 10)
    with Server(tmp_path) as server:
        yield server.url if request.param == "web" else tmp_path


def begun(form, root, path):
    """A pass that has read ahead no more than it must."""
    write, read = FORMATS[form]
    write(path, OLD)
    os.utime(path, (1, 1))
    rows = iter(configured(read(f"{root}/{path.name}"), ram_budget=1, chunk_rows=1))
    return rows, pull(rows, 5)


@pytest.mark.parametrize("change", ["rewritten", "shortened", "emptied"])
@pytest.mark.parametrize("form", FORMATS)
def test_a_pass_never_blends_two_versions_or_ends_early(form, change, root, tmp_path):
    rows, given = begun(form, root, path := tmp_path / "data")
    if change == "emptied":
        os.truncate(path, 0)
    else:
        FORMATS[form][0](path, NEW if change == "rewritten" else OLD[:2000])
    with pytest.raises(DataError, match=r"changed|cannot read the Parquet"):
        given.extend(rows)
    assert given == OLD[: len(given)]


@pytest.mark.parametrize("form", FORMATS)
def test_a_local_file_that_is_renamed_over_stays_whole(form, tmp_path):
    rows, given = begun(form, tmp_path, path := tmp_path / "data")
    FORMATS[form][0](tmp_path / "next", NEW)
    os.replace(tmp_path / "next", path)
    assert [*given, *rows] == OLD


@pytest.mark.parametrize(
    "later", [texts(b"old", 50), OLD[:50] + NEW[50:]], ids=["longer", "same size"]
)
@pytest.mark.parametrize("form", FORMATS)
def test_a_state_loads_after_a_copy_but_not_after_a_change(form, later, root, tmp_path):
    write, read = FORMATS[form]
    rows, _ = begun(form, root, path := tmp_path / "data")
    pull(rows, 1995)
    state = rows.state_dict()
    os.replace(shutil.copy(path, tmp_path / "copy"), path)
    assert list(resumed(read(f"{root}/data"), state)) == OLD[2000:]
    write(path, later)
    with pytest.raises(ValueError, match="other data"):
        next(resumed(read(f"{root}/data"), state))


def test_each_open_file_of_an_interleave_is_checked_and_the_refusal_stands(root, tmp_path):
    for name in "abc":
        (tmp_path / name).write_bytes(as_lines(OLD[:99]))
    names = Dataset.from_tensor_slices([f"{root}/{name}" for name in "abc"])
    dataset = names.interleave(pipeline.TextLineDataset, 3)
    pull(rows := iter(configured(dataset, chunk_rows=1)), 200)
    state = json.loads(json.dumps(rows.state_dict()))
    (tmp_path / "c").write_bytes(as_lines(OLD[:9] + NEW[9:99]))
    rows = resumed(dataset, state)
    for _ in range(2):
        with pytest.raises(ValueError, match="/c has changed since it was saved"):
            next(rows)


@pytest.mark.parametrize("order", ["", ".global_shuffle()"])
@pytest.mark.parametrize("size", [4, 9000])
@pytest.mark.parametrize("change", ["os.truncate(path, 4096)", "shutil.copyfile(other, path)"])
def test_a_saved_dataset_that_changes_in_a_pass_is_an_error(change, size, order, tmp_path):
    script = f"""
        import os, shutil, sys, numpy as np, pipeline
        os.chdir(sys.argv[1])
        for name, value in (("live", 0), ("new", 1)):
            rows = pipeline.Dataset.range(400_000 // ({size} + 10) + 60)
            rows.map(lambda i: np.full({size}, i * 0 + value)).save(name)
        path, other = "live/data.pipeline", "new/data.pipeline"
        os.utime(path, (1, 1))
        options = pipeline.Options(ram_budget=1)
        rows = iter(pipeline.Dataset.load("live"){order}.with_options(options))
        next(rows)
        {change}
        try:
            assert not any(row.any() for row in rows)
        except pipeline.DataError as error:
            print(error)
    """
    code, out, err = run_script(script, tmp_path)
    assert (code, err) == (0, "")
    assert "changed while it was being read" in out and "data.pipeline" in out


def test_a_saved_dataset_that_is_copied_over_between_passes_is_whole_or_refused(tmp_path):
    for name, rows in {"live": range(9), "alike": range(9, 18), "short": range(3)}.items():
        Dataset.range(rows.start, rows.stop).save(tmp_path / name)
    os.utime(tmp_path / "live/data.pipeline", (1, 1))
    loaded = Dataset.load(tmp_path / "live")
    assert list(loaded) == list(range(9))
    shutil.copytree(tmp_path / "alike", tmp_path / "live", dirs_exist_ok=True)
    assert list(loaded) == list(range(9, 18))
    shutil.copytree(tmp_path / "short", tmp_path / "live", dirs_exist_ok=True)
    with pytest.raises(DataError, match="written over since it was opened"):
        list(loaded)
