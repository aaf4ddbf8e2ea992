"""Patterns of the `regex` package compile, and keep that package's ways."""

import re

import numpy as np
import regex

from pipeline import Dataset
from tests.against_python import check
from tests.test_regular_expressions import texts

WORD = regex.compile(r"(\p{L}+)\s?(\d)?")


def test_searches_and_the_type_of_a_match():
    def function(text):
        match = WORD.search(text.decode())
        kinds = isinstance(match, regex.Match), isinstance(match, re.Match)
        return WORD.sub("_", text.decode()), match[1] if match else "", kinds

    check(function, texts())


def test_a_replacement_that_names_groups():
    def function(text):
        return WORD.sub(r"\2\x41\g<0>\N{DIGIT ONE}\1", text.decode(), timeout=9)

    check(function, texts())


def test_a_group_may_be_counted_from_the_end():
    def function(text):
        try:
            return WORD.search(text.decode())[-2]
        except IndexError:
            return "none"

    assert list(Dataset.from_tensor_slices(np.array([b"ab 12"], object)).map(function)) == [b"ab"]
