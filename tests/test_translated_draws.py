"""Compiled draws from NumPy's and Python's generators, against those generators."""

import random
import sys

import numpy as np
import pytest

from pipeline import Dataset

CHANCES = np.array([0.1, 0.0, 0.45, 0.05, 0.4])
LISTED_CHANCES = CHANCES.tolist()
TABLE = np.arange(12.0).reshape(4, 3)
CUBE = np.arange(8).reshape(2, 2, 2)
WORDS = ["a" * size for size in range(1, 100)]
SENTENCES = ["a", "a bb", "ccc a", "", "a bb ccc dddd"]
COVARIANCE = np.array([[2.0, -0.9], [-0.9, 0.5]])

#: A distribution's name, and parameters for each of its methods and extremes.
DISTRIBUTIONS = {
    "beta": [(0.02, 0.05), (0.5, 3), (2, 5)],
    "binomial": [(1, 0.3), (12, 0.2), (20, 0.5), (1000, 0.93), (10**6, 1e-6), (7, 1.0), (0, 0.5)],
    "chisquare": [(0.7,), (2,), (9,)],
    "exponential": [(), (2.5,)],
    "f": [(1, 3), (8, 20)],
    "gamma": [(0.1, 2), (1,), (7.5, 0.3), (0,)],
    "geometric": [(0.02,), (0.6,), (1,)],
    "gumbel": [(1, 2)],
    "hypergeometric": [(5, 9, 6), (3, 2, 4), (4000, 900, 700), (0, 3, 2)],
    "laplace": [(1, 2)],
    "logistic": [(-1, 0.5)],
    "lognormal": [(0.5, 0.7)],
    "logseries": [(0.3,), (0.99,)],
    "negative_binomial": [(0.5, 0.3), (30, 0.6)],
    "noncentral_chisquare": [(0.5, 3), (4, 2)],
    "noncentral_f": [(3, 9, 2)],
    "normal": [(), (3, 0.1)],
    "pareto": [(2.5,)],
    "poisson": [(), (0,), (9.9,), (10,), (300,), (5e4,)],
    "power": [(0.4,), (3,)],
    "random": [()],
    "rayleigh": [(2,)],
    "standard_cauchy": [()],
    "standard_exponential": [()],
    "standard_gamma": [(2.2,)],
    "standard_normal": [()],
    "standard_t": [(1.5,), (30,)],
    "triangular": [(-1, 0.5, 1), (0, 0, 2)],
    "uniform": [(), (-3, 8)],
    "vonmises": [(0, 0), (3, 0.5), (-1, 40), (0, 1e7)],
    "wald": [(2, 0.5), (1, 30)],
    "weibull": [(0.6,), (4,)],
    "zipf": [(1.3,), (4,)],
}


def shuffled(g, items, **settings):
    g.shuffle(items, **settings)
    return items


def shuffled_view(g, n):
    whole = np.arange(8) + n * 0
    g.shuffle(whole[2:7])
    return whole


def words(n):
    return SENTENCES[n].split()


def shift_or_fraction(g, n):
    try:
        return g.choice(0.5)
    except ValueError:
        return g.uniform(-0.5, 0.5)


def until_large(g, n):
    tries = 1
    while g.random() * n < 3:
        tries += 1
    return tries + g.random()


def some_steps(g, n):
    total = 0.0
    for _ in range(8):
        if g.random() < 0.5:
            total += g.uniform(0, 1)
    return total


def double(x):
    return x * 2


def increment(x):
    return x + 1


def in_turn(steps, x):
    for step in steps:
        x = step(x)
    return x


class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return x * self.factor


STEPS, SCALES = [double, increment, lambda x: -x], (Scale(2), Scale(3), Scale(5))

