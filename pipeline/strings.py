"""Ops on `bytes` and on arrays of them, as in `tf.strings`. A `str` is taken as UTF-8.

Each works in a mapped function, and also on its own. TensorFlow's `name` argument is accepted and
ignored.
"""

from ._ops.text.patterns import regex_full_match, regex_replace
from ._ops.text.strings import (
    join,
    length,
    lower,
    reduce_join,
    split,
    strip,
    to_hash_bucket_fast,
    to_number,
    upper,
)
from ._ops.text.vocabulary import Vocabulary

__all__ = [
    "Vocabulary",
    "join",
    "length",
    "lower",
    "reduce_join",
    "regex_full_match",
    "regex_replace",
    "split",
    "strip",
    "to_hash_bucket_fast",
    "to_number",
    "upper",
]
