"""No element crosses from one part of the data into another, and no pair comes apart."""

import random

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from tests.helpers import as_python, assert_same, pull, resumed

R = Dataset.range


def numbers(dataset):
    return [int(number) for element in dataset for number in np.ravel(element)]


def shuffling_generator():
    order = list(range(200))
    random.shuffle(order)
    yield from order


RESHUFFLED = {
    "shuffle": lambda: R(200).shuffle(200),
    "seeded": lambda: R(200).shuffle(200, seed=0),
    "global": lambda: R(200).global_shuffle(seed=0),
    "joined": lambda: R(100).shuffle(9, seed=0).concatenate(R(100, 200)),
    "inner": lambda: R(2).flat_map(lambda i: R(100 * i, 100 * i + 100).shuffle(100)),
    "inner, in Python": lambda: R(2).flat_map(as_python(lambda i: R(100).shuffle(100))),
    "random filter": lambda: R(400).filter(lambda x: random.random() < 0.5),
    "mixture": lambda: Dataset.sample_from_datasets(
        [R(100), R(100, 200)], seed=0, rerandomize_each_iteration=True
    ),
}
BETWEEN = {
    "nothing": lambda rows: rows,
    "map": lambda rows: rows.map(lambda x: x + 0),
    "Python": lambda rows: rows.map(as_python(int)).prefetch(2),
    "filter": lambda rows: rows.filter(lambda x: x >= 0),
    "batches": lambda rows: rows.batch(4).unbatch(),
    "options": lambda rows: rows.with_options(pipeline.Options(seed=3)),
    "flat_map": lambda rows: rows.flat_map(Dataset.from_tensors),
}
every_shuffle = pytest.mark.parametrize("build", RESHUFFLED.values(), ids=RESHUFFLED)
every_stage = pytest.mark.parametrize("stage", BETWEEN.values(), ids=BETWEEN)


@every_shuffle
@every_stage
@pytest.mark.parametrize("order", [("take", "skip"), ("skip", "take")])
def test_take_and_skip_of_one_reshuffling_node_raise(build, stage, order):
    rows = build()
    getattr(stage(rows), order[0])(40)
    with pytest.raises(ValueError, match=r"shuffles anew in every epoch.*use split\(\)"):
        getattr(stage(rows), order[1])(40)


def test_so_do_cuts_that_count_in_batches_or_make_three_parts():
    rows = R(200).shuffle(200)
    rows.batch(10).take(4)
    with pytest.raises(ValueError, match="take and skip"):
        rows.skip(40)
    rest = R(200).shuffle(200).skip(100)
    rest.take(50)
    with pytest.raises(ValueError, match="take and skip"):
        rest.skip(50)


