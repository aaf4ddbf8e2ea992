"""How compiled draws follow the state of the generator that they stand for."""

import json
import random
from itertools import islice
from random import uniform
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.random import ranf

import pipeline
from pipeline import Dataset, Options
from tests.helpers import run_script

R = Dataset.range
OWN = SimpleNamespace(
    generator=np.random.default_rng(),
    legacy=np.random.RandomState(),
    philox=np.random.RandomState(np.random.Philox()),
    python=random.Random(),
)


def seed_own_generator(seed):
    OWN.generator = np.random.default_rng(seed)


#: What seeds a generator, and a function that draws from it.
SOURCES = {
    "np.random": (np.random.seed, lambda x: np.random.rand()),
    "np.random by name": (np.random.seed, lambda x: ranf()),
    "random": (random.seed, lambda x: random.random()),
    "random by name": (random.seed, lambda x: uniform(0, 1)),
    "Generator": (seed_own_generator, lambda x: np.random.default_rng(OWN.generator).random()),
    "RandomState": (OWN.legacy.seed, lambda x: OWN.legacy.rand()),
    "Philox": (
        lambda n: OWN.philox.set_state(np.random.Philox(n).state),
        lambda x: OWN.philox.rand(),
    ),
    "Random": (OWN.python.seed, lambda x: OWN.python.random()),
}


def noise(x):
    return np.random.rand()


def in_python(x):
    return pipeline.py_function(abs, [x], np.int64)


#: Each gives at least 12 draws from `np.random` in an epoch.
PIPELINES = {
    "map": lambda: R(12).map(noise),
    "two maps": lambda: R(12).map(noise).map(lambda x: x - noise(x)),
    "zip": lambda: Dataset.zip(R(12).map(noise), R(12).map(noise)).map(lambda a, b: a - b),
    "repeat": lambda: R(4).map(noise).repeat(3),
    "filter": lambda: R(99).filter(lambda x: noise(x) < 0.5).map(noise).take(12),
    "scan": lambda: R(12).scan(0.0, lambda last, x: (last, noise(x))),
    "flat_map": lambda: R(6).flat_map(lambda x: Dataset.from_tensor_slices(np.random.rand(2))),
    "after Python": lambda: R(12).map(in_python).map(noise),
    "after a cache": lambda: R(12).cache().map(noise).prefetch(2),
}


def is_native(dataset):
    return "Python" not in dataset.explain()


@pytest.mark.parametrize("name", SOURCES)
def test_seeding_repeats_a_run_and_nothing_else_repeats(name):
    seed, function = SOURCES[name]

    def run(number):
        seed(number)
        first, second = R(9).map(function), R(9).map(function)
        assert is_native(first)
        return [*first, *second, *first, function(0)]

    assert run(0) == run(0)
    assert len({*run(0), *run(1)}) == 2 * 28


@pytest.mark.parametrize("name", PIPELINES)
def test_each_row_and_epoch_draws_anew_and_seeding_again_repeats_it(name):
    dataset = PIPELINES[name]()
    np.random.seed(0)
    first, second = list(dataset), list(dataset)
    assert len({*first, *second} - {0.0}) == 24
    assert "last time it was native" in dataset.explain() or is_native(dataset)
    options = Options(threads=1, optimize=False, seed=5)
    options._chunk_rows = 1
    for again in dataset, PIPELINES[name]().with_options(options):
        np.random.seed(0)
        assert [list(again), list(again)] == [first, second]


@pytest.mark.parametrize("steps", [0, 5])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_state_resumes_the_draws_of_this_epoch_and_the_next(name, steps):
    dataset = PIPELINES[name]()
    list(dataset)
    rows = iter(dataset)
    list(islice(rows, steps))
    state = json.loads(json.dumps(rows.state_dict()))
    wanted = [list(rows), list(dataset), list(dataset)]
    np.random.seed(7)
    rows = iter(dataset := PIPELINES[name]())
    rows.load_state_dict(state)
    assert [list(rows), list(dataset), list(dataset)] == wanted


def test_a_state_resumes_in_a_process_that_has_not_loaded_numpys_generators():
    rows = iter(R(6).map(lambda x: np.random.rand() + np.random.default_rng().random()))
    next(rows)
    source = f"""
        import numpy as np, pipeline
        add = lambda x: np.random.rand() + np.random.default_rng().random()
        rows = iter(pipeline.Dataset.range(6).map(add))
        rows.load_state_dict({rows.state_dict()!r})
        print(list(map(float, rows)))
    """
    assert run_script(source) == (0, f"{list(map(float, rows))}\n", "")


