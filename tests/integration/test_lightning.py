import numpy as np
import pytest
import torch

from pipeline import Dataset
from tests.helpers import run_example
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


def fit(folder, train, checkpoint=None, every=None, **settings):
    saving = ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=every)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        max_epochs=EPOCHS, accelerator="cpu", callbacks=saving, **quiet, **settings
    )
    trainer.fit(model := Line(), train, loader(True), ckpt_path=checkpoint)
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


def test_the_example_learns(data):
    assert (
        run_example("train_lightning.py", data / "classification/sign_digits", "--epochs", "8") > 40
    )
