"""Maps strings to ids."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._base import checks
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import INT64
from ..._compiler.frontend.rules.string_ops import LOOKUP, hash_table
from ..._compiler.frontend.state import current_path, traceable
from ..._runtime.core import leaves
from .common import as_strings, constant_text

_INFINITE = -1  # as a dataset's cardinality


def _tokens_in(element: Any) -> Iterator[bytes]:
    if isinstance(element, str | bytes):
        yield leaves.encode(element)
    elif isinstance(element, list | np.ndarray):
        for item in element.ravel().tolist() if isinstance(element, np.ndarray) else element:
            yield from (item,) if type(item) is bytes else _tokens_in(item)
    else:
        raise TypeError(f"each element must be a token or an array of them, got {element!r:.100}")


@traceable
class Vocabulary:
    """Gives each of `tokens` its position as its id.

    Any other string gets the id of the token `unknown`; or one of `oov_buckets` further ids, by
    its hash; or with neither, raises DataError. `len` counts every id.
    """

    __module__ = "pipeline.strings"

    def __init__(self, tokens: Iterable[Any], *, unknown: Any = None, oov_buckets: int = 0) -> None:
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise TypeError(f"tokens must be a list of strings, got {tokens!r:.100}")
        listed = tuple(constant_text("each of tokens", token) for token in tokens)
        if len(set(listed)) < len(listed):
            raise ValueError(f"tokens has {Counter(listed).most_common(1)[0][0]!r} more than once")
        buckets = checks.integer("oov_buckets", oov_buckets, at_least=0, at_most=2**48)
        others = len(listed), buckets
        if unknown is not None:
            if buckets or (token := constant_text("unknown", unknown)) not in listed:
                raise ValueError(
                    f"unknown must be one of tokens, without oov_buckets; got {unknown!r}"
                )
            others = listed.index(token), 1
        #: The tokens, the first id for other strings, and how many such ids there are.
        self._traced_contents = listed, *others
        self._traced_table = hash_table(listed)

    @classmethod
    def build(
        cls,
        elements: Iterable[Any],
        max_size: int | None = None,
        *,
        min_count: int = 1,
        reserved: Sequence[Any] = ("", "[UNK]"),
        unknown: Any = "[UNK]",
    ) -> Self:
        """Builds a vocabulary of `reserved`, then the tokens in `elements`, commonest first.

        Each element is a token or an array of them. `max_size` counts `reserved` too. A token seen
        fewer than `min_count` times is left out, and ties are sorted. By default padding is 0, and
        `unknown` is 1. It iterates over `elements` once.
        """
        if isinstance(reserved, str | bytes):
            raise TypeError(f"reserved must be a list of strings, got {reserved!r}")
        first = [constant_text("each of reserved", token) for token in reserved]
        most = checks.optional_integer("max_size", max_size, at_least=len(first))
        least, counts = checks.integer("min_count", min_count, at_least=1), Counter[bytes]()
        cls(first, unknown=unknown)  # checks the arguments before reading the data
        if hasattr(elements, "cardinality") and elements.cardinality() == _INFINITE:
            raise ValueError("cannot count the tokens of an infinite dataset")
        for element in elements:
            counts.update(_tokens_in(element))
        for token in first:
            del counts[token]
        common = sorted(
            (token for token, n in counts.items() if n >= least), key=lambda t: (-counts[t], t)
        )
        return cls([*first, *common][:most], unknown=unknown)

    @property
    def tokens(self) -> NDArray[Any]:
        """The tokens in the order of their ids, as a new array of `bytes`."""
        tokens = self._traced_contents[0]
        return leaves.object_array(list(tokens), (len(tokens),))

    @cached_property
    def _traced_ids(self) -> dict[bytes, int]:
        """For eager lookups of one string, where a dict is far faster than the kernel."""
        return {token: number for number, token in enumerate(self._traced_contents[0])}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_traced_ids"}

    @traceable
    def lookup(self, strings: Any) -> Any:
        """The int64 id of a string, or of each in an array."""
        _, first_other, others = self._traced_contents
        if type(strings) in (bytes, str) and current_path() is None:
            found = self._traced_ids.get(leaves.encode(strings), first_other if others == 1 else -1)
            if found >= 0:
                return np.int64(found)
        inputs = as_strings("strings", strings), *self._traced_table
        return call(LOOKUP, *inputs, first_other=first_other, others=others, dtype=INT64)[0]

    @traceable
    def size(self) -> int:
        """The number of ids. Unlike `len`, it compiles in a mapped function."""
        tokens, first_other, others = self._traced_contents
        return max(len(tokens), first_other + others)

    def __len__(self) -> int:
        return self.size()

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} ids>"
