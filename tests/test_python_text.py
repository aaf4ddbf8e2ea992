"""Compiled methods of `str` and `bytes` give what Python's own give."""

import random
import sys
import unicodedata

import numpy as np
import pytest

from pipeline import Dataset
from tests.against_python import check
from tests.helpers import is_native

PIECES = [*"aabAB  ,,0 19-+\t\n\r\x1c\x00éÉß中İǆ😀²\u2003\x85\u2028", "ab", "\r\n", ", "]


def texts(seed, count=300, longest=8):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randint(0, longest))).encode() for _ in range(count)]


def numbers(seed, count=300):
    return np.random.default_rng(seed).integers(-7, 9, count)


def both_ways(function, **options):
    """`function(s, t, i, j, c)`, where `c` gives a constant the type of `s` and `t`."""
    columns = texts(0), texts(1, longest=2), numbers(2), numbers(3)
    check(lambda s, t, i, j: function(s, t, i, j, lambda c: c.encode()), *columns, **options)
    check(
        lambda s, t, i, j: function(s.decode(), t.decode("utf8"), i, j, lambda c: c),
        *columns,
        **options,
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda s, t, i, j, c: (s.lower(), s.upper(), s.swapcase(), s.capitalize(), len(s)),
        lambda s, t, i, j, c: (s.strip(), s.lstrip(), s.rstrip(), s.strip(t), s.rstrip(c("é,"))),
        lambda s, t, i, j, c: (s.find(t), s.rfind(t), s.count(t), s.find(c("a"), i)),
        lambda s, t, i, j, c: (s.find(t, i, j), s.rfind(t, i, j), s.count(t, i, j)),
        lambda s, t, i, j, c: (s.index(t), s.rindex(t)),
        lambda s, t, i, j, c: (s.startswith(t), s.endswith((t, c("a"))), s.endswith(())),
        lambda s, t, i, j, c: (s.startswith(t, i), s.endswith(t, i, j), t in s, c("é") not in s),
        lambda s, t, i, j, c: (s.removeprefix(t), s.removesuffix(t)),
        lambda s, t, i, j, c: (s.replace(c("a"), t), s.replace(t + c(" "), c("éé"), i)),
        lambda s, t, i, j, c: (s + t, c("é") + s, s * i, int(j) * t, c("ab") * int(i)),
        lambda s, t, i, j, c: (s[i:j], s[i:], s[:j], s[1:-1], s[::-1], s[i:j:2], s[j::-2]),
        lambda s, t, i, j, c: (s[i], s[-1], ord(s[:1])),
        lambda s, t, i, j, c: (s == t, s != c("a"), s < t, s >= t, c("b") > s, 1 if s else 0),
        lambda s, t, i, j, c: (t.isdigit(), t.isalpha(), t.isalnum(), t.isspace(), t.isascii()),
        lambda s, t, i, j, c: (s.islower(), s.isupper(), t.islower(), t.isupper()),
        lambda s, t, i, j, c: (
            s.ljust(i),
            s.rjust(i, c("*")),
            s.center(i),
            t.center(j),
            t.zfill(i),
        ),
        lambda s, t, i, j, c: (s.partition(t), s.rpartition(t)),
        lambda s, t, i, j, c: (s.split(t), s.rsplit(t), s.split(t, i), s.rsplit(t, maxsplit=i)),
        lambda s, t, i, j, c: [len(s.split()), len(s.split(None, i)), len(s.splitlines())],
        lambda s, t, i, j, c: (s.split() + [t], s.split(None, i) + [t], [t] + s.rsplit(None, i)),
        lambda s, t, i, j, c: (s.splitlines() + [t], s.splitlines(True) + [t], t.join([s, t, s])),
        lambda s, t, i, j, c: (isinstance(s, str), isinstance(s, bytes), max(s, t)),
    ],
)
def test_methods(function):
    both_ways(function)


def test_every_character():
    codes = [code for code in range(0x20000) if not 0xD800 <= code < 0xE000 and code != 0x3A3]
    blocks = ["".join(map(chr, codes[at : at + 999])).encode() for at in range(0, len(codes), 999)]

    def changed(block):
        text = block.decode()
        return text.lower(), text.upper(), text.casefold(), text.split(), text.splitlines()

    check(changed, [*blocks, chr(sys.maxunicode).encode()])


