"""What the table of cases cannot show: results that are not rows, shares, and warnings."""

import functools
import pickle
import runpy
import sys
import warnings
from collections import Counter

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, Options, TensorSpec
from tests.cases import fails_at_2_and_6, ragged
from tests.helpers import ROOT, assert_same, is_native

R = Dataset.range


def test_reduce_apply_and_single_elements():
    assert R(5).reduce((0, 1.0), lambda s, x: (s[0] + x, s[1] * 2)) == (10, 32)
    assert R(0).reduce(7, lambda s, x: s + x) == 7
    assert R(9).apply(lambda ds: ds.skip(8)).get_single_element() == 8
    for count, message in [(0, "no element"), (2, "more than one")]:
        with pytest.raises(ValueError, match=message):
            R(count).get_single_element()


@pytest.mark.parametrize(
    "dataset",
    [
        ragged().bucket_by_sequence_length(len, [2], [2, 2]),
        ragged().pack(4),
        R(9).window(3, 1).flat_map(lambda w: w.batch(3)),
        R(9).group_by_window(lambda x: x % 2, lambda _, w: w.batch(2), 2),
        R(9).scan(0, lambda s, x: (s + x, s)).take_while(lambda x: x < 5).enumerate(),
        R(9).batch(3).rebatch([1, 2]),
        R(9).rejection_resample(lambda x: x % 2, [0.5, 0.5]),
        R(9).filter(lambda x: x > 0).shard(2, 1, remainder="pad"),
    ],
)
def test_they_run_natively(dataset):
    assert is_native(dataset), dataset.explain()


def test_a_long_chain_of_concatenations():
    assert list(functools.reduce(Dataset.concatenate, (R(i, i + 1) for i in range(1500)))) == list(
        range(1500)
    )


def test_zipped_sources_stay_aligned_under_global_shuffle_and_split_exactly():
    pairs = Dataset.zip(R(100).map(lambda x: -x), R(200).skip(5)).enumerate(7)
    rows = list(pairs.global_shuffle(seed=0))
    assert rows != sorted(rows) == [(7 + i, (-i, 5 + i)) for i in range(100)]
    assert [len(list(part)) for part in pairs.split([0.8, 0.2])] == [80, 20]


def test_a_window_is_a_nest_of_datasets():
    windows = [
        ({"a": list(w["a"])}, list(b))
        for w, b in Dataset.from_tensor_slices(({"a": [1, 2, 3]}, list("xyz"))).window(2)
    ]
    assert windows == [({"a": [1, 2]}, [b"x", b"y"]), ({"a": [3]}, [b"z"])]


def test_ragged_batch_keeps_fixed_leaves_dense():
    numbers, rows = next(iter(ragged().enumerate().ragged_batch(3)))
    assert (numbers.tolist(), rows.shape, [len(row) for row in rows]) == (
        [0, 1, 2],
        (3,),
        [2, 0, 5],
    )


def test_py_function_gives_the_declared_structure_and_dtypes():
    def wrapped(x):
        assert pipeline.py_function(lambda: 5, [], ()) == ()
        text, half = pipeline.numpy_function(lambda n: (f"n{n}", n / 2), [x], [str, np.float32])
        return text, half, pipeline.py_function(len, [text], np.int8)

    assert_same(R(1, 2).map(wrapped), [(b"n1", np.float32(0.5), np.int8(2))])
    decorated = pipeline.py_function(Tout=TensorSpec([2], np.uint8))(lambda x: [x] * x)
    assert_same(R(2, 3).map(decorated), [np.uint8([2, 2])])
    with pytest.raises(ValueError, match=r"should have shape \(2,\), but has \(3,\)"):
        list(R(3, 4).map(decorated))


def test_the_older_generator_arguments_and_subclassing():
    class Counting(Dataset):
        def __new__(cls, n):
            def rows(count, name):
                assert (type(count), name) == (np.int64, b"x")
                yield count, ["é"]

            return Dataset.from_generator(rows, (np.float32, bytes), ((), [None]), args=(n, "x"))

    assert Counting(3).element_spec == (TensorSpec((), np.float32), TensorSpec([None], bytes))
    assert_same(Counting(3), [(np.float32(3), np.array(["é".encode()], object))])


def test_from_indexable_reads_only_what_is_wanted():
    class Items:
        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            read.append(index)
            return index, "text"

    read = []
    rows = list(
        Dataset.from_indexable(Items()).global_shuffle(seed=0).shard(4, 1).skip(10**6).take(3)
    )
    assert [row[0] for row in rows] == read
    assert len(read) == 3


@pytest.mark.parametrize(
    "source",
    [
        lambda: R(2000),
        lambda: R(2000).shuffle(500),
        lambda: R(2000).global_shuffle(),
        lambda: Dataset.from_generator(lambda: range(2000)),
    ],
)
def test_split_never_overlaps_and_is_the_same_in_every_epoch_and_run(source):
    parts = [set(part) for part in source().split([0.8, 0.15, 0.05])]
    assert sorted(x for part in parts for x in part) == list(range(2000))
    assert [len(part) for part in parts] == pytest.approx([1600, 300, 100], abs=50)
    pipeline.random.set_seed(4)
    assert [set(part.repeat(2)) for part in source().split([0.8, 0.15, 0.05])] == parts
    assert set(source().split([0.8], seed=1)[0]) != parts[0]


