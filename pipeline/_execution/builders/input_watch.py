"""Notices that a Python stage has changed a value that a later stage's program holds.

The planner finds most such changes in the bytecode. This finds the rest as they happen: the map
checks `is_same` before and after each read of its input.
"""

import threading
from collections.abc import Sequence

from ..._base.errors import UsageError
from ..._compiler.frontend.guards import snapshot_of
from ..._compiler.frontend.trace import Traced


class InputWatch:
    def __init__(self, label: str, traces: Sequence[Traced]) -> None:
        self._label = label
        #: On any other thread, a change may be the training loop's, which is allowed.
        self.thread = threading.main_thread().ident
        #: Set by the map. Its function then runs as Python, in turn with its input.
        self.has_left_program = False
        self.follow(traces)

    def follow(self, traces: Sequence[Traced]) -> None:
        self._guards = [traced.guard for traced in traces]
        self._watchers = [guard.watch() for guard in self._guards]
        self.is_same = snapshot_of(self._guards)

    def note_change_between_reads(self) -> None:
        self.is_same = snapshot_of(self._guards)
        # The traces are no longer what a later change is to be told from.
        self._watchers = []

    def has_changed(self) -> bool:
        """The slow and sure form of `not is_same()`. An equal value may have been assigned."""
        if not self._watchers:
            return not self.is_same()
        self.is_same = snapshot_of(self._guards)
        return any(watcher(True) for watcher in self._watchers)

    def error(self) -> UsageError:
        changed = sorted({name for guard in self._guards for name in guard.changed_names()})
        names = " and ".join(f"`{name}`" for name in changed)
        return UsageError(
            f"{self._label} reads {names or 'a value'}, which an earlier stage changed in the "
            f"middle of a batch, so some elements would get the wrong value; pass the value in the "
            f"element, or call this function from the earlier stage"
        )
