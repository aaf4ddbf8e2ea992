"""A change that the training loop makes reaches the functions by the next epoch."""

import gc
import importlib
import sys
import threading
import weakref
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import as_python, is_native

ROWS = 8
strength = 1


def in_a_global():
    def change(value):
        global strength
        strength = value

    change(1)
    return (lambda x: x * strength), change


def in_a_closure():
    factor = 1

    def change(value):
        nonlocal factor
        factor = value

    return (lambda x: x * factor), change


def in_an_attribute():
    schedule = SimpleNamespace(inner=SimpleNamespace(factor=1))
    return (lambda x: x * schedule.inner.factor), lambda v: setattr(schedule.inner, "factor", v)


def in_a_dict():
    settings = {"factor": 1}
    return (lambda x: x * settings["factor"]), lambda value: settings.update(factor=value)


def in_an_array():
    weights = np.ones(3, int)
    return (lambda x: (x * weights)[1]), weights.fill


def in_a_callable():
    class Scale:
        factor = 1

        def __call__(self, x):
            return x * self.factor

    return (scale := Scale()), lambda value: setattr(scale, "factor", value)


def in_a_dict_subclass():
    counts = Counter(factor=1)
    return (lambda x: x * counts["factor"]), lambda value: counts.__setitem__("factor", value)


def in_a_thread_local():
    local = threading.local()
    return (lambda x: x * getattr(local, "factor", 1)), lambda v: setattr(local, "factor", v)


PLACES = [in_a_global, in_a_closure, in_an_attribute, in_a_dict, in_an_array, in_a_callable]
ones = Dataset.from_tensor_slices(np.ones(ROWS, int))
REPEATED = {
    "map, repeat": lambda function: ones.map(function).repeat().batch(ROWS),
    "repeat, map": lambda function: ones.repeat().map(function).batch(ROWS).prefetch(4),
    "shuffled": lambda function: ones.shuffle(4).map(function).batch(ROWS).repeat(50),
    "mixed": lambda f: Dataset.sample_from_datasets([ones.map(f).repeat()] * 2).batch(ROWS),
}


@pytest.mark.parametrize("place", [*PLACES, in_a_dict_subclass, in_a_thread_local])
@pytest.mark.parametrize("build", REPEATED.values(), ids=REPEATED)
def test_a_change_holds_from_the_next_epoch_of_a_repeat(place, build):
    function, change = place()
    dataset = build(function)
    assert is_native(dataset)
    with iter(dataset) as epochs:
        for value in (1, 2, 3):
            change(value)
            assert [set(batch) for batch in islice(epochs, 3)] == [{value}] * 3


@pytest.mark.parametrize(
    "build",
    [
        lambda f: ones.map(f).filter(lambda x: x > 0).repeat().batch(ROWS),
        lambda f: Dataset.from_generator(lambda: [1] * ROWS).map(f).repeat().batch(ROWS),
        lambda f: ones.flat_map(lambda x: Dataset.from_tensors(x).map(f)).repeat().batch(ROWS),
        lambda f: ones.scan(0, lambda state, x: (state, f(x))).repeat().batch(ROWS),
    ],
)
def test_where_rows_cannot_be_redone_it_holds_after_those_read_ahead(build):
    function, change = in_an_attribute()
    with iter(build(function)) as epochs:
        assert set(next(epochs)) == {1}
        change(2)
        assert any(set(batch) == {2} for batch in islice(epochs, 200_000))


def test_a_change_loses_and_repeats_no_row():
    offset = [0]
    rows = Dataset.range(50).shuffle(20, seed=0).map(lambda x: x + offset[0]).repeat(4).batch(5)
    expected, seen = np.concatenate(list(rows)), []
    rows.set_epoch(0)
    for step, batch in enumerate(rows):
        seen.append(batch)
        offset[0] = 100 * (step // 7)
    assert np.array_equal(np.concatenate(seen) % 100, expected) and seen[-1].min() >= 500


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: rows.map(as_python(int))])
def test_watching_keeps_nothing_alive(wrap, no_leaks):
    weights = np.ones(3, int)
    alive = weakref.ref(weights)
    with iter(wrap(ones).map((lambda w: lambda x: x * w)(weights)).repeat()) as rows:
        next(rows)
    del weights, rows
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("place", PLACES[1:])
def test_worker_processes_get_a_change_by_the_next_epoch(place):
    function, change = place()
    rows = ones.map(as_python(function), 1, executor="process").batch(ROWS)
    for value in (1, 2):
        change(value)
        assert set(next(iter(rows))) == {value}
    with iter(rows.repeat()) as epochs:
        next(epochs)
        change(3)
        assert [set(batch) for batch in islice(epochs, 2)] == [{3}] * 2


def test_they_get_what_was_set_in_a_module_or_on_its_class(tmp_path, monkeypatch):
    (tmp_path / "worker_settings.py").write_text(
        "SCALE = 1\nOPTIONS = {}\nclass Shift:\n    by = 0\n"
        "def scaled(x): return int(str(x)) * SCALE + Shift.by + OPTIONS.get('more', 0)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    settings = importlib.import_module("worker_settings")
    rows = Dataset.range(2).map(settings.scaled, 1, executor="process")
    settings.SCALE, settings.Shift.by = 10, 3
    assert list(rows) == [3, 13]
    settings.OPTIONS["more"] = 100
    assert list(rows) == [103, 113]
    del sys.modules["worker_settings"]


def test_a_module_that_serves_its_values_lazily_is_read_as_python_reads_it():
    settings = type(sys)("lazy")
    settings.__getattr__ = lambda name: {"scale": None}[name] if name == "scale" else object.nothing
    assert list(Dataset.range(2).map(lambda x: x if settings.scale is None else x * 9)) == [0, 1]


def test_under_repeat_a_new_attribute_is_noticed():
    config = SimpleNamespace()
    epochs = iter(Dataset.range(2).map(lambda x: x * getattr(config, "k", 1)).repeat().batch(2))
    assert next(epochs).tolist() == [0, 1]
    config.k = 5
    assert next(epochs).tolist() == [0, 5]
