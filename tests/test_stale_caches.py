"""A cache freezes no draw unasked, and a cache file is never older than what it was made from."""

import errno
import functools
import glob
import importlib
import os
import random
import secrets
import sqlite3
import sys
import threading
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, image
from pipeline._compiler.frontend.guards import Binding
from pipeline._plan.analysis.provenance import Captured
from tests.helpers import as_python

pytestmark = pytest.mark.filterwarnings("ignore:.*is being rebuilt")
R = Dataset.range
GENERATOR = np.random.default_rng(0)


class Noisy:
    def __init__(self):
        self.source = random.Random(0)

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return self.source.random()


class Seedless(Noisy):
    seed = None

    def __getitem__(self, index):
        return np.random.default_rng(self.seed).random()


def noise():
    for _ in range(6):
        yield np.random.rand()


RANDOM = {
    "ours": lambda: R(6).map(lambda x: pipeline.random.uniform()),
    "ours in Python": lambda: R(6).map(as_python(lambda x: pipeline.random.uniform())),
    "after Python": lambda: R(6).map(as_python(int)).map(lambda x: pipeline.random.uniform()),
    "an op": lambda: R(6).map(lambda x: image.random_brightness(np.zeros((1, 1, 1)), 0.5)),
    "a filter": lambda: R(60).filter(lambda x: pipeline.random.uniform() < 0.5),
    "NumPy's": lambda: R(6).map(lambda x: np.random.rand()),
    "Python's": lambda: R(6).map(lambda x: random.random(), 2).batch(2).prefetch(1),
    "in processes": lambda: R(6).map(lambda x: random.random(), 1, executor="process"),
    "a generator object": lambda: R(6).map(lambda x: GENERATOR.random()),
    "a new generator": lambda: R(6).map(lambda x: np.random.default_rng().random()),
    "a seed of None": lambda: Dataset.from_indexable(Seedless()),
    "the system's": lambda: R(6).map(lambda x: secrets.randbelow(99)),
    "on one row": lambda: R(6).map(lambda x: random.random() if x == 4 else 0.0),
    "NumPy's in Python": lambda: R(6).map(as_python(lambda x: np.random.rand())),
    "an object in Python": lambda: R(6).map(as_python(lambda x: GENERATOR.random()), 2),
    "a new one in Python": lambda: R(6).map(as_python(lambda x: random.Random().random())),
    "one row in Python": lambda: R(6).map(as_python(lambda x: random.random() if x == 4 else 0.0)),
    "an indexable": lambda: Dataset.from_indexable(Noisy()),
    "from_generator": lambda: Dataset.from_generator(noise),
    "an inner map": lambda: R(2).flat_map(lambda _: R(3).map(lambda x: pipeline.random.uniform())),
    "scan": lambda: R(6).scan(0.0, lambda total, x: (total, pipeline.random.uniform())),
    "despite ignore_errors": lambda: R(6).map(lambda x: np.random.rand()).ignore_errors(),
}


@pytest.mark.parametrize("build", RANDOM.values(), ids=RANDOM)
def test_a_draw_before_a_cache_raises_unless_it_is_to_be_frozen(build, tmp_path):
    for store in (Dataset.cache, lambda rows, **settings: rows.snapshot(tmp_path, **settings)):
        with pytest.raises(ValueError, match=r"draws at random before .* freeze=True"):
            list(store(build()))
        frozen = store(build(), freeze=True)
        assert np.array_equal(list(frozen), list(frozen))


@pytest.mark.parametrize(
    "build",
    [
        lambda: R(6).shuffle(6),
        lambda: R(6).map(lambda x: np.random.default_rng(x).random()),
        lambda: R(6).map(lambda x: random.Random(int(x)).random()),
        lambda: R(6).map(lambda x: (np.random.seed(x), np.random.rand())[1]),
        lambda: Dataset.from_generator(lambda: random.sample(range(6), 6)),
        lambda: R(6).map(as_python(int), 2).prefetch(2),
    ],
)
def test_a_shuffle_or_a_seeded_function_may_be_cached_beside_a_loop_that_draws(build):
    cached = build().cache()
    first = [(np.random.rand(), random.random(), x)[2] for x in cached]
    assert len(first) == 6 and list(cached) == first


