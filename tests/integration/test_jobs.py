"""Runs each of examples/jobs, and checks it against TensorFlow or plain Python."""

import collections
import csv
import json
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from PIL import Image

import pipeline
from pipeline import io
from tests.helpers import ROOT, assert_same, counting_python, in_any_order, pillow_pixels
from tests.integration.prepared import loaded, prepare, tfds

F = tfds.features


@pytest.fixture
def job(monkeypatch, capsys):
    """Runs one as a script, which must compile whole, and returns its names."""

    def run(name, *arguments, in_python=0):
        pipeline.random.set_seed(0)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(ROOT / f"examples/jobs/{name}.py"), run_name="__main__")
        assert capsys.readouterr().out.count("  Python") == in_python, names["dataset"].explain()
        return SimpleNamespace(
            **runpy.run_path(str(ROOT / f"examples/jobs/{name}.py")), dataset=names["dataset"]
        )

    return run


def natively(dataset):
    with counting_python() as calls:
        rows = list(dataset)
    assert not calls
    return rows


@pytest.fixture(scope="module")
def photos(data, tmp_path_factory):
    paths = sorted((data / "photos").iterdir())[:40]
    features = F.FeaturesDict(
        {"image": F.Image(encoding_format="jpeg"), "label": F.ClassLabel(num_classes=2)}
    )
    examples = [{"image": path, "label": at % 2} for at, path in enumerate(paths)]
    splits = {"train": examples, "validation": examples[:6]}
    return prepare(
        tmp_path_factory.mktemp("tfds"),
        "photos",
        features,
        splits,
        supervised_keys=("image", "label"),
    )


@pytest.fixture(scope="module")
def sentences(data):
    with (data / "csv/sst_binary_test.csv").open(newline="") as file:
        return [(row["sentence"], int(row["label"])) for row in csv.DictReader(file)][:400]


def test_image_classification(job, data, tf):
    folder = data / "classification/sign_digits"
    example = job("image_classification", folder)
    assert [x.shape for x, _ in natively(example.dataset)] == [(128, 180, 180, 3)] * 3 + [
        (16, 180, 180, 3)
    ]
    files = pipeline.image_folder(folder).split([0.8, 0.2])[1]
    expected = [
        (tf.image.resize(pillow_pixels(file), (180, 180)).numpy(), label) for file, label in files
    ]
    assert_same(example.load(folder, "validation").unbatch(), expected)


