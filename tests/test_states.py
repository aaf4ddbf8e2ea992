import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from bench import tfrecords
from pipeline import CsvDataset, Dataset, TextLineDataset, TFRecordDataset
from tests.cases import noisy
from tests.helpers import as_python, assert_same, configured, pull, resumed
from tests.photo_pipeline import photo_batches

STORED = Path(__file__).parent / "formats"


def state_after(dataset, count):
    iterator = iter(dataset)
    pull(iterator, count)
    return iterator.state_dict(), pull(iterator)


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


def rows_held(position):
    own = position["held"]["id"]["shape"][0] if "held" in position else 0
    return own + sum(map(rows_held, position.get("inputs", ())))


def lines(paths):
    return Dataset.from_tensor_slices(paths).interleave(TextLineDataset, 2, 5)


@pytest.mark.parametrize(
    ("build", "steps", "finished", "most_held"),
    [
        (lambda paths: TextLineDataset(paths).batch(10), 11, 2, 0),
        (lambda paths: TextLineDataset(paths).batch(25).prefetch(9), 5, 2, 0),
        (lambda paths: TextLineDataset(paths).shuffle(160), 2, 3, 160),
        (lambda paths: TextLineDataset(paths).shuffle(160), 95, 5, 160),
        (lambda paths: TextLineDataset(paths).shuffle(40).map(len).batch(4), 30, 3, 40),
        (lambda paths: CsvDataset(paths, [0]), 101, 2, 0),
        (lambda paths: CsvDataset(paths, [0]).shuffle(99), 60, 3, 99),
        (lambda paths: lines(paths).shuffle(32).batch(2), 95, 4, 32),
    ],
)
def test_finished_files_are_not_read_again(build, steps, finished, most_held, tmp_path):
    paths = [tmp_path / str(file) for file in range(8)]
    for file, path in enumerate(paths):
        path.write_text("".join(f"{100 * file + line}\n" for line in range(50)))
    dataset = build(paths)
    state, rest = state_after(dataset, steps)
    assert rows_held(state["position"]) <= most_held
    paths[0].write_text("spoilt")
    for path in paths[1:finished]:
        path.unlink()
    assert_same(resumed(dataset, state), rest)


@pytest.mark.parametrize("chunk_rows", [1, 7, None])
def test_a_large_shuffle_of_a_stream_resumes_anywhere(chunk_rows):
    stream = Dataset.range(700).filter(lambda x: x % 9 > 0).shuffle(200, seed=1)
    saving, states, rows = iter(configured(stream, chunk_rows=chunk_rows)), [], []
    for row in saving:
        rows.append(row), states.append(saving.state_dict())
    assert max(rows_held(state["position"]) for state in states) == 199
    for at in range(0, len(rows), 11):
        assert list(resumed(stream, states[at])) == rows[at + 1 :]


def test_the_state_of_a_shuffled_table_is_near_the_size_of_its_data(tmp_path):
    names = ",".join(f"feature_{column}" for column in range(40))
    rows = (",".join([str(row)] * 40) for row in range(3000))
    (tmp_path / "table.csv").write_text("\n".join([names, *rows]))
    batches = pipeline.read_csv(tmp_path / "table.csv").shuffle(1000, seed=0).batch(64)
    state, rest = state_after(batches, 20)
    assert rows_held(state["position"]) > 900
    assert len(json.dumps(state)) < 1.5 * 40 * 8 * rows_held(state["position"])
    assert_same(resumed(batches, state), rest)


@pytest.mark.parametrize(
    "element",
    [
        lambda i: (np.arange(i % 7), None, {"none": np.zeros((i % 2, 0)), 3: np.float16(i)}),
        lambda i: np.array([b"", b"\0" * i], object)[: i % 3],
        lambda i: {f"key{i % 5}": i} if i % 2 else (np.full((1,) * (i % 3), i, np.uint8),),
        lambda i: np.datetime64(i, "D") + np.arange(4)[::2],
    ],
    ids=["ragged", "strings", "several layouts", "dates"],
)
def test_held_rows_of_any_form_come_back(element):
    numbers = Dataset.range(60).filter(lambda i: i >= 0)
    dataset = numbers.map(as_python(lambda i: element(int(i)))).filter(lambda *_: True)
    state, rest = state_after(dataset := dataset.shuffle(20, seed=0), 25)
    assert rows_held(state["position"]) == 19
    assert_same(resumed(dataset, state), rest)