@pytest.mark.parametrize("steps", [0, 5])
@pytest.mark.parametrize("restores_first", [False, True])
def test_a_loop_that_draws_too_resumes_from_both_states(steps, restores_first):
    def train(dataset, rows):
        return [(x, np.random.rand()) for epoch in (rows, dataset) for x in epoch]

    rows = iter(dataset := PIPELINES["two maps"]())
    list(islice(rows, steps))
    ours, numpys = rows.state_dict(), np.random.get_state()
    wanted = train(dataset, rows)
    rows = iter(dataset := PIPELINES["two maps"]())
    loads = [lambda: rows.load_state_dict(ours), lambda: np.random.set_state(numpys)]
    for load in loads[::-1] if restores_first else loads:
        load()
    assert train(dataset, rows) == wanted


def test_only_a_state_with_keys_has_the_new_version_and_an_older_one_loads():
    keyed, plain = iter(R(4).map(noise)), iter(R(4).map(abs))
    next(plain)
    assert (keyed.state_dict()["version"], plain.state_dict()["version"]) == (4, 3)
    keyed.load_state_dict(plain.state_dict())
    assert len(set(keyed)) == 3


def test_set_epoch_gives_other_draws_from_the_same_seed():
    def run(epoch):
        np.random.seed(0)
        (dataset := R(4).map(noise)).set_epoch(epoch)
        return list(dataset)

    assert run(1) == run(1) != run(2)


def test_shards_that_are_seeded_alike_have_the_draws_of_the_whole():
    def run(count, index):
        np.random.seed(0)
        return list(R(12).shard(count, index).map(noise))

    whole = run(1, 0)
    assert [run(2, 0), run(2, 1)] == [whole[::2], whole[1::2]]


def test_two_generators_with_one_seed_stay_in_step():
    first, second = np.random.default_rng(3), np.random.default_rng(3)
    pairs = Dataset.zip(R(5).map(lambda x: first.random()), R(5).map(lambda x: second.random()))
    assert all(a == b for _ in range(2) for a, b in pairs)


def test_two_generators_with_one_seed_in_one_function_stay_in_step():
    first, second = random.Random(3), random.Random(3)
    pairs = R(5).map(lambda x: (first.random(), second.random()))
    assert all(a == b for _ in range(2) for a, b in pairs)
    second.seed(4)
    assert is_native(pairs) and all(a != b for a, b in pairs)


