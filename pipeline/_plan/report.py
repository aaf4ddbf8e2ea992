"""The text of `explain()`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import printable as printable


@dataclass
class Line:
    label: str
    depth: int = 0
    runs_as: str = "native"
    notes: list[str] = field(default_factory=list)
    is_random: bool = False
    why_python: str | None = None
    processes: int = 0
    #: For the stages that the tuner and the profiler need to know.
    node: Any = None

    @property
    def may_be_random(self) -> bool:
        """Of a Python stage, only the reason that it was not compiled can tell."""
        return self.is_random or any("random" in note.rpartition(": ")[2] for note in self.notes)


def render(lines: Sequence[Line]) -> str:
    labels = ["  " * line.depth + printable(line.label) for line in lines]
    width = max(map(len, labels))
    rows = (
        f"{label:<{width}}  {line.runs_as:<6}  {printable('; '.join(line.notes))}".rstrip()
        for label, line in zip(labels, lines)
    )
    return "\n".join(rows)
