"""Iterators among threads, with a GIL or without."""

import signal
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pipeline
from pipeline import Dataset, TensorSpec
from tests.cases import noisy
from tests.helpers import as_python, assert_same, in_any_order, pull, resumed

COUNT = 6000
every_kind = pytest.mark.parametrize(
    "build",
    [
        lambda: Dataset.range(COUNT).map(noisy),
        lambda: Dataset.range(COUNT).map(as_python(noisy)),
        lambda: (
            Dataset.range(COUNT).map(as_python(noisy), 6).filter(lambda x: x[0] > 9).shuffle(99)
        ),
        lambda: Dataset.from_generator(lambda: range(COUNT)).map(noisy).batch(3).prefetch(2),
    ],
    ids=["native", "Python", "Python threads", "generator"],
)


def together(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result() for future in list(map(pool.submit, actions))]


def test_importing_it_leaves_the_gil_as_the_build_has_it():
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    assert has_gil == (not sysconfig.get_config_var("Py_GIL_DISABLED"))


@every_kind
def test_threads_share_an_iterators_elements_while_another_saves_it(build):
    iterator = iter(dataset := build())
    start = iterator.state_dict()
    states, *parts = together(
        lambda: [iterator.state_dict() for _ in range(200)], *[lambda: list(iterator)] * 4
    )
    expected = list(resumed(dataset, start))
    assert in_any_order(row for part in parts for row in part) == in_any_order(expected)
    for state in states[::50]:
        rest = list(resumed(dataset, state))
        assert_same(rest, expected[len(expected) - len(rest) :])


def test_ctrl_c_ends_a_wait_for_another_threads_step(request):
    # A background job ignores it.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    entered, resume = threading.Event(), threading.Event()

    def generate():
        entered.set()
        resume.wait(20)
        yield from range(4)

    iterator = iter(Dataset.from_generator(generate, output_signature=TensorSpec((), "int64")))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(next, iterator)
        entered.wait(20)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            next(iterator)
        resume.set()
        assert [first.result(), next(iterator), pool.submit(list, iterator).result()] == [
            0,
            1,
            [2, 3],
        ]


def test_a_stage_may_not_step_its_own_iterator():
    iterator = iter(Dataset.range(3).map(as_python(lambda x: next(iterator) if x == 1 else x)))
    assert pull(iterator) == [0, "RuntimeError", 2]


@every_kind
def test_passes_that_start_at_once_each_get_an_epoch(build):
    dataset = build()
    epochs = together(*[lambda: repr(pull(iter(dataset), 50))] * 4)
    dataset.set_epoch(0)
    assert sorted(epochs) == sorted(repr(pull(iter(dataset), 50)) for _ in range(4))


def test_draws_outside_a_pipeline_are_never_repeated():
    parts = together(*[lambda: [pipeline.random.random() for _ in range(5000)]] * 4)
    assert len({draw for part in parts for draw in part}) == 20_000
