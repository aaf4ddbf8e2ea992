"""How each stage runs, as `explain` and a profile show it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..._base.errors import printable
from ..._compiler.frontend.trace import NotTraced
from ..logical.node import Node


class Execution(StrEnum):
    NATIVE = "native"
    PYTHON = "Python"
    #: Its function is traced when its first element arrives.
    DEFERRED = "later"


@dataclass
class StageInfo:
    label: str
    execution: Execution = Execution.NATIVE
    #: None for a stage that ran in a Ray actor.
    node: Node | None = None
    indent: int = 0
    why_python: NotTraced | None = None
    draws_at_random: bool = False
    processes: int = 0
    #: For people to read. No decision depends on them.
    notes: list[str] = field(default_factory=list)
    #: What else keeps its function from compiling, besides `why_python`.
    other_blockers: list[NotTraced] = field(default_factory=list)


def render(infos: Sequence[StageInfo]) -> str:
    labels = ["  " * info.indent + printable(info.label) for info in infos]
    width = max(map(len, labels))
    rows = []
    for label, info in zip(labels, infos):
        start = f"{label:<{width}}  {info.execution:<6}  "
        rows.append((start + printable("; ".join(info.notes))).rstrip())
        rows += [" " * len(start) + printable(f"also {each}") for each in info.other_blockers]
    return "\n".join(rows)