#: Each takes a generator, and the int64 4, which the trace does not know.
EITHER_NUMPY = [
    lambda g, n: g.normal(TABLE, [1, 2, 0.5]),
    lambda g, n: g.normal(np.float32(2), n, (2, n)),
    lambda g, n: g.normal(size=()),
    lambda g, n: g.uniform(TABLE[:, :1], TABLE.T[::-1].T + 3, (2, 4, 3)),
    lambda g, n: g.uniform(0, np.array(2.0)),
    lambda g, n: g.uniform(-1, 0.7),
    lambda g, n: g.poisson(TABLE * n),
    lambda g, n: g.binomial(np.array([1, 5, 200]), CHANCES[2:]),
    lambda g, n: g.binomial(1, CHANCES).astype(bool),
    lambda g, n: g.gamma([0.3, 1, 4], n),
    lambda g, n: g.random([2, 0]),
    lambda g, n: g.random(np.array([2, 1])),
    lambda g, n: g.dirichlet([1, 2, 0.5]),
    lambda g, n: g.dirichlet(np.array([0.09, 0.6, 2]), 2)[:, :2].round(9),
    lambda g, n: g.multinomial(n * 20, CHANCES),
    lambda g, n: g.multinomial(1, [0.2, 0.3, 0.1], size=2),
    lambda g, n: g.multivariate_normal([1, n], COVARIANCE, 3).round(6) @ np.array([1, 2]),
    lambda g, n: g.choice(n),
    lambda g, n: g.choice(n, ()),
    lambda g, n: g.choice(5, p=CHANCES),
    lambda g, n: g.choice(5, (2, 2), p=CHANCES.astype(np.float32)),
    lambda g, n: g.choice(5, 3, False, list(CHANCES)),
    lambda g, n: g.choice(3, 3, False, [1 - 2e-9, 1e-9, 1e-9]),
    lambda g, n: g.choice(n + 2, n, replace=False),
    lambda g, n: g.choice(1000, 5, replace=False),
    lambda g, n: g.choice([1, 2.5, 7]),
    lambda g, n: g.choice((-1, 1), 3),
    lambda g, n: g.choice(range(3, 30, 4), 2, False),
    lambda g, n: g.choice([True, False]),
    lambda g, n: g.choice(CHANCES[:n], 2, replace=False),
    lambda g, n: {"a": 1, "b": 5}[g.choice(["a", "b"], p=[0.2, 0.8])],
    lambda g, n: g.choice(STEPS)(n),
    lambda g, n: g.choice(SCALES).factor,
    lambda g, n: g.choice([None, 3]) or 1,
    lambda g, n: in_turn(g.choice(STEPS, 5), n),
    lambda g, n: in_turn(g.permutation(STEPS), n),
    lambda g, n: g.permutation(n),
    lambda g, n: g.permutation(TABLE),
    lambda g, n: g.permutation([3, 1, 2]),
    lambda g, n: shuffled(g, TABLE[:n].copy()),
    lambda g, n: np.array(shuffled(g, list(range(20)))),
    lambda g, n: in_turn(shuffled(g, list(STEPS)), n),
    shuffled_view,
    lambda g, n: np.flip(CUBE, g.choice([0, 2], p=[0.3, 0.7])),
    lambda g, n: CUBE.transpose(g.permutation(3)),
    lambda g, n: np.rot90(CUBE, g.choice(4), axes=g.choice((0, 1, 2), 2, replace=False)),
    lambda g, n: np.moveaxis(CUBE, *g.choice(3, 2, False, [0.1, 0.3, 0.6])),
    lambda g, n: np.array(shuffled(g, np.arange(n).tolist())),
    lambda g, n: np.array(shuffled(g, list(range(40)))[:3]),
    lambda g, n: len(g.choice(WORDS)),
    lambda g, n: g.choice(range(1, n), 2),
    lambda g, n: np.array([g.random() for _ in range(n)]),
    shift_or_fraction,
    until_large,
    some_steps,
    lambda g, n: len(g.choice(words(n))),
    lambda g, n: len(shuffled(g, words(n))[1]),
]
RANDOM_STATE = [
    lambda g, n: g.rand(),
    lambda g, n: g.rand(2, n),
    lambda g, n: g.randn(),
    lambda g, n: g.randn(*TABLE.shape),
    lambda g, n: g.random_sample(2),
    lambda g, n: g.uniform(3, 1),
    lambda g, n: g.randint(n),
    lambda g, n: g.randint(-2.5, n * 1.3),
    lambda g, n: g.randint(2**32 - 1),
    lambda g, n: g.randint(0, 256, 3, np.uint8),
    lambda g, n: g.randint(3, dtype="int16"),
    lambda g, n: g.randint(2, dtype=bool),
    lambda g, n: np.roll(CUBE, g.randint(n), g.randint(-1, 2)),
    lambda g, n: g.randint([0, 5], np.array([[7], [9]])),
]
GENERATOR = [
    lambda g, n: g.integers(n),
    lambda g, n: g.integers(n, dtype=int),
    lambda g, n: g.integers(-3, n, 2, np.int8, endpoint=True),
    lambda g, n: g.integers(-(2**63), 2**63),
    lambda g, n: g.integers(0, np.array([3, 255], np.uint8), endpoint=True),
    lambda g, n: g.random(dtype=np.float32),
    lambda g, n: g.random(3, "float32"),
    lambda g, n: g.standard_normal(dtype=np.float32),
    lambda g, n: g.standard_normal(n, np.float32),
    lambda g, n: g.standard_gamma([1, 2], dtype=np.float32),
    lambda g, n: g.choice(TABLE),
    lambda g, n: g.choice(5, p=LISTED_CHANCES),
    lambda g, n: g.choice(TABLE, 2, replace=False, axis=1),
    lambda g, n: g.permutation(TABLE, axis=1),
    lambda g, n: g.permuted(TABLE[:n]),
    lambda g, n: g.permuted(TABLE, axis=0),
    lambda g, n: shuffled(g, TABLE.copy(), axis=-1),
]
PYTHON = [
    lambda g, n: g.random(),
    lambda g, n: g.uniform(-1, 3),
    lambda g, n: g.uniform(np.float32(5), 2),
    lambda g, n: g.uniform(0, n),
    lambda g, n: g.randint(-1, n),
    lambda g, n: g.randrange(n),
    lambda g, n: g.randrange(3, 20, n),
    lambda g, n: g.randrange(10, -1, -5),
    lambda g, n: g.getrandbits(3),
    lambda g, n: g.gauss(1, 2),
    lambda g, n: g.normalvariate(0, -n),
    lambda g, n: g.lognormvariate(0.2, 0.5),
    lambda g, n: g.expovariate(-3),
    lambda g, n: g.gammavariate(0.5, 2),
    lambda g, n: g.betavariate(0.4, 2),
    lambda g, n: g.paretovariate(3),
    lambda g, n: g.weibullvariate(2, 1.5),
    lambda g, n: g.vonmisesvariate(0.5, 2),
    lambda g, n: g.triangular(),
    lambda g, n: g.triangular(5, 1, 2),
    lambda g, n: g.choice([1.0, 2.0, 7.0]),
    lambda g, n: g.choice((3, 4)),
    lambda g, n: g.choice([n, n * 2]),
    lambda g, n: g.choice(range(5, 5000, 7)),
    lambda g, n: g.choice(TABLE[:n]),
    lambda g, n: g.choice([(1, 2), (3, 4), (5, 6)])[1],
    lambda g, n: "xyz".index(g.choice("xyz")),
    lambda g, n: g.choice(STEPS)(n),
    lambda g, n: g.choice(SCALES).factor,
    lambda g, n: np.array(g.choices([5, 6, 7], k=3)),
    lambda g, n: np.array(g.choices(range(3), [1, 0, n], k=2)),
    lambda g, n: g.choices(STEPS, cum_weights=(1, 2, 9))[0](n),
    lambda g, n: np.array(g.sample(range(100), 4)),
    lambda g, n: np.array(g.sample([1, 2], 3, counts=[3, 1])),
    lambda g, n: in_turn(g.sample(SCALES, 2), n),
    lambda g, n: np.concatenate(shuffled(g, [TABLE[0], TABLE[1] + n, TABLE[2, :2]])),
    lambda g, n: np.array(shuffled(g, [1.5, 2.5, 3.5, 4.5, 5.5, 6.5])),
    lambda g, n: shuffled(g, np.arange(n)),
    lambda g, n: CUBE.sum(g.randint(0, 1) * 2),
    lambda g, n: CUBE.transpose(shuffled(g, [0, 1, 2])),
    lambda g, n: np.swapaxes(CUBE, *g.sample(range(3), 2)),
    lambda g, n: np.array(g.sample(range(9000, 0, -3), 2500))[-3:],
    lambda g, n: np.array(g.sample([1.5, 2.5, 3.5, 4.5, 5.5], n)),
    lambda g, n: np.array(g.choices(CHANCES, k=n)),
    lambda g, n: len(g.choices(WORDS, range(99), k=50)[7]),
    lambda g, n: len(g.choice(words(n))),
    lambda g, n: len(g.sample(words(n), 2)[1]),
    lambda g, n: len(shuffled(g, words(n))[0]),
    lambda g, n: ord(g.choice(SENTENCES[n])),
    lambda g, n: g.choice(range(n)),
    lambda g, n: sorted(g.sample(range(9000), 2500))[7],
    lambda g, n: sum([each % 3 for each in g.sample(range(90), 50)]),
    lambda g, n: np.array(g.sample(range(n, 20, 3), 2)),
    lambda g, n: np.array(g.choices(range(20, n, -1), k=n)),
    lambda g, n: np.array(shuffled(g, list(range(n)))),
    lambda g, n: len(" ".join(g.sample(words(n), 3))),
    until_large,
    some_steps,
    *[lambda g, n: g.binomialvariate(n, 0.3)] * (sys.version_info >= (3, 12)),
]
CALLS = [
    *((np.random.RandomState, call) for call in EITHER_NUMPY + RANDOM_STATE),
    *((np.random.default_rng, call) for call in EITHER_NUMPY + GENERATOR),
    *((random.Random, call) for call in PYTHON),
]


