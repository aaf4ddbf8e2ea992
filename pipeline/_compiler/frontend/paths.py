"""Runs code once for each way through its `if`s, and nests the runs as regions."""

import itertools
from collections.abc import Callable, Iterator

from .. import ir
from ..ir import Region, Value
from .errors import innermost, is_genuine
from .state import (
    MOST_PATHS,
    TRUE,
    Path,
    PathRaises,
    TooManyPaths,
    TraceContext,
    tracing_path,
)

_MOST_RUNS = 64 * MOST_PATHS

Run = Callable[[], tuple[Value, ...]]


def _python_raises_too(error: Exception, path: Path) -> bool:
    """Whether plain Python would raise this error too, and so never run the untraced rest."""
    trace = innermost(error)
    place = trace and (trace.tb_frame.f_code, trace.tb_lasti)
    is_past_the_end = type(error) is IndexError and path.lookup and path.lookup[:2] == place
    if is_past_the_end and list(path.decisions)[len(path.planned) :][-1:] == [*path.lookup[2:]]:  # type: ignore[index]
        path.decisions.popitem()  # there is no larger index to try
    return is_genuine(error)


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
            path.context.last_error = error
    if path.refusal:
        raise path.refusal
    return region if path.returns_if == TRUE else ir.If(path.returns_if, region, ir.Exit.RAISE)


def _beyond(
    planned: list[bool], run: Run, context: TraceContext, outer: Path | None, runs: Iterator[int]
) -> Region:
    """The paths that begin with the `planned` decisions."""
    context.runs += bool(planned)
    if next(runs) > MOST_PATHS or context.runs > _MOST_RUNS:
        raise TooManyPaths(
            f"its branches make over {MOST_PATHS} paths that cannot be joined; "
            "give each variable one type and rank on both sides of an `if`"
        )
    region = _follow(run, path := Path(context, planned, outer))
    conditions = list(path.decisions)
    for depth in reversed(range(len(planned), len(conditions))):
        other = [*planned, *[True] * (depth - len(planned)), False]
        region = ir.If(conditions[depth], region, _beyond(other, run, context, outer, runs))
    return region


def explore(run: Run, context: TraceContext, outer: Path | None = None) -> Region:
    return _beyond([], run, context, outer, itertools.count(1))
