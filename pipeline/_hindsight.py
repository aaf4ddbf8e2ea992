"""What a pass has to warn of once it has stopped."""

from ._graph.node import Node
from ._plan.report import printable
from ._runtime.run import Run
from ._trace.known import is_constant
from ._trace.trace import Binding


def _was_rebound(binding: Binding) -> bool:
    _, read, before = binding
    now = read()
    same_constant = type(now) is type(before) and is_constant(now) and repr(now) == repr(before)
    return now is not before and not same_constant


def _report_rebinding(bindings: list[Binding]) -> str | None:
    names = "`, `".join(sorted({binding[0] for binding in bindings if _was_rebound(binding)}))
    return names and (
        f"`{names}` changed during the pass, but a compiled function reads what it captured "
        f"once, at the first next(); the next pass will see the change"
    )


def _report_flaw(root: Node, run: Run) -> str | None:
    if (flaw := run.flaw) is None or root.has_warned_of_flaw:
        return None
    root.has_warned_of_flaw = True
    where = f", in {flaw[1]}" if flaw[1] else ""
    return printable(f"{flaw[0]}{where}; no pixel is lost, and others like it are not reported")


def warnings_of_pass(root: Node, run: Run, bindings: list[Binding]) -> list[str]:
    counted = (report() for report in run.reports)
    return list(filter(None, [*counted, _report_rebinding(bindings), _report_flaw(root, run)]))
