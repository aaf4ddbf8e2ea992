import os
import pickle
import shutil
import signal
import types
import warnings
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pipeline
from bench import tfrecords
from pipeline import DataError, Dataset, TFRecordDataset
from pipeline._base import machine
from tests.helpers import (
    as_python,
    assert_same,
    finish_script,
    pull,
    rows_of,
    run_script,
    start_script,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
Sample = namedtuple("Sample", "values words")


@pytest.fixture(params=["memory", "file"])
def where(request, tmp_path):
    return "" if request.param == "memory" else tmp_path / "cache"


def counted(calls, count=6):
    return Dataset.range(count).map(lambda x: calls.append(int(x)) or x * 2)


def test_later_epochs_compute_nothing_and_shuffle_indices(where):
    calls = []
    dataset = counted(calls).cache(where)
    assert pull(iter(dataset), 6) == list(dataset) == list(range(0, 12, 2))
    assert sorted(dataset.global_shuffle()) == list(dataset)
    assert "shuffles indices" in dataset.shuffle(3).explain()
    assert calls == list(range(6))


def test_a_prefix_is_kept_within_a_pass_and_never_served_as_the_whole(where):
    calls = []
    dataset = counted(calls).cache(where)
    assert list(dataset.take(2).repeat(3)) == [0, 2] * 3
    assert calls == [0, 1]
    assert list(dataset) == list(range(0, 12, 2))
    assert calls == [0, 1, *range(6)]  # what came after Python was discarded


def test_a_native_prefix_goes_on_with_its_own_epoch_and_seed(where):
    def build():
        return Dataset.range(50).shuffle(50).cache(where)

    dataset = build()
    start = list(dataset.take(10))
    whole = list(build() if where else dataset)
    assert (whole[:10], sorted(whole), list(dataset)) == (start, list(range(50)), whole)


def test_writing_to_an_element_leaves_the_cache_alone(where):
    dataset = Dataset.range(3).map(lambda x: x + np.zeros(50_000)).cache(where)
    for _ in range(3):
        for i, row in enumerate(dataset):
            assert (row == i).all()
            row[:] = -1


def test_two_fillers_at_once_both_get_everything(where):
    first, second = (iter(counted([]).cache(where)) for _ in range(2))
    assert list(zip(first, second)) == [(x, x) for x in range(0, 12, 2)]
    calls = []
    assert len(list(counted(calls).cache(where))) == 6
    assert len(calls) == (0 if where else 6)


def test_an_error_is_not_cached(where):
    broken = [True]
    dataset = (
        Dataset.range(4).map(as_python(lambda x: 1 // int(x != 2 or not broken[0]))).cache(where)
    )
    with pytest.warns(UserWarning, match="put ignore_errors"):
        assert rows_of(dataset) == [1, 1, "ZeroDivisionError", 1]
    broken[0] = False
    assert rows_of(dataset) == [1] * 4


def test_a_cache_too_large_for_memory_warns_and_passes_through(monkeypatch):
    monkeypatch.setattr(machine, "spare_memory", lambda: 100_000)
    dataset = Dataset.range(20).map(lambda x: x + np.zeros(2000)).cache()
    with pytest.warns(UserWarning, match="do not fit in memory"):
        assert [row[0] for row in dataset.repeat(2)] == list(range(20)) * 2
    assert [row[0] for row in dataset] == list(range(20))


def scaled(scale):
    return lambda x: x * scale


def scaled_by_setting(scale):
    settings = types.ModuleType("settings")
    settings.SCALE = scale
    return lambda x: x * settings.SCALE


CHANGES = {
    "module attribute": lambda v, _: Dataset.range(4).map(scaled_by_setting(2 + v)),
    "graph": lambda v, _: Dataset.range(4 + v),
    "array": lambda v, _: Dataset.from_tensor_slices(np.arange(4) + v),
    "captured value": lambda v, _: Dataset.range(4).map(scaled(np.array(2 + v))),
    "traced code": lambda v, _: Dataset.range(4).map([lambda x: x + 1, lambda x: x - 1][v]),
    "Python code": lambda v, _: Dataset.range(4).map(
        [lambda x: len(str(x)), lambda x: len(repr(x))][v]
    ),
    "generator arguments": lambda v, _: Dataset.from_generator(range, args=[3 + v]),
    "seed": lambda v, _: Dataset.range(9).shuffle(9, seed=v),
    "source file": lambda v, root: TFRecordDataset(
        root / "data"
        if not v and (root / "data").exists()
        else tfrecords.write(root / "data", [b"x" * (1 + v)])
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_pipeline_rebuilds_the_file_with_a_warning(change, tmp_path):
    def build(version):
        return CHANGES[change](version, tmp_path)

    assert list(build(0).cache(tmp_path / "c")) == list(build(0).cache(tmp_path / "c"))
    fingerprint = build(0).fingerprint()
    assert fingerprint == build(0).fingerprint()
    changed = build(1)
    assert changed.fingerprint() != fingerprint
    with pytest.warns(UserWarning, match="has changed, so it is being rebuilt"):
        assert list(changed.cache(tmp_path / "c")) == list(
            build(1) if change == "seed" else changed
        )
    assert "stored elements" in changed.cache(tmp_path / "c").explain()


def test_ranks_and_snapshots_get_their_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        assert list(Dataset.range(4).shard(2, rank).cache(tmp_path / "c")) == [rank, rank + 2]
    assert sorted(os.listdir(tmp_path)) == ["c.rank-0-of-2.pipeline", "c.rank-1-of-2.pipeline"]
    for count in (2, 3, 2):
        assert list(Dataset.range(count).snapshot(tmp_path / "s")) == list(range(count))
    assert len(os.listdir(tmp_path / "s")) == 2


WRITER = """
import sys, numpy as np, pipeline
dataset = pipeline.Dataset.range(3000).map(lambda x: x + np.zeros(999)).cache(sys.argv[1])
total = 0
for row in dataset:
    total += row[-1]
    if row[0] == int(sys.argv[2]):
        print(flush=True)
print(total)
"""
TOTAL = f"{sum(range(3000))}.0\n"


@pytest.mark.parametrize("moment", [0, 700, 2900, 2999])
def test_a_killed_writer_loses_nothing_and_blocks_nobody(tmp_path, moment):
    writer = start_script(WRITER, tmp_path / "c", str(moment))
    writer.stdout.readline()
    writer.send_signal(signal.SIGKILL)
    finish_script(writer)
    for _ in range(2):
        assert run_script(WRITER, tmp_path / "c", "-1") == (0, TOTAL, "")
    assert os.listdir(tmp_path) == ["c.pipeline"]


def test_a_full_disk_warns_and_leaves_nothing(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20,) * 2)\n"
    status, out, err = run_script(limit + WRITER, tmp_path / "c", "-1")
    assert (status, out, os.listdir(tmp_path)) == (0, TOTAL, [])
    assert "cannot write" in err


def stored_rows():
    return [
        {
            "id": np.int16(i),
            7: Sample(np.full((i, 2), i, np.float32), np.array([b"a" * i, b""], object)),
            "none": None,
        }
        for i in range(3)
    ]


def test_saved_elements_come_back_whole(tmp_path):
    rows = [*stored_rows(), np.zeros(2, "M8[s]"), np.ones(1, "i2,c8"), True]
    Dataset.from_generator(lambda: rows).save(tmp_path)
    loaded = pickle.loads(pickle.dumps(Dataset.load(tmp_path)))
    assert len(loaded) == 6
    assert_same(loaded, rows)


def test_a_loaded_dataset_keeps_its_spec(tmp_path):
    dataset = Dataset.range(5).map(lambda x: (x, np.ones((2, 3)))).batch(2)
    dataset.save(tmp_path)
    assert Dataset.load(tmp_path, dataset.element_spec).element_spec == dataset.element_spec
    assert (
        len(list(Dataset.load(tmp_path, reader_func=lambda shards: shards.interleave(lambda x: x))))
        == 3
    )
    with pytest.raises(TypeError, match="one structure"):
        Dataset.load(tmp_path, pipeline.TensorSpec(()))


@pytest.mark.parametrize(
    ("value", "error"), [(object(), ValueError), (1 / np.float64(2), KeyError)]
)
def test_a_failed_save_raises_and_keeps_the_earlier_one(tmp_path, value, error):
    def failing():
        yield value
        raise KeyError

    Dataset.range(3).save(tmp_path)
    with pytest.raises(error):
        Dataset.from_generator(failing).save(tmp_path)
    assert (list(Dataset.load(tmp_path)), os.listdir(tmp_path)) == ([0, 1, 2], ["data.pipeline"])


def test_any_flipped_or_missing_byte_is_noticed(tmp_path):
    Dataset.from_tensor_slices(([1, 2], ["ab", "c"])).save(tmp_path)
    path = tmp_path / "data.pipeline"
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.unlink()
            path.write_bytes(damaged)
            with pytest.raises(DataError, match=r"data\.pipeline"):
                list(Dataset.load(tmp_path))


def test_a_damaged_cache_is_rebuilt(tmp_path):
    dataset = Dataset.range(3).cache(tmp_path / "c")
    list(dataset)
    os.truncate(tmp_path / "c.pipeline", 40)
    with pytest.warns(UserWarning, match="damaged"):
        assert list(dataset) == [0, 1, 2]
    assert list(dataset) == [0, 1, 2]


def stored_cache(prefix):
    """Released files must open, so this never changes. It has no function: bytecode varies."""
    return (
        Dataset.from_tensor_slices({"n": np.arange(4), "s": list("abcd")})
        .shuffle(4, seed=1)
        .batch(3)
        .cache(prefix)
    )


@pytest.mark.parametrize("version", [1])
def test_stored_files_still_open(version, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "formats", tmp_path / "formats")
    assert_same(Dataset.load(folder / f"saved-{version}.pipeline"), stored_rows())
    cached = stored_cache(folder / f"cache-{version}")
    assert "2 stored elements" in cached.explain()
    with warnings.catch_warnings(action="error"):
        assert_same(cached, stored_cache(""))


def test_drawing_on_a_cached_image_changes_no_later_epoch():
    marker = object()
    dataset = Dataset.range(2).map(lambda x: (Image.new("L", (2, 2)), marker)).cache()
    for image, same in [*dataset.repeat(3)]:
        assert image.getpixel((0, 0)) == 0
        assert same is marker
        image.putpixel((0, 0), 9)


def test_a_cache_hands_out_frozen_and_circular_containers():
    class Frozen(dict):
        def __setitem__(self, key, value):
            raise TypeError("frozen")

    class Holder(list):
        pass

    def hold(_):
        (ring := Holder([Frozen(a=Image.new("L", (1, 1)))])).append(ring)
        return ring

    dataset = Dataset.range(1).map(hold).cache()
    for _ in range(3):
        (ring,) = dataset
        assert type(ring[0]) is Frozen
        assert ring[1] is ring
        assert ring[0]["a"].getpixel((0, 0)) == 0
        ring[0]["a"].putpixel((0, 0), 9)
