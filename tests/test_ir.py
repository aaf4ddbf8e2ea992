"""The compiler's IR: its op table, types, locations, printer and verifier."""

import cProfile
import dataclasses
import re
import textwrap

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from pipeline._compiler import ir
from pipeline._compiler.compile import compile_functions
from pipeline._compiler.frontend.trace import trace
from pipeline._compiler.ir import Exit, Graph, If, Return, TensorType, Value, ops
from pipeline._compiler.ir.printer import format_graph
from pipeline._compiler.ir.verifier import InvalidGraph, verify
from pipeline._compiler.passes import optimize
from pipeline._compiler.report import Report
from pipeline._runtime.core import program
from pipeline._runtime.core.structure import LEAF
from pipeline._types.spec import Spec, TensorSpec, tuple_of


def spec_of(*leaves):
    specs = tuple(TensorSpec(*leaf) for leaf in leaves)
    return Spec(tuple_of(len(specs)) if len(specs) > 1 else LEAF, specs)


MATRIX = spec_of(((None, 3), np.float32))
MIXED = spec_of(((None, 3), np.float32), ((), np.int64), ((), bool))


def results_of(function, spec):
    traced = trace(function, spec)
    return traced.graph.inputs, traced.graph.body.values


def test_each_op_in_the_table_has_its_kernel():
    for module in ("audio", "image", "io", "random", "strings"):
        getattr(pipeline, module)
    assert {"read_file", "string_split", "warp", "generalized_loop"} <= ir.OPS.keys()
    assert {op.name for op in ir.OPS.values() if not op.has_kernel} == {
        "carried", "constant", "input", "switch"
    }  # fmt: skip
    assert all(program.kernel_address(op.name) for op in ir.OPS.values() if op.has_kernel)


def test_the_printer_shows_regions_symbols_and_lines():
    def function(x, n, flag):
        if flag:
            raise ValueError
        y = pipeline.cond(n > 0, lambda: x[1:], lambda: -x)
        return y.T

    first = function.__code__.co_firstlineno
    text = format_graph(trace(function, MIXED).graph).replace(f"{__file__}:", "")
    assert re.sub(r"# (\d+)", lambda m: f"# +{int(m[1]) - first}", text) == textwrap.dedent("""\
        graph(%0: float32[s0, 3], %1: int64[], %2: bool[]):
          if %2:
            raise
          else:
            %3: bool[] = elementwise(%1, 0, loop=greater, dtype=bool)  # +3
            %4: int64[] = elementwise(%3, loop=astype(int64), dtype=int64)  # +3
            %5: float32[s1, 3] = switch(%4)  # +3
              case 0:
                %6: float32[s0, 3] = elementwise(%0, loop=negative, dtype=float32)  # +3
                return %6
              case 1:
                %7: float32[s2, 3] = index(%0, 1, codes=(1, 0))  # +3
                return %7
            %8: float32[3, s1] = transpose(%5, axes=(1, 0))  # +4
            return %8""")


def test_a_size_keeps_its_symbol_and_the_spec_shows_none():
    def function(x):
        same = x + x * 2, x[::-1], np.zeros(x.shape), np.sort(x, 0), np.cumsum(x, 0)
        return *same, x[1:], np.concatenate([x, x])

    (x,), results = results_of(function, MATRIX)
    assert [value.dims == x.dims for value in results] == [True] * 5 + [False] * 2
    assert {leaf.shape for leaf in trace(function, MATRIX).spec.leaves} == {(None, 3)}


def test_two_inputs_have_different_symbols():
    (x, y), (total,) = results_of(lambda x, y: x + y, spec_of(*[((None,), np.float32)] * 2))
    assert len({x.dims, y.dims, total.dims}) == 3


def test_equal_symbols_need_no_check_at_run_time():
    def update(x, y):
        x += x * 2
        y += x
        return x, y

    _, (x, y) = results_of(update, spec_of(*[((None,), np.float32)] * 2))
    assert "require" not in {node.op.name for node in ir.in_order([x])}
    assert "require" in {node.op.name for node in ir.in_order([y])}


