from collections import Counter

import numpy as np
import pytest

from pipeline import Dataset, Options, random
from tests import models
from tests.helpers import as_python, assert_same, is_native, rows_of

#: name -> (a draw, its mean, its deviation)
DRAWS = {
    "random": (lambda g: g.random(), 0.5, 12**-0.5),
    "random float32": (lambda g: g.random((2, 2), np.float32), 0.5, 12**-0.5),
    "uniform": (lambda g: g.uniform(-1, 3), 1, 4 * 12**-0.5),
    "uniform, array bounds": (lambda g: g.uniform(np.zeros(3), 2), 1, 2 * 12**-0.5),
    "uniform, rank 0": (lambda g: g.uniform(size=()), 0.5, 12**-0.5),
    "normal": (lambda g: g.normal(2, 3), 2, 3),
    "standard_normal": (lambda g: g.standard_normal(3, np.float32), 0, 1),
    "gamma": (lambda g: g.gamma(4, 0.5), 2, 1),
    "gamma, small shape": (lambda g: g.gamma(0.5, size=4), 0.5, 0.5**0.5),
    "beta": (lambda g: g.beta(0.2, 0.6), 0.25, (0.25 * 0.75 / 1.8) ** 0.5),
    "permutation": (lambda g: g.permutation(4)[0], 1.5, 1.25**0.5),
    "permutation of rows": (lambda g: g.permutation(np.eye(2))[0], 0.5, 0.5),
    "choice": (lambda g: g.choice(6), 2.5, (35 / 12) ** 0.5),
    "choice of items": (lambda g: g.choice([1.0, 3.0], (2, 2)), 2, 1),
    "choice of one item": (lambda g: g.choice(np.uint8([1, 3])), 2, 1),
    "choice of columns": (lambda g: g.choice([[1, 3], [3, 1]], 3, axis=1), 2, 1),
    "choice, weighted": (lambda g: g.choice(3, p=[0.25, 0, 0.75]), 1.5, 0.75**0.5),
    "choice, no repeats": (lambda g: g.choice(4, 3, False).sum(), 4.5, 1.25**0.5),
    "choice, weighted, no repeats": (
        lambda g: g.choice(3, 2, False, [0.25, 0, 0.75])[1],
        0.5,
        0.75**0.5,
    ),
    "integers": (lambda g: g.integers(6), 2.5, (35 / 12) ** 0.5),
    "integers, endpoint": (
        lambda g: g.integers(250, 255, 2, np.uint8, True),
        252.5,
        (35 / 12) ** 0.5,
    ),
}


def drawn(function, count=4000):
    return Dataset.range(count).map(function).with_options(Options(seed=0))


@pytest.mark.parametrize("name", DRAWS)
def test_draws_are_typed_as_numpys_distributed_rightly_and_the_same_in_python(name):
    draw, mean, deviation = DRAWS[name]
    model, own = draw(np.random.default_rng()), draw(random)
    assert (type(own), np.shape(own), np.asarray(own).dtype) == (
        type(model),
        np.shape(model),
        np.asarray(model).dtype,
    )

    def function(_):
        return draw(random), draw(random) * np.float32(1)

    assert is_native(drawn(function))
    assert_same(drawn(function, 50), drawn(as_python(function), 50))
    first, second = next(iter(drawn(function).batch(4000)))
    assert first.mean() == pytest.approx(mean, abs=0.06 * deviation)
    assert first.std() == pytest.approx(deviation, rel=0.08)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.06


def noise(_):
    return random.uniform()


def test_draws_follow_the_row_not_its_place():
    def by_row(dataset):
        pairs = dataset.map(lambda x: (x, random.uniform())).with_options(Options(seed=3))
        return dict(map(tuple, pairs))

    shuffled = by_row(Dataset.range(20).shuffle(7).filter(lambda x: x > -1))
    assert by_row(Dataset.range(20).shuffle(2).filter(lambda x: x >= 5)).items() < shuffled.items()


