"""Writes random functions that branch, loop, catch, use objects and have side effects.

Each has a few of the variables in START. In a template, a field is a word from the table of that
name, and a template is used only if the function has all the variables that it names.
"""

import enum
import linecache
import random
import re
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import pipeline
from tests.functions import lines

ROWS = 8
#: How each variable starts, and what is returned for it.
START = {
    "k": ("k = 0", "k"),
    "p": ("p = n * 3", "p"),
    "f": ("f = a[0]", "f"),
    "x": ("x = a", "x, a"),
    "y": ("y = a * 2", "y"),
    "w": ("w = a[1:]", "w"),
    "items": ("items = [1]", "np.array(items)"),
    "pair": ("pair = [0, int(m)]", "pair[0], pair[1]"),
    "row": ("row = {'count': 1, 'values': a + 1}", "row['count'], row['values']"),
    "state": ("state = State(int(n))", "state.total, state.doubled"),
    "text": ("text = NAMES[int(n)]", "text"),
    "words": ("words = NAMES[int(m)].split()", "'/'.join(words)"),
}
WORDS = {
    "int": "int(n), int(m), 1, 2, 3, {index}, {index}, k % 7, int(p) % 5, len(items), pair[1] % 4, "
    "row['count'] % 6, state.total % 5, SETTINGS.size, Level.HIGH.value, clipped(int(n) - {c})",
    "c": "0, 1, 2, 3, 5",
    "test": "n > {c}, m == {c}, {int} % 2, {int} < {int}, {int} != {c}, f > 0, x.sum() > {c}, "
    "y[1] < 0, {int} in KEYS, not {int}, n > 1 and m < {c}, m > 2 or {int} == 1, "
    "0 < {int} < 3, SETTINGS.enabled, pipeline.random.uniform() < 0.5, state.is_large(), "
    "{string} == {string}, 'a' in {string}",
    "array": "x, y, w, a, row['values']",
    "string": "'é', NAMES[{int} % 5], str({int}), text[:2], text.upper()[-3:], words[0][:4]",
    "op": "+, -, *",
}
SIMPLE = lines("""
    k = (k {op} {int}) % 1009
    k += {int}
    k = {int} if {test} else k + 1
    k = 12 // ({int} - 1)
    k = TABLE[{int}]
    k = TABLE.get({int}, k)
    k = max(k, {int})
    k = sum(t * t for t in range({int}) if t != 1)
    k = steps({int} + 1)
    k += int(pipeline.random.integers(0, 4))
    p = (p {op} {int}) % 1009
    p = {int}
    p, k = p + k, int(p) % 9
    f = f {op} {array}[{int} % 3]
    f = np.float32({int}) / 4
    f = f * 0.5 if {test} else -f
    x = x {op} {int}
    x = x[::-1]
    x = np.roll({array}, {int})[:4] if len({array}) == 4 else x
    x, y = y, x
    x += 1
    x[{int}] = {int}
    x[: {int}] *= 2
    y = x
    y = y {op} x
    y = shifted(y, {int})
    y[{int} % 4] += f
    y -= a
    w[0] += {int}
    w = w[: 1 + {int}]
    w = np.concatenate([w, a[:1]])[-6:]
    w = {array}[1:]
    a[{int} % 4] = {c}
    items.append({int})
    items += [{int}, 2]
    for t in a[a > 0].astype(int).tolist(): items.append(t {op} {int})
    for t in a[: {int}].tolist(): ;;     if t != {c} and {test}: items.append(12 // int(t))
    for u, t in enumerate(a[{int} :]): ;;     if t > {c}: continue ;;     items.append(u + {int})
    items.extend(range(min({int}, 9)))
    items = [t + 1 for t in items if t != {c}] + [{int}]
    pair[{int} % 2] += {c}
    pair = [pair[1], {int}]
    pair.reverse()
    row['count'] += {int}
    row['values'] = row['values'] {op} {int}
    row['values'][0] = {int}
    row = dict(row, count={int})
    state.total += {int}
    state.add({int})
    state = Doubling(state.total % 50)
    state.doubled = {int}
    text = (text + {string})[-40:]
    text = {string} if {test} else text
    text, words[0] = words[-1], text
    words.append({string})
    words += [{string}, '.']
    words.extend(NAMES[{int} % 5].split())
    words = [t for t in words if t != {string}] + ['x']
    for t in NAMES[{int} % 5].split(): words.append(t.upper() if {test} else {string})
    words.pop()
    k = len({string})
    assert {int} != 3, f'got {{n / 2:.1f}}'
""")
EFFECTS = ["log.append({int})", "k += note({int})"]
HEADERS = lines("""
    for {new} in range({int}):
    for {new} in range({int}):
    for {new} in range({int}, {int}, -1):
    for {new} in range(3):
    for {new} in (2, int(m)):
    for {new}, _ in enumerate(a[a > 0]):
    for {new} in a[: {int}].astype(int).clip(0, 4).tolist():
    for {new}, _ in zip(range(9), w):
    for {new} in list(items)[:3]:
    for {new}, _ in enumerate(text[:4]):
    {new} = 0 ;; while {new} < 4 and {test}: ;;     {new} += 1
    {new} = int(n) ;; while {new} > 0: ;;     {new} -= 2
    {new} = 0 ;; while 1: ;;     {new} += 1 ;;     if {new} > {int} or {new} > 3: ;;         break
""")


