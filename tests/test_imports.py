"""Public names load when they are first used, and that must change nothing else."""

import pytest

import pipeline
from tests.helpers import run_script


def printed_by(source):
    code, out, err = run_script(source)
    assert (code, err) == (0, "")
    return out.strip()


def test_importing_loads_nothing_else():
    source = """
        import sys, pipeline
        print([name for name in sys.modules if name.startswith("pipeline")])
    """
    assert printed_by(source) == "['pipeline']"


def test_the_dataset_class_loads_the_planner_only_when_it_is_used():
    source = """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        from pipeline import Dataset
        print("pipeline._plan" in sys.modules)
        print(*ThreadPoolExecutor(8).map(lambda n: sum(Dataset.range(n).map(abs)), range(8)))
    """
    assert printed_by(source) == "False\n0 0 1 3 6 10 15 21"


def test_no_public_name_starts_a_thread_or_loads_another_package():
    source = """
        import os, sys, numpy
        def threads():
            return len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 0
        before, loaded = threads(), set(sys.modules)
        from pipeline import *
        roots = {name.partition(".")[0] for name in set(sys.modules) - loaded}
        others = roots - sys.stdlib_module_names - {"pipeline", "numpy"}
        print(threads() - before, sorted(name for name in others if "cython" not in name))
    """
    assert printed_by(source) == "0 []"


@pytest.mark.parametrize("name", [*pipeline._MODULES, *pipeline._HOMES])
def test_each_name_can_be_the_first(name):
    assert printed_by(f"import pipeline; print(pipeline.{name} is None)") == "False"


def test_a_name_that_is_first_used_while_tracing_compiles():
    source = """
        import pipeline
        def prepare(n):
            noise = pipeline.random.uniform(size=(2, 2, 1))
            word = pipeline.strings.lower(b"A")
            return pipeline.one_hot(n, 3), pipeline.image.flip_up_down(noise), word
        dataset = pipeline.Dataset.range(3).map(prepare)
        print("Python" in dataset.explain(), [int(x.argmax()) for x, _, _ in dataset])
    """
    assert printed_by(source) == "False [0, 1, 2]"


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Datset'"):
        pipeline.Datset  # noqa: B018
    assert set(pipeline.__all__) <= set(dir(pipeline))
