"""Trains a small CNN on a folder of classes: `python examples/train_torch.py FOLDER`."""

import argparse

import numpy as np
import torch
from torch import nn

import pipeline
from pipeline import image, io

MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
SIZE = (48, 48)


def normalised(x):
    return ((x - MEAN) / STD).transpose(2, 0, 1)


def for_training(jpeg, label):
    x = image.random_resized_crop(io.decode_image(jpeg, channels=3), SIZE, scale=(0.7, 1))
    return normalised(x * pipeline.random.uniform(0.8, 1.2)), label


def for_testing(jpeg, label):
    return normalised(image.resize(io.decode_image(jpeg, channels=3), SIZE)), label


def small_cnn(classes):
    layers = []
    for before, after in [(3, 16), (16, 32), (32, 64), (64, 64)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), nn.Linear(64 * 3 * 3, classes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    pipeline.random.set_seed(0)
    torch.manual_seed(0)

    # One fixed order, so that the held-out images are the same in every epoch.
    photos = pipeline.image_folder(arguments.folder).global_shuffle(
        0, reshuffle_each_iteration=False
    )
    held_out = len(photos) // 5
    train = photos.skip(held_out).global_shuffle().map(for_training).batch(32)
    test = photos.take(held_out).map(for_testing).batch(100)

    model = small_cnn(len(photos.class_names)).to(arguments.device)
    optimiser = torch.optim.AdamW(model.parameters())
    steps = arguments.epochs * len(train)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for epoch in range(arguments.epochs):
        for x, y in train.as_torch(arguments.device):
            loss = nn.functional.cross_entropy(model(x), y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}")

    model.eval()
    with torch.no_grad():
        right = sum(
            (model(x).argmax(1) == y).sum().item() for x, y in test.as_torch(arguments.device)
        )
    print(f"held-out accuracy {right / held_out:.0%}")


if __name__ == "__main__":
    main()
