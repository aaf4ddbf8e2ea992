"""Writes random functions, one statement at a time, each of which NumPy accepts for the first row.

In a template, {a} is an array, {x} any value, {s} a scalar, {n} a small integer that may come from
the data, {k} a constant one, and {i} an index. {b} is a value that fits the last {a}.
"""

import math
import random
import re
import textwrap
from typing import NamedTuple

import numpy as np

import pipeline
from pipeline._runtime.core.leaves import NUMERIC_DTYPES

ROWS = 4
UFUNCS = {u for u in vars(np).values() if isinstance(u, np.ufunc) and not u.signature} - {np.isnat}
#: Which of 0.0 and -0.0 wins a tie is not defined, nor is the sign of a NaN.
TIES = {np.maximum, np.minimum, np.fmax, np.fmin}
READS_SIGNS = {np.copysign, np.signbit}
NAMES = {
    count: sorted(u.__name__ for u in UFUNCS - TIES - READS_SIGNS if u.nin == count)
    for count in (1, 2)
}
NUMBERS = [
    *("0", "1", "2", "3", "-2", "100", "300", "0.5", "-1.25", "2.0", "True"),
    *("np.float32(1.5)", "np.uint8(7)", "np.int64(-3)", "np.float64(0.1)"),
]


def lines(text):
    return [line.strip().replace(" ;; ", "\n") for line in text.strip().splitlines()]


