"""Who is calling, for the frameworks that tell a loader nothing of what they will do with it."""

import sys
from types import FrameType


def frames_of(*modules: str) -> list[FrameType]:
    """Those on this thread's stack whose module's name ends in one of `modules`, nearest first."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if str(frame.f_globals.get("__name__")).endswith(modules):
            found.append(frame)
        frame = frame.f_back
    return found
