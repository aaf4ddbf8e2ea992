"""Runs code once for each way through its `if`s, and nests the runs as regions."""

import itertools
from collections.abc import Callable, Iterator

from .. import ir
from ..ir import Region, Value
from . import bytecode
from .state import (
    MOST_PATHS,
    REAL_GLOBALS,
    Path,
    PathRaises,
    TooManyPaths,
    TraceContext,
    tracing_path,
)

Run = Callable[[], tuple[Value, ...]]


def _python_raises_too(error: Exception, path: Path) -> bool:
    """Whether plain Python would raise this error too, and so never run the untraced rest."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    if trace is None or REAL_GLOBALS not in trace.tb_frame.f_globals:
        return False
    place = trace.tb_frame.f_code, trace.tb_lasti
    if type(error) is IndexError and path.lookup and path.lookup[:2] == place:
        # The index has passed the end of the sequence, so there is no larger one to try.
        if list(path.decisions)[len(path.planned) :][-1:] == [path.lookup[2]]:
            path.decisions.popitem()
        return True
    return bytecode.is_raise(*place)


def _follow(run: Run, path: Path) -> Region:
    region: Region = ir.Exit.RAISE
    with tracing_path(path):
        try:
            region = ir.Return(run())
        except PathRaises:
            pass
        except Exception as error:
            if path.refusal or not _python_raises_too(error, path):
                raise path.refusal or error from None
    if path.refusal:
        raise path.refusal
    return region


def _beyond(
    planned: list[bool], run: Run, context: TraceContext, outer: Path | None, runs: Iterator[int]
) -> Region:
    """The paths that begin with the `planned` decisions."""
    if next(runs) > MOST_PATHS:
        raise TooManyPaths(
            f"its `if`s make over {MOST_PATHS} paths; use `pipeline.cond` or `np.where`"
        )
    region = _follow(run, path := Path(context, planned, outer))
    conditions = list(path.decisions)
    for depth in reversed(range(len(planned), len(conditions))):
        other = [*planned, *[True] * (depth - len(planned)), False]
        region = ir.If(conditions[depth], region, _beyond(other, run, context, outer, runs))
    return region


def explore(run: Run, context: TraceContext, outer: Path | None = None) -> Region:
    return _beyond([], run, context, outer, itertools.count(1))
