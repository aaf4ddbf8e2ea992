import pytest

from pipeline._base import machine
from tests.helpers import run_script


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "50000 100000",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": "4096",
            },
        ),
        (
            "3:cpu,cpuacct:/job\n2:memory:/job",
            {
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
        ),
    ],
    ids=["v2", "v1"],
)
def test_the_tightest_control_group_sets_the_limits(tmp_path, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.usable_cores(tmp_path, tmp_path / "membership") == 1
    assert machine.usable_memory(tmp_path, tmp_path / "membership") == 4096


def test_a_wrong_thread_setting_is_quoted(monkeypatch):
    monkeypatch.setenv("PIPELINE_THREADS", "lots")
    with pytest.raises(ValueError, match="got 'lots'"):
        machine.pool_width()


@pytest.mark.parametrize(
    ("environment", "own", "launcher", "expected"),
    [
        ({}, 64, 64, 64),
        ({"LOCAL_WORLD_SIZE": "8", "SLURM_STEP_TASKS_PER_NODE": "1"}, 64, 64, 8),
        ({"SLURM_STEP_TASKS_PER_NODE": "4(x2),3"}, 64, 64, 16),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, 32, 64, 8),
        ({"LOCAL_WORLD_SIZE": "8"}, 8, 64, 8),
        ({"LOCAL_WORLD_SIZE": "8"}, 2, 2, 1),
        ({"WORLD_SIZE": "4", "MASTER_ADDR": "127.0.0.1"}, 64, 64, 16),
        ({"WORLD_SIZE": "4", "MASTER_ADDR": "head"}, 64, 64, 64),
        ({"SLURM_STEP_TASKS_PER_NODE": "8", "SLURM_CPUS_PER_TASK": "8"}, 8, 8, 8),
        ({"SLURM_STEP_TASKS_PER_NODE": "8", "SLURM_CPUS_ON_NODE": "64"}, 8, 8, 8),
        ({"SLURM_STEP_TASKS_PER_NODE": "8", "SLURM_CPUS_ON_NODE": "64"}, 64, 64, 8),
        ({"LOCAL_WORLD_SIZE": "0"}, 64, 64, 64),
    ],
)
def test_ranks_share_the_cores_once(monkeypatch, tmp_path, environment, own, launcher, expected):
    monkeypatch.setattr(machine.os, "environ", environment)
    monkeypatch.setattr(machine, "_affinity", lambda process: launcher if process else own)
    assert machine.usable_cores(tmp_path, tmp_path / "none") == expected


def test_ranks_share_the_spare_memory(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "16")
    assert 0 < machine.spare_memory() <= machine.usable_memory() // 16


def test_a_memory_cache_passes_elements_through_before_it_meets_a_ulimit():
    code, out, err = run_script("""
        import resource, numpy as np, pipeline
        rows = pipeline.Dataset.range(1500).map(lambda i: np.full(1 << 20, i, np.uint8)).cache()
        next(iter(rows))
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (1 << 30), resource.RLIM_INFINITY))
        print(sum(1 for _ in rows))
    """)
    assert (code, out) == (0, "1500\n") and "do not fit in memory" in err