ELEMENTWISE = lines("""
    {v} = np.{unary}({x})
    {v} = np.{unary}({a})
    {v} = np.{unary}({a}, dtype=np.{dtype})
    {v} = np.{binary}({a}, {b})
    {v} = np.{binary}({x}, {number})
    {v} = np.{binary}({number}, {x})
    {v} = np.{binary}({a}, {b}, dtype=np.{dtype})
    {v} = np.{tie}({a}, {b}) + False
    {v} = np.copysign({a}, np.nan_to_num({b})), np.signbit(np.nan_to_num({x}))
    {v} = {a} {operator} {b}
    {v} = {x} {operator} {x}
    {v} = {x} {operator} {number}
    {v} = {number} {operator} {x}
    {v} = {x} {comparison} {x}
    {v} = {sign}{x}
    {v} = abs({x})
    {v} = divmod({x}, {x})
    {v} = {x}.astype(np.{float})
    {v} = {exact}.astype(np.{dtype})
    {v} = np.{dtype}({exact})
    {v} = np.nan_to_num({x}).clip(0, 100).astype(np.{dtype}) + False
    {v} = np.where({a} > {number}, {same}, {b})
    {v} = np.where({x}, {number}, {x})
    {v} = np.clip({a}, {number}, {b}) + False
    {v} = np.clip({x}, {s}, {s}) + False
    {v} = np.select([{a} > 1, {same} < 0], [{b}, {number}], {x})
    {v} = {exact} {comparison} {number}, {exact} {comparison} int(n) * 100 - 200
    {v} = {a}.T.astype(np.{float}, order="C")
    {v} = np.round({x}, {k})
    {v} = np.diff({a}, axis={axis})
    {v} = np.add.outer({a}, {x})
    {v} = {exact}.copy().view(np.{dtype})
""")
REDUCTIONS = lines("""
    {v} = {exact}.{total}({axes})
    {v} = np.{total}({exact}, {axes}, keepdims=True)
    {v} = np.{extreme}({a}, {axes}) + False
    {v} = {a}.max({axes}, initial={k}) + False
    {v} = np.{truth}({a}, {axes})
    {v} = np.count_nonzero({a}, {axes})
    {v} = np.bitwise_xor.reduce({a})
    {v} = {a}.{position}()
    {v} = np.{position}({a}, {axis}, keepdims={bool})
    {v} = np.{running}({a}, {axis})
    {v} = {a}.{running}()
    {v} = np.maximum.accumulate({a}, {axis}) + False
    {v} = np.sort({a}, {axis}) + False
    {v} = np.argsort({a}, {axis}, kind="stable")
    {v} = np.unique({a}) + False
    {v} = np.unique({a} + False, {bool}, {bool}, {bool})
    {v} = np.searchsorted(np.sort({a}, None), {x}, {side})
    {v} = np.digitize({x}, [-5, 0, 0.5, 20])
    {v} = np.isin({x}, {a})
    {v} = {exact} @ {same}.T
    {v} = np.dot({exact}, {exact})
    {v} = np.outer({a}, {x})
""")
#: Their results may differ in rounding, so nothing is computed from them.
ROUNDED = lines("""
    {v} = {tame}.{moment}({axes})
    {v} = np.{moment}({tame}, {axes}, keepdims=True)
    {v} = np.var({tame}, {axes}, ddof=1)
    {v} = np.linalg.norm({tame}, axis={axis})
    {v} = {tame} @ {same}.T
    {v} = np.matmul({tame}, {tame})
    {v} = {tame}[..., None, :] @ {same}[..., None]
""")
SHAPES = lines("""
    {v} = {a}.reshape(-1)
    {v} = {a}.reshape({n}, -1)
    {v} = np.reshape({a}, {same}.shape[::-1])
    {v} = {a}.{flat}()
    {v} = {a}.T
    {v} = np.moveaxis({a}, {axis}, {axis})
    {v} = np.flip({a}, {axes})
    {v} = np.rot90({a}, {n})
    {v} = np.expand_dims({x}, {axis})
    {v} = np.squeeze({a}, {axis})
    {v} = np.atleast_{k}d({x})
    {v} = np.ascontiguousarray({x})
    {v} = np.asarray({x})
    {v} = {a}.copy()
    {v} = np.broadcast_to({a}, ({n}, *{same}.shape))
    {v} = np.concatenate([{a}, {like}, {same}], {axis})
    {v} = np.stack([{a}, {like}], {axis})
    {v} = np.{stacker}(({a}, {like}))
    {v} = np.append({a}, {x})
    {v} = np.array([{s}, {s}, {number}])
    {v} = np.array([[{n}, {n}], [{k}, {n}]], np.{dtype})
    {v} = tuple(np.split({a}, {k}, {axis}))
    {v} = tuple(np.array_split({a}, {k}, {axis}))
    {v} = tuple(np.split({a}, [{n}, {n}], {axis}))
    {v} = np.pad({a}, {n}, constant_values={k})
    {v} = np.pad({a}, {widths})
    {v} = np.pad({a}, ({k}, {n}), constant_values=({k}, {number}))
    {v} = np.pad({a}, {widths}, {mode})
    {v} = np.tile({x}, {n})
    {v} = np.tile({a}, ({n}, {k}))
    {v} = np.repeat({a}, {n}, {axis})
    {v} = np.repeat({x}, {n})
    {v} = np.repeat({a}, np.arange(len({same})) % 3, 0)
    {v} = np.roll({a}, {n})
    {v} = np.roll({a}, ({n}, {k}), ({axis}, {axis}))
    {v} = np.arange({n})
    {v} = np.arange({n}, {n}, {n})
    {v} = np.arange({n}, dtype=np.{dtype})
    {v} = np.arange({n} / 3, {k}, 0.3)
    {v} = np.{filler}(({n}, {k}), np.{dtype})
    {v} = np.{filler}_like({x})
    {v} = np.eye({n}, {n}, {n} - 1), np.tri({n}, dtype=np.{dtype})
    {v} = np.tril({a}, {n} - 2), np.triu({same})
    {v} = np.full({n}, {s})
    {v} = np.full_like({a}, {k})
    {v} = np.meshgrid({a}, np.arange({n}))
    {v} = np.frombuffer(text, np.{integer}, {n}, {k})
    {v} = np.frombuffer(text, np.{integer})
    {v} = pipeline.one_hot({x}, {n})
    {v} = pipeline.one_hot({n}, {k}, 0.9, {s}, 0)
""")
INDEXING = lines("""
    {v} = {a}[{i}]
    {v} = {a}[{i}, {i}]
    {v} = {a}[{i}, {i}, {i}]
    {v} = {a}[{same} > {number}]
    {v} = {a}[{same}.reshape(len({same}), -1).any(1), {i}]
    {v} = {a}[..., {same}.reshape(-1, {same}.shape[-1]).all(0)]
    {v} = {a}[{exact}.astype(int) % len({first})]
    {v} = np.take({a}, [{n}, 0], {axis})
    {v} = np.take_along_axis({a}, np.argsort({same}, kind="stable"), -1)
    {v} = np.nonzero({a})
    {v} = np.take({a}, [{n} - 2, 9], {axis}, mode="clip")
    {v} = np.argwhere({a} > 0), np.flatnonzero({x})
""")
WRITES = lines("""
    {a}[{i}] = {number}
    {a}[{i}, {i}] = {n}
    {a}[{i}] = {same}[{i}]
    {a}[{i}, {i}] = {same}[{i}, {i}]
    {a}[{i}] = {exact}
    {a}[{i}, {i}, {i}] = {exact}[{i}]
    {a}[{same} > {number}] = {k}
    {a}[{same} > 0] = {same}[{same} > 0][::-1] * True
    {a}[{i}] {operator}= {k}
    {a}[{i}, {i}] += {exact}[{i}]
    {a} {operator}= {b}
    {a} += {k}
    {a}[1:] = {same}[:-1]
    {a}[...] = {same}[::-1]
    {a}.fill({k})
    {exact}.sort()
    np.add({a}, {b}, out={same})
    np.clip({exact}, 1, 5, out={same})
    {v} = {a}.reshape(-1) ;; {v}[{i}] = {k}
    {v} = {a}[{i}].T.reshape(-1) ;; {v}[{i}] = {same}.ravel()[{i}]
    {v} = np.ascontiguousarray({a}[{i}]) ;; {v}[{i}] = {k}
    {v} = np.nonzero({a})[-1] ;; {v}.ravel()[:] = {k}
    {v} = {a}.T ;; {v}[{i}] += {k}
""")
PYTHON = lines("""
    {v} = {conversion}({s})
    {v} = len({a})
    {v} = {a}.size, {a}.shape[{axis}]
    {v} = {extreme}({s}, {s})
    {v} = {extreme}({n}, {n}, {k})
    {v} = max({n}, 1) {operator} min({n}, 2)
    {v} = {n} {operator} {n}
    {v} = (int({s}) - 2) ** (int(n) * 9 - 1), 2 ** int(m)
    {v} = math.{math}({s})
    {v} = math.{math2}({s}, {s})
    {v} = {s} {comparison} {s} {logic} {s} > 0
    {v} = {a} if {s} > 0 else {same}[::-1]
    {v} = {a} * 2 if {n} % 2 else {same} - 1
    {v} = pipeline.cond({s} > 0, lambda: {a}[{i}] + 1, lambda: {same}[{i}] * 2)
    {v} = pipeline.cond({n} > 1, lambda: {a}, lambda: {same} * pipeline.cond({s}, TWO, int))
    {v} = FUNCTIONS[{n}]({a})
    {v} = [{a}, {same}[::-1], {same} * 2][{n}]
    {v} = SIZES[{n}]
    {v} = {k} in {a}
    {v} = text == b"abcd", len(text)
    if {s} > {k}: ;;     {a}[{i}] = {k}
    assert {n} != 3
    for turn in range(2): ;;     {a}[turn] *= 2
""")
#: Chains that the optimiser rewrites.
CHAINS = lines("""
    {v} = np.pad({a}, {widths}, constant_values={k})[{n}:{n}]
    {v} = np.pad({a}, {n})[{n}:, :{n}][:{n}]
    {v} = np.pad({a}, {widths})[{i}, {i}][{i}]
    {v} = ({a} {arithmetic} {b})[{i}, {i}]
    {v} = (np.{unary}({a}) {arithmetic} {b})[{i}][..., ::-1].T
    {v} = ({a}.astype(np.float32) {arithmetic} np.float32({b})) {arithmetic} {number}
    {v} = np.float32({number}) {arithmetic} ({exact}.astype(np.uint8) {arithmetic} np.float32({b}))
    {v} = {exact}.astype(np.uint8) {arithmetic} np.float32({number})
    {v} = {a} * 2 ;; {v}[{i}] = 1 ;; {v}[{i}] = {v}[{i}] ;; {v}[{i}, {i}] += True
""")
FAMILIES = [
    CHAINS,
    ELEMENTWISE,
    ELEMENTWISE,
    REDUCTIONS,
    ROUNDED,
    SHAPES,
    SHAPES,
    INDEXING,
    WRITES,
    PYTHON,
]
INDICES = [
    *("{n}", "{n}", "-1", "0", ":", ":", "::-1", "{n}:", ":{n}", "{n}:{n}", "::2", "::{n}"),
    *("{n}::-2", "None", "...", "[0, -1]", "[{n}, {n}]", "[[0], [{n}]]", "np.arange({n})", "[]"),
]
WORDS = {
    "unary": NAMES[1],
    "binary": NAMES[2],
    "tie": sorted(u.__name__ for u in TIES),
    "dtype": [dtype.name for dtype in NUMERIC_DTYPES],
    "integer": [dtype.name for dtype in NUMERIC_DTYPES if dtype.kind in "iu"],
    "number": NUMBERS,
    "i": INDICES,
    **{
        name: words.split()
        for name, words in {
            "arithmetic": "+ - * /",
            "axes": "None 0 -1 1 (0,1) (0,-1) ()",
            "axis": "0 0 -1 -1 1 2",
            "bool": "True False",
            "comparison": "< <= > >= == !=",
            "conversion": "int float bool round",
            "extreme": "min max",
            "filler": "zeros ones",
            "flat": "ravel flatten",
            "float": "float16 float32 float64 bool",
            "k": "0 1 1 2 2 3",
            "logic": "and or",
            "math": "acos asin asinh atan cbrt ceil cos cosh degrees erf exp expm1 fabs floor "
            "isfinite isnan log log10 log1p log2 radians sin sinh sqrt tan tanh",
            "math2": "atan2 fmod log pow remainder",
            "mode": "'edge' 'reflect' 'symmetric' 'wrap'",
            "moment": "sum mean std var prod",
            "operator": "+ + - * * / // % ** & | ^ << >>",
            "position": "argmax argmin",
            "running": "cumsum cumprod",
            "side": "'left' 'right'",
            "sign": "- + ~",
            "stacker": "hstack vstack dstack column_stack",
            "total": "sum prod",
            "truth": "any all",
            "widths": "1 {k} ({k},{n}) (({k},{k}),({n},0)) [({k},1)]",
        }.items()
    },
}
NAMESPACE = {
    "FUNCTIONS": [lambda x: x, lambda x: x[::-1] * x, lambda x: x + x if x.any() else x[:1]],
    "SIZES": [2, 0, 3, 1],
    "TWO": lambda: 2,
    "math": math,
    "np": np,
    "pipeline": pipeline,
}
SHAPES_OF_INPUTS = [(), (1,), (5,), (5,), (4, 4), (3, 5), (2, 3, 4), (3, 1, 3), (0, 2), (37, 21, 3)]
SPECIAL = [0.0, -0.0, 1.0, 2.0, 0.5, np.inf, -np.inf, np.nan, 6e4, 1e-7]


