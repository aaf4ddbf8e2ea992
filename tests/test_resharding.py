"""Any rank's state, loaded on every rank of another number."""

import json

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, TextLineDataset
from tests.helpers import as_python, pull

GLOBAL_BATCH = 12
pytestmark = pytest.mark.filterwarnings("error")


def numbers(count=60):
    return Dataset.range(count).global_shuffle(seed=3)


def with_a_draw(x):
    return x + pipeline.random.uniform()


def cut(dataset, rank, ranks):
    return dataset.shard(ranks, rank) if ranks > 1 else dataset


def jobs(build, ranks):
    """An iterator for each rank."""
    options = pipeline.Options(seed=5)
    return [
        iter(
            build(
                lambda dataset, rank=rank: cut(dataset, rank, ranks), GLOBAL_BATCH // ranks
            ).with_options(options)
        )
        for rank in range(ranks)
    ]


def global_batches(iterators, steps=None):
    parts = [pull(iterator, steps) for iterator in iterators]
    return [
        sorted(value for part in parts for batch in part[step : step + 1] for value in batch)
        for step in range(max(map(len, parts)))
    ]


def resharded(build, then, steps, now):
    saving = jobs(build, then)
    global_batches(saving, steps)
    state, iterators = json.loads(json.dumps(saving[-1].state_dict())), jobs(build, now)
    for iterator in iterators:
        iterator.load_state_dict(state)
    return iterators


@pytest.mark.parametrize(
    "build",
    [
        lambda shard, size: shard(numbers()).map(with_a_draw).batch(size),
        lambda shard, size: shard(numbers(70)).map(as_python(with_a_draw), 2).batch(size),
        lambda shard, size: shard(numbers(53).shuffle(9, 1).repeat()).batch(size).take(15),
        lambda shard, size: shard(numbers(36)).map(with_a_draw).repeat(3).batch(size).skip(1),
        lambda shard, size: shard(numbers(41)).batch(size, True).prefetch(2).repeat(4),
        lambda shard, size: shard(numbers(90).filter(lambda x: x % 3 > 0)).padded_batch(size),
        lambda shard, size: shard(numbers(120).shard(2, 1)).cache().batch(size),
    ],
)
@pytest.mark.parametrize(("then", "now"), [(4, 2), (2, 3), (1, 4), (3, 1), (2, 2)])
def test_the_global_batches_go_on_as_they_would_have(build, then, now):
    unbroken = global_batches(jobs(build, then))
    for steps in range(len(unbroken) + 1):
        assert global_batches(resharded(build, then, steps, now)) == unbroken[steps:]


def test_no_step_is_replayed_and_the_next_epoch_follows():
    seen = []

    def build(shard, size):
        return shard(numbers()).map(lambda x: seen.append(x) or x).batch(size)

    iterators = resharded(build, 4, 3, 2)
    seen.clear()
    assert len(global_batches(iterators)) == 2 and len(seen) == 2 * GLOBAL_BATCH
    saving, dataset = numbers().shard(2, 0).batch(6), Dataset.range(60).global_shuffle().batch(12)
    saving.set_epoch(7)
    iter(dataset).load_state_dict(iter(saving).state_dict())
    assert np.array_equal(next(iter(dataset))[::2], (list(saving), next(iter(saving)))[1])


def test_elements_that_are_not_batched_have_a_global_position_too():
    saving, loading = iter(numbers().shard(2, 0)), iter(numbers().shard(3, 1))
    pull(saving, 2)
    with pytest.raises(ValueError, match="do not divide evenly"):
        loading.load_state_dict(saving.state_dict())
    pull(saving, 1)
    loading.load_state_dict(saving.state_dict())
    assert list(loading) == list(numbers())[7::3]


@pytest.mark.parametrize(
    "build",
    [
        lambda shard, size: shard(numbers(50)).repeat().batch(size),
        lambda shard, size: shard(numbers(49)).batch(size).repeat(),
    ],
)
def test_uneven_shares_that_repeat_are_refused_once_they_have_moved_apart(build):
    assert global_batches(resharded(build, 4, 2, 3), 2) == global_batches(jobs(build, 4), 4)[2:]
    with pytest.raises(ValueError, match="would be repeated or left out; keep the same number"):
        resharded(build, 4, 9, 3)
    assert global_batches(resharded(build, 4, 9, 4), 3) == global_batches(jobs(build, 4), 12)[9:]


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (
            lambda _, size: TextLineDataset([__file__] * 4, shard=(0, 12 // size)).batch(size),
            "here there are 2, but a reader's shard= gives each rank other files",
        ),
        (
            lambda shard, size: shard(numbers()).shuffle(9).batch(size),
            r"each rank runs shuffle\(9\) on its own share",
        ),
        (lambda shard, size: shard(numbers()).take(9).batch(size), r"runs take\(9\)"),
        (lambda shard, _: shard(numbers()).batch(3), "global batch of 12.*here it is 6"),
        (lambda shard, size: shard(numbers(50 + size)).batch(size), r"was range\(53\)"),
    ],
)
def test_what_has_no_global_position_is_refused(build, reason):
    with pytest.raises(ValueError, match=reason):
        resharded(build, 4, 1, 2)


@pytest.mark.parametrize("counts", [(4, 2), (1, 3), (3, 1)])
@pytest.mark.parametrize(
    "source",
    [lambda: TextLineDataset(__file__).map(len), lambda: Dataset.from_generator(lambda: range(99))],
)
def test_a_stream_that_every_rank_reads_goes_on_from_any_ones_place(source, counts):
    def build(shard, size):
        return shard(source().take(96).shuffle(9, seed=0)).batch(size)

    saving = jobs(build, counts[0])
    for job in saving:
        pull(job, 3)
    state, resuming = saving[-1].state_dict(), jobs(build, counts[1])
    for job in resuming:
        job.load_state_dict(state)
    got, wanted = (np.stack(list(map(list, group)), -1).ravel() for group in (resuming, saving))
    assert len(got) == 60 and got.tolist() == wanted.tolist()