class State:
    def __init__(self, total):
        self.total = total

    @property
    def doubled(self):
        return self.total * 2

    @doubled.setter
    def doubled(self, value):
        self.total = value // 2

    def add(self, amount):
        if amount > 2:
            return
        self.total += amount

    def is_large(self):
        return self.total > 3


class Doubling(State):
    def add(self, amount):
        super().add(amount * 2)


@dataclass
class Settings:
    size: int
    enabled: bool


def clipped(value):
    if value < 0:
        return 0
    return value


def steps(value):
    count = 0
    while value > 1:
        value, count = value // 2, count + 1
    return count


def shifted(array, amount):
    return array if amount % 2 else array + amount


class Program(NamedTuple):
    source: str
    #: Takes a list for its side effects, and returns the function.
    make: object
    columns: tuple


class Writer:
    def __init__(self, chance):
        self.chance = chance
        self.variables = chance.sample(list(START), chance.randint(1, 3))
        self.indices, self.count = [], 0
        self.simple = SIMPLE + EFFECTS * 4 * (chance.random() < 0.08)
        self.result = "return " + ", ".join(START[name][1] for name in self.variables)

    def choose(self, templates):
        def is_usable(template):
            named = set(re.findall(r"(?<![\w'.{])[a-z]+\b", template)) & START.keys()
            return named <= set(self.variables) and (self.indices or "{index}" not in template)

        while not is_usable(template := self.chance.choice(templates)):
            pass
        return re.sub(r"(?<!\{)\{(\w+)\}", self.word, template)

    def word(self, match):
        if match[1] in ("new", "index"):
            return f"i{self.count}" if match[1] == "new" else self.chance.choice(self.indices)
        word = self.choose(WORDS[match[1]].split(", "))
        return f"({word})" if " " in word else word

    def block(self, depth, in_loop):
        count = self.chance.choice([1, 1, 2])
        return textwrap.indent(
            "\n".join(self.statement(depth, in_loop) for _ in range(count)), "    "
        )

    def loop(self, depth):
        self.count += 1
        header = self.choose(HEADERS)
        self.indices.append(f"i{self.count}")
        body = self.block(depth - 1, True)
        self.indices.pop()
        orelse = "\nelse:\n" + self.block(0, False) if self.chance.random() < 0.15 else ""
        return f"{header}\n{body}{orelse}"

    def statement(self, depth, in_loop):
        kind = self.chance.choice(
            ["simple"] * (6 - 2 * depth) + ["if", "loop", "loop", "jump", "try"]
        )
        if not depth and kind != "jump":
            kind = "simple"
        if kind == "simple":
            return self.choose(self.simple).replace("{{", "{").replace("}}", "}")
        if kind == "loop":
            return self.loop(depth)
        if kind == "try":
            caught = self.chance.choice(["ZeroDivisionError", "LookupError", "Exception"])
            body, handler = self.block(depth - 1, in_loop), self.block(0, in_loop)
            return f"try:\n{body}\nexcept {caught}:\n{handler}"
        test = self.choose(["if {test}:"])
        if kind == "jump":
            jumps = [self.result, "raise OverflowError(n)", *["break", "continue"] * 2 * in_loop]
            return f"{test}\n    {self.chance.choice(jumps)}"
        sides = [test, self.block(depth - 1, in_loop)]
        if self.chance.random() < 0.5:
            sides += [self.choose(["else:", "elif {test}:"]), self.block(depth - 1, in_loop)]
        return "\n".join(sides)


def write_program(seed):
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    writer = Writer(chance)
    body = [START[name][0] for name in writer.variables]
    # Most have a loop that must be rolled, which makes the trace join its branches.
    body += [writer.loop(chance.choice([1, 1, 2]))] * (chance.random() < 0.8)
    body.insert(chance.randint(len(writer.variables), len(body)), writer.statement(2, False))
    source = "def function(a, n, m):\n" + textwrap.indent("\n".join([*body, writer.result]), "    ")
    filename = f"<program {seed}>"
    code = compile(source, filename, "exec")

    def make(log):
        linecache.cache[filename] = len(source), None, source.splitlines(True), filename
        scope = dict(NAMESPACE, log=log, note=lambda value: log.append(-value) or 1)
        exec(code, scope)
        return scope["function"]

    small = generator.integers(0, 5, (2, ROWS))
    return Program(source, make, (generator.integers(-3, 6, (ROWS, 4)).astype(np.float32), *small))


NAMESPACE = {
    "KEYS": {0, 3},
    "Level": enum.Enum("Level", {"HIGH": 2}),
    "NAMES": ["a", "b a", "one two three", "é ß", "ab c"],
    "SETTINGS": Settings(2, True),
    "TABLE": {0: 5, 1: 2, 2: 2, 4: 1},
    **{each.__name__: each for each in (Doubling, State, clipped, pipeline, shifted, steps)},
    "np": np,
}
