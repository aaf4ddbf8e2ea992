"""`distribute`, on a real cluster of two nodes on loopback."""

import os
import signal
import threading
import time
import traceback
from itertools import islice

import numpy as np
import pytest
import ray

import pipeline
from pipeline import Dataset, TextLineDataset, strings
from tests.cases import fails_at_2_and_6, noisy
from tests.every_reader import READERS, write_files
from tests.helpers import (
    as_python,
    assert_same,
    comparable,
    configured,
    in_any_order,
    pull,
    resumed,
    rows_of,
    run_script,
)
from tests.integration.conftest import add_node
from tests.photo_pipeline import photo_batches

R = Dataset.range


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("lines")
    for file, count in enumerate([9000, 0, 30, 5000, 700]):
        (root / f"{file}.txt").write_text("".join(f"{file}{n:05}\n" for n in range(count)))
    return root / "*.txt"


def numbered(line):
    return strings.to_number(line, np.int64) + pipeline.random.uniform()


def pair(build):
    """The same pipeline, to run here and on the cluster."""
    return configured(build(), seed=1), configured(build(), seed=1).distribute(2)


INDEXABLE = {
    "draws": lambda: R(500).global_shuffle().map(noisy).batch(8).map(lambda x: noisy(x.sum())),
    "repeat": lambda: R(50).map(noisy).shuffle(20).repeat(5).map(noisy).batch(7, True).repeat(2),
    "errors in batches": lambda: R(41).map(fails_at_2_and_6).batch(4).map(lambda x: x + 1),
    "filter": lambda: R(900).map(noisy).filter(lambda x: x[0] > 300).shuffle(9).batch(50).skip(1),
    "ragged": lambda: R(90).map(lambda n: np.arange(n % 7) + np.zeros((n * 99, 1))),
    "Python": lambda: Dataset.from_indexable(["a" * n for n in range(60)]).shuffle(9).map(len),
    "flat_map": lambda: R(40).flat_map(lambda n: R(n * 20)).map(noisy).batch(999),
    "zip": lambda: Dataset.zip(R(99).global_shuffle(), R(5).concatenate(R(200))).padded_batch(4),
    "empty": lambda: R(0).map(noisy),
}


def test_actors_draw_from_the_consumers_numpy_generator(cluster):
    def two_epochs(dataset):
        np.random.seed(0)
        return [list(dataset), list(dataset)]

    local, spread = pair(lambda: R(200).map(lambda x: np.random.rand()))
    assert two_epochs(spread) == two_epochs(local)


@pytest.mark.parametrize("name", INDEXABLE)
def test_indexable_data_equals_the_local_run_and_resumes(name, cluster):
    local, spread = pair(INDEXABLE[name])
    assert spread.cardinality() == local.cardinality()
    assert_same(rows_of(spread), rows_of(local))
    expected, saving, states = rows_of(local), iter(spread), []
    third = len(expected) // 3 + 1
    for at in range(0, len(expected), third):
        assert_same(pull(saving, third), expected[at : at + third])
        states.append((at + third, saving.state_dict()))
    for at, state in states:
        assert_same(pull(resumed(spread, state)), expected[at:])


def test_photos_equal_the_local_run(cluster, photo_folder):
    assert_same(photo_batches(photo_folder).distribute(2), photo_batches(photo_folder))


def test_files_give_the_local_elements_in_a_fixed_order_and_resume(cluster, files):
    def build():
        lines = Dataset.list_files(files).interleave(TextLineDataset).shuffle(50).map(numbered)
        return lines.filter(lambda x: x % 7 > 1).batch(100)

    local, spread = pair(build)
    assert "by file" in spread.explain()
    saving = iter(spread)
    start, first = saving.state_dict(), pull(saving, 50)
    state, rest = saving.state_dict(), pull(saving)
    assert np.array_equal(np.sort(np.concatenate(first + rest)), np.sort(np.concatenate([*local])))
    for saved, expected in [(start, first + rest), (state, rest)]:
        assert_same(resumed(spread, saved), expected)


def test_every_reader_gives_its_local_rows(cluster, tmp_path):
    write_files(tmp_path)
    for read in READERS.values():
        assert in_any_order(read(tmp_path).distribute(1)) == in_any_order(read(tmp_path))


def test_a_declared_length_holds_past_maps_as_for_tfds(cluster, files):
    lines = TextLineDataset(files).assert_cardinality(14_730).map(len).repeat(2)
    assert len(spread := lines.distribute(2)) == len(list(spread)) == 2 * 14_730
    assert len(list(lines.filter(lambda x: x < 0).distribute(2))) == 0


def node_and_pid(x):
    time.sleep(0.002)
    return x, ray.get_runtime_context().get_node_id(), os.getpid()