def place_of(value):
    if value in (np.random.RandomState, np.random.default_rng, random.Random):
        return value.__name__
    return getattr(getattr(value, "__code__", None), "co_firstlineno", None)


def native(function, rows):
    dataset = Dataset.from_tensor_slices(np.full(rows, 4)).map(function)
    found = list(dataset)
    assert "Python" not in dataset.explain(), dataset.explain()
    return found


def assert_same_distribution(got, wanted):
    """Kolmogorov and Smirnov's test for two samples of one size, at a level of 1 in 100,000."""
    got, wanted = np.sort(got), np.sort(wanted)
    both = np.concatenate([got, wanted])
    gap = np.abs(np.searchsorted(got, both, "right") - np.searchsorted(wanted, both, "right")).max()
    assert gap < 2.47 * (2 * len(got)) ** 0.5


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of float16
@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng], ids=place_of)
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_each_distribution_is_numpys(name, make):
    ours, theirs, cases = getattr(make(1), name), getattr(make(2), name), DISTRIBUTIONS[name]

    def draw(method):
        return tuple((method(*each, size=25_000), method(*each) * np.float16(0)) for each in cases)

    for parts in zip(*native(lambda n: draw(ours), 2), draw(theirs), draw(theirs)):
        arrays, scalars = zip(*parts)
        assert len({each.dtype for each in arrays}) == len(set(map(type, scalars))) == 1
        assert_same_distribution(np.concatenate(arrays[:2]), np.concatenate(arrays[2:]))


