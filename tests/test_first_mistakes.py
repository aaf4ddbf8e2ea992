"""What a newcomer writes first either works, or says what to write."""

import pickle
import warnings

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, image, io, strings
from tests.helpers import as_python, assert_same, natively, picture

WORDS = Dataset.from_tensor_slices(["cat", "dog"])
PICTURES = Dataset.from_tensors(picture(20, 30))


@pytest.mark.parametrize("op", [image.rand_augment, image.invert])
@pytest.mark.parametrize("wrap", [lambda function: function, as_python])
def test_a_pixel_op_refuses_floats_that_go_up_to_255(op, wrap):
    with pytest.raises(ValueError, match="floats from 0 to 1"):
        list(PICTURES.map(wrap(lambda x: op(image.random_resized_crop(x, 8)[:, ::-1]))))
    with warnings.catch_warnings(action="error"):
        list(PICTURES.map(wrap(lambda x: op(image.random_resized_crop(x, 8) / 255))))
        list(PICTURES.map(wrap(lambda x: op(image.resize(x / np.float32(255), (8, 8))))))


@pytest.mark.parametrize("dtype", ["M8[s]", "M8[D]", "m8[ns]"])
@pytest.mark.parametrize("shape", [(6,), (2, 3)])
def test_times_compile_as_counts(dtype, shape):
    times = np.array([0, -5, 86_400, 7, 10**6, "NaT"], object).astype(dtype).reshape(shape)
    rows = Dataset.from_tensor_slices(times)
    counts = rows.map(lambda time: time.astype(np.int64) % 24)
    assert_same(natively(counts), times.astype(np.int64) % 24)
    assert "`.astype(np.int64)`" in rows.map(lambda time: time.argmax()).explain()


@pytest.mark.parametrize("others", [{"unknown": "a"}, {"oov_buckets": 1}, {"oov_buckets": 9}])
def test_one_word_gets_the_same_id_in_python(others):
    vocabulary, words = strings.Vocabulary(["b", "a", "é"], **others), ["a", "é", b"b", "x", ""]
    stored = pickle.dumps(vocabulary)
    assert_same(map(vocabulary.lookup, words), vocabulary.lookup(words))
    assert pickle.dumps(vocabulary) == stored


def test_explain_remembers_how_a_map_after_python_ran():
    source = Dataset.from_indexable([1, 2])
    compiled, not_compiled = source.map(np.negative), source.map(np.real_if_close)
    assert "last time" not in compiled.explain()
    assert (list(compiled), list(not_compiled)) == ([-1, -2], [1, 2])
    assert "last time it was native" in compiled.explain()
    assert "last time it was Python, `numpy.real_if_close`" in not_compiled.explain()


def test_padding_values_may_leave_keys_out():
    rows = Dataset.range(1, 3).map(lambda n: {"x": np.ones(n, int), "y": np.ones(n, int)})
    batches = rows.padded_batch(2, padding_values={"y": -1})
    assert_same(batches, [{"x": np.array([[1, 0], [1, 1]]), "y": np.array([[1, -1], [1, 1]])}])
    with pytest.raises(TypeError, match="nested as the elements are"):
        rows.padded_batch(2, padding_values={"z": -1})


def test_windows_of_dicts_stack_as_the_docstring_says():
    windows = Dataset.from_tensor_slices({"x": np.arange(4)}).window(2)
    stacked = windows.flat_map(lambda w: Dataset.zip(w).batch(2))
    assert_same(stacked, [{"x": np.arange(2)}, {"x": np.arange(2, 4)}])


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        (lambda: Dataset.from_tensor_slices([{"a": 1}]), "use from_indexable"),
        (lambda: list(Dataset.range(2).map(np.arange).batch(2)), "use padded_batch"),
        (lambda: len(WORDS.unique()), "assert_cardinality"),
        (lambda: io.decode_image(b"photos/1.jpg"), "io.read_file"),
        (lambda: Dataset.from_generator(list).global_shuffle(), "give; use shuffle"),
    ],
)
def test_the_error_says_what_to_write(attempt, said):
    with pytest.raises((TypeError, ValueError), match=said):
        attempt()


def test_a_decoder_that_is_given_the_label(photo_folder):
    photos = pipeline.image_folder(photo_folder)
    with pytest.raises(TypeError, match="decode_image would be given the label"):
        photos.map(pipeline.io.decode_image)
    assert photos.map(lambda jpeg, _: jpeg).map(pipeline.io.decode_image)[0].ndim == 3


@pytest.mark.parametrize("element", [{"ids": [1, 2, 3]}, ([1, 2, 3], 0)])
def test_len_as_the_size_of_a_dict_or_a_tuple(element):
    with pytest.raises(TypeError, match="len does not tell the size"):
        list(Dataset.from_tensors(element).batch_by_size(len, 9))


@pytest.mark.parametrize("like", ["tensorflow", "librosa"])
def test_a_spectrogram_of_samples_by_channels(like):
    def bands_of(x):
        return pipeline.audio.mel_spectrogram(x, 8000, 200, 80, like=like)

    sounds = Dataset.from_tensor_slices([np.zeros((900, 1), "f4"), np.zeros((800, 2), "f4")])
    with pytest.raises(ValueError, match="samples must be on the last axis"):
        list(sounds.map(bands_of))
    assert [len(x) for x in sounds.map(np.transpose).map(bands_of)] == [1, 2]
