"""Seeded random functions with side effects, against plain Python.

PIPELINE_TEST_BREAKS sets how many, and PIPELINE_TEST_SEED the first seed.
"""

import linecache
import os
import random

import numpy as np

import pipeline
from pipeline import Dataset
from pipeline._compiler.breaks import costs

COUNT = int(os.environ.get("PIPELINE_TEST_BREAKS", "25"))
FIRST_SEED = int(os.environ.get("PIPELINE_TEST_SEED", "0"))
ROWS = 7

PRELUDE = """
import numpy as np
import pipeline

LOG, KEPT, SCALE, TABLE, SIZES = [], [], 2, np.arange(4), [1, 2]
GENERATOR = np.random.default_rng(0)

class Settings:
    shift = 1
SETTINGS = Settings()

def described(value):
    if type(value) in (list, tuple):
        return type(value), [described(item) for item in value]
    if type(value) is dict:
        return {key: described(item) for key, item in value.items()}
    if type(value) is np.ndarray:
        return value.dtype, value.tolist(), value.flags.c_contiguous, value.flags.writeable
    return type(value), value

def note(value):
    LOG.append(described(value))
    return value

def keep(value):
    KEPT.append(value)
    return value

def fussy(value):
    if note(int(np.sum(value))) % 5 == 0:
        raise KeyError(len(LOG))
    return value

def scribble(array):
    array[0] = note(int(array[1])) + 1

def sometimes_float(value):
    return value * 1.0 if len(LOG) % 3 == 2 else value

def rescale(value):
    global SCALE
    SCALE += len(LOG) % 4 == 3
    return note(value)

def retable(value):
    TABLE[len(LOG) % 4] += 1
    return note(value)

def reshift(value):
    SETTINGS.shift += len(LOG) % 2
    SIZES[0] += len(LOG) % 3 == 0
    return note(value)

def pure(v):
    return (v * 3 + SCALE) % 11

def mixed(v):
    w = np.minimum(v * 2 + 1, 40) - v
    v += 1
    note(w)
    return np.abs(w - v)[::-1] if w[0] % 2 else v
"""

#: A stands for a vector of 4 numbers, N for a number, and lower case letters for variables.
ARRAYS = [
    *["{a}"] * 6,
    "({A} + {A})",
    "({A} * {N} % 13)",
    "np.maximum({A}, {N})",
    "np.cumsum({A})",
    "np.sort({A})",
    "np.where({A} > 3, {A}, TABLE)",
    "({A} * SCALE - SETTINGS.shift + SIZES[0])",
    "{A}[::-1]",
    "{A}[:]",
    "{A}.copy()",
    "np.asarray({A})",
    "{A}.reshape(2, 2).T.ravel()",
    "np.array([{N}, {N}, 1, 2])",
    "TABLE",
    "d['v']",
    "pure({A})",
    "pure({A})",
    "({A} + pipeline.random.integers(0, 9, 4))",
]
NUMBERS = [
    *["{n}"] * 3,
    "3",
    "SCALE",
    "{A}.sum()",
    "int({A}.max())",
    "{A}[1]",
    "({N} + {N})",
    "max({N}, 2)",
    "len(s)",
    "len(ids)",
    "ids[0]",
    "{A}[int({N}) % 5]",
    "pipeline.random.integers(0, 9)",
]
IMPURE = [
    "note",
    "note",
    "note",
    "keep",
    "fussy",
    "sometimes_float",
    "rescale",
    "retable",
    "reshift",
]
STATEMENTS = [
    *["{a} = {A}"] * 6,
    *["{n} = {N}"] * 2,
    "{a}, {a} = {A}, {A}",
    "{a} += {N}",
    "{a}[1:3] = {N}",
    "{a} = mixed({A})",
    "d['v'] = {A}",
    "d['w'] = {N}",
    "d = {{'v': {A}}}",
    "ids = {A}.tolist()",
    "ids.append(len(ids))",
    "ids = note([1, 2] * len(LOG[:2]) + [3])",
    "s = s[1:] + s[:1] + s[:1]",
    "s = s.decode() if isinstance(s, bytes) else s.encode()",
    "{n} = int(GENERATOR.integers(9)) + {N}",
    "scribble({a})",
    "keep(d)",
    "keep(ids)",
    "note(({A}, {N}))",
    "note((d, ids, s))",
    "note(({a} is {a}, np.shares_memory({a}, {a})))",
    "note({A}.reshape(2, 2).T)",
    "if {N} % 2:\n  {S}",
    "if {N} % 2:\n  {a} = {A}\nelse:\n  {n} = {N}",
    "if {N} % 5 == 0:\n  return {R}",
    "if {N} % 7 == 0:\n  raise ValueError('no')",
    "if {N} % 3:\n  late = {A}",
    "for _ in range(2):\n  {S}",
    "for step in (pure, mixed):\n  {a} = step({a})",
    "try:\n  {S}\nexcept KeyError:\n  note(0)",
    "get = lambda: x + 1\n{S}\nnote(get())",
]
RESULTS = ["{A}", "{A}", "({A}, {N})", "{{'a': {A}, 's': s}}", "d", "(ids, {A} * 2)", "{A} + late"]


