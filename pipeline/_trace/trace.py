"""Runs a function once for each way through its `if`s, and joins the runs into a tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._compile import ir
from .._compile.encode import output_forms
from .._compile.ir import Form, Tree, Value
from .._runtime.structure import Structure, flatten
from .._spec import Spec, TensorSpec
from . import bytecode, rules  # noqa: F401
from .guard import REAL_GLOBALS, Guard, Refused, is_plain_namedtuple, unguard
from .proxies import Proxy
from .state import MOST_PATHS, Path, Untraceable, following, traceable
from .tracer import Tracer, value_of, wrap

Binding = tuple[str, Callable[[], object], object]


@dataclass
class Traced:
    tree: Tree
    structure: Structure
    bindings: list[Binding] = field(default_factory=list)
    #: What the function returned, if that was no element but the dataset to interleave.
    dataset: Any = None

    @property
    def spec(self) -> Spec:
        specs = (TensorSpec(form.shape, form.dtype) for form in output_forms(self.tree))
        return Spec(self.structure, tuple(specs))

    @property
    def draws_at_random(self) -> bool:
        return any(node.op.is_random for node in ir.nodes_of(self.tree))

    @property
    def path_count(self) -> int:
        return sum(1 for _ in ir.paths(self.tree))


class NotTraced(NamedTuple):
    reason: str
    where: str | None = None

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}" if self.where else self.reason


def _explain(error: BaseException) -> NotTraced:
    if isinstance(error, Refused):
        return NotTraced(str(error), f"{error.objection.filename}:{error.objection.line}")
    where, trace = None, error.__traceback__
    while trace is not None:
        if REAL_GLOBALS in trace.tb_frame.f_globals:
            where = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
        trace = trace.tb_next
    if isinstance(error, Untraceable):
        return NotTraced(str(error), where)
    return NotTraced(f"tracing raised {type(error).__name__}", where)


def _was_raised_on_purpose(error: Exception) -> bool:
    """Only then is it certain that plain Python would go no further either."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return (
        trace is not None
        and REAL_GLOBALS in trace.tb_frame.f_globals
        and bytecode.is_raise(trace.tb_frame.f_code, trace.tb_lasti)
    )


def _element(spec: Spec) -> Any:
    if not spec.has_ranks:
        raise Untraceable("its input holds Python objects, or arrays of unknown rank")
    forms = (Form(leaf.dtype, leaf.shape or ()) for leaf in spec.leaves)
    element = spec.structure.pack(wrap(ir.argument(i, form)) for i, form in enumerate(forms))
    _check_structure(spec.structure)
    return element


@traceable
def arguments_of(element: Any) -> tuple[Any, ...]:
    """What a user's function is called with: only a plain tuple is unpacked."""
    return element if type(element) is tuple else (element,)


def _check_structure(structure: Structure) -> None:
    """The input's containers are real, so their methods must be the standard ones."""
    container = structure.container
    if hasattr(container, "_fields") and not is_plain_namedtuple(container):
        raise Untraceable(f"its input is a {container.__name__}, which has its own methods")
    for child in structure.children:
        _check_structure(child)


def _leaf_value(leaf: object) -> Value:
    if isinstance(leaf, Proxy):
        raise Untraceable(f"it returns `{leaf._traced_name}`, which is not an array")
    return value_of(list(leaf) if isinstance(leaf, list) else leaf)


class _Explorer:
    def __init__(self, function: Callable[..., Any], spec: Spec) -> None:
        self.function = function
        self.spec = spec
        self.structures: list[Structure] = []
        self.paths = 0

    def run(self, planned: list[bool]) -> tuple[Path, Tree]:
        self.paths += 1
        if self.paths > MOST_PATHS:
            raise Untraceable(f"its `if`s make over {MOST_PATHS} paths; try `np.where`")
        path = Path(planned)
        with following(path):
            try:
                result = self.function(_element(self.spec))
            except Exception as error:
                if path.refusal or not _was_raised_on_purpose(error):
                    raise path.refusal or error from None
                return path, ir.Raise()
            if path.refusal:
                raise path.refusal
            structure, leaves = flatten(tuple(result) if isinstance(result, list) else result)
            self.structures.append(structure)
            return path, ir.Return(tuple(map(_leaf_value, leaves)))

    def explore(self, planned: list[bool]) -> Tree:
        path, tree = self.run(planned)
        conditions = list(path.decisions)
        for depth in reversed(range(len(planned), len(conditions))):
            other = [*planned, *[True] * (depth - len(planned)), False]
            tree = ir.Branch(conditions[depth], tree, self.explore(other))
        return tree

    def trace(self) -> Traced:
        tree = self.explore([])
        types = {
            tuple((v.form.dtype, len(v.form.shape)) for v in leaf.values)
            for leaf in ir.returns(tree)
        }
        if not types:
            raise Untraceable("it always raises")
        if len(types) > 1 or len(set(self.structures)) > 1:
            raise Untraceable("its branches return different structures, dtypes or ranks")
        return Traced(tree, self.structures[0])


def trace_trusted(function: Callable[..., Any], spec: Spec) -> Traced:
    """For the library's own functions, which need no guard."""
    return _Explorer(function, spec).trace()


def _attempt(
    function: Callable[..., Any], spec: Spec, finish: Any, unpacks: bool = True
) -> Traced | NotTraced:
    if {"raise", "call", "log", "print"}.intersection(np.geterr().values()):
        return NotTraced("`np.seterr` asks for floating-point errors, which native code ignores")
    guard = Guard()
    try:
        guarded = guard.admit(function)
        with np.errstate(all="ignore"):
            traced = _Explorer(
                lambda x: finish(guarded(*arguments_of(x)) if unpacks else guarded(x)), spec
            ).trace()
    except (Untraceable, Exception) as error:
        reason = _explain(error)
        # Its frames link back to the caller's, and would keep a dropped iterator running.
        error.__traceback__ = error.__context__ = None
        return reason
    traced.bindings = guard.bindings
    return traced


def trace(function: Callable[..., Any], spec: Spec, unpacks: bool = True) -> Traced | NotTraced:
    return _attempt(function, spec, lambda result: result, unpacks)


def trace_dataset_function(
    function: Callable[..., Any],
    spec: Spec,
    values_in: Callable[[Any], Sequence[Value]],
    unpacks: bool = True,
) -> Traced | NotTraced:
    """The program gives the values that `values_in` finds in the returned dataset."""
    datasets: list[Any] = []

    def finish(result: object) -> tuple[Tracer, ...]:
        if datasets:
            raise Untraceable("it chooses between datasets")
        datasets.append(unguard(result))
        return tuple(map(wrap, values_in(datasets[0])))

    traced = _attempt(function, spec, finish, unpacks)
    if isinstance(traced, Traced):
        traced.dataset = datasets[0]
    return traced
