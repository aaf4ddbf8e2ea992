"""Readers, parsers, string ops and sound ops against TensorFlow's own."""

import gzip

import numpy as np
import pytest

import pipeline
from pipeline import audio, io, strings
from tests.helpers import assert_same

TEXTS = np.array(
    ["", " a  b\t", "a,b,,c,", "Straße ÉÎ", "<br />x", "aab.aab", "1.5", "\n", "a\nb"], object
)


def plain(tensors, tf):
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), tensors)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tensorflow_reads_what_we_write(compression, tf, tmp_path):
    row = {
        "n": [0, -1, 2**63 - 1, *range(0, 10**6, 9999)],
        "x": np.float32([0.1]),
        "s": ["é", ""],
        "e": np.int8([]),
    }
    with io.TFRecordWriter(tmp_path / "data", tf.io.TFRecordOptions(compression)) as writer:
        writer.write(io.encode_example(row))
        writer.flush()
        writer.write(io.encode_sequence_example({"id": 7}, {"steps": [[1.0], [2.0, 3.0]]}))
    example, sequence = tf.data.TFRecordDataset(
        str(tmp_path / "data"), compression
    ).as_numpy_iterator()
    found = tf.train.Example.FromString(example).features.feature
    assert list(found["n"].int64_list.value) == row["n"]
    assert list(found["x"].float_list.value) == list(row["x"])
    assert list(found["s"].bytes_list.value) == ["é".encode(), b""]
    assert found["e"].WhichOneof("kind") == "int64_list"
    message = tf.train.SequenceExample.FromString(sequence)
    assert [
        list(f.float_list.value) for f in message.feature_lists.feature_list["steps"].feature
    ] == [[1], [2, 3]]
    assert list(message.context.feature["id"].int64_list.value) == [7]


def test_batches_of_census_examples(data, tf):
    def features(module, text):
        return {
            "age": module.FixedLenFeature([], np.int64),
            "workclass": module.FixedLenFeature([1], text, ["?"]),
            "occupation": module.FixedLenSequenceFeature([], text, True, "none"),
            "absent": module.FixedLenSequenceFeature([2], np.float32, True),
        }

    path = str(data / "tfrecord/ydf/adult_train.recordio.gz")
    theirs = tf.data.TFRecordDataset(path, "GZIP").batch(999)
    theirs = theirs.map(lambda batch: tf.io.parse_example(batch, features(tf.io, tf.string)))
    wanted = features(io, bytes)
    ours = (
        pipeline.TFRecordDataset(path).batch(999).map(lambda batch: io.parse_example(batch, wanted))
    )
    assert_same(ours, theirs.as_numpy_iterator())


def test_public_sequence_examples(data, tf):
    records = list(pipeline.TFRecordDataset(data / "tfrecord/torchdata/sequence_example.tfrecord"))
    message = tf.train.SequenceExample.FromString(records[0])

    def described(feature, kind, text):
        values = getattr(feature, name := feature.WhichOneof("kind")).value
        return kind(
            [len(values)],
            {"bytes_list": text, "float_list": np.float32, "int64_list": np.int64}[name],
        )

    def features(module, text):
        lists = message.feature_lists.feature_list.items()
        return (
            {
                k: described(f, module.FixedLenFeature, text)
                for k, f in message.context.feature.items()
            },
            {k: described(f.feature[0], module.FixedLenSequenceFeature, text) for k, f in lists},
        )

    ours, theirs = features(io, bytes), features(tf.io, tf.string)
    assert len(ours[1]) > 1
    assert_same(
        [io.parse_single_sequence_example(record, *ours) for record in records],
        [plain(tf.io.parse_single_sequence_example(record, *theirs), tf) for record in records],
    )
    assert_same(
        [io.parse_sequence_example(records, *ours)],
        [plain(tf.io.parse_sequence_example(records, *theirs), tf)],
    )


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefd", object])
def test_tensors_go_both_ways(dtype, tf):
    flat = (
        np.array([b"", b"a", b"b"] * 2, object)
        if dtype is object
        else np.arange(-2, 4).astype(dtype)
    )
    for array in (flat.reshape(2, 3), flat[0:1].reshape(()), flat[:0]):
        assert io.serialize_tensor(array) == tf.io.serialize_tensor(array).numpy()
    for proto in (tf.make_tensor_proto(flat[:1]), tf.make_tensor_proto(flat[:2], shape=[2, 3])):
        record = proto.SerializeToString()
        assert_same(
            [io.parse_tensor(record, dtype)],
            [tf.io.parse_tensor(record, tf.as_dtype(flat.dtype)).numpy()],
        )


