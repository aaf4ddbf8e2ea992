"""`python -m pipeline bench`."""

import argparse
import importlib
import json
import os
import runpy
import sys
from contextlib import redirect_stdout
from typing import Any

from .._base import checks
from .._base.errors import printable
from .._base.optional import require
from .._plan.analysis.typed import typed
from .._plan.logical.batch import Batch, Unbatch
from .._plan.logical.groups import Buckets
from .._plan.logical.node import Node
from .._runtime.core.structure import flatten
from .profile import Profile, node_under, run_trial


class _UsageError(Exception):
    pass


def _namespace(module: str) -> dict[str, Any]:
    if module.endswith(".py"):
        if not os.path.isfile(module):
            raise _UsageError(f"there is no file {module!r}")
        sys.path.insert(0, os.path.dirname(os.path.abspath(module)))
        return runpy.run_path(module)
    try:
        return vars(importlib.import_module(module))
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise _UsageError(f"there is no module {module!r}") from None


def _load(target: str) -> Node:
    module, _, name = target.rpartition(":")
    if not module or not name:
        raise _UsageError(f"expected module:function or file.py:function, got {target!r}")
    namespace = _namespace(module)
    if name not in namespace:
        raise _UsageError(f"{module} has no {name!r}")
    dataset = namespace[name]() if callable(namespace[name]) else namespace[name]
    try:
        return node_under(dataset, f"the result of {name}")
    except TypeError as error:
        raise _UsageError(error) from None


def _progress_bar(total: int | None) -> Any:
    try:
        return require("tqdm", "the progress bar").tqdm(total=total, unit="step", leave=False)
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        return None


def _measure(node: Node, steps: int | None, step_time: float) -> tuple[Profile, int]:
    """Also returns how many examples there were: the rows of batches, or else the elements."""
    known = [
        count for count in (steps, typed(node).cardinality) if count is not None and count >= 0
    ]
    bar = _progress_bar(min(known, default=None))
    regrouping = [member for member in node.walk() if isinstance(member, Batch | Buckets | Unbatch)]
    is_batched = bool(regrouping) and not isinstance(regrouping[-1], Unbatch)
    examples = 0

    def count(element: Any) -> None:
        nonlocal examples
        leaves = flatten(element)[1] if is_batched else []
        examples += next((len(leaf) for leaf in leaves if getattr(leaf, "ndim", 0)), 1)
        if bar is not None:
            bar.update()

    try:
        return run_trial(node, steps, step_time, count), examples
    finally:
        if bar is not None:
            bar.close()


def _bench(arguments: argparse.Namespace) -> None:
    try:
        steps = checks.optional_integer("--steps", arguments.steps, at_least=1)
        step_time = checks.seconds("--step-time", arguments.step_time)
        if arguments.plot:
            require("matplotlib", "--plot")
    except (ValueError, ModuleNotFoundError) as error:
        raise _UsageError(error) from None
    for path in filter(None, (arguments.plot, arguments.trace)):
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise _UsageError(f"there is no folder for {path!r}")
    # What the user's code prints must not end up in the JSON.
    with redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        result, examples = _measure(_load(arguments.target), steps, step_time)
        report = result.to_dict()
    steps = sum(dataset["steps"] for dataset in report["datasets"])
    rates = {"steps_per_second": steps, "examples_per_second": examples}
    rates = {name: count / report["seconds"] for name, count in rates.items()}
    if arguments.json:
        print(json.dumps(rates | report, indent=1))
    else:
        print(f"{result}\n\n" + "{:,.1f} steps/s, {:,.1f} examples/s".format(*rates.values()))
    if arguments.plot:
        result.plot(arguments.plot)
    if arguments.trace:
        result.save_trace(arguments.trace)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m pipeline")
    about = "Times and profiles one pass over a dataset."
    commands = parser.add_subparsers(required=True, metavar="bench")
    bench = commands.add_parser("bench", help=about, description=about)
    bench.add_argument("target", help="module:function or file.py:function, which returns it")
    bench.add_argument("--steps", type=int, help="the most elements; by default, 10 seconds' worth")
    bench.add_argument(
        "--step-time", type=float, default=0, metavar="SECONDS", help="a pretended training step"
    )
    bench.add_argument("--json", action="store_true", help="print the report as JSON")
    bench.add_argument("--plot", metavar="PATH", help="draw the timeline")
    bench.add_argument("--trace", metavar="PATH", help="write a trace for Perfetto")
    try:
        _bench(parser.parse_args())
    except _UsageError as error:
        bench.error(printable(str(error)))
