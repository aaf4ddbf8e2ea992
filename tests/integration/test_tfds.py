from io import BytesIO

import numpy as np
import pytest

import pipeline
from bench.webserver import Server
from pipeline import DataError, read_tfds
from tests.helpers import (
    assert_same,
    counting_python,
    encoded,
    is_native,
    picture,
    pull,
    resumed,
    run_script,
)
from tests.integration.prepared import loaded, prepare, tfds

F = tfds.features
COMPILED = {
    "image": (F.Image(), lambda i: picture(5 + i, 7, i)),
    "mask": (
        F.Image(shape=(4, 3, 1), dtype=np.uint16),
        lambda i: np.full((4, 3, 1), 999 * i, "u2"),
    ),
    "depth": (
        F.Image(shape=(2, 3, 1), dtype=np.float32),
        lambda i: np.full((2, 3, 1), i / 7, "f4"),
    ),
    "label": (F.ClassLabel(names=["cat", "naïve dog"]), lambda i: i % 2),
    "text": (F.Text(), lambda i: "é" * i),
    "id": (np.int32, lambda i: -i),
    "huge": (F.Scalar(np.uint64), lambda i: 2**63 + i),
    "real": (F.Scalar(np.float64), lambda i: i / 3),
    "flags": (F.Sequence(np.bool_, length=2), lambda i: [True, i > 1]),
    "pairs": (
        F.Tensor(shape=(2, None), dtype=np.float32),
        lambda i: np.ones((2, i + 1), "f4").cumsum(1),
    ),
    "raw": (
        F.Tensor(shape=(None, None), dtype=np.float64, encoding="bytes"),
        lambda i: np.eye(i + 1, 2) / 3,
    ),
    "maybe": (F.Tensor(shape=(), dtype=np.int32, optional=True), lambda i: i or None),
    "sound": (F.Audio(sample_rate=8000), lambda i: np.arange(i + 1)),
    "pair": (F.Translation(["en", "de"]), lambda i: {"en": "one", "de": "eins"}),
    "pairs/many": (
        F.TranslationVariableLanguages(["en", "de"]),
        lambda i: {"en": ["a", "b"], "de": "c"},
    ),
    "frames": (
        F.Video(shape=(None, 4, 4, 3)),
        lambda i: [BytesIO(encoded(picture(4, 4, at), "PNG")) for at in range(i + 1)],
    ),
    "objects": (
        F.Sequence({"box": F.BBoxFeature(), "kind": F.ClassLabel(num_classes=9), "name": F.Text()}),
        lambda i: [
            {"box": F.BBox(0.0, 0.25, 0.5, 1.0), "kind": at, "name": "x"} for at in range(i)
        ],
    ),
}
IN_PYTHON = {
    "packed": (
        F.Tensor(shape=(None, 2), dtype=np.int16, encoding="zlib"),
        lambda i: np.eye(i + 1, 2, dtype="i2"),
    ),
    "nested": (
        F.Sequence(F.Sequence(np.int64)),
        lambda i: [list(range(at)) for at in range(i + 1)],
    ),
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("tensorflow_datasets")


@pytest.fixture(scope="module")
def everything(home):
    kinds = COMPILED | IN_PYTHON
    features = F.FeaturesDict({name: feature for name, (feature, _) in kinds.items()})
    examples = [{name: make(i) for name, (_, make) in kinds.items()} for i in range(5)]
    return prepare(
        home, "everything", features, {"train": examples}, supervised_keys=("image", "label")
    )


@pytest.fixture(scope="module")
def numbers(home):
    splits = {"train": [{"n": n} for n in range(703)], "test": [{"n": -n} for n in range(1, 41)]}
    return prepare(home, "numbers", F.FeaturesDict({"n": np.int64}), splits, shards=20)


def test_features_are_decoded_as_tfds_decodes_them(everything):
    dataset, expected = read_tfds(everything.data_dir), loaded(everything, "train")
    for ours, theirs in zip(dataset, expected, strict=True):
        assert [row.tolist() for row in ours.pop("nested")] == theirs.pop("nested").to_list()
        assert_same([ours], [theirs])
    with counting_python() as calls:
        rows = list(read_tfds(everything.data_dir, columns=list(COMPILED)))
    assert not calls
    assert_same(rows, [{name: row[name] for name in COMPILED} for row in expected])


def test_as_supervised_and_skip_decoding(everything):
    pairs = read_tfds(everything.data_dir, as_supervised=True)
    assert_same(pairs, loaded(everything, "train", as_supervised=True))
    assert is_native(pairs)
    assert pairs.batch(2).class_names == ["cat", "naïve dog"]
    skipping = {"image": tfds.decode.SkipDecoding()}
    assert_same(
        read_tfds(everything.data_dir, as_supervised=True, skip_decoding=["image"]),
        loaded(everything, "train", as_supervised=True, decoders=skipping),
    )


@pytest.mark.parametrize(
    "split",
    [
        "train",
        "test",
        "all",
        "train[:80%]",
        "train[50%:]",
        "train[-12.5%:]",
        "train[100:-7]",
        "train[1_0:2_0]",
        "train[3shard]",
        "train[:2shard]",
        "train[-2shard:]",
        "train[:3] + test[10%:20%]",
    ],
)
def test_a_split_has_tfds_examples_in_its_order(split, numbers):
    dataset, expected = read_tfds(numbers.data_dir, split), loaded(numbers, split)
    assert list(dataset) == expected
    assert len(dataset) == len(expected)


def test_shards_are_even_and_resume(numbers):
    shares = [
        read_tfds(numbers.data_dir, "train[10:]", shard=(i, 4), shuffle_files=True)
        for i in range(4)
    ]
    assert sorted(map(len, shares)) == [173, 173, 173, 174]
    whole = sorted(row["n"] for row in loaded(numbers, "train[10:]"))
    assert sorted(row["n"] for share in shares for row in share) == whole
    for position in (1, 20, 100):
        pull(saving := iter(shares[1]), position)
        assert list(resumed(shares[1], saving.state_dict())) == list(saving)


def test_a_name_finds_the_default_config_and_the_newest_version(home, monkeypatch):
    for version in ("1.9.0", "1.10.0"):
        rows = {"train": [{"v": version}] * 40}
        builder = prepare(
            home,
            "named",
            F.FeaturesDict({"v": F.Text()}),
            rows,
            version=version,
            configs=["b", "a"],
            disable_shuffling=True,
        )
    assert list(read_tfds(home / "named")) == loaded(builder, "train")
    monkeypatch.setenv("TFDS_DATA_DIR", str(home))
    for name, version in (
        ("named", b"1.10.0"),
        ("named/a", b"1.10.0"),
        ("named/a:1.9.0", b"1.9.0"),
    ):
        assert next(iter(read_tfds(name))) == {"v": version}
    with pytest.raises(FileNotFoundError, match=f"Nothing is downloaded.*{home}/mnist"):
        read_tfds("mnist")


def test_it_needs_no_tensorflow_and_reads_from_a_url(everything, home):
    script = """
        import sys, pipeline
        rows = list(pipeline.read_tfds(sys.argv[1]))
        print(len(rows), [module for module in sys.modules if "tensorflow" in module])
    """
    with Server(home) as server:
        assert run_script(script, f"{server.url}/everything") == (0, "5 []\n", "")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"split": "validation"}, r"'validation' is not one of \['train', 'test'\]"),
        ({"split": "train[:999]"}, "only 703"),
        ({"split": "train[5]"}, "write a slice"),
        ({"split": "train[5:5]"}, "no examples"),
        ({"as_supervised": True}, "supervised keys"),
        ({"columns": ["m"]}, "no feature 'm'"),
        ({"skip_decoding": ["n"]}, "the images are"),
    ],
)
def test_a_bad_argument_is_named(arguments, said, numbers):
    with pytest.raises(ValueError, match=said):
        read_tfds(numbers.data_dir, **arguments)


def test_a_shard_that_lost_records_is_an_error(tmp_path):
    builder = prepare(tmp_path, "cut", F.FeaturesDict({"n": np.int64}), {"train": [{"n": 1}] * 6})
    pipeline.io.TFRecordWriter(next(builder.data_path.glob("*-00001-of-*"))).close()
    with pytest.raises(DataError, match=r"fewer records.*00001-of-00003"):
        list(read_tfds(tmp_path / "cut"))