@pytest.mark.parametrize("by_file", [False, True])
def test_a_node_is_killed_in_mid_epoch_and_nothing_is_lost_or_repeated(by_file, cluster, tmp_path):
    for file in range(12):
        (tmp_path / f"{file}.txt").write_text("".join(f"{file} {n}\n" for n in range(150)))
    source = TextLineDataset(tmp_path / "*") if by_file else R(1800).global_shuffle(0).map(noisy)
    source = configured(source, seed=1)
    iterator = iter(source.map(node_and_pid).distribute(2))
    rows = pull(iterator, 400)
    assert len({node for _, node, _ in rows}) == 2
    victim = next(n for n in cluster.worker_nodes if n.node_id.encode() == rows[-1][1])
    cluster.remove_node(victim, allow_graceful=False)
    rows += pull(iterator)
    add_node(cluster)
    source.set_epoch(0)
    order = in_any_order if by_file else lambda rows: list(map(comparable, rows))
    assert order(x for x, _, _ in rows) == order(source)
    assert victim.node_id.encode() not in {node for _, node, _ in rows[-300:]}


def test_actors_outlast_an_epoch_and_read_only_so_far_ahead(cluster, tmp_path):
    def logged(x):
        with open(tmp_path / "log", "a") as log:
            print(x, file=log)
        return np.full(1 << 20, os.getpid())

    dataset = Dataset.counter().map(logged).distribute(2)
    pids = {x[0] for x in islice(dataset, 40)}
    (tmp_path / "log").unlink()
    with iter(dataset) as iterator:
        assert {x[0] for x in islice(iterator, 40)} == pids and len(pids) == 2
        time.sleep(2)
        assert len((tmp_path / "log").read_text().split()) < 150


def test_epochs_that_end_early_cost_no_actor(cluster):
    dataset = Dataset.counter().map(lambda x: os.getpid()).distribute(2)
    assert len({pid for _ in range(100) for pid in islice(dataset, 17)}) == 2


def troubled(x):
    if x == 3:
        raise KeyError("mine")
    return os.kill(os.getpid(), signal.SIGKILL) if x == 5 else x


def test_an_exception_has_its_traceback_and_an_element_that_kills_is_reported(cluster):
    iterator = iter(R(8).map(troubled).distribute(1))
    assert pull(iterator, 3) == [0, 1, 2]
    with pytest.raises(KeyError, match="mine") as caught:
        next(iterator)
    text = "".join(traceback.format_exception(caught.value))
    assert 'raise KeyError("mine")' in text and "on element 3 of range(8)" in text
    assert next(iterator) == 4
    with pytest.raises(RuntimeError, match=r"actors in a row died on element 5 of range\(8\)"):
        next(iterator)
    assert list(iterator) == [6, 7]


def test_a_profile_shows_the_actors_stages_and_skipped_errors_are_counted(cluster):
    slow = R(200).map(fails_at_2_and_6).ignore_errors().map(node_and_pid).distribute(2)
    with pipeline.profile() as profile, pytest.warns(UserWarning, match="ignore_errors skipped"):
        assert len(list(slow)) == 150
    (report,) = profile.to_dict()["datasets"]
    stage = next(stage for stage in report["stages"] if stage["name"] == "map(node_and_pid)")
    assert (stage["elements"], stage["level"]) == (150, 1) and stage["wall_seconds"] >= 0.3
    assert "mostly with map(node_and_pid)" in report["bottleneck"]["text"]


def test_each_rank_distributes_only_its_share_and_any_number_resumes(cluster):
    def loaders(ranks, spread):
        dataset = configured(R(96).global_shuffle(0).map(noisy).batch(12 // ranks), seed=1)
        dataset = dataset.distribute(1) if spread else dataset
        return [dataset.as_torch(shard=(rank, ranks)) for rank in range(ranks)]

    twice = R(48).batch(2).batch(3)
    with pytest.warns(UserWarning, match="every rank has distribute"):
        assert_same(twice.distribute(1).as_torch(shard=(1, 2)), twice.as_torch(shard=(1, 2)))
    saving, loading = loaders(3, True)[2], loaders(2, True)[1]
    assert_same(islice(saving, 3), islice(loaders(3, False)[2], 3))
    loading.load_state_dict(saving.state_dict())
    assert_same(loading, list(loaders(2, False)[1])[3:])


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: Dataset.from_generator(list), "from_generator.*neither indices nor files"),
        (lambda: R(9).scan(0, lambda s, x: (s, x)), r"scan.*must see every element; call"),
        (lambda: R(9).cache(), r"cache\(\)"),
        (lambda: R(9).filter(bool).batch(2).map(abs), r"batch\(2\).*and map\(abs\) comes after"),
        (lambda: R(9).map(as_python(abs)).shuffle(3).map(abs), r"shuffle\(3\).*comes after"),
        (lambda: TextLineDataset(__file__).take(5).map(len), r"take\(5\).*comes after"),
        (lambda: Dataset.zip(R(9), TextLineDataset(__file__)), "zip: it joins streams"),
    ],
)
def test_what_cannot_be_split_is_refused_when_it_is_built(build, reason):
    with pytest.raises(ValueError, match=f"distribute cannot split {reason}"):
        build().distribute(2)


def test_what_cannot_be_sent_is_named(cluster):
    lock = threading.Lock()
    with pytest.raises(TypeError, match="the pipeline cannot be sent"):
        list(R(3).map(lambda x: lock.locked()).distribute(1))


def test_it_starts_a_local_cluster_and_exits_in_silence(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert run_script("""
        from pipeline import Dataset
        batches = iter(Dataset.counter().map(lambda x: x * 2).batch(3).distribute(1))
        print(next(batches))
    """) == (0, "[0 2 4]\n", "")
