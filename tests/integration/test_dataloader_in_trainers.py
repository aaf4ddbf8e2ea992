"""The DataLoader in Lightning, Accelerate, transformers' Trainer and DDP."""

import json
import os
import sys

import pytest
import torch
from torch.utils import data

from pipeline.torch import DataLoader
from tests.integration.beside_torch import import_module
from tests.integration.loader_cases import SIZE, Table, assert_same, is_native, plain

lightning = import_module("lightning")
ModelCheckpoint = lightning.pytorch.callbacks.ModelCheckpoint

pytestmark = pytest.mark.filterwarnings("ignore")


def with_index(self, i):
    return self.rows[i], i


def fit(make_loader, folder, checkpoint=None, callbacks=(), **options):
    """The indices of each step, and the loader that the Trainer used."""

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.seen = torch.nn.Linear(3, 1), []

        def training_step(self, batch):
            self.seen.append(batch[1].tolist())
            return self.layer(batch[0]).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

        def train_dataloader(self):
            return make_loader()

    lightning.seed_everything(0, workers=True, verbose=False)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    quiet |= {"callbacks": list(callbacks), "enable_checkpointing": bool(callbacks)}
    trainer = lightning.Trainer(accelerator="cpu", default_root_dir=folder, **quiet, **options)
    trainer.fit(model := Model(), ckpt_path=checkpoint)
    return model.seen, trainer.train_dataloader


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    """Lightning's seeding, and Accelerate, leave variables behind."""
    monkeypatch.setattr(os, "environ", os.environ.copy())


def test_lightning_gives_torchs_order(tmp_path):
    (ours, loader), (theirs, _) = (
        fit(lambda k=kind: k(Table(with_index), 4, True, num_workers=1), tmp_path, max_epochs=2)
        for kind in (DataLoader, data.DataLoader)
    )
    assert ours == theirs
    assert is_native(loader)


@pytest.mark.parametrize(("workers", "limit"), [(0, 1.0), (1, 4)])
def test_lightning_resumes(tmp_path, workers, limit):
    def make():
        sampler = data.DistributedSampler(range(SIZE), 1, 0)
        return DataLoader(Table(with_index), 4, sampler=sampler, num_workers=workers)

    saving = [
        ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1),
        ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1),
    ]
    options, steps = {"max_epochs": 3, "limit_train_batches": limit}, 6 if limit == 1 else limit
    whole, _ = fit(make, tmp_path, callbacks=saving, **options)
    for name, done in [
        (f"step={steps + 2}", steps + 2),
        (f"step={steps}", steps),
        ("epoch=0", steps),
    ]:
        rest, _ = fit(make, tmp_path, tmp_path / f"{name}.ckpt", **options)
        assert len(rest) == len(whole) - done, name
        # Lightning sets the sampler's epoch after workers have begun on it, as with torch's loader.
        first = steps if workers and done == steps else 0
        assert rest[first:] == whole[done + first :], name


def test_lightning_can_replace_the_sampler():
    _update_dataloader = import_module("lightning.pytorch.utilities.data")._update_dataloader
    sampler = data.DistributedSampler(range(SIZE), 2, 1, shuffle=False)
    loader = _update_dataloader(DataLoader(Table(with_index), 4, True, device="cpu"), sampler)
    assert (type(loader), loader.device) == (DataLoader, torch.device("cpu"))
    assert next(iter(loader))[1].tolist() == [1, 3, 5, 7]


def test_accelerate_prepares_it():
    from accelerate.data_loader import prepare_data_loader

    def share(kind):
        torch.manual_seed(0)
        return list(prepare_data_loader(kind(Table(plain), 4, True), None, 2, 1))

    assert_same(share(DataLoader), share(data.DataLoader))


def test_transformers_trainer_reads_it(tmp_path):
    transformers, seen = import_module("transformers"), []
    loader = DataLoader(Table(lambda self, i: {"x": self.rows[i], "number": i}), 4, True)

    class Model(torch.nn.Linear):
        def forward(self, x, number):
            seen.extend(number.tolist())
            return {"loss": super().forward(x).mean()}

    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return loader

    options = {"num_train_epochs": 2, "use_cpu": True, "report_to": [], "save_strategy": "no"}
    Trainer(Model(3, 1), transformers.TrainingArguments(tmp_path, **options)).train()
    assert sorted(seen) == sorted(list(range(SIZE)) * 2)
    assert is_native(loader)


def _rank(rank, folder):
    os.putenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    dataset, seen = Table(with_index), []
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    loader = DataLoader(dataset, 4, sampler=data.DistributedSampler(dataset), num_workers=1)
    loader.sampler.set_epoch(3)
    for features, indices in loader:
        model(features).sum().backward()
        seen.append(indices.tolist())
        if len(seen) == 1:
            torch.distributed.broadcast_object_list(states := [loader.state_dict()])
    loader.load_state_dict(states[0])  # the first rank's, as in Lightning's checkpoints
    resumed = [indices.tolist() for _, indices in loader]
    (folder / f"{rank}").write_text(json.dumps([seen, resumed, is_native(loader)]))
    torch.distributed.barrier()
    os._exit(0)  # Gloo's destructor can wait for ever for a thread that wants the GIL


def test_ddp(tmp_path):
    torch.multiprocessing.start_processes(_rank, (tmp_path,), 2, start_method="fork")
    for rank in range(2):
        sampler = data.DistributedSampler(range(SIZE), 2, rank)
        sampler.set_epoch(3)
        batches = list(data.BatchSampler(sampler, 4, False))
        assert json.loads((tmp_path / f"{rank}").read_text()) == [batches, batches[1:], True]