def test_what_depends_on_context_is_left_to_python():
    words = [word.encode() for word in ("ΟΔΟΣ", "ΣΑ", "a", "\U00020000")]
    check(lambda s: (s.decode().lower(), s.decode().isalpha()), words, most_in_python=0.75)


TABLE = str.maketrans({"a": "é", "é": None, ",": " ", "中": "<zh>"})
BYTE_TABLE = bytes.maketrans(b"a\xc3", b"b?")


@pytest.mark.parametrize(
    ("function", "share"),
    [
        (lambda s: s.decode(), 0),
        (lambda s: (s.decode().translate(TABLE), s.decode().isprintable()), 0),
        (lambda s: (s.translate(BYTE_TABLE), s.translate(None, b" ,"), 97 in s), 0),
        (lambda s: (s.decode("ascii"), str(s, "UTF-8").encode("ascii")), 0),
        (lambda s: (s.decode("latin-1"), len(s.decode("latin1"))), 0),
        (lambda s: (s.decode().encode("latin-1"), bytes(s.decode(), "utf-8")), 0),
        (lambda s: s.decode(errors="replace"), 0.1),
        (lambda s: np.frombuffer(s.decode().upper().encode(), np.uint8), 0),
    ],
)
def test_encodings_and_tables(function, share):
    check(function, [*texts(4), b"\xff", b"a\xc3", b"\xed\xa0\x80"], most_in_python=share)


def test_numbers_are_read_as_python_reads_them():
    rng = random.Random(0)
    odd = ["1_0", "0x10", "nan(1)", "-inf", "Infinity", "1e400", "٣", "1e", ".", "", "9" * 30]
    odd += ["0" * 5000, "- 1", "1\x00", "\x1c1", "nan", "-0"]
    words = ["".join(rng.choices("00112789 -+.e", k=rng.randint(1, 6))) for _ in range(400)]
    for function in (int, float, lambda s: int(s.decode()), lambda s: float(s.decode())):
        check(lambda s, f=function: f(s), [w.encode() for w in words + odd], most_in_python=0.02)
    check(lambda n: str(n) + str(int(n) // 7), np.array([0, -5, 120, 2**52, -(2**52)]))


def test_a_line_is_unpacked():
    def parsed(line):
        name, age, height = line.decode().rstrip("\n").split(",")
        return name.strip(), int(age), float(height)

    check(parsed, [b"ann ,3,1.5\n", b"b,4", b"c,5,6,7", b"d,x,1", b",-1,2e3"])


@pytest.mark.parametrize(
    "function",
    [
        lambda s: s + "a",
        lambda s: s.decode().strip(b"a"),
        lambda s: s.decode() + "\ud800",
        lambda s: np.frombuffer(s.decode(), np.uint8),
        lambda s: s.decode().decode(),
        lambda s: np.array(s.split()),
    ],
)
def test_what_has_no_native_form_is_not_compiled(function):
    assert not is_native(Dataset.from_tensor_slices([b"a b"]).map(function))


def test_titles_and_floats_are_formatted_by_python():
    def function(s, x):
        return s.title(), f"{s.decode().title()}: {x:.2f} {x} {float(x) / 3:>12g}"

    check(function, texts(0), np.random.default_rng(0).normal(size=300).astype(np.float32))


def _several_texts_grow(text):
    kept = marks = before = ""
    for c in text.decode():
        before, shared = kept, kept + "!"  # which must not reach `kept`
        if c.isalpha():
            kept += c.upper() if c in "aeé" else c
        else:
            kept = f"{kept}<{ord(c)}>"
        marks += shared[-2:] + c
    return kept, marks, before + "?", before + before


def _characters_and_their_place(text):
    total, last = 0, "a"
    for at, c in enumerate(text.decode()):
        total += c.isdigit() + 2 * c.lower().startswith(last) + (ord(c.upper()[0]) + at) % 7
        total += int(c) if c in "0123456789" else len(unicodedata.category(c).strip("L"))
        last = c
    return total


@pytest.mark.parametrize("function", [_several_texts_grow, _characters_and_their_place])
def test_loops_over_characters(function):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("aAbe 19é\n-"), size)) for size in (1, 2, 9, 300, 5, 3000, 40)]
    check(function, [text.encode() for text in texts])