def test_a_draw_that_a_setting_turns_off_is_not_taken_for_another_threads():
    settings, inside, moved = SimpleNamespace(augments=False), threading.Event(), threading.Event()

    def prepare(x):
        if x == 4:
            inside.set()
            moved.wait(20)
        return np.random.rand() if settings.augments else x

    def draw():
        inside.wait(20)
        np.random.rand()
        moved.set()

    (other := threading.Thread(target=draw)).start()
    assert list(R(6).map(prepare).cache()) == list(range(6))
    other.join()


@dataclass
class Scale:
    factor: int

    def __call__(self, x):
        return int(x) * self.factor

    def __len__(self):
        return 3

    __getitem__ = __call__


def by_default(factor):
    return R(3).map(as_python(lambda x, by=factor: x * by))


def through_a_class(factor):
    class Settings:
        FACTOR = factor

    return R(3).map(as_python(lambda x: x * Settings.FACTOR))


def through_a_nest(factor):
    settings = SimpleNamespace(data={"scales": [np.array([factor])]})
    return R(3).map(as_python(lambda x: x * settings.data["scales"][0][0]))


def through_a_memo(factor):
    scaled = functools.lru_cache(lambda x: x * factor)
    return R(3).map(lambda x: scaled(int(x)))


SCALED = {
    "closure": lambda factor: R(3).map(as_python(lambda x: x * factor)),
    "compiled": lambda factor: R(3).map(lambda x: x * factor),
    "default": by_default,
    "class": through_a_class,
    "nest": through_a_nest,
    "memo": through_a_memo,
    "object": lambda factor: R(3).map(as_python(Scale(factor))),
    "method": lambda factor: R(3).map(as_python(Scale(factor).__call__)),
    "partial": lambda factor: R(3).map(functools.partial(as_python(np.multiply), factor)),
    "indexable": lambda factor: Dataset.from_indexable(Scale(factor)),
    "generator": lambda factor: Dataset.from_generator(lambda: range(0, 3 * factor, factor)),
    "inner": lambda factor: R(1).flat_map(as_python(lambda _: R(0, 3 * factor, factor))),
    "padded": lambda factor: R(3).map(lambda x: x[None] * factor).padded_batch(1).map(np.sum),
}


def is_served(dataset):
    return "stored elements" in dataset.explain()


@pytest.mark.parametrize("build", SCALED.values(), ids=SCALED)
@pytest.mark.parametrize("store", [Dataset.cache, Dataset.snapshot])
def test_a_file_follows_the_values_that_a_function_uses(build, store, tmp_path):
    for factor in (2, 5):
        dataset = store(build(factor), tmp_path / "rows")
        assert not is_served(dataset)
        assert list(dataset) == [0, factor, 2 * factor]
        assert is_served(store(build(factor), tmp_path / "rows"))


@pytest.mark.parametrize(
    "source",
    [
        "def scale(x): return x * {}",
        "FACTOR = {}\ndef scale(x): return times(x)\ndef times(x): return x * FACTOR",
        "class A:\n  def by(self): return {}\nclass B(A): ...\ndef scale(x): return x * B().by()",
    ],
)
def test_it_follows_code_into_a_module_that_the_function_imports(source, tmp_path, monkeypatch):
    def scaled(x):
        import cached_helpers

        return cached_helpers.scale(x)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for factor in (2, 30):
        (tmp_path / "cached_helpers.py").write_text(source.format(factor))
        importlib.invalidate_caches()
        assert list(R(3).map(scaled).cache(tmp_path / "rows")) == [0, factor, 2 * factor]
        del sys.modules["cached_helpers"]


