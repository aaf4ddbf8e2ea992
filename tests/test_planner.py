"""Traces, programs and plans are made once, and made again whenever what they rest on changes."""

import gc
import pickle
import sys
import types
import weakref
from collections import Counter
from functools import partial
from itertools import islice

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from pipeline._plan import planner
from pipeline._plan.analysis import tracing
from pipeline._plan.passes import compiling
from pipeline._plan.physical.plan import Purpose
from pipeline._workers.settings import settings_of
from tests.cases import CASES, write_files
from tests.helpers import assert_same, configured, is_native, pull, resumed, rows_of

R = Dataset.range
OFFSETS = [1]


@pytest.fixture
def work(monkeypatch):
    """Counts the traces of users' functions, the compilations and the plans."""
    counts = Counter()

    def counting(owner, name, key):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: counts.update([key]) or real(*a, **k))

    counting(tracing, "_new_trace", "traces")
    counting(compiling, "compile_functions", "programs")
    counting(planner, "lower", "plans")
    return counts


def ints(dataset):
    return [int(row) for row in dataset]


def test_later_epochs_trace_compile_and_plan_nothing(work):
    table = np.arange(10)
    dataset = R(10).shuffle(4).map(lambda x: table[x] * 2).filter(lambda x: x > 3).batch(2)
    rows_of(dataset)
    first = work.copy()
    assert first["plans"] == 1 and first["traces"] == 2
    rows_of(dataset), rows_of(dataset.as_numpy_iterator())
    assert work == first


def test_a_dataset_built_on_another_reuses_its_traces_and_programs(work):
    base = R(10).map(lambda x: x + 1)
    assert [ints(base.take(n)) for n in (1, 2, 3)] == [[1], [1, 2], [1, 2, 3]]
    assert (work["traces"], work["programs"]) == (1, 1)


def test_a_file_cache_is_looked_at_in_each_epoch_but_nothing_is_traced_again(work, tmp_path):
    dataset = R(4).map(lambda x: x + 1).cache(tmp_path / "c").map(lambda x: x * 2)
    assert [ints(dataset) for _ in range(3)] == [[2, 4, 6, 8]] * 3
    assert work["traces"] == 2


def test_a_failed_trace_is_kept_although_the_function_grows_a_list(work):
    log = []
    dataset = R(3).map(lambda x: log.append(x) or x)
    for _ in range(6):
        assert ints(dataset) == [0, 1, 2]
    assert len(log) == 18 and work["traces"] == 2


def test_a_failed_trace_is_tried_again_when_its_cause_has_gone():
    settings = {"verbose": True}
    dataset = R(2).map(lambda x: (settings["verbose"] and print(x)) or x)
    assert ints(dataset) == [0, 1] and not is_native(dataset)
    settings["verbose"] = False
    assert is_native(dataset)


def test_a_function_that_is_traced_at_its_first_row_is_traced_once(work):
    dataset = Dataset.from_generator(lambda: range(3)).map(lambda x: x + 1)
    assert [ints(dataset) for _ in range(3)] == [[1, 2, 3]] * 3
    assert (work["traces"], work["programs"]) == (1, 1)


class Scaler:
    factor = 2

    def scale(self, x):
        return x * self.factor

    @property
    def offset(self):
        return 0

    def __call__(self, x):
        return self.scale(x) + self.offset


