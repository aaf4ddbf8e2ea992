"""What a pass has to warn of once it has stopped."""

from .._plan.logical.node import Node
from .._plan.report import printable
from .._runtime.core.run import Run


def _report_flaw(root: Node, run: Run) -> str | None:
    if (flaw := run.flaw) is None or root.has_warned_of_flaw:
        return None
    root.has_warned_of_flaw = True
    where = f", in {flaw[1]}" if flaw[1] else ""
    return printable(f"{flaw[0]}{where}; no pixel is lost, and others like it are not reported")


def warnings_of_pass(root: Node, run: Run) -> list[str]:
    counted = (report() for report in run.reports)
    return list(filter(None, [*counted, _report_flaw(root, run)]))
