"""`from_generator`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from ..._base.errors import UsageError
from ..._types.spec import Spec
from ..fingerprint import digest_value
from .node import Inputs, Node, name_of
from .peeked import KeptValues
from .randomness import Randomness

#: The first elements are compared from epoch to epoch, and then one in so many.
FIRST_COMPARED, _COMPARED_EVERY = 16, 1024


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
                if position < FIRST_COMPARED or not position % _COMPARED_EVERY:
                    digest = Digest(value).text
                    if self.digests.setdefault(position, digest) != digest and self.problem:
                        raise UsageError(self.problem)
                yield value
        finally:
            close_generator(values)


class Generator(Node):
    randomness: Randomness
    saves_only_a_count = True

    def __init__(
        self, function: Callable[..., Iterable[Any]], args: tuple[Any, ...], declared: Spec | None
    ) -> None:
        self.function, self.args, self.declared = function, args, declared
        self.randomness, self.order = Randomness(), OrderCheck()
        self.kept = KeptValues()
        #: If it may shuffle: a checksum of its first element, in this repetition and the last.
        self.first_elements: deque[str] = deque(maxlen=2)

    def describe(self) -> str:
        return f"from_generator({name_of(self.function)})"

    def signature(self) -> str:
        return "from_generator"

    @cached_property
    def may_shuffle(self) -> bool:
        from ..._compiler.introspection.generators import names_a_shuffle
        from ..._compiler.introspection.reachable import Reachable

        return names_a_shuffle(Reachable(self.function, self.args))

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        return self.declared

    def runs_python(self, inputs: Inputs) -> bool:
        return True

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]

    def user_objects(self) -> list[Any]:
        return [self.function, self.args]

    def contents(self) -> object:
        return digest_value((self.args, self.declared and self.declared.leaves))
