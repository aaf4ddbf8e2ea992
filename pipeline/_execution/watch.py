"""Under `repeat` one iteration has many epochs, so it must notice changes to captured values."""

import time

from .._plan.logical.batch import Batch
from .._plan.logical.combine import Choose, Concatenate, Zip
from .._plan.logical.distributed import Distributed
from .._plan.logical.filters import IgnoreErrors
from .._plan.logical.generator import Generator
from .._plan.logical.maps import Interleave
from .._plan.logical.node import Node, Transparent
from .._plan.logical.repeat import Repeat
from .._plan.physical.info import Execution
from .._plan.physical.plan import PhysicalPlan
from .iteration import Capture, Context

#: Checking for changes may take this long, and after that this share of the time.
_FREE_SECONDS, _SHARE_OF_TIME = 0.05, 0.02
#: Within an epoch, checks are thorough while they have taken less than this part of that.
_THOROUGH_PART = 0.2
_LONGEST_STRIDE = 1 << 16
#: A value that changes at every step is followed only this often in an epoch.
_CHANGES_IN_AN_EPOCH = 4


def has_epochs(plan: PhysicalPlan) -> bool:
    return any(isinstance(use.node, Repeat) and use.node.count != 1 for use in plan.uses)


def _keeps_count(node: Node) -> bool:
    """Whether the number of its elements is independent of their values."""
    is_weighted = isinstance(node, Choose) and node.weights is not None
    return is_weighted or isinstance(
        node, Transparent | Distributed | Batch | Repeat | Zip | Concatenate
    )


class Watch:
    def __init__(self, root: Node) -> None:
        self._root, self._began, self._spent = root, time.monotonic(), 0.0
        #: The steps until the next check.
        self.stride = 1
        self._changes = self._repetitions = 0
        self._context: Context | None = None

    def follow(self, context: Context | None) -> None:
        """Watches new iterators. The old ones' captures are dropped, since they make cycles."""
        if self._context is not None and self._context.captures:
            self._context.captures.clear()
        self._context, self._repetitions = context, 0

    def _can_resume_after(self, context: Context, capture: Capture) -> bool:
        """Resuming computes some rows again, and counts on getting as many as before."""
        changed = set(capture.nodes)
        in_python = (info.node for info in context.plan.infos if info.execution is Execution.PYTHON)
        if not changed or any(isinstance(node, Generator | Interleave) for node in in_python):
            return False
        uneven = [node for node in self._root.walk() if not _keeps_count(node)]
        return all(type(n) is not IgnoreErrors and changed.isdisjoint(n.walk()) for n in uneven)

    def _changed(self, context: Context, is_new_epoch: bool) -> list[Capture]:
        began = time.monotonic()
        allowed = _FREE_SECONDS + _SHARE_OF_TIME * (began - self._began)
        is_thorough = is_new_epoch or self._spent < _THOROUGH_PART * allowed
        changed = [each for each in context.captures or () if each.has_changed(is_thorough)]
        self._spent += time.monotonic() - began
        is_costly = self._spent > allowed
        self.stride = min(2 * self.stride, _LONGEST_STRIDE) if is_costly else self.stride // 2 or 1
        return changed

    def needs_new_plan(self) -> bool:
        """Checks for changes. If a new plan would lose the position, it renews the stages."""
        if (context := self._context) is None:
            return False
        repetitions = context.run.repetitions
        if is_new_epoch := repetitions != self._repetitions:
            self._changes, self._repetitions = 0, repetitions
        if self._changes >= _CHANGES_IN_AN_EPOCH:
            return False
        if not (changed := self._changed(context, is_new_epoch)):
            return False
        self._changes += 1
        if all(self._can_resume_after(context, capture) for capture in changed):
            return True
        for capture in changed:
            capture.renew()
        return False