def test_the_shares_of_a_reader_draw_differently(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("line\n" * 10)

    def run(index):
        np.random.seed(0)
        return list(pipeline.TextLineDataset(str(tmp_path / "*"), shard=(index, 2)).map(noise))

    assert len({*run(0), *run(1)}) == 20


def test_looking_at_a_dataset_leaves_the_generator_as_it_is():
    dataset = R(4).map(noise).map(lambda x: pipeline.py_function(abs, [x], np.float64))
    np.random.seed(0)
    wanted = list(dataset)
    np.random.seed(0)
    assert dataset.explain() and dataset.element_spec and iter(dataset).state_dict()
    assert list(dataset) == wanted


def test_a_row_kept_from_element_spec_is_dropped_if_the_generator_has_moved():
    kept = R(40).filter(lambda x: noise(x) < 0.5).batch(10)
    dataset = kept.map(lambda x: pipeline.py_function(abs, [x], np.int64)).unbatch()
    np.random.seed(0)
    wanted = list(dataset)
    assert dataset.element_spec
    np.random.seed(0)
    assert list(dataset) == wanted


def test_pipelines_own_draws_keep_to_its_seed():
    def run(numpys):
        np.random.seed(numpys)
        pairs = R(5).map(lambda x: (pipeline.random.random(), noise(x)))
        return list(zip(*pairs.with_options(Options(seed=1))))

    (ours, theirs), (ours_again, theirs_again) = run(0), run(1)
    assert ours == ours_again and not {*ours, *theirs} & set(theirs_again)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_made_without_a_seed_never_repeats(make):
    dataset = R(5).map(lambda x: make().uniform(0, 1)).with_options(Options(seed=1))
    assert is_native(dataset)
    dataset.set_epoch(0)
    first = list(dataset)
    dataset.set_epoch(0)
    assert len({*first, *dataset}) == 10


def test_a_draw_that_leads_to_an_error_is_not_made_again():
    def fails_by_chance(x):
        x = np.ones(3) * x
        x += np.random.rand()
        if x.mean() % 1 < 0.5:
            raise KeyError("unlucky")
        return x

    np.random.seed(0)
    with pytest.warns(UserWarning, match="skipped"):
        assert 160 < len(list(R(400).map(fails_by_chance).ignore_errors())) < 240


def test_a_row_that_falls_back_counts_a_draw_that_is_never_used():
    def run(factor):
        rows = Dataset.from_tensor_slices(np.full(4, factor))
        drawn = rows.map(lambda k: (noise(k), int(k) * 2**40 % 7, pipeline.random.random())[1:])
        return [last for _, last in drawn.with_options(Options(seed=1))]

    assert run(1) == run(2**20)


def test_a_function_that_begins_to_draw_under_repeat_is_keyed():
    def run():
        settings = SimpleNamespace(draws=False)
        np.random.seed(0)
        rows = iter(R(4).map(lambda x: noise(x) if settings.draws else 0.0).repeat())
        next(rows)
        settings.draws = True
        return list(islice(rows, 3, 15))

    assert run() == run() and len(set(run())) == 12


class Loaded(random.Random):
    def random(self):
        return 0.25


def patched():
    generator = random.Random(0)
    generator.random = lambda: 0.25
    return generator


@pytest.mark.parametrize("make", [Loaded, patched])
def test_a_subclass_or_a_patched_generator_is_not_translated(make):
    generator = make()
    assert list(R(2).map(lambda x: generator.uniform(0, 4))) == [1, 1]


def test_a_patched_function_is_not_translated(monkeypatch):
    dataset = R(2).map(noise)
    list(dataset)
    monkeypatch.setattr(np.random, "rand", lambda: 0.25)
    assert list(dataset) == [0.25, 0.25]


def inner_dataset():
    return R(2).flat_map(lambda x: R(2).map(noise))


@pytest.mark.parametrize(
    "build",
    [
        lambda: R(4).map(pipeline.py_function(noise, Tout=np.float64)),
        lambda: R(4).map(lambda x: (np.random.get_state(), noise(x))[1]),
        lambda: R(4).map(lambda x: (np.random.seed(0) if x == 0 else None, noise(x))[1]),
        lambda: R(4).map(lambda x: np.random.RandomState(0).rand(4)[x]),
        inner_dataset,
    ],
)
def test_what_stays_python_has_the_generators_own_sequence(build):
    np.random.seed(0)
    assert list(build()) == list(np.random.RandomState(0).rand(4))


def test_worker_processes_still_draw_from_the_stages_seed():
    def run():
        return list(R(3).map(noise, 1, executor="process").with_options(Options(seed=1)))

    assert run() == run()


def test_a_list_from_outside_is_shuffled_by_python():
    items = list(range(20))
    list(R(1).map(lambda x: (random.shuffle(items), x)[1]))
    assert items != sorted(items)


def test_a_cache_keeps_draws_only_if_it_is_asked_to(tmp_path):
    for where in ((), (str(tmp_path / "cache"),)):
        with pytest.raises(ValueError, match="freeze=True"):
            list(R(9).map(noise).cache(*where))
        cached = R(9).map(noise).cache(*where, freeze=True)
        first = list(cached)
        assert first == list(cached) and len(set(first)) == 9


def test_a_file_cache_of_draws_outlasts_the_generators_state(tmp_path):
    def run(seed):
        generator = np.random.default_rng(seed)
        return list(R(9).map(lambda x: generator.random()).cache(tmp_path / "rows", freeze=True))

    assert run(0) == run(0)


def test_a_cache_refuses_draws_after_a_python_stage():
    with pytest.raises(ValueError, match="freeze=True"):
        list(R(9).map(in_python).map(noise).cache())


def test_each_item_of_a_comprehension_draws_anew():
    rows = R(1, 5).map(lambda n: np.array([random.random() for _ in np.arange(n)]))
    random.seed(0)
    first = np.concatenate([*rows, *rows])
    random.seed(0)
    assert is_native(rows) and len(set(first)) == 20
    assert (np.concatenate(list(rows)) == first[:10]).all()
