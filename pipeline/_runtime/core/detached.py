"""Calls a function so that the frames it leaves behind do not keep its caller's alive.

An error row holds its exception, whose frames link back to the training loop's, which holds the
iterator: a cycle through native memory that no collector can see. A suspended generator's frame
links to nothing, so calls go through one.
"""

from collections.abc import Callable, Generator

_Trampoline = Generator[None, Callable[[], None], None]
_idle: list[_Trampoline] = []


def _trampoline() -> _Trampoline:
    while True:
        (yield)()


def call_detached(action: Callable[[], None]) -> None:
    try:
        trampoline = _idle.pop()
    except IndexError:
        trampoline = _trampoline()
        next(trampoline)
    trampoline.send(action)
    _idle.append(trampoline)
