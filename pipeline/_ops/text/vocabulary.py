"""Maps strings or integers to ids."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._base import checks
from ..._base.progress import Progress
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import INT64
from ..._compiler.frontend.rules.string_ops import LOOKUP, hash_table
from ..._compiler.frontend.state import current_path, traceable
from ..._runtime.core import leaves
from ..._runtime.iterators.count import TokenCounts
from .common import as_keys, as_strings, constant_text

_INFINITE = -1  # as a dataset's cardinality
_UNKNOWN = "[UNK]"
_RESERVED = ("", _UNKNOWN)
#: What stands for those among integers.
_RESERVED_INTEGERS = (-2, -1)


Token = bytes | int


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _token(name: str, value: Any) -> Token:
    return int(value) if _is_integer(value) else constant_text(name, value)


def _as_text(token: Token) -> bytes:
    return token if isinstance(token, bytes) else b"%d" % token


def _tokens_in(element: Any) -> Iterator[Token]:
    if isinstance(element, str | bytes) or _is_integer(element):
        yield _token("each token", element)
    elif isinstance(element, list | np.ndarray):
        for item in element.ravel().tolist() if isinstance(element, np.ndarray) else element:
            yield from (item,) if type(item) in (bytes, int) else _tokens_in(item)
    else:
        raise TypeError(f"each element must be a token or an array of them, got {element!r:.100}")


def _counts_of(elements: Any) -> Counter[Token]:
    counts, total = Counter[Token](), None
    if hasattr(elements, "_with_tokens_counted"):
        if (length := elements.cardinality()) == _INFINITE:
            raise ValueError("cannot count the tokens of an infinite dataset")
        total, elements = length if length >= 0 else None, elements._with_tokens_counted()
    with Progress("counting tokens", total, "element") as progress:
        for element in elements:
            is_counted = isinstance(element, TokenCounts)
            counts.update(element.counts if is_counted else _tokens_in(element))
            progress.advance(element.elements if is_counted else 1)
    return counts


@traceable
class Vocabulary:
    """Gives each of `tokens` its position as its id.

    The tokens are all strings, or all integers. Any other gets the id of the token `unknown`; or
    one of `oov_buckets` further ids, by its hash; or with neither, raises DataError. `len` counts
    every id.

    >>> strings.Vocabulary(["?", "cat", "dog"], unknown="?").lookup(["dog", "eel"])
    array([2, 0])
    """

    __module__ = "pipeline.strings"

    def __init__(self, tokens: Iterable[Any], *, unknown: Any = None, oov_buckets: int = 0) -> None:
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise TypeError(f"tokens must be a list of strings or integers, got {tokens!r:.100}")
        listed = tuple(_token("each of tokens", token) for token in tokens)
        if len(set(map(type, listed))) > 1:
            raise TypeError(f"tokens mixes strings and integers: {listed!r:.100}")
        if len(set(listed)) < len(listed):
            raise ValueError(f"tokens has {Counter(listed).most_common(1)[0][0]!r} more than once")
        buckets = checks.integer("oov_buckets", oov_buckets, at_least=0, at_most=2**48)
        others = len(listed), buckets
        if unknown is not None:
            if buckets or (token := _token("unknown", unknown)) not in listed:
                raise ValueError(
                    f"unknown must be one of tokens, without oov_buckets; got {unknown!r}"
                )
            others = listed.index(token), 1
        #: The tokens, the first id for other strings, and how many such ids there are.
        self._traced_contents = listed, *others
        self._traced_table = hash_table(list(map(_as_text, listed)))

    @classmethod
    def build(
        cls,
        elements: Iterable[Any],
        max_size: int | None = None,
        *,
        min_count: int = 1,
        reserved: Sequence[Any] = _RESERVED,
        unknown: Any = _UNKNOWN,
    ) -> Self:
        """Builds a vocabulary of `reserved`, then the tokens in `elements`, commonest first.

        Each element is a token or an array of them. `max_size` counts `reserved` too. A token seen
        fewer than `min_count` times is left out, and ties are sorted. By default padding is 0, and
        `unknown` is 1; among integers, those two tokens are -2 and -1. It iterates over `elements`
        once.

        >>> words = pipeline.TextLineDataset("reviews.txt").map(strings.split)
        >>> strings.Vocabulary.build(words, max_size=4).tokens
        array([b'', b'[UNK]', b'a', b'film'], dtype=object)
        """
        if isinstance(reserved, str | bytes):
            raise TypeError(f"reserved must be a list of strings, got {reserved!r}")
        first = [_token("each of reserved", token) for token in reserved]
        most = checks.optional_integer("max_size", max_size, at_least=len(first))
        least = checks.integer("min_count", min_count, at_least=1)
        cls(first, unknown=unknown)  # checks the arguments before reading the data
        counts = _counts_of(elements)
        if len(kinds := set(map(type, counts))) > 1:
            raise TypeError("the elements mix strings and integers")
        if kinds == {int} and reserved is _RESERVED:
            first, unknown = list(_RESERVED_INTEGERS), None if unknown is None else -1
        for token in first:
            del counts[token]
        common = sorted(
            (token for token, n in counts.items() if n >= least), key=lambda t: (-counts[t], t)
        )
        return cls([*first, *common][:most], unknown=unknown)

    @property
    def tokens(self) -> NDArray[Any]:
        """The tokens in the order of their ids, as a new array of `bytes` or of integers.

        >>> strings.Vocabulary(["cat", "dog"]).tokens
        array([b'cat', b'dog'], dtype=object)
        """
        if (tokens := self._traced_contents[0]) and isinstance(tokens[0], int):
            return np.array(tokens)
        return leaves.object_array(list(tokens), (len(tokens),))

    @cached_property
    def _traced_ids(self) -> dict[Token, int]:
        """For eager lookups of one string, where a dict is far faster than the kernel."""
        return {token: number for number, token in enumerate(self._traced_contents[0])}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_traced_ids"}

    @traceable
    def lookup(self, strings: Any) -> Any:
        """The int64 id of a token, or of each in an array.

        >>> strings.Vocabulary(["cat", "dog"]).lookup(["dog", "cat", "dog"])
        array([1, 0, 1])
        """
        _, first_other, others = self._traced_contents
        if type(strings) in (bytes, str) and current_path() is None:
            found = self._traced_ids.get(leaves.encode(strings), first_other if others == 1 else -1)
            if found >= 0:
                return np.int64(found)
        tokens = self._traced_contents[0]
        are_integers = not tokens or isinstance(tokens[0], int)
        keys = as_keys("strings", strings) if are_integers else strings
        inputs = as_strings("strings", keys), *self._traced_table
        return call(LOOKUP, *inputs, first_other=first_other, others=others, dtype=INT64)[0]

    @traceable
    def size(self) -> int:
        """The number of ids. Unlike `len`, it compiles in a mapped function.

        >>> strings.Vocabulary(["cat", "dog"], oov_buckets=3).size()
        5
        """
        tokens, first_other, others = self._traced_contents
        return max(len(tokens), first_other + others)

    def __len__(self) -> int:
        return self.size()

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} ids>"
