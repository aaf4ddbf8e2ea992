"""The checks that `make lint` runs on C includes, Cython imports and stubs can fail."""

import pytest

from tools import check_constructors, check_layers

CORE = "pipeline/_runtime/core"
UPWARD = "not in a lower layer"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"csrc/data/a.c": '#include "scheduler/b.h"'}, UPWARD),
        ({"csrc/data/a.c": "#include <scheduler/b.h>", "csrc/scheduler/b.h": ""}, UPWARD),
        ({"csrc/data/a.c": '#include "../scheduler/b.h"'}, UPWARD),
        ({"csrc/kernels/text/a.c": '#include "kernels/image/b.h"'}, UPWARD),
        ({"csrc/other/a.c": ""}, "in no layer"),
        ({"csrc/data/a.c": '#include "data/b.h"', "csrc/data/b.h": '#include "data/a.h"'}, "cycle"),
        ({f"{CORE}/a.pyx": "from ..iterators.b cimport (\n    B,\n)"}, UPWARD),
        ({f"{CORE}/a.pyx": "def f():\n    import os, pipeline._plan.b as b"}, UPWARD),
        ({f"{CORE}/a.pyi": "from pipeline import Dataset"}, UPWARD),
        ({f"{CORE}/a.pxd": "from . cimport b", f"{CORE}/b.pyx": "from .a import A"}, "cycle"),
    ],
)
def test_a_layer_violation_is_reported(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (problem,) = check_layers.problems(tmp_path)
    assert expected in problem


@pytest.mark.parametrize(
    ("parameters", "count"),
    [
        ("run: Run, *, size: tuple[int, int] = ...", 0),
        ("run: Run, *, length: tuple[int, int] = ...", 1),
        ("run: Run, size: tuple[int, int] = ...", 1),
        ("run: Run, *, size: tuple[int, int]", 1),
    ],
)
def test_a_stub_must_match_its_constructor(tmp_path, parameters, count):
    source = "cdef class A:\n    def __init__(self, Run run not None, *, size=(1, 1)): pass\n"
    (tmp_path / "a.pyx").write_text(source)
    (tmp_path / "a.pyi").write_text(
        f"class A:\n    def __init__(self, {parameters}) -> None: ...\n"
    )
    assert len(list(check_constructors.problems(tmp_path))) == count