class Writer(dict):
    def __init__(self, seed):
        self.random, self.depth = random.Random(seed), 0

    def __missing__(self, key):
        choose = self.random.choice
        if key in "an" or (self.depth > 3 and key in "AN"):
            return choose("xyz" if key in "aA" else "mn")
        self.depth += 1
        options = {"A": ARRAYS, "N": NUMBERS, "S": STATEMENTS, "R": RESULTS}[key]
        simple = [each for each in options if "\n" not in each or self.depth == 1]
        text = choose(simple).format_map(self)
        self.depth -= 1
        return f"{choose(IMPURE)}({text})" if key in "AN" and self.random.random() < 0.08 else text

    def function(self):
        start = ["y, z, m = x * 2 + 1, d['v'] - x, int(n) + 1", "ids = [m, 1]"]
        middle = [self["S"] for _ in range(self.random.randint(2, 6))]
        middle.insert(self.random.randint(0, len(middle)), f"note({self['A']})")
        lines = "\n".join([*start, *middle, f"return {self['R']}"]).splitlines()
        return "def f(x, n, d, s):\n" + "".join(f"  {line}\n" for line in lines)


def outcomes_of(dataset):
    rows, found = iter(dataset), []
    for _ in range(ROWS + 1):
        try:
            found.append(repr(next(rows)))
        except StopIteration:
            break
        except Exception as error:
            found.append((type(error), error.args))
    return found


def run(text, filename, seed):
    """Without a file there is no source, and so no break."""
    namespace = {"__name__": "case"}
    exec(PRELUDE_CODE[filename is not None], namespace)
    if filename:
        linecache.cache[filename] = len(text), None, text.splitlines(True), filename
    exec(compile(text, filename or "<no source>", "exec"), namespace)
    numbers = np.random.default_rng(seed).integers(0, 9, (ROWS, 9))
    words = np.array([b"ab", b"cde", b"f"] * ROWS, object)[:ROWS]
    rows = Dataset.from_tensor_slices((numbers[:, :4], numbers[:, 4], {"v": numbers[:, 5:]}, words))
    pipeline.random.set_seed(seed)
    mapped = rows.map(namespace["f"])
    # A batch of one has a stage for the tail, and still leaves each error in its place.
    dataset = mapped.batch(1) if seed % 2 else mapped
    outcomes = outcomes_of(dataset) + outcomes_of(dataset)
    kept = namespace["described"](namespace["KEPT"])
    linecache.cache.pop(filename, None)
    return (outcomes, namespace["LOG"], kept), "native in" in dataset.explain()


linecache.cache["prelude"] = len(PRELUDE), None, PRELUDE.splitlines(True), "prelude"
PRELUDE_CODE = [compile(PRELUDE, name, "exec") for name in ("<no source>", "prelude")]


def test_random_functions_equal_plain_python(monkeypatch):
    monkeypatch.setattr(costs, "pays", lambda traced, guard_cost: True)
    split = 0
    for seed in range(FIRST_SEED, FIRST_SEED + COUNT):
        text = Writer(seed).function()
        expected, plain_was_split = run(text, None, seed)
        found, was_split = run(text, f"case_{seed}", seed)
        assert not plain_was_split
        assert found == expected, f"seed {seed}:\n{text}"
        split += was_split
    assert split > 0.6 * COUNT