def test_decode_raw(tf):
    records = np.array([bytes(range(8)), bytes(range(100, 108))], object)
    for arguments in ((np.int16,), (np.float32, False), (np.uint8, True, 11), (np.int32, True, 4)):
        assert_same(
            [io.decode_raw(records, *arguments)], [tf.io.decode_raw(records, *arguments).numpy()]
        )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("strip", ()), ("lower", ()), ("upper", ()), ("lower", ("utf-8",)), ("upper", ("utf-8",)),
        ("length", ()), ("length", ("UTF8_CHAR",)), ("reduce_join", (0, True, "-")),
        ("regex_replace", (r"[[:punct:]]|\s+", "_")), ("regex_replace", (r"(a+)(b)", r"\2\1")),
        ("regex_replace", ("^a|$", "!")), ("regex_replace", (r"\pL", "")),
        ("regex_replace", ("x*", "-")),
        ("regex_replace", (r"(a)\B", r"[\1]", False)), ("regex_replace", ("(?i)b|É", "", False)),
        ("regex_full_match", (".*",)), ("regex_full_match", (r"(?s)a.b|\d",)),
    ],
)  # fmt: skip
def test_string_ops(name, arguments, tf):
    expected = getattr(tf.strings, name)(TEXTS, *arguments).numpy()
    assert_same([getattr(strings, name)(TEXTS, *arguments)], [expected])


def test_split_join_and_to_number(tf):
    for arguments in ((), (",",), (",", 1), ("aa",)):
        expected = tf.strings.split(TEXTS, *arguments).to_list()
        assert [parts.tolist() for parts in strings.split(TEXTS, *arguments)] == expected
    assert_same([strings.join([TEXTS, "x"], "/")], [tf.strings.join([TEXTS, "x"], "/").numpy()])
    numbers = [" 1 ", "-0.1", "1e-46", "3.4e39", "nan", "16777217", "0x10"]
    for dtype in (np.float32, np.float64):
        assert_same(
            [strings.to_number(numbers, dtype)], [tf.strings.to_number(numbers, dtype).numpy()]
        )


def test_hashes_and_vocabularies(tf, data):
    texts = np.array([np.random.default_rng(size).bytes(size) for size in range(300)], object)
    assert_same(
        [strings.to_hash_bucket_fast(texts, 2**63 - 1)],
        [tf.strings.to_hash_bucket_fast(texts, 2**63 - 1).numpy()],
    )
    tokens = list(pipeline.TextLineDataset(data / "text/sst2_vocab.txt"))
    words = (data / "text/tinyshakespeare.txt").read_bytes().split()[:5000]
    known = tf.lookup.KeyValueTensorInitializer(tokens, np.arange(len(tokens)))
    expected = tf.lookup.StaticVocabularyTable(known, 50).lookup(tf.constant(words)).numpy()
    assert_same([strings.Vocabulary(tokens, oov_buckets=50).lookup(words)], [expected])


def test_line_fixed_length_and_csv_readers(data, tf, tmp_path):
    (tmp_path / "text.gz").write_bytes(gzip.compress(b"a\r\n\nb"))
    texts, sound = sorted(map(str, (data / "text").glob("*.txt"))), str(data / "wav/meow_16k.wav")
    columns = [np.int32, np.int64([0]), "?", np.float32([-1]), "none"]
    chosen = {"header": True, "select_cols": [0, 1, 2, 3, 11]}
    for name, arguments, keywords in (
        ("TextLineDataset", [texts], {"num_parallel_reads": 2}),
        ("TextLineDataset", [str(tmp_path / "text.gz"), "GZIP"], {}),
        ("FixedLengthRecordDataset", [sound, 100, 44, 2], {}),
        ("CsvDataset", [str(data / "csv/titanic.csv"), columns], chosen),
    ):
        ours = getattr(pipeline, name)(*arguments, **keywords)
        if name == "CsvDataset":
            arguments[1] = [tf.int32, *map(tf.constant, columns[1:])]
        theirs = getattr(tf.data, name, None) or getattr(tf.data.experimental, name)
        assert_same(
            ours.batch(5000), theirs(*arguments, **keywords).batch(5000).as_numpy_iterator()
        )


def test_sound_ops(data, tf):
    contents = (data / "wav/meow_16k.wav").read_bytes()
    for wanted in ((), (2, 200_000), (1, 5)):
        assert_same(
            audio.decode_wav(contents, *wanted),
            plain(tuple(tf.audio.decode_wav(contents, *wanted)), tf),
        )
    sound = audio.decode_wav(contents).audio[20_000:30_001, 0]
    for arguments, keywords in (
        ((255, 128), {}),
        ((400, 160, 400), {"pad_end": True}),
        ((1, 3, 2), {"window_fn": None}),
    ):
        ours, theirs = (
            audio.stft(sound, *arguments, **keywords),
            tf.signal.stft(sound, *arguments, **keywords).numpy(),
        )
        np.testing.assert_allclose(ours, theirs, atol=2e-6 * abs(theirs).max(), strict=True)
    for name, size in zip(["hann_window", "hamming_window"] * 3, [1, 1, 6, 6, 7, 7]):
        np.testing.assert_allclose(
            getattr(audio, name)(size), getattr(tf.signal, name)(size), atol=1e-6
        )
    weights = tf.signal.linear_to_mel_weight_matrix(80, 257, 16_000, 0, 8000, tf.float64).numpy()
    np.testing.assert_allclose(
        audio.linear_to_mel_weight_matrix(80, 257, 16_000, 0, 8000), weights, atol=1e-6
    )
    expected = abs(tf.signal.stft(sound, 400, 160).numpy()) ** 2 @ weights
    np.testing.assert_allclose(
        audio.mel_spectrogram(sound, 16_000, 400, 160), expected, atol=1e-5 * expected.max()
    )