def changes():
    """Each gives a function, and what changes it."""

    def module(source):
        made = types.ModuleType("made")
        exec(source, vars(made))
        return made

    def of_object(change):
        own = type("Own", (Scaler,), {})()
        return own, partial(change, own)

    def of_module(source, change):
        made = module(source)
        return made.f, partial(exec, change, vars(made))

    def of_array(size, function, change):
        array = np.arange(size)
        return lambda x: function(array, x), partial(change, array)

    def of_partial(**keywords):
        function = partial(lambda x, k=1: x * k, **keywords)
        return function, lambda: function.keywords.update(k=5)

    def of_one_repeated_value():
        canvas = np.zeros((600, 600), np.int64)

        def function(x):
            padded = canvas.copy()
            padded[:1, :1] = x
            return padded[0 : 2 + x, 0:2].sum()

        return function, lambda: canvas.__setitem__((0, 1), 7)

    large = 1 << 18

    def of_strings():
        words = np.full(large, b"a", object)
        return lambda x: len(words[x]), lambda: words.put(1, b"abc")

    def of_unaligned():
        array = np.zeros(8 * large + 1, np.uint8)[1:].view(np.int64)
        return lambda x: array[x], lambda: array.put(1, 9)

    return {
        "field": partial(of_object, lambda own: setattr(own, "factor", 3)),
        "class attribute": partial(of_object, lambda own: setattr(type(own), "factor", 3)),
        "method": partial(of_object, lambda own: setattr(type(own), "scale", lambda s, x: -x)),
        "own method": partial(of_object, lambda own: setattr(own, "scale", lambda x: -x)),
        "property": partial(of_object, lambda own: setattr(type(own), "offset", 4)),
        "call": partial(of_object, lambda own: setattr(type(own), "__call__", lambda s, x: x)),
        "global": partial(of_module, "K = 1\ndef f(x): return x + K", "K = 2"),
        "number's type": partial(of_module, "K = 1\ndef f(x): return x + K", "K = 1.0"),
        "helper": partial(of_module, "g = abs\ndef f(x): return g(x)", "def g(x): return -x"),
        "builtin": partial(of_module, "def f(x): return abs(x)", "def abs(x): return -x"),
        "code": partial(of_module, "def f(x): return x", "f.__code__ = (lambda x: -x).__code__"),
        "default": partial(of_module, "def f(x, k=1): return x * k", "f.__defaults__ = (2,)"),
        "keyword": partial(of_module, "f = lambda x, *, k=1: x * k", "f.__kwdefaults__['k'] = 2"),
        "nested": partial(of_module, "C = ({'a': [1]},)\nf = lambda x: x * C[0]['a'][0]",
                          "C[0]['a'][0] = 2"),
        "library": partial(of_module, "from numpy import abs as g\nf = lambda x: g(x)",
                           "from numpy import negative as g"),
        "partial": partial(of_partial, k=2),
        "new keyword": of_partial,
        "array": partial(of_array, 8, lambda a, x: x + a.sum(), lambda a: a.put(3, 9)),
        "large array": partial(of_array, large, lambda a, x: a[x], lambda a: a.put(1, 9)),
        "its sum": partial(of_array, large, lambda a, x: x + a.sum(), lambda a: a.put(1, 9)),
        "its item": partial(of_array, large, lambda a, x: x + a[1], lambda a: a.put(1, 9)),
        "its cast": partial(of_array, large, lambda a, x: a.astype("f")[x], lambda a: a.put(1, 9)),
        "its slice": partial(of_array, large, lambda a, x: (x + a)[1:3], lambda a: a.put(1, 9)),
        "many strings": of_strings,
        "unaligned": of_unaligned,
        "one repeated value": of_one_repeated_value,
    }  # fmt: skip


