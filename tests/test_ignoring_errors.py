"""`ignore_errors` skips what is wrong with an element, and nothing else."""

import errno

import pytest

from pipeline import Dataset
from tests.helpers import run_script

pytestmark = pytest.mark.filterwarnings("ignore:.*ignore_errors")


def raising(error, where=lambda x: x == 1):
    def function(x):
        if where(x):
            raise error
        return x

    return function


@pytest.mark.parametrize("error", [KeyError(), ZeroDivisionError(), FileNotFoundError(), OSError()])
def test_any_error_of_an_elements_own_is_skipped(error):
    assert list(Dataset.range(3).map(raising(error)).ignore_errors()) == [0, 2]


@pytest.mark.parametrize("code", [errno.EMFILE, errno.ENFILE, errno.ENOMEM])
def test_a_lack_of_descriptors_or_memory_is_raised(code):
    with pytest.raises(OSError, match="no element is at fault"):
        list(Dataset.range(3).map(raising(OSError(code, "no more"))).ignore_errors())


@pytest.mark.parametrize(
    "build",
    [
        lambda rows: rows.repeat().ignore_errors(),
        lambda rows: rows.ignore_errors().repeat(),
        lambda rows: rows.shuffle(2).ignore_errors().batch(2).repeat().prefetch(1),
    ],
)
def test_a_repeated_epoch_that_gives_only_errors_raises_one(build):
    rows = Dataset.range(5).map(raising(NameError("a bug"), lambda x: True))
    with pytest.raises(NameError, match="a bug"):
        next(iter(build(rows)))


def test_many_workers_fit_a_small_limit_of_descriptors():
    code, out, err = run_script("""
        import resource, pipeline
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, hard))
        print(*pipeline.Dataset.range(3).map(lambda x: int(str(x)), 24, executor="process"))
    """)
    assert (code, out, err) == (0, "0 1 2\n", "")
