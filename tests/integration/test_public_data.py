"""Real tables, archives, sounds and pictures read as their usual readers read them."""

import csv
import json
import tarfile
import wave

import numpy as np
import pyarrow.parquet as pq
from PIL import Image, ImageOps

import pipeline
from pipeline import audio, io
from tests.helpers import assert_same, pillow_pixels


def files(folder, pattern, at_least):
    paths = sorted(folder.glob(pattern))
    assert len(paths) >= at_least
    return paths


def test_every_csv_file_equals_the_csv_modules(data):
    for path in files(data, "csv/**/*.csv", 19):
        with path.open(newline="", encoding="utf-8") as file:
            expected = list(csv.DictReader(file))
        as_text = pipeline.read_csv(path, dtypes=dict.fromkeys(expected[0], str))
        assert [{name: cell.decode() for name, cell in row.items()} for row in as_text] == expected
        for name, column in pipeline.read_csv(path).batch(10**6).get_single_element().items():
            cells = [row[name] for row in expected]
            read = {"O": str.encode, "b": lambda cell: cell == "True", "i": int}.get(
                column.dtype.kind, lambda cell: float("nan" if cell in ("", "NA") else cell)
            )
            assert_same([column], [np.array(list(map(read, cells)), column.dtype)])


def test_text_and_json_lines(data):
    for path in [
        *files(data, "text/*", 2),
        *files(data, "csv/spectrum/*.json", 12),
        *files(data, "**/*.xml", 48),
    ]:
        assert list(pipeline.TextLineDataset(path)) == path.read_bytes().splitlines()
    for path in files(data, "jsonl/*", 1):
        rows = [
            {name: text.decode() for name, text in row.items()} for row in pipeline.read_jsonl(path)
        ]
        assert rows == list(map(json.loads, path.read_bytes().splitlines()))


def as_ours(value, like):
    """A value from Arrow, under the rules for nulls and text."""
    if isinstance(like, dict):
        return {name: as_ours((value or {}).get(name), own) for name, own in like.items()}
    if like.shape:
        item = pipeline.TensorSpec(like.shape[1:], like.dtype)
        return np.array([as_ours(one, item) for one in value or ()], like.dtype)
    if like.dtype == object:
        return value or b""
    return np.array(np.nan if value is None else value, like.dtype)[()]


def test_every_parquet_file_equals_pyarrows(data):
    for path in files(data, "parquet/*", 5):
        dataset, table = pipeline.read_parquet(path), pq.read_table(path)
        spec = dataset.element_spec
        assert list(spec) == table.column_names
        assert_same(dataset, [as_ours(row, spec) for row in table.to_pylist()])


def test_every_tar_file_equals_tarfiles(data):
    for path in files(data, "webdataset/*", 4):
        with tarfile.open(path) as archive:
            expected = [(m.name, archive.extractfile(m).read()) for m in archive if m.isreg()]
        samples = [(sample.pop("__key__").decode(), sample) for sample in pipeline.read_tar(path)]
        assert sorted(
            (f"{key}.{suffix}", own[suffix]) for key, own in samples for suffix in own
        ) == sorted(expected)


def test_every_sound_equals_the_wave_modules(data):
    for path in files(data, "wav/**/*.wav", 109):
        with wave.open(str(path)) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(2**15)
            expected = [samples.reshape(-1, file.getnchannels()), np.int32(file.getframerate())]
        assert_same(audio.decode_wav(path.read_bytes()), expected)


def test_every_other_picture_equals_pillows(data):
    for path in files(data, "images/[bgw]*/*", 20):
        for channels, mode in ((3, "RGB"), (4, "RGBA")):
            assert_same(
                [io.decode_image(path.read_bytes(), channels)],
                [pillow_pixels(path.read_bytes(), mode)],
            )


def test_orientations_and_palettes_equal_pillows(data):
    for path in [*files(data, "images/exif/*", 8), data / "images/png/exif2c08.png"]:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))
        assert_same([io.decode_image(path.read_bytes(), apply_exif_orientation=True)], [expected])
    for path in [
        *files(data, "images/png/*3p*.png", 20),
        *files(data, "images/bmp/bmp_[48]*.bmp", 2),
    ]:
        expected = np.asarray(Image.open(path))[..., None]
        assert_same([io.decode_image(path.read_bytes(), raw_indices=True)], [expected])
