"""Functions that are split into native and Python segments."""

import functools
import html.parser
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest

import pipeline
from pipeline import Dataset

ROWS = np.arange(24 * 6, dtype=np.float32).reshape(24, 6) % 17


def work(x):
    for step in range(4):
        x = np.abs(np.clip(x * 2 - step, -5, 1e6)) - 3
    return x


def python_calls_of_work(dataset):
    """The rows of an epoch after the first, and how often this thread ran a step of `work`."""
    list(dataset)
    rows, calls = iter(dataset), []
    first = next(rows)  # for which it may be traced again

    def note(frame, event, _):
        if frame.f_code is np.clip.__wrapped__.__code__:
            calls.append(event)

    sys.setprofile(note)
    try:
        return [first, *rows], calls.count("call")
    finally:
        sys.setprofile(None)


def rows_of(function, **options):
    return Dataset.from_tensor_slices(ROWS).map(function, **options)


def assert_split(make, **options):
    """`make(log)` gives the function. Its results and its log must be plain Python's."""
    wanted, log = [], []
    plain = make(wanted)
    expected = [plain(row.copy()) for row in [*ROWS, *ROWS]][len(ROWS) :]
    found, calls = python_calls_of_work(rows_of(make(log), **options))
    np.testing.assert_equal(found, expected)
    np.testing.assert_equal(log, wanted)
    assert calls == 0


def statements(log):
    def function(x):
        y = work(x)
        log.append(y.tolist())
        z = work(y + len(log))
        log.append(z.sum())
        return work(z), len(log)

    return function


def nested(log):
    def see(y):
        log.append(y.copy())
        return y[::-1]

    return lambda x: work(see(work(x)))


def through_helpers(log):
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            log.append("called")
            return function(*args, **kwargs)

        return wrapper

    return logged(statements(log))


class Compose:
    def __init__(self, log):
        self.__steps = [work, lambda x: log.append(x[0]) or x, work]

    def __call__(self, x):
        for step in self.__steps:
            x = step(x)
        return x


class Base:
    def apply(self, x, *, shift):
        self.log.append(x.max())
        return x + shift


class Derived(Base):
    def __init__(self, log):
        self.log, self.scale = log, 3

    def apply(self, x, *, shift, axis=0):
        y = super().apply(work(x * self.scale), shift=shift)
        return np.flip(work(y), axis) + shift


def method(log):
    return functools.partial(Derived(log).apply, shift=2)


def in_place(log):
    def function(x):
        log.append(kept := x.copy())
        view = kept[1:]
        log.append(len(view))
        kept += work(x)
        log.append(view.copy())
        return view

    return function


def tokenizer(log):
    def encode(text):
        log.append(text)
        return [ord(character) for character in text]

    def function(x):
        ids = encode(repr(work(x)[0]))
        return work(np.array(ids[:8] + [0] * (8 - len(ids))))

    return function


@pytest.mark.parametrize(
    "make", [statements, nested, through_helpers, Compose, method, in_place, tokenizer]
)
def test_pure_parts_run_natively(make):
    assert_split(make)


def test_print_leaves_the_rest_native(capsys):
    def function(x):
        y = work(x)
        print(y[0])
        return work(y)

    dataset = rows_of(function)
    assert python_calls_of_work(dataset)[1] == 0
    assert capsys.readouterr().out.split() == [str(work(row)[0]) for row in ROWS] * 2
    line = function.__code__.co_firstlineno
    _, head, rest = dataset.explain().splitlines()
    assert f"lines {line + 1}-{line + 2} of function  native" in head
    assert "`print`" in rest and f"line {line + 3} of function" in rest


def test_values_keep_their_types():
    seen = []

    def function(x, word):
        y = work(x)
        values = y[0], float(y[0]), int(y[0]), y[0] > 0, bool(y[0]), y[:1].reshape(()).copy()
        more = word, word.decode(), y.tolist(), {"none": None, "parts": word.decode().split()}
        seen.append(repr((values, more)))
        return y

    words = np.array([b"a b", "é".encode()] * 12, object)
    dataset = Dataset.from_tensor_slices((ROWS, words)).map(function)
    assert python_calls_of_work(dataset)[1] == 0
    found, seen[:] = seen[: len(ROWS)], []
    list(map(function, ROWS, words))
    assert found == seen


