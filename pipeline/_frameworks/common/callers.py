"""Finds a framework on the stack, where it has no hook that tells a loader how it is used."""

import sys
from types import FrameType


def frames_of(*modules: str) -> list[FrameType]:
    """Returns this thread's frames whose module name ends in one of `modules`, innermost first."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if str(frame.f_globals.get("__name__")).endswith(modules):
            found.append(frame)
        frame = frame.f_back
    return found
