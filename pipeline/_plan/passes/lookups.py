"""Traces each source's lookup, where compiling it pays."""

from ..analysis.tracing import trace_of_lookup
from ..logical.random_access import RandomAccessSource
from ..physical.info import Execution
from ..physical.operators import Apply, Operator
from ..physical.plan import PhysicalPlan

#: Python looks this many rows up in the time that compiling a lookup takes.
_FEW_ROWS = 64


def _is_serial_python(operator: Operator) -> bool:
    is_python = operator.info.execution is Execution.PYTHON
    return is_python and isinstance(operator, Apply) and not operator.stages[0].node.parallelism


def _trace(lookup: Operator, consumer: Operator | None) -> None:
    node, typed = lookup.use.node, lookup.use.typed
    if not (isinstance(lookup, Apply) and isinstance(node, RandomAccessSource)):
        return
    is_brief = typed.is_opened_by_python and 0 <= typed.cardinality <= _FEW_ROWS
    if is_brief and consumer is not None and _is_serial_python(consumer):
        lookup.info.execution = Execution.PYTHON
    if lookup.info.execution is Execution.NATIVE:
        lookup.stages[0].traced = traced = trace_of_lookup(node, lookup.use.scope.file_shard[1])
        lookup.paths = traced.path_count


def trace_lookups(plan: PhysicalPlan) -> None:
    operators = plan.operators()
    consumers = {source: operator for operator in operators for source in operator.inputs}
    for operator in operators:
        _trace(operator, consumers.get(operator))
