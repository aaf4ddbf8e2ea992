"""The lock on a cache file: where there is none, and across a fork."""

import errno
import fcntl
import os
import sys

import pytest

from pipeline import Dataset
from tests.helpers import as_python, finish_script, pull, start_script


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK])
def test_writers_on_a_file_system_without_locks_do_not_mix_their_rows(code, tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    made = []
    counted = Dataset.range(9).map(as_python(lambda x: made.append(x) or x))
    dataset = counted.cache(tmp_path / "rows", key=1)
    first, second, dropped = iter(dataset), iter(dataset), iter(dataset)
    assert [pull(rows, 4) for rows in (first, second, dropped)] == [[0, 1, 2, 3]] * 3
    dropped.close()
    assert [list(first), list(second)] == [[4, 5, 6, 7, 8]] * 2
    made.clear()
    assert (list(dataset), made) == (list(range(9)), [])
    dataset.save(tmp_path / "saved")
    assert list(Dataset.load(tmp_path / "saved")) == list(range(9))
    assert sorted(os.listdir(tmp_path)) == ["rows.pipeline", "saved"]


@pytest.mark.skipif(sys.platform != "linux", reason="it forks with threads")
@pytest.mark.parametrize("ending", ["rows.close()", "os._exit(0)"])
def test_a_forked_child_keeps_no_lock(ending, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    script = f"""
        import os, sys, pipeline
        rows = iter(pipeline.Dataset.range(10**9).cache(sys.argv[1]))
        next(rows)
        ready, is_ready = os.pipe()
        if not os.fork():
            os.write(is_ready, b"!")
            open(sys.argv[2]).read()
            os._exit(0)
        os.read(ready, 1)
        {ending}
    """
    parent = start_script(script, tmp_path / "rows", gate)
    with gate.open("w"), (tmp_path / "rows.pipeline.partial").open() as partial:
        assert parent.wait(60) == 0
        fcntl.flock(partial, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finish_script(parent)
