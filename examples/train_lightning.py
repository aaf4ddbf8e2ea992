"""Trains a small CNN with Lightning: `python examples/train_lightning.py FOLDER`."""

import lightning
import torch
from photo_splits import argument_parser, splits
from train_torch import channels_first, small_cnn

import pipeline


class Classifier(lightning.LightningModule):
    def __init__(self, classes):
        super().__init__()
        self.model = small_cnn(classes)

    def training_step(self, batch):
        x, y = batch
        return torch.nn.functional.cross_entropy(self.model(x), y)

    def validation_step(self, batch):
        x, y = batch
        self.log("accuracy", (self.model(x).argmax(1) == y).float().mean(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 1e-3)


def main():
    arguments = argument_parser(__doc__).parse_args()
    pipeline.random.set_seed(0)
    torch.manual_seed(0)
    train, test = (part.map(channels_first) for part in splits(arguments.folder))
    trainer = lightning.Trainer(
        max_epochs=arguments.epochs, logger=False, enable_checkpointing=False
    )
    # With several devices, each rank gets its share unasked.
    loaders = train.batch(32).as_torch(), test.batch(100).as_torch(remainder="keep")
    trainer.fit(Classifier(len(train.class_names)), *loaders)
    print(f"held-out accuracy {trainer.callback_metrics['accuracy']:.0%}")


if __name__ == "__main__":
    main()
