"""Whole programs: worker processes, JAX, Lightning, Trainer, and an exit in mid-pass."""

import re

import numpy as np
import pytest
import torch

from pipeline import Dataset
from tests.gpu import DEVICE
from tests.helpers import run_script
from tests.integration.beside_torch import import_module

STEPS, WIDTH = 12, 1 << 18


def numbered():
    """Batches of 4 MiB, in which every value is the step's number."""
    return Dataset.range(4 * STEPS).map(lambda i: np.full(WIDTH, i // 4, np.float32)).batch(4)


def ranges_of(batches):
    return [(x.min().item(), x.max().item()) for x in batches]


EXPECTED = [(step, step) for step in range(STEPS)]


def test_worker_processes_run_beside_the_device():
    assert torch.ones(1, device=DEVICE).item() == 1
    rows = Dataset.range(4 * STEPS).map(
        lambda i: torch.full((WIDTH,), float(i // 4)), 2, executor="process"
    )
    loader = rows.batch(4).as_torch(DEVICE)
    for _ in range(2):
        batches = list(loader)
        assert ranges_of(batches) == EXPECTED and {x.device.type for x in batches} == {DEVICE}


def test_tensors_on_the_device_can_be_a_source():
    table = torch.arange(12.0, device=DEVICE).view(6, 2)
    batches = Dataset.from_indexable(torch.utils.data.TensorDataset(table)).batch(4)
    assert torch.equal(torch.cat([x for (x,) in batches.as_torch(DEVICE)]), table)


def test_jax():
    import jax

    device = jax.devices(DEVICE)[0]
    batches = list(numbered().as_jax(device))
    assert ranges_of(batches) == EXPECTED and all(x.devices() == {device} for x in batches)


@pytest.mark.filterwarnings("ignore:.*(`IterableDataset`|LeafSpec)")
@pytest.mark.parametrize("moved_by", ["the loader", "Lightning"])
def test_lightning(moved_by, tmp_path):
    lightning, seen = import_module("lightning"), []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def train_dataloader(self):
            return numbered().as_torch(self.device if moved_by == "the loader" else None)

        def training_step(self, x):
            seen.append(x)
            return (self.weight * x).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    settings = {"accelerator": DEVICE, "devices": 1, "default_root_dir": tmp_path}
    lightning.Trainer(max_epochs=2, barebones=True, **settings).fit(Model())
    assert ranges_of(seen) == 2 * EXPECTED and {x.device.type for x in seen} == {DEVICE}


def test_trainer(tmp_path):
    transformers, seen = import_module("transformers"), []

    class Model(torch.nn.Linear):
        def forward(self, x):
            seen.append(x)
            return {"loss": super().forward(x).mean()}

    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True}
    settings = transformers.TrainingArguments(
        tmp_path,
        use_cpu=DEVICE == "cpu",
        per_device_train_batch_size=4,
        num_train_epochs=2,
        **quiet,
    )
    settings._n_gpu = min(1, settings.n_gpu)  # or it would spread each batch over all of them
    rows = Dataset.range(4 * STEPS).map(lambda i: {"x": np.full(WIDTH, i // 4, np.float32)})
    transformers.Trainer(Model(WIDTH, 1), settings, train_dataset=rows.as_torch()).train()
    assert ranges_of(seen) == 2 * EXPECTED and {x.device.type for x in seen} == {DEVICE}


@pytest.mark.parametrize(("ending", "status"), [("pass", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_a_program_ends_cleanly_with_copies_in_flight(ending, status):
    code, _, err = run_script(f"""
        import sys, numpy as np, torch, pipeline
        from pipeline._frameworks.torch import cuda
        rows = pipeline.Dataset.range(999).map(lambda i: np.full(1 << 22, i, np.float32))
        batches = iter(rows.batch(2).as_torch({DEVICE!r}))
        device = next(batches).device
        if device.type == "cuda":
            with torch.cuda.stream(cuda._copy_stream(device)):
                torch.cuda._sleep(2_000_000_000)
        next(batches)
        {ending}
    """)
    assert code == status, err
    assert err.count("Traceback") == (status == 1), err
    assert not re.search("Exception ignored|terminate|CUDA error|Fatal", err), err