class Function(NamedTuple):
    source: str
    function: object
    columns: tuple
    #: How many of its last results may differ in rounding.
    rounded: int
    #: If not, native code may leave out work that would have raised.
    returns_all: bool


def sample(shape, dtype, generator):
    values = generator.normal(0, generator.choice([2, 40]), shape)
    if dtype.kind == "f" and generator.random() < 0.3:
        values = np.where(generator.random(shape) < 0.2, generator.choice(SPECIAL, shape), values)
    if dtype.kind in "iu":
        values = np.clip(values, -120, 120).astype(np.int64)
    return np.asarray(values > 0 if dtype.kind == "b" else values).astype(dtype)[()]


def column(chance, generator):
    shape, dtype = chance.choice(SHAPES_OF_INPUTS), chance.choice(NUMERIC_DTYPES)
    if not shape or chance.random() < 0.7:
        return np.stack([sample(shape, dtype, generator) for _ in range(ROWS)])
    sizes = [shape[0], *(chance.randrange(7) for _ in range(ROWS - 1))]
    return [sample((size, *shape[1:]), dtype, generator) for size in sizes]


def is_numeric(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype in NUMERIC_DTYPES and value.size < 20_000 and value.ndim < 7
    return type(value) in (bool, float) or (type(value) is int and abs(value) < 2**53)


def fresh(row):
    return [value.copy() if isinstance(value, np.ndarray) else value for value in row]


class Writer:
    def __init__(self, chance, row):
        self.chance, self.row = chance, row
        self.statements, self.names, self.rounded = [], ["a", "b", "m", "n"], []
        self.values = self.run([], self.names)

    def run(self, statements, names):
        scope = dict(NAMESPACE, **dict(zip(["a", "b", "m", "n", "text"], fresh(self.row))))
        exec("\n".join(statements), scope)
        return {name: scope[name] for name in names}

    def one_of(self, suits):
        names = [name for name in self.names if suits(self.values[name])]
        return self.chance.choices(names, range(1, len(names) + 1))[0]

    def word(self, match):
        kind, used = match[1], self.used
        if kind in WORDS:
            word = self.fill(self.chance.choice(WORDS[kind]))
            return f"({word})" if kind == "number" else word
        if kind in ("a", "exact", "tame"):
            kinds = "biu" if kind == "exact" else "biuf"
            name = self.one_of(lambda v: np.ndim(v) and v.dtype.kind in kinds)
            is_float = self.values[name].dtype.kind == "f"
            tame = f"(np.nan_to_num({name}).clip(0.5, 1.25))" if is_float else f"({name} % 2)"
            used.append((name, tame if kind == "tame" else name))
            return used[-1][1]
        if kind in ("same", "first"):
            return used[-1 if kind == "same" else 0][1]
        if kind in ("b", "like"):
            shape = self.values[used[-1][0]].shape
            fits = [shape] if kind == "like" else [shape[at:] for at in range(len(shape) + 1)]
            return self.one_of(lambda v: np.shape(v) in fits)
        if kind == "n":
            return self.chance.choice(["m", "n", "n", "int(n)", "(m - 1)", "1", "2"])
        return self.new if kind == "v" else self.one_of(lambda v: kind == "x" or not np.ndim(v))

    def fill(self, template):
        return re.sub(r"\{(\w+)\}", self.word, template)

    def try_to_add(self):
        family = self.chance.choice(FAMILIES)
        template = self.chance.choice(family)
        self.used, self.new = [], f"v{len(self.statements)}"
        statement = self.fill(template)
        new = [self.new] if "{v}" in template else []
        result = self.run([*self.statements, statement], new).get(self.new)
        if isinstance(result, tuple):
            new = [f"{self.new}_{at}" for at in range(len(result))]
            statement += f"\n{', '.join(new)}, = {self.new}"
        values = self.run([*self.statements, statement], self.names + new)
        if all(map(is_numeric, values.values())):
            self.statements.append(statement)
            self.values = values
            (self.rounded if family is ROUNDED else self.names).extend(new)


def write_function(seed):
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    small = [generator.integers(0, 4, ROWS).astype(chance.choice(["i8", "i8", "i4"])) for _ in "mn"]
    texts = [
        chance.choice([b"abcd", b"", chance.randbytes(16), chance.randbytes(27)]) for _ in small[0]
    ]
    columns = (column(chance, generator), column(chance, generator), *small, texts)
    writer, length = Writer(chance, [values[0] for values in columns]), chance.randint(1, 5)
    while len(writer.statements) < length:
        try:
            writer.try_to_add()
        except (
            ArithmeticError,
            AssertionError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ):
            continue
    names = writer.names if seed % 2 else [*chance.sample(writer.names, 1), writer.names[-1]]
    body = [*writer.statements, f"return {', '.join(names + writer.rounded)}"]
    source = "def function(a, b, m, n, text):\n" + textwrap.indent("\n".join(body), "    ")
    exec(source, scope := dict(NAMESPACE))
    return Function(source, scope["function"], columns, len(writer.rounded), bool(seed % 2))