def test_a_state_far_into_a_global_shuffle_is_small_and_replays_nothing():
    seen = []
    rows = Dataset.range(10**15).global_shuffle().repeat().skip(3 * 10**15 + 7)
    dataset = rows.map(lambda x: seen.append(x) or x).map(noisy).batch(4)
    saving = iter(dataset)
    pull(saving, 50)
    state, following = saving.state_dict(), pull(saving, 1)
    seen.clear()
    assert_same(pull(resumed(dataset, state), 1), following)
    assert len(seen) == 4 and len(json.dumps(state)) < 1000


@pytest.mark.parametrize("steps", [1, 500, 995, 1000])
def test_a_shuffle_after_python_replays_only_indices(steps):
    seen = []
    dataset = Dataset.range(1000).map(lambda x: seen.append(x) or x).shuffle(20)
    state, rest = state_after(dataset, steps)
    seen.clear()
    assert list(resumed(dataset, state)) == rest
    assert sorted(seen) == sorted(rest) and len(json.dumps(state)) < 1000


def written(folder, texts):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text)
    return folder / "*.txt"


def saved(folder, dataset):
    dataset.save(folder)
    return Dataset.load(folder)


VALUES = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
slices = Dataset.from_tensor_slices


@pytest.mark.parametrize(
    ("build", "then", "alike", "other"),
    [
        (lambda _, data: slices(data), VALUES, VALUES * 1.0000002, VALUES[::-1]),
        (lambda _, data: slices({"n": data}), [1, 2, 3], [1, 2, 3], [1, 3, 2]),
        (lambda _, data: slices(data), ["a/1.png", "a"], ["/b/1.png?k", "a"], ["a/2.png", "a"]),
        (lambda _, data: slices(data), ["/data/old", "a"], ["/data/new", "a"], ["/data/old", "b"]),
        (lambda to, data: TextLineDataset(written(to, data)), "abc", "abx", "xyz"),
        (lambda to, data: saved(to, slices(data)), [1, 2, 3], [1, 2, 3], [1, 2, 4]),
    ],
)
def test_other_data_of_the_same_size_is_refused(build, then, alike, other, tmp_path):
    state, rest = state_after(build(tmp_path / "then", then), 1)
    assert len(list(resumed(build(tmp_path / "alike", alike), state))) == len(rest)
    with pytest.raises(ValueError, match=r"other data: .* but other contents"):
        resumed(build(tmp_path / "other", other), state)


def test_a_file_that_has_shrunk_is_refused(tmp_path):
    dataset = TFRecordDataset(tfrecords.write(tmp_path / "data", [b"x" * 999] * 9))
    state, _ = state_after(dataset, 5)
    tfrecords.write(tmp_path / "data", [b"x" * 999] * 2)
    with pytest.raises(ValueError, match=r"other data: .*data has changed since it was saved"):
        next(resumed(dataset, state))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: None, "expected what state_dict"),
        (lambda state: state | {"version": 5}, "format version 5"),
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


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_states_still_load(version, tmp_path):
    stored = json.loads((STORED / f"state-{version}.json").read_text())
    assert as_text(resumed(stored_pipeline(tmp_path), stored["state"])) == stored["rest"]


def stored_draws():
    """Released states must load, so it never changes."""
    own = np.random.default_rng()
    rows = Dataset.range(6).map(lambda x: (own.integers(99, size=2), np.random.normal()))
    return rows.with_options(pipeline.Options(seed=3))


def test_a_stored_state_has_the_keys_of_other_generators():
    stored, dataset = json.loads((STORED / "state-4.json").read_text()), stored_draws()
    rows = [*resumed(dataset, stored["state"]), *dataset]
    assert [[*pair.tolist(), round(noise, 9)] for pair, noise in rows] == stored["rest"]
