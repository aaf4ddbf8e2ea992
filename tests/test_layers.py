"""The check that `make lint` runs on C includes and Cython imports."""

import pytest

from tools.check_layers import problems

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
def test_a_violation_is_reported(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (problem,) = problems(tmp_path)
    assert expected in problem