@pytest.mark.parametrize("name", ["standard_normal", "standard_exponential"])
def test_the_ziggurats_have_the_right_tails(name):
    ours, theirs = (getattr(np.random.default_rng(seed), name) for seed in (1, 2))
    samples = native(lambda n: ours(2_000_000), 1)[0], theirs(2_000_000)
    edges = np.linspace(-5, 12, 171)
    got, wanted = (np.histogram(each.clip(-5, 12), edges)[0] for each in samples)
    assert (np.abs(got - wanted) <= 4.5 * np.sqrt(got + wanted)).all()
    assert_same_distribution(*(np.sort(np.abs(each))[-500:] for each in samples))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [(bool, 0, 2), (np.uint8, 0, 256), (np.int8, -3, 4), (np.int16, 5, 6), (np.int64, 0, 10**6)],
)
def test_integers_that_share_random_bits_are_uniform_and_independent(dtype, low, high):
    ours, theirs = np.random.default_rng(1), np.random.default_rng(2)
    (got,) = native(lambda n: ours.integers(low, high, 100_001, dtype), 1)
    wanted = theirs.integers(low, high, 100_001, dtype)
    assert got.dtype == wanted.dtype and low <= got.min() and got.max() < high
    got, wanted = got.astype(int), wanted.astype(int)
    assert_same_distribution(got, wanted)
    for lag in 1, 2:
        assert_same_distribution(*(each[lag:] - each[:-lag] for each in (got, wanted)))


@pytest.mark.parametrize(("make", "call"), CALLS, ids=place_of)
def test_each_call_gives_the_originals_type_and_distribution(make, call):
    ours, theirs, rows = make(1), make(2), 1000

    def described(generator, n):
        drawn = call(generator, n)
        # A Python number takes the other operand's dtype, and a NumPy scalar does not.
        return drawn, isinstance(drawn, np.ndarray), (drawn * 0 + np.float16(1)).itemsize

    got = native(lambda n: described(ours, n), rows)
    wanted = [described(theirs, np.int64(4)) for _ in range(rows)]
    assert got[0][1:] == wanted[0][1:]
    got, wanted = (np.array([row[0] for row in each]) for each in (got, wanted))
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    got, wanted = (each.reshape(rows, -1).astype(float) for each in (got, wanted))
    # The sum shows whether the values depend on one another, as those of a permutation do.
    columns = ([*each.T, each.sum(1).round(6)] for each in (got, wanted))
    for pair in zip(*columns):
        assert_same_distribution(*pair)


