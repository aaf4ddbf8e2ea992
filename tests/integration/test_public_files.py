"""Real files read as Pillow and TensorFlow read them."""

import itertools

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, TFRecordDataset, image, io
from tests.helpers import Failure, assert_same, picture, pillow_pixels, rows_of


def reference(read, argument):
    try:
        return read(argument)
    except Exception:
        return Failure("DataError")


def test_every_jpeg_equals_pillows_whole_and_cropped(data, cpu_variant):
    paths = [path for path in sorted(data.rglob("*")) if path.suffix.lower() in (".jpg", ".jpeg")]
    assert len(paths) > 700
    expected = [reference(pillow_pixels, path.read_bytes()) for path in paths]

    def decode(path):
        return io.decode_image(io.read_file(path), 3)

    def crop(x):
        return image.random_resized_crop(x, 96, method="nearest")

    files = Dataset.from_tensor_slices(paths).with_options(pipeline.Options(seed=0))
    assert_same(rows_of(files.map(decode)), expected)
    pixels = Dataset.range(len(paths)).with_options(pipeline.Options(seed=0))
    assert_same(
        rows_of(files.map(lambda path: crop(decode(path)))),
        rows_of(
            pixels.map(
                lambda i: crop(
                    expected[i] if not isinstance(expected[i], Failure) else decode(paths[i])
                )
            )
        ),
    )


@pytest.mark.parametrize("channels", [0, 1, 3, 4])
def test_every_png_equals_tensorflows(data, tf, channels):
    paths = sorted((data / "images/png").rglob("*.png"))
    assert len(paths) > 20
    for path in paths:
        contents = path.read_bytes()
        expected = reference(lambda c: tf.io.decode_png(c, channels).numpy(), contents)
        if channels == 4 and contents[24] < 8 and not isinstance(expected, Failure):
            # Below 8 bits TensorFlow's opaque alpha is 1, 3 or 15.
            expected[..., 3] = pillow_pixels(contents, "RGBA")[..., 3]
        assert_same(
            [path.name, reference(lambda c: io.decode_png(c, channels), contents)],
            [path.name, expected],
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"ratio": 2},
        {"ratio": 8},
        {"channels": 1},
        {"fancy_upscaling": False},
        {"dct_method": "INTEGER_FAST"},
    ],
)
def test_jpeg_settings_equal_tensorflows(data, tf, settings):
    for path in sorted((data / "photos").iterdir())[:12]:
        expected = tf.io.decode_jpeg(
            path.read_bytes(), **({"dct_method": "INTEGER_ACCURATE"} | settings)
        )
        assert_same([io.decode_jpeg(path.read_bytes(), **settings)], [expected.numpy()])


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("keep_aspect", [False, True])
def test_resize_equals_tensorflows(tf, method, keep_aspect):
    sizes = [(9, 13), (40, 31), (97, 120)]
    for before, after, dtype in itertools.product(sizes, sizes, [np.uint8, np.float32, np.int32]):
        x = picture(*before).astype(dtype)
        expected = tf.image.resize(x, after, method, keep_aspect).numpy()
        assert_same([image.resize(x, after, method, keep_aspect)], [expected])


def test_every_tfrecord_file_and_its_examples_equal_tensorflows(data, tf):
    kinds = {
        "bytes_list": (bytes, tf.string),
        "float_list": (np.float32, tf.float32),
        "int64_list": (np.int64, tf.int64),
    }
    files = examples = 0
    for path in sorted(path for path in (data / "tfrecord").rglob("*") if path.is_file()):
        compression = "GZIP" if path.read_bytes()[:2] == b"\x1f\x8b" else ""
        records = reference(
            lambda p, c=compression: list(tf.data.TFRecordDataset(p, c).as_numpy_iterator()),
            str(path),
        )
        if isinstance(records, Failure):
            assert "DataError" in rows_of(TFRecordDataset(path))
            continue
        assert list(TFRecordDataset(path)) == records
        files += 1
        for record in records[:20]:
            message = reference(tf.train.Example.FromString, record)
            found = {} if isinstance(message, Failure) else message.features.feature
            dtypes = {
                name: kinds[f.WhichOneof("kind")]
                for name, f in found.items()
                if f.WhichOneof("kind")
            }
            if dtypes:
                theirs = tf.io.parse_single_example(
                    record, {k: tf.io.VarLenFeature(v[1]) for k, v in dtypes.items()}
                )
                ours = io.parse_single_example(
                    record, {k: io.VarLenFeature(v[0]) for k, v in dtypes.items()}
                )
                assert_same(
                    [ours], [{name: value.values.numpy() for name, value in theirs.items()}]
                )
                examples += 1
    assert files >= 5
    assert examples >= 30
