import json
import shutil
from pathlib import Path

import pytest

import pipeline
from bench import tfrecords
from pipeline import Dataset, TFRecordDataset

from .cases import noisy
from .helpers import assert_same, pull
from .photo_pipeline import photo_batches

STORED = Path(__file__).parent / "formats"


def state_after(dataset, count):
    iterator = iter(dataset)
    pull(iterator, count)
    return iterator.state_dict(), pull(iterator)


def resumed(dataset, state):
    iterator = iter(dataset)
    iterator.load_state_dict(state)
    return iterator


def test_a_folders_state_is_small_and_loads_after_a_move(photo_folder, tmp_path):
    state, rest = state_after(photo_batches(photo_folder), 2)
    assert len(json.dumps(state)) < 1000
    assert_same(
        resumed(photo_batches(shutil.copytree(photo_folder, tmp_path / "moved")), state), rest
    )


def test_a_state_loads_after_the_function_was_edited_and_runs_it_only_on_the_rest():
    state, _ = state_after(Dataset.range(9).map(lambda x: x).batch(2), 3)
    seen = []
    edited = Dataset.range(9).map(lambda x: seen.append(int(x)) or -x).batch(2)
    assert ([batch.tolist() for batch in resumed(edited, state)], seen) == (
        [[-6, -7], [-8]],
        [6, 7, 8],
    )


def test_finished_files_are_not_read_again(tmp_path):
    paths = [tfrecords.write(tmp_path / str(i), [b"%d" % i] * 50) for i in range(3)]
    dataset = TFRecordDataset(paths).batch(10)
    state, rest = state_after(dataset, 11)
    paths[0].unlink()
    assert_same(resumed(dataset, state), rest)


def test_a_file_that_has_shrunk_is_refused(tmp_path):
    dataset = TFRecordDataset(tfrecords.write(tmp_path / "data", [b"x"] * 9))
    state, _ = state_after(dataset, 5)
    tfrecords.write(tmp_path / "data", [b"x"] * 2)
    with pytest.raises(ValueError, match=r"shorter than it was|does not fit the data"):
        next(resumed(dataset, state))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: None, "expected what state_dict"),
        (lambda state: state | {"version": 2}, "format version 2"),
        (lambda state: state | {"position": {"skip": 1}}, "damaged"),
        (lambda state: {k: v for k, v in state.items() if k != "seeds"}, "damaged"),
        (
            lambda _: iter(Dataset.range(9).batch(3)).state_dict(),
            r"stage 2 was batch\(3\), and here it is batch\(2\)",
        ),
        (lambda _: iter(Dataset.range(8).batch(2)).state_dict(), r"stage 1 was range\(8\)"),
    ],
)
def test_a_wrong_state_is_refused_and_the_iterator_is_unharmed(change, message):
    iterator = iter(Dataset.range(9).batch(2))
    next(iterator)
    with pytest.raises(ValueError, match=message):
        iterator.load_state_dict(change(iterator.state_dict()))
    assert next(iterator).tolist() == [2, 3]


def test_a_running_iterator_can_be_sent_back():
    with iter(Dataset.range(9).shuffle(4)) as iterator:
        next(iterator)
        state, ahead = iterator.state_dict(), pull(iterator, 3)
        iterator.load_state_dict(state)
        assert pull(iterator, 3) == ahead


def stored_pipeline(folder):
    """It has every kind of state. Released states must load, so it never changes."""
    paths = [
        tfrecords.write(folder / f"{i}.rec", [b"%d%d" % (i, j) for j in range(9)]) for i in range(4)
    ]
    files = Dataset.from_tensor_slices(paths).global_shuffle(seed=1)
    records = files.interleave(TFRecordDataset, 2, 2).skip(1).take(30).repeat(2)
    pairs = records.map(lambda r: {"r": r, "n": noisy(1.0)}).filter(lambda row: row["n"][0] > 0)
    return pairs.shuffle(4, seed=2).batch(2).with_options(pipeline.Options(seed=3))


def as_text(batches):
    return [[b" ".join(batch["r"]).decode(), batch["n"].round(9).tolist()] for batch in batches]


@pytest.mark.parametrize("version", [1])
def test_stored_states_still_load(version, tmp_path):
    stored = json.loads((STORED / f"state-{version}.json").read_text())
    assert as_text(resumed(stored_pipeline(tmp_path), stored["state"])) == stored["rest"]