@pytest.mark.parametrize(("make", "call"), CALLS, ids=place_of)
def test_a_row_that_falls_back_to_python_has_the_same_draws(make, call):
    def run(factor):
        generator = make(1)
        rows = Dataset.from_tensor_slices((np.full(4, 4), np.full(4, factor)))
        dataset = rows.map(
            lambda n, k: (call(generator, n), int(k) * 2**40 % 7, generator.random())
        )
        found = [(row[0].dtype, row[0].tolist(), row[2]) for row in dataset]
        return found, generator.random(), "Python did 4 of 4" in dataset.explain()

    natively, in_python = run(1), run(2**20)
    assert natively[:2] == in_python[:2]
    assert (natively[2], in_python[2]) == (False, True)


BAD_FOR_NUMPY = [
    lambda g, n: g.normal(0, -n),
    lambda g, n: g.normal(0, -n, 0),
    lambda g, n: g.normal(TABLE[:n], 1, 3),
    lambda g, n: g.normal(size=-n),
    lambda g, n: g.normal(size=2.0),
    lambda g, n: g.normal(sigma=n),
    lambda g, n: g.uniform(0, n * np.inf),
    lambda g, n: g.beta(n - 4, 1),
    lambda g, n: g.binomial(n, CHANCES * n),
    lambda g, n: g.poisson(n * 1e30),
    lambda g, n: g.triangular(0, n, 1),
    lambda g, n: g.dirichlet([1, -n]),
    lambda g, n: g.multinomial(3, CHANCES * n / 2)[0] + g.multinomial(-n, CHANCES)[0],
    lambda g, n: g.choice(n - 4),
    lambda g, n: g.choice([]),
    lambda g, n: g.choice(n, 5, replace=False),
    lambda g, n: g.choice(n, p=CHANCES),
    lambda g, n: g.choice(n, p=CHANCES[:4]),
    lambda g, n: g.choice(n + 1, 5, False, CHANCES),
    lambda g, n: shuffled(g, (1, n)),
]
BAD_CALLS = [
    *((make, c) for make in (np.random.RandomState, np.random.default_rng) for c in BAD_FOR_NUMPY),
    (np.random.RandomState, lambda g, n: g.randint(n, n)),
    (np.random.RandomState, lambda g, n: g.randint(n * 100, dtype=np.uint8)),
    (np.random.RandomState, lambda g, n: g.choice(TABLE)),
    (np.random.RandomState, lambda g, n: g.integers(n)),
    (np.random.default_rng, lambda g, n: g.uniform(n, 1)),
    (np.random.default_rng, lambda g, n: g.random(n, np.int32)),
    (random.Random, lambda g, n: g.randint(n, 3)),
    (random.Random, lambda g, n: g.randrange(0, 9, n - 4)),
    (random.Random, lambda g, n: g.randrange(n, 0, 2)),
    (random.Random, lambda g, n: g.choice(CHANCES[: n - 4])),
    (random.Random, lambda g, n: g.choices([1, 2], [0, n - 4])[0]),
    (random.Random, lambda g, n: g.choices([1, 2], [n])[0]),
    (random.Random, lambda g, n: g.sample([1, n], 3)[0]),
    (random.Random, lambda g, n: g.sample(CHANCES, 2)[0]),
    (random.Random, lambda g, n: g.expovariate(float(n - 4))),
    (random.Random, lambda g, n: g.gammavariate(n - 4, 1)),
    (random.Random, lambda g, n: g.lognormvariate(n * 1000, 1)),
]


@pytest.mark.parametrize(("make", "call"), BAD_CALLS, ids=place_of)
def test_bad_arguments_raise_what_the_original_raises(make, call):
    generator = make(0)
    with pytest.raises(Exception) as wanted:
        call(generator, np.int64(4))
    with pytest.raises(wanted.type) as got:
        list(Dataset.range(4, 5).map(lambda n: call(generator, n)))
    assert got.value.args == wanted.value.args


def test_odd_arguments_that_the_original_accepts_give_its_result():
    generator = np.random.default_rng(0)
    scales = Dataset.from_tensor_slices(np.array([np.nan, 0.0]))
    got = list(scales.map(lambda scale: generator.normal(3, scale)))
    np.testing.assert_array_equal(got, [np.nan, 3])
