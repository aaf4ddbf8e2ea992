"""`from_generator`."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._execution.peeking import KeptValues, peek_spec
from ..._runtime.core.structure import flatten
from ..._runtime.core.writer import settle
from ..._runtime.iterators import generator
from ..._types.signature import conform
from ..._types.spec import Spec
from ..._types.stacking import as_array
from ..analysis.fingerprint import digest_value
from ..analysis.ordering import reachable_from
from ..piece import Mode, Piece
from ..planner import Planner
from ..seeds import Randomness
from .node import Node, name_of

#: The first elements are compared from pass to pass, and then one in so many.
_FIRST_COMPARED, _COMPARED_EVERY = 16, 1024
_VALUES_SUMMED = 256


class OrderCheck:
    """Notices a generator that gives other elements, or another order, than it did before."""

    def __init__(self) -> None:
        self.is_recording = False
        #: By position.
        self.digests: dict[int, str] = {}
        self.problem: str | None = None

    def require(self, methods: str, *remedies: str) -> None:
        self.is_recording = True
        self.problem = "; or ".join(
            [
                f"the generator gave other elements than in an earlier pass, so the parts from "
                f"{methods} would overlap; make it give the same each time, and shuffle or augment "
                f"after {methods}",
                *remedies,
            ]
        )

    def checked(self, values: Iterable[Any]) -> Iterator[Any]:
        from ..._compiler.introspection.digest import Digest
        from ..._compiler.introspection.generators import close_generator

        values = iter(values)
        try:
            for position, value in enumerate(values):
                if position < _FIRST_COMPARED or not position % _COMPARED_EVERY:
                    digest = Digest(value).text
                    if self.digests.setdefault(position, digest) != digest and self.problem:
                        raise UsageError(self.problem)
                yield value
        finally:
            close_generator(values)


def _checksum(element: Any) -> str:
    """States store it. Floats count coarsely, since another machine may round them another way."""
    checksum = 0
    for array in map(as_array, flatten(element)[1]):
        if array is None:
            continue
        values = array.flat[:_VALUES_SUMMED]
        if array.dtype.kind == "f":
            values = np.nan_to_num(values.clip(-1e4, 1e4) * 64.0).round().astype(np.int64)
        checksum = zlib.crc32(ascii((array.shape, values.tolist())).encode(), checksum)
    return f"{checksum:x}"


class Generator(Node):
    randomness: Randomness

    def __init__(
        self, function: Callable[..., Iterable[Any]], args: tuple[Any, ...], declared: Spec | None
    ) -> None:
        self.function, self.args, self.declared = function, args, declared
        self.randomness, self.order = Randomness(), OrderCheck()
        self._kept = KeptValues()
        #: If it may shuffle: a checksum of its first element, in this repetition and the last.
        self.first_elements: deque[str] = deque(maxlen=2)

    def describe(self) -> str:
        return f"from_generator({name_of(self.function)})"

    def signature(self) -> str:
        return "from_generator"

    @property
    def counts_only(self) -> bool:
        return True

    @cached_property
    def may_shuffle(self) -> bool:
        from ..._compiler.introspection.generators import names_a_shuffle

        return names_a_shuffle(reachable_from(self.function, self.args))

    def spec(self) -> Spec:
        return self.declared or peek_spec(self)

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]

    def user_objects(self) -> list[Any]:
        return [self.function, self.args]

    def contents(self) -> object:
        return digest_value((self.args, self.declared and self.declared.leaves))

    def _values(self) -> Iterable[Any]:
        return self.function(*settle(self.args))

    def _start(self) -> Iterable[Any]:
        order = self.order
        if order.problem and not order.digests and self.may_shuffle:
            # A run may read only one part, once, and would then have nothing to compare.
            list(islice(probe := order.checked(self._values()), _FIRST_COMPARED))
            probe.close()  # type: ignore[attr-defined]
        return order.checked(self._values()) if order.is_recording else self._values()

    def _start_for_shard(self) -> Iterable[Any]:
        from ..._compiler.introspection.generators import refusing_shared_shuffle

        problem = (
            f"a shard follows {self.label}, which shuffles by a global or unseeded generator, so "
            f"each process would have its own order and the shards would overlap; shuffle by one "
            f"that is seeded alike in each, such as random.Random(epoch), or after the shard"
        )
        return refusing_shared_shuffle(self._start, reachable_from(self.user_objects()), problem)

    def _noting_first(self, start: Callable[[], Iterable[Any]], saved: list[str]) -> Iterator[Any]:
        """A resumed pass skips as many elements as were given, which must then be the same."""
        from ..._compiler.introspection.generators import close_generator

        values = iter(start())
        try:
            for first in islice(values, 1):
                if saved and _checksum(first) not in saved:
                    raise UsageError(
                        f"{self.label} gives another order than in the saved pass, so resuming "
                        f"would repeat some elements and lose others; resume from an epoch's end, "
                        f"and in later runs shuffle after the generator, or seed it by the epoch"
                    )
                saved.clear()
                self.first_elements.append(_checksum(first))
                yield first
            yield from values
        finally:
            close_generator(values)

    def _starter(self, plan: Planner) -> Callable[[], Iterable[Any]]:
        start: Callable[[], Iterable[Any]] = self._start
        if plan.is_sharded and self.may_shuffle:
            start = self._start_for_shard
        if (plan.is_real or plan.peeking) and not plan.depth and self.may_shuffle:
            start = partial(self._noting_first, start, list(plan.first_elements.get(self, ())))
        if not (if_random := plan.if_random(self.label)):
            return start
        from ..._compiler.introspection.generators import DrawDetector, only_shuffles

        if only_shuffles(reachable_from(self.user_objects())):
            return start
        return partial(DrawDetector(self.user_objects(), if_random).iterate, start)

    def lower(self, plan: Planner) -> Piece:
        kept = self._kept.keeping if plan.peeking else self._kept.reusing
        check = None if self.declared is None else partial(conform, self.declared)
        start, seed = partial(kept, self._starter(plan)), plan.seed(self.randomness)
        iterator = generator.Generator(plan.run, self.label, start, check, seed)
        iterator.lines = (plan.line(self.label, runs_as="Python", node=self),)
        known = self.declared if self.declared and self.declared.has_ranks else None
        return Piece(iterator, known, Mode.RUNS_PYTHON)