def test_imagenet(job, photos, tf):
    example = job("imagenet", photos.data_dir)
    assert [(x.shape, x.dtype) for x, _ in natively(example.dataset.take(2))] == [
        ((32, 224, 224, 3), "f4")
    ] * 2
    ((ours, labels),) = natively(example.load(photos.data_dir, "validation"))
    theirs = loaded(photos, "validation", decoders={"image": tfds.decode.SkipDecoding()})
    assert labels.tolist() == [row["label"] for row in theirs]
    for x, row in zip(ours, theirs):
        whole = tf.io.decode_jpeg(row["image"], 3, dct_method="INTEGER_ACCURATE").numpy()
        side = int(0.875 * min(whole.shape[:2]))
        top, left = ((size - side + 1) // 2 for size in whole.shape[:2])
        resized = tf.image.resize(
            whole[top : top + side, left : left + side], (224, 224), "bicubic"
        )
        np.testing.assert_allclose(x, (resized.numpy() - example.MEAN) / example.STD, atol=1e-4)


@pytest.mark.parametrize("mix", ["cut", "up"])
def test_cifar_mixes(job, mix, tmp_path):
    # Each picture is filled with its label, so a mix's mean is its label's too.
    (tmp_path / "data.bin").write_bytes(b"".join(bytes([at % 10]) * 3073 for at in range(200)))
    x, y = map(np.concatenate, zip(*natively(job("cifar_mixes", tmp_path / "*.bin", mix).dataset)))
    np.testing.assert_allclose(x.mean(axis=(1, 2, 3)) * 255, y @ np.arange(10), atol=1e-3)
    assert len(y) == 200
    assert (y.max(axis=1) < 1).mean() > 0.5


def test_segmentation(job, data, tmp_path, tf):
    expected = []
    for path in sorted((data / "photos").iterdir())[:20]:
        pixels = pillow_pixels(path.read_bytes())
        mask = Image.fromarray(classes := pixels[..., 0] // 100 + 1)
        mask.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
        mask.save(tmp_path / f"{path.stem}.png")
        (tmp_path / f"{path.stem}.jpg").symlink_to(path)
        resized = tf.image.resize(classes[..., None], (160, 160), "nearest") - 1
        expected.append(
            (tf.image.resize(pixels, (160, 160)).numpy() / np.float32(255), resized.numpy())
        )
    rows = set(
        in_any_order(
            natively(job("segmentation", tmp_path / "*.jpg", tmp_path / "*.png").dataset.unbatch())
        )
    )
    kept, flipped = (
        set(in_any_order(expected)),
        set(in_any_order((x[:, ::-1], y[:, ::-1]) for x, y in expected)),
    )
    assert len(rows) == 20 and rows <= kept | flipped and rows & kept and rows & flipped


def test_detection(job, data):
    example = job("detection", data / "detection/bccd")
    _, boxes, classes = example.annotations(data / "detection/bccd")
    has_area = [(listed[:, 2:] > listed[:, :2]).all(axis=1) for listed in boxes]
    found = []
    for photos, corners, kinds, targets in natively(example.dataset):
        assert photos.shape[1] % 128 == photos.shape[2] % 128 == 0
        assert corners.min() >= 0 and (corners[..., 2:] <= photos.shape[2:0:-1]).all()
        assert_same([targets], [example.with_targets(photos, corners, kinds)[3]])
        assert (targets >= 0).any()
        found += [own[own >= 0].tolist() for own in kinds]
    assert sorted(found) == sorted(own[kept].tolist() for own, kept in zip(classes, has_area))


def test_a_box_around_a_whole_photo_stays_around_it(job, data, tmp_path):
    example = job("detection", data / "detection/bccd")
    Image.new("RGB", (64, 48), "white").save(path := tmp_path / "white.png")
    whole = (str(path), np.float32([[0, 0, 64, 48]]), np.int64([0]))
    for photo, boxes, _ in pipeline.Dataset.from_tensors(whole).repeat(8).map(example.prepare):
        drawn = photo[..., 0] > 0
        assert boxes.tolist() == [[0, 0, drawn[0].sum(), drawn[:, 0].sum()]]


def test_translation(job, sentences, tmp_path):
    pairs = [{"en": text, "de": text.upper()[::2]} for text, _ in sentences]
    folder = prepare(tmp_path, "pairs", F.Translation(["de", "en"]), {"train": pairs}).data_dir
    lengths = [(len(pair["de"].split()), len(pair["en"].split())) for pair in pairs]
    example = job("translation", folder)
    for batch in natively(example.dataset.take(3)):
        assert batch["inputs"].shape == batch["targets_positions"].shape == (16, 64)
        sides = [batch[f"{side}_segment_ids"] for side in ("inputs", "targets")]
        for row in zip(*sides):
            assert set(zip(*(np.bincount(side)[1:] - 1 for side in row), strict=True)) <= set(
                lengths
            )
    buckets = natively(example.load(folder, "buckets"))
    assert {batch["inputs"].shape[1] for batch in buckets} == {8, 16, 63}
    found = [
        pair
        for b in buckets
        for pair in zip(*((b[s] > 1).sum(axis=1) for s in ("inputs", "targets")))
    ]
    assert sorted(found) == sorted(lengths)


def test_text_classification(job, sentences, tmp_path, tf):
    for at, (text, label) in enumerate([*sentences, ("not wanted", 2)]):
        (folder := tmp_path / ["neg", "pos", "unsup"][label]).mkdir(exist_ok=True)
        (folder / f"{at}.txt").write_text(text.title().replace(" , ", "<br />"))
    rows = natively(job("text_classification", tmp_path).dataset.unbatch())
    texts, labels = zip(
        *pipeline.text_folder(tmp_path, classes=["neg", "pos"]).split([0.8, 0.2])[0]
    )
    bare = tf.strings.regex_replace(
        tf.strings.regex_replace(tf.strings.lower(texts), "<br />", " "), "[[:punct:]]", ""
    )
    words = tf.strings.split(bare).to_list()
    counts = collections.Counter(word for own in words for word in own)
    ids = {word: 2 + at for at, word in enumerate(sorted(counts, key=lambda w: (-counts[w], w)))}
    expected = [np.int64([*map(ids.get, own), *[0] * (500 - len(own))]) for own in words]
    assert in_any_order(rows) == in_any_order(zip(expected, labels))


def test_tabular(job, data, tmp_path, tf):
    names = runpy.run_path(str(ROOT / "examples/jobs/tabular.py"))["NAMES"]
    numeric = [names[at] for at in (0, 2, 4, 10, 11, 12)]
    wanted = {
        n: io.FixedLenFeature([], *((np.int64,) if n in numeric else (bytes, "?"))) for n in names
    }
    records = pipeline.TFRecordDataset(data / "tfrecord/ydf/adult_train.recordio.gz").take(3000)
    rows = records.map(lambda record: io.parse_single_example(record, wanted))
    lines = (b", ".join(v if type(v) is bytes else b"%d" % v for v in row.values()) for row in rows)
    (path := tmp_path / "adult.data").write_bytes(b"\n".join(lines) + b"\n\n")
    features, labels, weights = natively(job("tabular", path).dataset.rebatch(3000))[0]
    path.write_bytes(path.read_bytes()[:-1])
    ((theirs, income),) = tf.data.experimental.make_csv_dataset(
        str(path),
        3000,
        names,
        label_name="income",
        header=False,
        na_value=" ?",
        num_epochs=1,
        shuffle=False,
    ).as_numpy_iterator()
    assert sorted(zip(weights, features["age"], labels)) == sorted(
        zip(theirs["fnlwgt"], theirs["age"], income == b" >50K")
    )
    assert (features["workclass"] == 0).sum() == (theirs["workclass"] == b"").sum() > 0
    assert sorted(np.bincount(features["race"])[2:]) == sorted(
        collections.Counter(theirs["race"]).values()
    )


def test_time_series(job, data, tf):
    example = job("time_series", data / "csv/taxis.csv", "fare", "tip")
    series = np.loadtxt(data / "csv/taxis.csv", delimiter=",", skiprows=1, usecols=(4, 5))
    series = ((series - series.mean(axis=0)) / series.std(axis=0)).astype(np.float32)
    windows = tf.data.Dataset.from_tensor_slices(series).window(15, 1, drop_remainder=True)
    expected = [
        (w[:12], w[12:])
        for w in next(windows.flat_map(lambda w: w.batch(15)).batch(9999).as_numpy_iterator())
    ]
    assert_same(natively(example.in_order(series)), expected)
    assert in_any_order(natively(example.dataset.unbatch())) == in_any_order(expected)


def test_keyword_spotting(job, data, tf):
    example = job("keyword_spotting", data / "wav/fsdd")
    assert [x.shape for x, _ in natively(example.dataset)] == [(64, 124, 129, 1), (44, 124, 129, 1)]
    clips = pipeline.audio_folder(data / "wav/fsdd")
    for (wav, _), (ours, _) in zip(clips, natively(clips.map(example.spectrogram)), strict=True):
        theirs = abs(
            tf.signal.stft(tf.audio.decode_wav(wav, 1, 16_000).audio[:, 0], 255, 128)
        ).numpy()
        np.testing.assert_allclose(ours[..., 0], theirs, atol=2e-6 * theirs.max())


def test_cats_and_dogs(job, photos, tf):
    x, y = map(np.concatenate, zip(*natively(job("cats_and_dogs", photos.data_dir).dataset)))
    assert (x.shape, x.dtype, y.sum()) == ((40, 224, 224, 3), "f4", 20)
    assert 0 <= x.min() < x.max() <= 1
    # The augmentations are even-handed, so they move a picture's mean only a little.
    means = [
        tf.image.resize(row["image"], (224, 224)).numpy().mean() / 255
        for row in loaded(photos, "train")
    ]
    assert abs(x.mean() - np.mean(means)) < 0.06


def test_language_model(job, data, tmp_path):
    questions = [
        row["question"].decode() for row in pipeline.read_jsonl(data / "jsonl/gsm8k_test.jsonl")
    ]
    speeches = [
        text[:400] for text in (data / "text/tinyshakespeare.txt").read_text().split("\n\n")[:999]
    ]
    words = [
        "<end>",
        "?",
        *sorted({word for text in questions + speeches for word in text.split()} - {"?"}),
    ]
    recipe = tokenizers.Tokenizer(
        tokenizers.models.WordLevel(dict(zip(words, range(10**6))), unk_token="?")
    )
    recipe.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    recipe.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in questions))
    pq.write_table(pa.table({"text": speeches}), tmp_path / "b.parquet")
    np.save(tmp_path / "c.npy", np.full(10_000, len(words), np.uint16))
    paths = [tmp_path / name for name in ("tokenizer.json", "a.jsonl", "b.parquet", "c.npy")]
    batches = list(job("language_model", *paths, in_python=2).dataset.take(60))
    assert {batch["segment_ids"].shape for batch in batches} == {(8, 256)}
    ids = np.concatenate([batch["tokens"].ravel() for batch in batches])
    texts = [
        " ".join([*words, "<mapped>"][at] for at in own[:-1])
        for own in np.split(ids, (ids == 0).nonzero()[0] + 1)[:-1]
    ]
    sources = [
        {" ".join(text.split()) for text in own}
        for own in (questions, speeches, ["<mapped> " * 255])
    ]
    counts = [sum(text in source for text in texts) for source in sources]
    assert sum(counts) == len(texts)
    np.testing.assert_allclose(np.divide(counts, len(texts)), [0.5, 0.3, 0.2], atol=0.07)