PLACES = {
    "map": lambda f: R(3).map(f),
    "compiled flat_map": lambda f: R(3).flat_map(lambda i: R(i, i + 1).map(f)),
    "Python flat_map": lambda f: R(3).flat_map(lambda i: print(end="") or R(i, i + 1).map(f)),
    "after Python": lambda f: Dataset.from_generator(lambda: np.arange(3)).map(f),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", changes())
def test_any_change_between_epochs_takes_effect(name, place):
    function, change = changes()[name]()
    dataset = PLACES[place](function)

    def plainly():
        return [repr(np.asarray(function(x))) for x in np.arange(3)]

    before = plainly()
    assert [repr(np.asarray(row)) for row in dataset] == before
    change()
    assert [repr(np.asarray(row)) for row in dataset] == plainly() != before


def test_a_large_table_that_is_only_indexed_is_not_traced_again(work):
    table = np.arange(1 << 18)
    dataset = R(3).map(lambda x: table[x])
    assert [ints(dataset) for _ in range(3)] == [[0, 1, 2]] * 3
    assert work["traces"] == 1


def test_a_new_global_seed_reaches_the_datasets_of_a_compiled_function():
    def build():
        return R(2).flat_map(lambda i: R(20).shuffle(20, seed=1))

    dataset = build()
    before = ints(dataset)
    pipeline.random.set_seed(5)
    assert ints(dataset) == ints(build()) != before


def test_a_captured_dataset_s_new_length_reaches_a_compiled_function():
    items = [1, 2]
    other = Dataset.from_indexable(items)
    dataset = R(1).map(lambda x: x + other.cardinality())
    assert ints(dataset) == [2]
    items.append(3)
    assert ints(dataset) == [3]


def in_python(function):
    return lambda *row: print(end="") or function(*row)


def test_inner_datasets_share_a_trace_and_a_program(work):
    opened = in_python(lambda i: Dataset.from_tensor_slices([i, i]).map(lambda x: x * 2))
    assert ints(R(50).flat_map(opened)) == [2 * (i // 2) for i in range(100)]
    assert work["traces"] == 2 and work["programs"] <= 51  # one lookup each


def test_inner_datasets_share_a_failure_whatever_numbers_they_capture(work):
    log = []
    opened = in_python(lambda i: R(2).map(lambda x: log.append(x) or x + i))
    assert ints(R(30).flat_map(opened)) == [i + x for i in range(30) for x in range(2)]
    assert work["traces"] == 2 and len(log) == 60


@pytest.mark.parametrize("cycle", [1, 3])
def test_inner_datasets_with_a_python_stage_share_one_plan(work, cycle):
    log = []

    def noted(x):
        log.append(int(x))
        return x * 2 + pipeline.random.uniform(0, 1)

    def opened(i):
        return R(i, i + 3).map(noted).filter(lambda x: print(end="") or x > 3).batch(2)

    def dataset_of(function):
        pipeline.random.set_seed(0)
        return R(20).interleave(function, cycle)

    wanted, calls = rows_of(dataset_of(in_python(opened))), log.copy()
    log.clear(), work.clear()
    assert_same(rows_of(dataset_of(opened)), wanted)
    assert log == calls and work["plans"] == 1

    earlier = iter(dataset_of(in_python(opened)))
    pull(earlier, 7)
    assert_same(resumed(dataset_of(opened), earlier.state_dict()), wanted[7:])


def test_a_python_stage_keeps_what_each_inner_dataset_made_for_it():
    log = []

    def opened(i):
        seen = []
        return R(i, i + 2).map(lambda x: log.append(x) or seen.append(x) or len(seen))

    assert ints(R(3).flat_map(opened)) == [1, 2] * 3 and len(log) == 6


def test_a_python_stage_in_a_template_is_called_once_for_a_peeked_row():
    log = []
    noted = in_python(lambda x: log.append(int(x)) or x)
    dataset = R(3).flat_map(lambda i: R(i, i + 2).map(noted))
    assert dataset.element_spec.dtype == np.int64
    assert ints(dataset) == log == [0, 1, 1, 2, 2, 3]


def test_inner_datasets_each_get_what_they_captured():
    shared = {}

    def opened(i):
        shared["k"], own, array = int(i), [int(i) % 2], np.full(2, i)
        return R(2).map(lambda x, d=int(i) % 3: x + 10 * shared["k"] + own[0] + d + array[x])

    wanted = [x + 11 * i + i % 2 + i % 3 for i in range(8) for x in range(2)]
    assert ints(R(8).flat_map(opened)) == wanted


def test_inner_datasets_each_get_their_own_long_string():
    def opened(i):
        text = b"a" * (300 + int(i))
        return R(1).map(lambda x: x + len(text))

    assert ints(R(4).flat_map(opened)) == [300, 301, 302, 303]


@pytest.mark.parametrize(
    "build",
    [
        lambda i, array: R(2).map(lambda x: array[x]),
        lambda i, array: R(2).scan(int(i), lambda total, x: (total + 1, array[x])),
        lambda i, array: R(2).map(partial(lambda unused, x: array[x], (0,) * int(i))),
        lambda i, array: R(2).map(type("Own", (), {"__call__": lambda _, x: array[x]})()),
    ],
)
def test_only_the_last_inner_dataset_s_array_is_kept(build):
    arrays = []

    def opened(i):
        arrays.append(weakref.ref(array := np.full(4, i)))
        return build(i, array)

    assert len(ints(dataset := R(20).flat_map(opened))) == 40
    gc.collect()
    assert sum(array() is not None for array in arrays) <= 1, dataset


def test_inner_datasets_share_their_local_helpers_and_what_a_factory_makes(work):
    def scaled(factors):
        return lambda x: x * factors[0]

    two, three = [2], [3]

    def opened(i):
        def helper(x):
            return x + 1

        return R(2).map(lambda x: helper(x)).map(scaled(two)).map(scaled(three))

    assert ints(R(9).flat_map(in_python(opened))) == [6, 12] * 9
    assert work["traces"] == 4


def test_a_template_does_not_call_another_dataset_s_closure():
    def make():
        def change(value):
            nonlocal factor
            factor = value

        factor = 1
        return lambda x: x * factor, change

    (first, change), (second, _) = make(), make()

    def opened(i):
        own = [first, second][i]
        return R(1).flat_map(lambda _: R(1, 3).map(own))

    assert ints(dataset := R(2).flat_map(in_python(opened))) == [1, 2, 1, 2]
    change(5)
    assert ints(dataset) == [5, 10, 1, 2]


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("make", [lambda: lambda x: x, lambda: partial(abs)])
@pytest.mark.parametrize("among", [lambda f, fs: f in fs, lambda f, fs: f in {fs[0]}])
def test_inner_datasets_tell_equal_looking_functions_apart(among, make, order):
    functions = [make(), make()]
    first = functions[:1]

    def opened(i):
        own = functions[order[i]]
        return R(1, 2).map(lambda x: x if among(own, first) else -x)

    assert ints(R(2).flat_map(in_python(opened))) == [1 - 2 * each for each in order]


def nest(depth, start):
    if not depth:
        return R(start, start + 2).map(lambda x: x * 2 + 1)
    return R(start, start + 2).interleave(partial(nest, depth - 1))


def flat_nest(depth, start):
    if not depth:
        return [x * 2 + 1 for x in (start, start + 1)]
    return [x for i in (start, start + 1) for x in flat_nest(depth - 1, i)]


def test_nested_interleaves_are_traced_once_at_each_level(work):
    dataset = nest(5, 0)
    assert sorted(ints(dataset)) == sorted(flat_nest(5, 0))
    assert work["traces"] == 6 and is_native(dataset)


def test_an_instance_that_is_built_late_sees_a_change_under_repeat():
    settings = types.SimpleNamespace(scale=1)

    def inner(j):
        return R(j, j + 1).map(lambda x: settings.scale + 0 * x)

    dataset = R(1, 17).flat_map(lambda n: R(n).interleave(inner)).repeat()
    elements = iter(configured(dataset, chunk_rows=1))
    assert is_native(dataset) and int(next(elements)) == 1
    settings.scale = 2
    assert set(ints(islice(elements, 600))[-272:]) == {2}  # two whole epochs


def calls_to_start(dataset):
    calls = 0

    def count(frame, event, _):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        next(iter(dataset))
    finally:
        sys.setprofile(None)
    return calls


STEPS = {
    "map": lambda dataset: dataset.map(lambda x: x + 1),
    "filter": lambda dataset: dataset.filter(lambda x: x >= 0),
    "shuffle": lambda dataset: dataset.filter(lambda x: x >= 0).shuffle(2),
    "batch": lambda dataset: dataset.batch(2).unbatch(),
    "take": lambda dataset: dataset.map(lambda x: x + 1).take(100),
    "shard": lambda dataset: dataset.shuffle(2, seed=0).shard(1, 0),
    "concatenate": lambda dataset: dataset.concatenate(R(2).map(lambda x: x + 1)),
    "errors": lambda dataset: dataset.ignore_errors(),
}


@pytest.mark.parametrize("step", STEPS)
def test_the_work_of_planning_is_linear_in_the_size_of_the_graph(step):
    def chain(length):
        dataset = R(4)
        for _ in range(length):
            dataset = STEPS[step](dataset)
        return dataset

    calls_to_start(chain(2))
    assert calls_to_start(chain(200)) < 11 * calls_to_start(chain(20))


def test_a_chain_longer_than_python_s_stack_runs():
    dataset = R(3)
    for _ in range(1500):
        dataset = dataset.map(lambda x: x + 1)
    assert (ints(dataset), len(dataset)) == ([1500, 1501, 1502], 3)


def test_a_dataset_that_has_a_plan_is_freed_without_the_collector():
    gc.disable()
    try:
        array = np.arange(8)
        dataset = Dataset.from_tensor_slices(array).map(lambda x: x + 1).cache().batch(2)
        rows_of(dataset), rows_of(dataset)
        nodes = list(map(weakref.ref, dataset._traced_node.walk()))
        del dataset
        assert [node() for node in nodes] == [None] * 4
    finally:
        gc.enable()


def test_workers_are_sent_no_more_settings_once_a_dataset_has_run():
    dataset = R(3).map(lambda x: x + OFFSETS[0])
    before = [setting.name for setting in settings_of(dataset)]
    ints(dataset), ints(dataset.as_numpy_iterator())
    assert [setting.name for setting in settings_of(dataset)] == before == ["OFFSETS"]


def test_a_dataset_that_has_a_plan_pickles():
    dataset = R(3).map(np.negative)
    assert ints(dataset) == ints(pickle.loads(pickle.dumps(dataset))) == [0, -1, -2]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("cases"))


@pytest.mark.parametrize("name", CASES)
def test_seeds_follow_the_graph_and_every_use_is_in_the_plan(name, files):
    root = CASES[name].build(files)._traced_node
    plan = planner.Planner(root).plan(Purpose.EXPLAIN)
    assert [(use.id, use.node) for use in plan.uses] == list(enumerate(root.walk()))
    assert [seed.randomness for seed in plan.seeds] == [
        node.randomness for node in root.walk() if node.randomness
    ]
