"""Wrong arguments fail when the dataset is built, quoting the value."""

import numpy as np
import pytest

from pipeline import Dataset, Options, TensorSpec, TFRecordDataset

R = Dataset.range(5)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Dataset(), TypeError, "start from a source"),
        (lambda: Dataset.range(1.5), TypeError, "stop must be an integer, got 1.5"),
        (lambda: Dataset.range(0, 5, 0), ValueError, "step must not be 0"),
        (lambda: Dataset.from_tensor_slices(3), ValueError, "scalar.*got 3"),
        (lambda: Dataset.from_tensor_slices("abc"), ValueError, "scalar.*got 'abc'"),
        (lambda: Dataset.from_tensor_slices([1, "a"]), ValueError, r"got \[1, 'a'\]"),
        (lambda: Dataset.from_tensor_slices([{"a": 1}]), ValueError, "not an array"),
        (
            lambda: Dataset.from_tensor_slices(([1], {"y": [1, 2]})),
            ValueError,
            r"\[1\]\['y'\] has 2",
        ),
        (lambda: Dataset.from_tensor_slices(np.ma.array([1])), TypeError, "mask would be lost"),
        (lambda: Dataset.from_generator(iter([1])), TypeError, "must be a function"),
        (
            lambda: Dataset.from_generator(list, output_signature=int),
            TypeError,
            "must be a TensorSpec",
        ),
        (lambda: TFRecordDataset(__file__, "LZ4"), ValueError, "got 'LZ4'"),
        (lambda: TFRecordDataset(7), TypeError, "got 7"),
        (lambda: R.map(3), TypeError, "map_func must be callable, got 3"),
        (lambda: R.map(abs, 0), ValueError, "positive or AUTOTUNE, got 0"),
        (lambda: R.batch(0), ValueError, "batch_size must be at least 1, got 0"),
        (lambda: R.batch(True), TypeError, "got True"),
        (lambda: R.batch(2, "no"), TypeError, "drop_remainder must be True or False, got 'no'"),
        (lambda: R.shuffle(-1), ValueError, "got -1"),
        (lambda: R.repeat().shuffle(-2), ValueError, "infinite"),
        (
            lambda: R.filter(bool).global_shuffle(),
            ValueError,
            r"which filter\(bool\) does not give",
        ),
        (lambda: R.interleave(Dataset.range, 2, 1, 3), ValueError, "more than cycle_length=2"),
        (lambda: R.prefetch(-3), ValueError, "got -3"),
        (lambda: R.with_options({}), TypeError, "must be an Options"),
        (lambda: R.set_epoch(-1), ValueError, "got -1"),
        (lambda: len(R.repeat()), TypeError, "infinite"),
        (lambda: len(R.filter(bool)), TypeError, "unknown"),
        (lambda: Options(threads=0), ValueError, "threads must be at least 1, got 0"),
        (lambda: setattr(Options(), "thread", 1), AttributeError, "no setting 'thread'"),
        (lambda: TensorSpec([-2]), ValueError, "negative"),
        (lambda: list(R.filter(lambda x: x)), TypeError, "must return one bool"),
        (lambda: list(R.interleave(lambda x: [x])), TypeError, "returns must be a Dataset"),
    ],
)
def test_the_error_names_the_cause(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_a_users_exception_keeps_its_arguments_and_gains_its_place():
    def fail(path):
        raise KeyError(7)

    with pytest.raises(KeyError) as caught:
        list(Dataset.from_tensor_slices(["a.png"]).map(fail, name="load").batch(2))
    assert caught.value.args == (7,)
    assert caught.value.__notes__ == [
        "in map(fail) 'load', on element 0 of from_tensor_slices (a.png)"
    ]


def test_names_stay_on_one_line_in_explain():
    assert Dataset.range(2, name="a\nb\x1b[0m").explain() == r"range(2) 'a\nb\x1b[0m'  native"