def test_mixtures_and_resampling_follow_their_shares():
    sources = [Dataset.from_tensors(i).repeat() for i in range(3)]
    mixture = Dataset.sample_from_datasets(sources, [6, 3, 1], seed=0).take(10_000)
    assert np.bincount(list(mixture)) == pytest.approx([6000, 3000, 1000], abs=150)
    assert list(mixture) != list(mixture)
    stopping = Dataset.sample_from_datasets(
        [R(3), sources[2].map(lambda x: -x)], stop_on_empty_dataset=True
    )
    assert [x for x in stopping if x >= 0] == [0, 1, 2]
    assert len(list(Dataset.sample_from_datasets([R(3), R(3)], [1, 1e-300]))) == 6
    for initial in (None, [0.6, 0.3, 0.1]):
        resampled = mixture.rejection_resample(lambda x: x, [0.2, 0.4, 0.4], initial, seed=0)
        counts = Counter(label for label, _ in resampled)
        assert [counts[i] / counts.total() for i in range(3)] == pytest.approx(
            [0.2, 0.4, 0.4], abs=0.04
        )


def test_skipped_errors_are_counted_or_logged(caplog):
    with pytest.warns(UserWarning, match=r"skipped 2 element.*IndexError.*element 2 of range"):
        list(R(9).map(fails_at_2_and_6).ignore_errors())
    list(R(9).map(fails_at_2_and_6).ignore_errors(log_warning=True))
    assert len(caplog.records) == 2


def test_tf_datas_nested_options():
    options = Options()
    options.threading.private_threadpool_size = 3
    options.experimental_threading.max_intra_op_parallelism = 1
    options.experimental_optimization.map_vectorization.enabled = True
    options.experimental_deterministic = False
    merged = R(3).with_options(options).with_options(Options(seed=1)).options()
    assert (merged.threads, merged.deterministic, merged.seed, merged.autotune.cpu_budget) == (
        3,
        False,
        1,
        3,
    )
    assert pickle.loads(pickle.dumps(merged)).experimental_optimization.map_vectorization.enabled
    with pytest.raises(AttributeError, match=r"threading\.size"):
        options.threading.size = 1


def test_a_small_shuffle_of_a_folder_that_is_sorted_by_class_warns(photo_folder):
    with pytest.warns(UserWarning, match="sorted by class"):
        pipeline.image_folder(photo_folder).shuffle(4)
    with warnings.catch_warnings(action="error"):
        pipeline.image_folder(photo_folder).global_shuffle().shuffle(4)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Dataset.zip([R(1), R(1)]), TypeError, "tuple or dict"),
        (lambda: R(1).concatenate(R(1, output_type=np.int32)), TypeError, "int64 and int32"),
        (lambda: R(1).shard(2, 2), ValueError, "index must be at most 1, got 2"),
        (lambda: R(1).shard(2, 0, remainder="wrap"), ValueError, "got 'wrap'"),
        (lambda: R(1).unbatch(), ValueError, "no first axis"),
        (lambda: ragged().padded_batch(2, [3, 3]), ValueError, r"cannot be padded to \(3, 3\)"),
        (lambda: ragged().padded_batch(2, padding_values=0.5), TypeError, "one int64, got 0.5"),
        (lambda: ragged().bucket_by_sequence_length(len, [2], [1]), ValueError, r"got \[1\]"),
        (lambda: ragged().unique(), TypeError, "single integers or strings"),
        (lambda: R(1).window(0), ValueError, "size must be at least 1, got 0"),
        (lambda: R(1).group_by_window(abs, max), ValueError, "either window_size"),
        (lambda: R(1).pack(4), ValueError, "1-D arrays"),
        (lambda: R(1).split([0.8, 0.3]), ValueError, r"got \[0.8, 0.3\]"),
        (lambda: R(1).repeat(2).split([0.5]), ValueError, r"before repeat\(2\)"),
        (lambda: Dataset.sample_from_datasets([R(1)], [-1]), ValueError, r"got \[-1\]"),
        (lambda: Dataset.from_indexable(iter([])), TypeError, "__len__ and __getitem__"),
        (lambda: Dataset.load("no-such-folder"), FileNotFoundError, "no-such-folder"),
        (lambda: R(1).repeat().save("x"), ValueError, "infinite"),
    ],
)
def test_wrong_arguments_fail_when_the_dataset_is_built(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_the_performance_guide_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["performance_guide.py", "--records", "2"])
    runpy.run_path(str(ROOT / "examples/performance_guide.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count(" s\n") == 12
    assert "open 2, read 4, map 4, expand 20, train 20" in printed
