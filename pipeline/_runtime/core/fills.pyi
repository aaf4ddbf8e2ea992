from collections.abc import Callable, Iterable
from typing import Any, final

class Fill: ...

@final
class Constant(Fill):
    def __init__(self, value: Any) -> None: ...

@final
class Output(Fill):
    def __init__(self, at: int, convert: Callable[[Any], Any]) -> None: ...

@final
class Collection(Fill):
    def __init__(self, kind: type, fills: dict[Any, Fill]) -> None: ...

@final
class Choice(Fill):
    def __init__(self, index: Fill, fills: list[Fill]) -> None: ...

@final
class Assigner:
    def __init__(
        self, paths: Iterable[Iterable[tuple[tuple[Any, Any, Any], Fill]]], unassigned: object
    ) -> None: ...
    def __call__(self, path: int, outputs: list[Any]) -> None: ...
