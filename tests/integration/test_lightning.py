import pickle

import numpy as np
import pytest
import torch

from pipeline import Dataset
from tests.helpers import run_example, run_script
from tests.integration.beside_torch import import_module

lightning = import_module("lightning")
ModelCheckpoint = lightning.pytorch.callbacks.ModelCheckpoint
pytestmark = pytest.mark.filterwarnings("ignore:.*(`IterableDataset`|Checkpoint dir|LeafSpec)")
COUNT, BATCH, EPOCHS = 20, 4, 3


class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen, self.validated = torch.nn.Linear(1, 1, bias=False), [], []
        torch.nn.init.zeros_(self.layer.weight)

    def training_step(self, x):
        self.seen.append(x[:, 0].int().tolist())
        return (self.layer(x / COUNT) - x / COUNT).square().mean()

    def validation_step(self, x):
        self.validated += [] if self.trainer.sanity_checking else x[:, 0].int().tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.3)


def loader(known, seed=None, batch=BATCH):
    rows = Dataset.from_tensor_slices(np.arange(COUNT, dtype=np.float32)[:, None])
    rows = rows.global_shuffle(seed)
    return (rows if known else rows.filter(lambda x: x[0] >= 0)).batch(batch).as_torch()


def new_trainer(folder, every=None, package=lightning.pytorch, **settings):
    saving = package.callbacks.ModelCheckpoint(
        folder, "{step}", save_top_k=-1, every_n_train_steps=every
    )
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return package.Trainer(
        max_epochs=EPOCHS, accelerator="cpu", callbacks=saving, **quiet, **settings
    )


def fit(folder, train, checkpoint=None, every=None, kind=Line, **settings):
    trainer = new_trainer(folder, every, **settings)
    trainer.fit(model := kind(), train, loader(True), ckpt_path=checkpoint)
    return model


@pytest.mark.parametrize("known", [True, False])
def test_each_epoch_has_every_element_in_a_new_order(tmp_path, known):
    model = fit(tmp_path, loader(known))
    epochs = np.reshape(model.seen, (EPOCHS, COUNT)).tolist()
    assert all(sorted(epoch) == list(range(COUNT)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == EPOCHS
    assert sorted(model.validated) == sorted(list(range(COUNT)) * EPOCHS)
    assert model.layer(torch.ones(1)).item() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("limit", [None, 3])
def test_a_checkpoint_from_any_step_resumes_exactly(tmp_path, known, limit):
    """The loaders have no seed, as in a new process."""
    whole = fit(tmp_path, loader(known), every=1, limit_train_batches=limit).seen
    for step in range(1, 8):
        checkpoint = tmp_path / f"step={step}.ckpt"
        rest = fit(tmp_path / "again", loader(known), checkpoint, limit_train_batches=limit)
        assert rest.seen == whole[step:], step


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("seed", [0, None])
def test_so_does_one_from_the_end_of_an_epoch(tmp_path, known, seed):
    whole = fit(tmp_path, loader(known, seed)).seen
    assert fit(tmp_path / "again", loader(known, seed), tmp_path / "step=5.ckpt").seen == whole[5:]


def test_a_run_may_go_on_with_other_data_only_from_the_end_of_an_epoch(tmp_path):
    fit(tmp_path, loader(True), every=1)
    with pytest.raises(ValueError, match=r"(?s)another pipeline.*middle of an epoch"):
        fit(tmp_path / "again", loader(True, batch=2), tmp_path / "step=2.ckpt")
    fit(tmp_path / "epochs", loader(True))
    seen = fit(tmp_path / "again", loader(True, batch=2), tmp_path / "epochs/step=5.ckpt").seen
    assert sorted(np.ravel(seen)) == sorted([*range(COUNT)] * (EPOCHS - 1))


class Scheduled(Line):
    """Makes the Trainer set up its loader before it has restored its loop."""

    def configure_optimizers(self):
        assert self.trainer.estimated_stepping_batches
        return super().configure_optimizers()


class Paired(Line):
    def training_step(self, batch):
        return super().training_step(torch.cat([batch["known"], batch["unknown"]]))


class Fetching(Line):
    def training_step(self, dataloader_iter):
        return super().training_step(next(dataloader_iter)[0])


@pytest.mark.filterwarnings("ignore:.*dataloader_iter")
@pytest.mark.parametrize(
    ("kind", "train", "settings"),
    [
        (Scheduled, lambda: loader(True), {}),
        (Scheduled, lambda: loader(False), {}),
        (Paired, lambda: {"known": loader(True), "unknown": loader(False)}, {}),
        (Fetching, lambda: loader(False), {}),
        (Line, lambda: loader(False), {"reload_dataloaders_every_n_epochs": 1}),
    ],
)
@pytest.mark.parametrize(("every", "step"), [(1, 7), (None, 5)])
def test_other_ways_of_reading_resume_exactly(tmp_path, kind, train, settings, every, step):
    whole = fit(tmp_path, train(), None, every, kind, **settings).seen
    rest = fit(tmp_path / "again", train(), tmp_path / f"step={step}.ckpt", None, kind, **settings)
    assert rest.seen == whole[step:]


def test_a_checkpoint_saved_after_fit_keeps_the_batch_that_was_read_ahead(tmp_path):
    trainer = new_trainer(tmp_path, max_steps=2)
    trainer.fit(Line(), loader(False, 0))
    trainer.save_checkpoint(tmp_path / "late.ckpt")
    rest = fit(tmp_path / "again", loader(False, 0), tmp_path / "late.ckpt", max_steps=5).seen
    assert rest == fit(tmp_path / "whole", loader(False, 0)).seen[2:5]


def test_the_older_package_resumes_too(tmp_path):
    package = import_module("pytorch_lightning")

    class Older(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.seen = torch.nn.Linear(1, 1), []

        training_step, configure_optimizers = Line.training_step, Line.configure_optimizers

    new_trainer(tmp_path, 1, package).fit(whole := Older(), loader(False))
    again = new_trainer(tmp_path / "again", None, package)
    again.fit(rest := Older(), loader(False), ckpt_path=tmp_path / "step=2.ckpt")
    assert rest.seen == whole.seen[2:]


def test_a_trainer_without_the_callback_is_refused(tmp_path):
    trainer = new_trainer(tmp_path)
    trainer.callbacks = trainer.checkpoint_callbacks
    with pytest.raises(RuntimeError, match="pip install"):
        trainer.fit(Line(), loader(True))


def test_a_trainer_with_other_loaders_is_unaffected(tmp_path):
    def checkpoint(trainer):
        trainer.fit(Line(), torch.utils.data.DataLoader(torch.ones(8, 1), 2))
        trainer.save_checkpoint(tmp_path / "last.ckpt")
        return repr(torch.load(tmp_path / "last.ckpt") | {"callbacks": None})

    plain, ours = new_trainer(tmp_path), pickle.loads(pickle.dumps(new_trainer(tmp_path)))
    plain.callbacks = plain.checkpoint_callbacks
    assert len(ours.callbacks) == 2 and checkpoint(ours) == checkpoint(plain)


def test_the_entry_point_loads_no_runtime():
    source = """
        import sys, pipeline._frameworks.lightning.callback
        print("numpy" in sys.modules, "pipeline._runtime" in sys.modules)
    """
    assert run_script(source) == (0, "False False\n", "")


def test_the_example_learns(data):
    assert (
        run_example("train_lightning.py", data / "classification/sign_digits", "--epochs", "8") > 40
    )
