"""The captured values that a stage's program holds, in the form that an `InputWatch` checks."""

from collections.abc import Sequence

from ..._base.errors import UsageError
from ..._compiler.frontend.guards import snapshot_of
from ..._compiler.frontend.trace import Traced


class HeldValues:
    def __init__(self, label: str, traces: Sequence[Traced]) -> None:
        self._label = label
        self.follow(traces)

    def follow(self, traces: Sequence[Traced]) -> None:
        self._guards = [traced.guard for traced in traces]
        self._watchers = [guard.watch() for guard in self._guards]
        self.are_same = snapshot_of(self._guards)

    def accept_change(self) -> None:
        """For one that the input did not make. Later ones cannot then be told from the traces."""
        self.are_same, self._watchers = snapshot_of(self._guards), []

    def have_changed(self) -> bool:
        """The slow and sure form of `not are_same()`. An equal value may have been assigned."""
        if not self._watchers:
            return not self.are_same()
        self.are_same = snapshot_of(self._guards)
        return any(watcher(True) for watcher in self._watchers)

    def error(self) -> UsageError:
        changed = sorted({name for guard in self._guards for name in guard.changed_names()})
        names = " and ".join(f"`{name}`" for name in changed)
        return UsageError(
            f"{self._label} reads {names or 'a value'}, which an earlier stage changed in the "
            f"middle of a batch, so some elements would get the wrong value; pass the value in the "
            f"element, or call this function from the earlier stage"
        )