def test_a_slice_moves_above_arithmetic_on_equal_symbols():
    def function(x):
        return (np.sqrt(x) + x)[1:3]

    graph = optimize.optimize(trace(function, MATRIX).graph, Report())
    names = [node.op.name for node in ir.nodes_of(graph.body) if node.inputs]
    assert names == ["index", "elementwise", "elementwise"]
    rows = [np.full((n, 3), 2, np.float32).cumsum(0) for n in (0, 1, 2, 5)]
    dataset = Dataset.from_tensor_slices(rows).map(function)
    assert [x.tolist() for x in dataset] == [function(x).tolist() for x in rows]


def test_equal_computations_are_one_node_with_the_first_line():
    def function(x):
        first = np.sqrt(x)
        return first, np.sqrt(x)

    _, (first, second) = results_of(function, MATRIX)
    _, (other,) = results_of(lambda x: np.sqrt(x), MATRIX)
    line = function.__code__.co_firstlineno
    assert first == second
    assert (first.node.location, other.node.location) == (
        (__file__, line + 1),
        (__file__, line + 5),
    )


def test_passes_keep_source_locations():
    def function(contents):
        image = pipeline.io.decode_image(contents, 3)[2:9, 3:8]
        return (np.pad(image, [(1, 1), (1, 1), (0, 0)])[1:4].astype(np.float32) * 2 + 1).T

    report = Report()
    graph = optimize.optimize(trace(function, spec_of(((), object))).graph, report)
    assert report.decodes_only_crop
    assert report.pads_only_crop
    assert {n.location.filename for n in ir.nodes_of(graph.body) if n.inputs} == {__file__}


def switch(index, *cases):
    return Value(ir.make(ops.SWITCH, (index,), {}, cases))


def retyped(x, *dims):
    node = ir.Node(ops.TRANSPOSE, (x,), {"axes": (1, 0)})
    node.types = (TensorType(x.dtype, dims),)
    return Value(node)


def sharing_a_symbol(x, n, flag):
    first = Value(ir.Node(ops.BROADCAST, (flag, n), {}))
    second = Value(ir.Node(ops.BROADCAST, (flag, switch(n, Return((n,)))), {}))
    second.node.types = first.node.types
    return Return((first, second))


def returning(value):
    return Return((Value(value) if isinstance(value, ir.Node) else value,))


MALFORMED = [
    ("not those that its type rule gives", lambda x, n, flag: returning(retyped(x, 3, 7))),
    ("not those that its type rule gives", lambda x, n, flag: returning(retyped(x, 3, None))),
    ("a symbol that an unrelated node has", sharing_a_symbol),
    ("its op declares", lambda x, n, flag: returning(ir.Node(ops.FLIP_IF, (x, flag), {"at": 0}))),
    ("not an input of this graph", lambda x, n, flag: returning(ir.arguments(MIXED)[0])),
    ("is not one bool", lambda x, n, flag: If(n, returning(x), Exit.RAISE)),
    ("one list of dtypes and ranks", lambda x, n, flag: If(flag, returning(x), returning(n))),
    ("one list of dtypes and ranks", lambda x, n, flag: Exit.RAISE),
    ("index is not one int64", lambda x, n, flag: returning(switch(flag, returning(x)))),
    ("neither returns nor", lambda x, n, flag: returning(switch(n, returning(x), Exit.DROP))),
    (
        "switch: the regions do not return",
        lambda x, n, flag: returning(switch(n, returning(n), returning(flag))),
    ),
    (
        "takes no regions",
        lambda x, n, flag: returning(ir.Node(ops.FLIP_IF, (x,), {"axis": 0}, (Exit.RAISE,))),
    ),
]