@pytest.mark.parametrize(
    "build",
    [
        lambda: Dataset.range(50).map(noise),
        lambda: Dataset.range(50).shuffle(50),
        lambda: Dataset.range(50).global_shuffle(seed=1),
        lambda: Dataset.range(5).interleave(lambda _: Dataset.range(10).map(noise)),
        lambda: Dataset.from_generator(lambda: (random.uniform() for _ in range(9))),
    ],
)
def test_each_pass_and_each_repetition_is_an_epoch(build):
    dataset = build()
    iter(dataset)  # never advanced, so it uses none
    epochs = [list(dataset) for _ in range(4)]
    assert len(set(map(tuple, epochs))) == 4
    dataset.set_epoch(1)
    assert list(dataset.repeat(2)) == epochs[1] + epochs[2]
    assert list(dataset.prefetch(1)) == epochs[3]  # a derived dataset goes on from there


def test_stages_and_repetitions_draw_independently():
    values = list(Dataset.range(50).repeat(2).map(noise).map(lambda x: (x, random.uniform())))
    assert len(set(np.ravel(values))) == 200


def test_seeds_make_a_rebuilt_pipeline_repeat():
    def run(seed=None):
        return list(Dataset.range(9).shuffle(9).map(noise).with_options(Options(seed=seed)))

    assert run() != run()
    assert run(1) == run(1) != run(2)
    random.set_seed(5)
    first = run(), random.uniform()
    random.set_seed(5)
    assert (run(), random.uniform()) == first


def test_a_seeded_shuffle_built_inside_interleave_repeats_and_a_captured_one_does_not():
    built = Dataset.range(2).interleave(lambda _: Dataset.range(20).shuffle(20, seed=1), 1)
    assert list(built) == models.shuffle(range(20), 20, seed=1) * 2
    shuffled = Dataset.range(20).shuffle(20, seed=1)
    captured = list(Dataset.range(2).interleave(lambda _: shuffled, 1))
    assert captured[:20] != captured[20:]


@pytest.mark.parametrize("count", [0, 1, 2, 3, 16, 17, 1000, 70_000])
def test_global_shuffle_is_a_permutation(count):
    batches = list(Dataset.range(count).global_shuffle(seed=count).batch(10**6))
    assert np.array_equal(np.sort(batches[0]) if batches else [], np.arange(count))


def test_global_shuffle_makes_every_order_equally_likely():
    orders = Counter(map(tuple, Dataset.range(4).global_shuffle(seed=0).repeat(24_000).batch(4)))
    chi_squared = sum((count - 1000) ** 2 / 1000 for count in orders.values())
    assert (len(orders), chi_squared < 55) == (24, True)


def test_global_shuffle_of_a_quadrillion_rows_needs_no_memory():
    dataset = Dataset.range(10**15).global_shuffle(seed=0).skip(10**15 - 500).batch(500)
    assert next(iter(dataset)).mean() == pytest.approx(5e14, rel=0.1)


@pytest.mark.parametrize(
    ("draw", "problem"),
    [
        (lambda n: random.choice(n - 2), "cannot be empty"),
        (lambda n: random.choice(n, 3, replace=False), "too few items"),
        (lambda n: random.choice(n, 2, False, [1, 0]), "too few items"),
        (lambda n: random.choice(n, p=[1.0]), "same size"),
        (lambda n: random.choice(2, p=np.array([0.5, 0.5]) * n), "do not sum to 1"),
        (lambda n: random.choice(2, p=np.array([n, 1 - n])), "negative"),
    ],
)
def test_a_choice_that_cannot_be_made_says_why(draw, problem):
    dataset = Dataset.range(2, 3).map(draw)
    assert is_native(dataset), dataset.explain()
    with pytest.raises(ValueError, match=problem):
        list(dataset)


@pytest.mark.parametrize(
    ("draw", "problem"),
    [
        (lambda n: random.normal(0, n - 1), "scale must not be negative, got -1"),
        (lambda n: random.beta(float(n), 1), "a must be positive, got 0"),
        (lambda n: random.beta(1, n, 2), "b must be positive, got 0"),
    ],
)
def test_a_parameter_from_the_data_is_checked_natively_too(draw, problem):
    assert is_native(drawn(draw))
    assert_same(rows_of(drawn(draw, 3)), rows_of(drawn(as_python(draw), 3)))
    with pytest.raises(ValueError, match=problem):
        list(drawn(draw, 1))
