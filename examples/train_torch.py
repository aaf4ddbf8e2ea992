"""Trains a small CNN in a plain loop: `python examples/train_torch.py FOLDER`."""

import torch
from photo_splits import argument_parser, splits
from torch import nn

import pipeline


def channels_first(x, label):
    return x.transpose(2, 0, 1), label


def small_cnn(classes):
    layers = []
    for before, after in [(3, 16), (16, 32), (32, 64), (64, 64)]:
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), nn.Linear(64 * 3 * 3, classes))


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    pipeline.random.set_seed(0)
    torch.manual_seed(0)
    train, test = (part.map(channels_first) for part in splits(arguments.folder))
    loader = train.batch(32).as_torch(arguments.device)

    model = small_cnn(len(train.class_names)).to(arguments.device)
    optimiser = torch.optim.AdamW(model.parameters())
    steps = arguments.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for epoch in range(arguments.epochs):
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x), y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}")

    model.eval()
    with torch.no_grad():
        batches = test.batch(100).as_torch(arguments.device)
        right = sum((model(x).argmax(1) == y).sum().item() for x, y in batches)
    print(f"held-out accuracy {right / len(test):.0%}")


if __name__ == "__main__":
    main()