def test_it_follows_a_file_that_a_generator_names(tmp_path):
    path = tmp_path / "numbers.txt"
    for text in ("1 2", "3 4 5"):
        path.write_text(text)
        rows = Dataset.from_generator(lambda: map(int, path.read_text().split()))
        assert list(rows.cache(tmp_path / "rows")) == list(map(int, text.split()))


@pytest.mark.parametrize(
    "generate",
    [
        lambda: [Path("docs", name).read_text() for name in os.listdir("docs")],
        lambda: [Path(path).read_text() for path in glob.glob("docs/*.txt")],
        lambda: [Path(f"docs/part-{number}.txt").read_text() for number in range(1)],
    ],
)
def test_it_follows_the_files_of_a_folder_that_the_code_names(generate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("docs")
    for text in (b"old", b"newer"):
        Path("docs/part-0.txt").write_bytes(text)
        assert list(Dataset.from_generator(generate).cache("rows")) == [text]
        Path("checkpoint").write_bytes(text)
        assert is_served(Dataset.from_generator(generate).cache("rows"))


def test_values_count_as_they_were_before_the_first_pass(tmp_path):
    def build():
        memo, calls = {}, [0]

        def remembering(x):
            calls[0] += 1
            return memo.setdefault(int(x), x * 2)

        return R(3).map(remembering).cache(tmp_path / "rows"), calls

    for expected in (3, 0):
        dataset, calls = build()
        assert list(dataset) == list(dataset) == [0, 2, 4] and calls == [expected]


def test_it_asks_for_a_key_where_it_cannot_tell(tmp_path):
    database = sqlite3.connect(":memory:", check_same_thread=False)
    rows = R(2).map(lambda x: database.execute("select count(*) from sqlite_master").fetchone()[0])
    with pytest.raises(ValueError, match=r"`database`, which holds a sqlite3.Connection.*key="):
        list(rows.cache(tmp_path / "rows"))
    assert list(rows.cache(tmp_path / "rows", key="v1")) == [0, 0]
    database.execute("create table one (x)")
    assert list(rows.cache(tmp_path / "rows", key="v1")) == [0, 0]
    assert list(rows.cache(tmp_path / "rows", key="v2")) == [1, 1]
    database.close()


@pytest.mark.filterwarnings("ignore:.*(ignore_errors|passing elements)")
@pytest.mark.parametrize(
    ("error", "is_kept"),
    [
        (TimeoutError(), False),
        (ConnectionResetError(), False),
        (OSError(errno.EIO, "Input/output error"), False),
        (ValueError("damaged"), True),
    ],
)
@pytest.mark.parametrize("in_a_file", [False, True])
def test_an_outage_is_not_stored_and_a_bad_element_is(error, is_kept, in_a_file, tmp_path):
    failing = deque([3])  # the compiler does not look into it, and so neither does the cache

    def fetch(index):
        if index in failing:
            raise error
        return index

    rows = R(5).map(as_python(fetch)).ignore_errors()
    rows = rows.cache(in_a_file * str(tmp_path / "rows"), key=1)
    assert list(rows) == [0, 1, 2, 4]
    failing.clear()
    assert len(list(rows)) == (4 if is_kept else 5)


def test_save_raises_an_outage(tmp_path):
    def fetch(index):
        raise TimeoutError("no answer")

    with pytest.raises(TimeoutError):
        R(2).map(fetch).ignore_errors().save(tmp_path)
    with pytest.raises(FileNotFoundError):
        Dataset.load(tmp_path)


@pytest.mark.parametrize("value", [2, "text", np.arange(9), {"a": [1.5]}])
def test_how_often_a_trace_read_a_value_does_not_count(value):
    def reading(*values):
        return Captured(Binding("name", list, each) for each in values)

    saved = reading(*[value] * 5).digests
    assert reading(value).agree_with(saved) and reading(*[value] * 8).agree_with(saved)
    assert not reading(3).agree_with(saved) and not reading(*[value] * 4, 3).agree_with(saved)
