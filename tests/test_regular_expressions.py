"""Compiled uses of `re` and `unicodedata` give what Python's own give."""

import random
import re
import unicodedata

import numpy as np
import pytest

from pipeline import Dataset
from tests.against_python import check
from tests.helpers import is_native

PIECES = [*"aabB  ,.0 19-\n\x00éÉß中😀²\u0301\u2003ﬁ", "ab", "n't", "x=12", "k=", "\U0010fffd"]
WORD = re.compile(r"\w+")
PAIR = re.compile(r"(?P<key>[a-z]+)=(?P<value>\d+)?")
SPLIT = re.compile(rb"[ ,]+").split


def texts(count=300, longest=10):
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randint(0, longest))).encode() for _ in range(count)]


def first_word(text):
    match = WORD.search(text)
    if match is None:
        return "", -1, -1
    return match.group(), match.start(), match.end()


def pair(text):
    if not (match := PAIR.search(text)):
        return "", "", 0
    value = match["value"]
    return match.group(1), match.groupdict("?")["value"], -1 if value is None else int(value)


def two_words(text):
    before, after = re.match(r"(\S*)\s+(\S*)", text).groups()
    return after + before


def without_accents(text):
    kept = [c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn"]
    return "".join(kept)


def spaced_punctuation(text):
    output = []
    for character in text:
        if unicodedata.category(character).startswith("P") or unicodedata.combining(character):
            output.append(f" {character} ")
        else:
            output.append(character)
    return "".join(output)


@pytest.mark.parametrize(
    "function",
    [
        lambda s: re.sub(r"\s+", " ", s).strip(),
        lambda s: re.sub(r"(\w)(n't)", r"\1 \2", s, count=1, flags=re.IGNORECASE),
        lambda s: WORD.sub(s[:1].replace("\\", ""), s),
        lambda s: WORD.subn("<é>", string=s),
        lambda s: PAIR.subn(r"\g<value>\n\\\1é\g<0>\101\2", s, 1),
        lambda s: (WORD.sub(repl=r"\g<0>\g<0>", string=s), re.sub("", r"\t", s)),
        lambda s: WORD.sub("\U000f0000\\g<0>", s),
        lambda s: PAIR.sub(r"\3", s) if "," in s else s,
        lambda s: "|".join(WORD.findall(s)),
        lambda s: "|".join(re.findall(r"(\d)\d", s)),
        lambda s: len(re.split(r"([,.])", s, maxsplit=2)),
        lambda s: (bool(WORD.match(s)), WORD.fullmatch(s) is None, not WORD.search(s, 3)),
        lambda s: WORD.search(s).span(),
        lambda s: PAIR.search(s).span("value"),
        lambda s: [len(word) for word in WORD.findall(s)] + [0],
        first_word,
        pair,
        two_words,
        lambda s: (unicodedata.normalize("NFKC", s), unicodedata.normalize("NFD", "é") + s),
        lambda s: (unicodedata.category(s[0]), unicodedata.east_asian_width(s[-1])),
        lambda s: (unicodedata.bidirectional(s[:2]), unicodedata.mirrored(s[0])),
        without_accents,
        spaced_punctuation,
    ],
)
def test_text_from_the_data(function):
    check(lambda text: function(text.decode()), texts())


def test_bytes():
    check(lambda b: (b"/".join(SPLIT(b)), re.sub(rb"[\x80-\xff]", b"", b)), texts())
    check(lambda b: re.sub(rb"(a)|(\xc3)", b"\xff\\2\\377\\1", b), texts())


def test_a_group_that_split_leaves_out_is_left_to_python():
    check(lambda b: len(re.split(rb"(a)|,", b)), texts(), most_in_python=0.5)


def test_a_surrogate_in_the_result_is_left_to_python():
    check(lambda b: len(re.sub("ß", "\udc80", b.decode())), texts(), most_in_python=0.5)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda b: re.sub(b, b"", b"abc"), "a pattern from the data"),
        (lambda b: re.sub(b"a", lambda match: match[0] * 2, b), "a function as the replacement"),
        (lambda b: len(re.findall(b"(a)(b)", b)), "several groups"),
        (lambda b: sum([bool(re.match(b"a", w)) for w in b.split()]), "on the whole text"),
        (lambda b: re.search(b"", b).lastindex or 0, "`.lastindex`"),
    ],
)
def test_other_uses_run_as_python(function, reason):
    dataset = Dataset.from_tensor_slices(np.array([b"ab", b"b"], object)).map(function)
    assert not is_native(dataset)
    assert reason in dataset.explain()
    assert list(dataset) == [function(b"ab"), function(b"b")]


def test_a_handler_may_read_its_message():
    table = np.arange(5)

    def look_up(at):
        try:
            return table[at]
        except IndexError as error:
            if "size 5" in str(error):
                return np.int64(-1)
            raise ValueError(re.sub(r"\d", "N", str(error))) from error

    check(look_up, np.arange(7), most_in_python=0.3)


def test_the_text_of_a_class():
    check(lambda x: x + str(type(x)).startswith("<class 'numpy.") + len(f"{int!r}"), np.arange(3))


@pytest.mark.parametrize(
    "pattern",
    [
        r"(a)|(b)",
        r"(a|b)(\d)*",
        r"(?:(a)b|( ))",
        r"(?!(b))(\w)",
        r"[(|]?(a){0,1}(\()?(.)",
        "((a)?b)",
    ],
)
def test_groups_that_a_match_leaves_out(pattern):
    def lengths(text):
        match = re.search(pattern, text.decode())
        return sum(-9 if part is None else len(part) for part in match.groups()) if match else 0

    check(lengths, texts())