@pytest.mark.parametrize("size", [None, 1, 5])
def test_python_may_change_what_a_segment_reads(size):
    def make():
        table, settings = np.zeros(6, np.float32), {"scale": 1, "calls": 0}

        def function(x):
            y = work(x * settings["scale"] + table)
            settings["calls"] += 1
            settings["scale"] += settings["calls"] % 7 == 0
            table[0] += settings["calls"] % 11 == 0
            return work(y * settings["scale"] + table)

        return function

    dataset = rows_of(make())
    dataset = dataset.batch(size).unbatch() if size else dataset
    plain = make()
    np.testing.assert_equal([*dataset, *dataset], [plain(row) for row in [*ROWS, *ROWS]])


def test_a_changed_setting_is_traced_again_under_repeat():
    scale, log = 1, []

    def function(x):
        log.append(1)
        return work(x * scale)

    rows = iter(rows_of(function).repeat())
    np.testing.assert_equal([next(rows) for _ in ROWS], work(ROWS))
    scale = 2
    np.testing.assert_equal([next(rows) for _ in ROWS], work(ROWS * 2))
    rows.close()


@pytest.mark.parametrize("size", [None, 4])
def test_errors_keep_their_place_and_repeat_no_effect(size, no_leaks):
    table = np.arange(5)

    def make(log):
        def function(x):
            y = work(x) + table[int(x[0]) // 3]
            log.append(x[0])
            return work(y) + table[int(x[1]) // 3]

        return function

    wanted, log, expected = [], [], []
    for row in ROWS:
        try:
            expected.append(make(wanted)(row))
        except IndexError:
            expected.append(None)
    dataset = rows_of(make(log))
    rows, found, errors = iter(dataset.batch(size) if size else dataset), [], 0
    for _ in range(2 * len(ROWS)):
        try:
            element = next(rows, [] if size else None)
            found += [*element] if size else [element] * (element is not None)
        except IndexError as error:
            errors += 1
            assert size or expected[len(found) + errors - 1] is None
            assert "in map(" in error.__notes__[0]
    np.testing.assert_equal(found, [row for row in expected if row is not None])
    assert log == wanted and errors == len(ROWS) - len(found) > 0


def test_python_runs_on_the_callers_thread_and_no_further_than_needed():
    threads = []

    def function(x):
        y = work(x)
        threads.append(threading.get_ident())
        return work(y)

    rows = iter(rows_of(function).batch(4))
    next(rows), next(rows)
    rows.close()
    assert threads == [threading.get_ident()] * 8


def test_a_batch_runs_the_last_segment_as_a_stage():
    log = []

    def function(row):
        log.append(row["x"][0])
        row["x"] = work(row["x"])
        return row

    dataset = Dataset.from_tensor_slices({"x": ROWS}).map(function).batch(8)
    with pipeline.profile() as profile:
        np.testing.assert_equal(np.concatenate([batch["x"] for batch in dataset]), work(ROWS))
    assert "last lines" in str(profile) and log == list(ROWS[:, 0])


def test_a_row_left_to_python_sees_a_packages_object_as_it_was():
    parser = html.parser.HTMLParser()

    def function(x):
        parser.feed("\n" if x[0] == 15 else "")
        return work(x) + parser.lineno + int(x[0]) ** 19 % 7  # beyond int64

    expected = [function(row) for row in ROWS]
    parser.reset()
    batches = list(Dataset.from_tensor_slices(ROWS).map(function).batch(8))
    np.testing.assert_equal(np.concatenate(batches), expected)


def drawing(x):
    y = work(x + pipeline.random.uniform())
    if y[0] > 4:
        y = y + pipeline.random.uniform()
    z = y * unknown(pipeline.random.uniform)()
    return work(z + pipeline.random.uniform(size=6))


def unknown(function):
    return weakref.ref(function)()


@pytest.mark.parametrize("options", [{}, {"num_parallel_calls": 3}])
@pytest.mark.parametrize("optimize", [True, False])
def test_draws_and_states_do_not_depend_on_the_split(monkeypatch, options, optimize):
    def make():
        dataset = rows_of(drawing, **options).batch(4).repeat(2)
        return dataset.with_options(pipeline.Options(seed=3, optimize=optimize))

    def start(dataset):
        rows = iter(dataset)
        return [next(rows), next(rows)], rows.state_dict(), list(rows)

    first, state, rest = start(split := make())
    assert "native in" in split.explain()
    with monkeypatch.context() as patch:
        patch.setattr("pipeline._plan.passes.breaks.split_function", lambda *args, **_: None)
        whole = start(make())
    np.testing.assert_equal((first, rest), whole[::2])
    for saved in state, whole[1]:
        resumed = iter(make())
        resumed.load_state_dict(saved)
        np.testing.assert_equal(list(resumed), rest)


def test_generators_keep_their_sequence():
    def make(log):
        generator = np.random.default_rng(0)

        def function(x):
            y = work(x)
            y = y + generator.random()
            log.append(y[0])
            return work(y * generator.random())

        return function

    assert_split(make)


def test_it_splits_after_a_python_stage():
    log = []
    dataset = Dataset.from_generator(lambda: iter(ROWS)).map(statements(log))
    rows, calls = python_calls_of_work(dataset)
    assert len(rows) == len(ROWS) and len(log) == 4 * len(ROWS) and calls == 0


def test_a_temporary_is_freed_when_python_would():
    def make(log):
        class Resource:
            def use(self):
                return 1

            def __del__(self):
                log.append("freed")

        def function(x):
            y = work(Resource().use() + x)
            log.append("after")
            return y

        return function

    assert_split(make)


def test_a_little_work_is_not_worth_a_break():
    log = []
    dataset = rows_of(lambda x: log.append(x + 1) or x * 2)
    list(dataset)
    assert "native in" not in dataset.explain()


def test_a_function_that_sees_its_variables_is_not_split():
    names = []

    def function(x):
        y = work(x)
        names.append(sorted(locals()))
        return work(y)

    list(rows_of(function))
    assert names[0] == ["names", "x", "y"]


def test_close_stops_an_endless_native_loop():
    started = threading.Event()

    def function(x):
        started.set()
        y = work(x)
        while y[0] < 1e9:
            y = work(y) % 7
        return y

    rows = iter(rows_of(function, num_parallel_calls=1))
    consumer = threading.Thread(target=list, args=(rows,))
    consumer.start()
    started.wait()
    rows.close()
    consumer.join()
    for thread in threading.enumerate():
        if thread.name.startswith("pipeline-"):
            thread.join(30)
            assert not thread.is_alive()


def test_an_unused_value_that_raises_prevents_the_effect_after_it():
    log = []

    def function(x):
        y = work(x)
        y[int(x[0])]
        log.append(x[0])
        return y

    dataset = rows_of(function).ignore_errors()
    with warnings.catch_warnings(action="ignore"):
        rows = list(dataset)
    assert len(rows) == len(log) and log == [x for x in ROWS[:, 0] if x < 6]
    assert "native in" in dataset.explain()


def test_the_first_segment_decodes_only_its_crop(photo_folder):
    log = []

    def function(path):
        image = pipeline.io.decode_jpeg(pipeline.io.read_file(path))
        image = pipeline.image.random_resized_crop(image, (16, 16))
        log.append(image.shape)
        return image

    dataset = Dataset.from_tensor_slices([f"{photo_folder}/cat/0.jpg"] * 3).map(function)
    assert len(list(dataset)) == 3 and log == [(16, 16, 3)] * 3
    assert "decodes only the crop" in dataset.explain()