@pytest.mark.parametrize(
    "build",
    [
        lambda: R(200).shuffle(200, seed=0, reshuffle_each_iteration=False),
        lambda: R(200).shuffle(200, seed=0).cache(),
        lambda: R(200).map(lambda x: x + pipeline.random.uniform() // 1),
    ],
)
def test_take_and_skip_of_a_fixed_order_are_apart(build):
    rows = build()
    held_out, rest = rows.take(40), rows.skip(40)
    for _ in range(2):
        assert sorted(numbers(held_out) + numbers(rest)) == list(range(200))


def test_a_preview_or_a_count_of_steps_is_no_split():
    rows = R(2000).shuffle(2000)
    assert [len(part) for part in (rows.take(1), rows.take(500), rows.take(2))] == [1, 500, 2]
    endless = R(20).shuffle(20).repeat().batch(2)
    assert (len(endless.take(100)), len(endless.skip(30).take(70))) == (100, 70)


@every_shuffle
@every_stage
def test_zip_of_one_shuffle_with_itself_raises(build, stage):
    rows = build()
    with pytest.raises(ValueError, match="shuffles another way each time"):
        Dataset.zip({"x": stage(rows), "y": rows.map(lambda x: x * 2)})


def test_zip_of_a_fixed_order_with_itself_pairs_up():
    rows = R(50).shuffle(50, reshuffle_each_iteration=False)
    assert all(x == y for x, y in Dataset.zip(rows, rows.map(lambda x: x + 0)))


@every_stage
@pytest.mark.parametrize(
    "build",
    [
        lambda seed: R(200).shuffle(200, seed),
        lambda seed: R(200).shuffle(200, seed, reshuffle_each_iteration=False),
        lambda seed: R(200).global_shuffle(seed),
        lambda seed: R(200).shuffle(200, seed).cache(),
        lambda seed: Dataset.sample_from_datasets([R(100), R(100, 200)], seed=seed),
    ],
)
def test_a_shard_needs_the_same_order_in_every_process(build, stage):
    if stage is not BETWEEN["options"]:
        with pytest.raises(ValueError, match=r"has no seed.*give it seed="):
            list(stage(build(None)).shard(2, 0))
    shards = [stage(build(5)).shard(2, index) for index in range(2)]
    assert sorted(numbers(shards[0]) + numbers(shards[1])) == list(range(200))


def test_shards_of_one_dataset_are_in_the_same_epoch():
    rows = R(200).shuffle(200, seed=0)
    shards = [rows.shard(2, index) for index in range(2)]
    epochs = [numbers(shards[0]) + numbers(shards[1]) for _ in range(2)]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == list(range(200))


@pytest.mark.parametrize(
    "store",
    [
        lambda rows, folder: rows.cache(),
        lambda rows, folder: rows.cache(folder / "rows"),
        lambda rows, folder: rows.snapshot(folder).map(lambda x: x + 0),
    ],
)
def test_split_is_the_same_before_and_after_a_cache_is_filled(store, tmp_path):
    rows = store(R(200).map(lambda x: x + 0), tmp_path)
    before = [numbers(part) for part in rows.split([0.7, 0.3])]
    assert sorted(before[0] + before[1]) == list(range(200))
    for again in (rows, store(R(200).map(lambda x: x + 0), tmp_path)):
        assert [numbers(part) for part in again.split([0.7, 0.3])] == before


@pytest.mark.parametrize("name", ["shuffle", "seeded", "global"])
def test_split_after_a_shuffle_follows_the_rows(name):
    runs = [[set(numbers(part)) for part in RESHUFFLED[name]().split([0.5, 0.5])] for _ in "ab"]
    assert runs[0] == runs[1] and not runs[0][0] & runs[0][1]


@pytest.mark.parametrize(
    "build",
    [
        lambda: R(200).shuffle(200, seed=0).batch(2),
        lambda: Dataset.from_generator(shuffling_generator),
        lambda: Dataset.from_generator(lambda: np.random.default_rng().permutation(200)),
        lambda: R(1).flat_map(lambda _: Dataset.from_generator(shuffling_generator)),
    ],
)
def test_split_refuses_an_order_that_is_not_fixed(build):
    with pytest.raises(ValueError, match="key="):
        list(build().split([0.5, 0.5])[0])


def test_take_and_skip_refuse_a_generator_that_shuffles():
    rows = Dataset.from_generator(shuffling_generator)
    with pytest.raises(ValueError, match="generator gave other elements"):
        list(map(list, (rows.take(50), rows.skip(50))))


@pytest.mark.parametrize("key", [lambda x: x // 2, lambda x: b"%d" % (x // 2)])
def test_split_by_key_keeps_equal_keys_together_in_any_order(key):
    train, valid = Dataset.from_generator(shuffling_generator).split([0.75, 0.25], key=key)
    first, second = set(numbers(train)), set(numbers(valid))
    assert (first | second, first & second) == (set(range(200)), set())
    assert 20 < len(second) < 80 and all(number ^ 1 in second for number in second)
    assert set(numbers(valid)) == second


def test_a_readers_shards_draw_differently_under_one_seed(tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.txt").write_text("line\n" * 20)
    draws = set()
    for index in range(2):
        pipeline.random.set_seed(0)
        lines = pipeline.TextLineDataset(str(tmp_path / "*.txt"), shard=(index, 2))
        draws |= set(lines.map(lambda line: pipeline.random.uniform()))
    assert len(draws) == 40


@pytest.mark.parametrize(
    "generate",
    [
        shuffling_generator,
        lambda: np.random.permutation(200),
        lambda: np.random.default_rng().permutation(200),
    ],
)
def test_a_shard_refuses_a_generator_that_each_process_would_shuffle_its_own_way(generate):
    with pytest.raises(ValueError, match="shards would overlap; shuffle by one that is seeded"):
        list(Dataset.from_generator(generate).map(int).shard(2, 0))


def test_it_takes_one_that_they_shuffle_alike():
    rows = Dataset.from_generator(lambda: random.Random(0).sample(range(200), 200))
    assert sorted(numbers(rows.shard(2, 0)) + numbers(rows.shard(2, 1))) == list(range(200))


def test_two_filters_of_the_positions_in_one_shuffle_raise():
    def parts(rows):
        numbered = rows.enumerate()
        return numbered.filter(lambda i, _: i % 5 == 0), numbered.filter(lambda i, _: i % 5 != 0)

    with pytest.raises(ValueError, match=r"shuffles anew in every epoch.*use split\(\)"):
        parts(R(200).shuffle(200, seed=0))
    fixed = R(200).shuffle(200, seed=0, reshuffle_each_iteration=False)
    assert [len(list(part)) for part in parts(fixed)] == [40, 160]


@pytest.mark.parametrize(
    "rest", [lambda rows: rows, lambda rows: rows.repeat().batch(2).prefetch(1)]
)
def test_a_generator_resumes_only_in_the_order_that_was_saved(rest):
    def build(seed):
        return rest(Dataset.from_generator(lambda: random.Random(seed).sample(range(999), 999)))

    saving = iter(build(0))
    pull(saving, 20)
    state = resumed(build(1), saving.state_dict()).state_dict()
    assert_same(pull(resumed(build(0), state), 20), pull(saving, 20))
    with pytest.raises(ValueError, match="another order than in the saved pass"):
        next(resumed(build(1), state))