@pytest.mark.parametrize(("problem", "build"), MALFORMED)
def test_the_verifier_rejects(problem, build):
    inputs = ir.arguments(MIXED)
    with pytest.raises(InvalidGraph, match=f"after a test: .*{problem}.*\ngraph"):
        verify(Graph(inputs, build(*inputs)), "a test")


def test_the_verifier_rejects_two_ops_of_one_name(monkeypatch):
    monkeypatch.setitem(ir.OPS, "transpose", ops.TRANSPOSE)  # to be restored
    dataclasses.replace(ops.TRANSPOSE, is_view=False)
    with pytest.raises(InvalidGraph, match=r"transpose at .*test_ir.py:\d+: .*another op"):
        trace(lambda x: x.T, MATRIX)


def test_the_verifier_names_a_pass_that_changes_a_type(monkeypatch):
    def drop_transposes(body, report):
        return ir.rewrite(body, lambda old, new: new.inputs if new.op is ops.TRANSPOSE else None)

    monkeypatch.setattr(optimize, "PASSES", [(drop_transposes, ops.TRANSPOSE)])
    with pytest.raises(InvalidGraph, match="after drop_transposes: the output types have changed"):
        compile_functions([(trace(lambda x: x.T, MATRIX), False)], MATRIX, optimized=True)


@pytest.mark.parametrize(
    "second",
    [
        lambda x: x + np.ones(4),
        lambda x: np.stack([x, np.ones(4)]),
        lambda x: x.reshape(2, -1),
        lambda x: np.broadcast_to(x, (2, 4)),
        lambda x: x @ np.ones((4, 2)),
        lambda x: np.ones((2, 2))[x.astype(int), np.zeros(4, int)],
        lambda x: x[3],
    ],
)
def test_a_fused_function_fails_only_the_rows_whose_sizes_conflict(second):
    def first(n):
        return np.ones(4) if n % 2 else np.ones(3)

    dataset = Dataset.range(4).map(first).map(second)
    assert "Python" not in dataset.explain()
    iterator = iter(dataset)
    for _ in range(2):
        with pytest.raises((ValueError, IndexError)):
            next(iterator)
        np.testing.assert_array_equal(next(iterator), second(np.ones(4)))


def test_compiling_is_linear_in_the_number_of_functions():
    traced = trace(lambda x: x * 2 + pipeline.random.random(3, np.float32), MATRIX)

    def calls(count):
        with cProfile.Profile() as profile:
            compile_functions([(traced, False)] * count, MATRIX, optimized=True)
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(500) < 2.2 * calls(250)


def test_a_size_that_fusion_makes_constant_still_pads():
    dataset = Dataset.range(3).map(lambda n: (n, 2)).map(lambda n, size: np.full(size, n))
    assert dataset.element_spec.shape == (None,)
    assert next(iter(dataset.padded_batch(2, [3]))).tolist() == [[0, 0, 0], [1, 1, 0]]
    assert [x.tolist() for x in dataset.batch(2)] == [[[0, 0], [1, 1]], [[2, 2]]]


def op_names(function, spec):
    return [node.op.name for node in ir.nodes_of(trace(function, spec).graph.body)]


def test_a_table_that_a_function_makes_is_one_node_on_every_path():
    def function(x):
        y = np.cumsum(x * np.hanning(1000))
        for limit in (1, 2):
            if y[-1] > limit:
                raise ValueError("too loud")
        return y

    assert op_names(function, spec_of(((1000,), np.float64))).count("accumulate") == 1


def test_arithmetic_on_a_transpose_is_reduced_as_it_lies_in_memory():
    def function(x):
        return np.square(x.T[:, ::2] - 1).sum(0)

    assert "transpose" not in op_names(function, spec_of(((6, 4), np.int64)))
    rows = np.arange(48).reshape(2, 6, 4)
    np.testing.assert_array_equal(
        list(Dataset.from_tensor_slices(rows).map(function)), list(map(function, rows))
    )
