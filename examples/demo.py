"""Trains a linear classifier in NumPy on a folder of photos: `python examples/demo.py [FOLDER]`.

Without a folder, it draws its own labelled JPEGs.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

import pipeline
from pipeline import image, io

MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
SIDE = 32
COLOURS = {"lemon": (230, 210, 40), "lime": (70, 190, 60), "plum": (120, 50, 160)}


def draw_photos(folder, each=150):
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (folder / name).mkdir()
        for number in range(each):
            backdrop = Image.fromarray(random.integers(60, 200, (6, 8, 3), np.uint8))
            photo = backdrop.resize((320, 240), Image.Resampling.BICUBIC)
            x, y, radius = random.integers((110, 80, 40), (210, 160, 80)).tolist()
            ImageDraw.Draw(photo).ellipse((x - radius, y - radius, x + radius, y + radius), colour)
            photo.save(folder / name / f"{number}.jpg", quality=90)


def prepare(jpeg, label):
    x = image.random_resized_crop(io.decode_image(jpeg, channels=3), (SIDE, SIDE), scale=(0.5, 1))
    if pipeline.random.uniform() < 0.5:
        x = x[:, ::-1]
    return ((x - MEAN) / STD).transpose(2, 0, 1), label


def train_step(weights, x, labels):
    """Softmax regression. Returns the batch's accuracy."""
    x = x.reshape(len(x), -1)
    logits = np.einsum("bf,cf->bc", x, weights)
    errors = np.exp(logits - logits.max(1, keepdims=True))
    errors /= errors.sum(1, keepdims=True)
    errors[np.arange(len(x)), labels] -= 1
    weights -= 0.002 * np.einsum("bc,bf->cf", errors, x) / len(x)
    return (logits.argmax(1) == labels).mean()


def train(folder, epochs, timeline):
    batches = pipeline.image_folder(folder).global_shuffle(seed=0).map(prepare).batch(32)
    weights = np.zeros((len(batches.class_names), 3 * SIDE * SIDE), np.float32)
    accuracy, images, start = 0, 0, time.perf_counter()
    with pipeline.profile() as profile, tqdm(batches.repeat(epochs), unit="batch") as progress:
        for x, labels in progress:
            accuracy += 0.1 * (train_step(weights, x, labels) - accuracy)
            images += len(x)
            progress.set_postfix_str(f"accuracy {accuracy:.0%}", refresh=False)
    rate = images / (time.perf_counter() - start)
    print(f"\n{batches.explain()}\n\n{profile}\n")
    print(f"{rate:,.0f} images/s, training included")
    print(f"training accuracy {accuracy:.0%}")
    if timeline:
        profile.plot(timeline)
        print(f"the timeline is in {timeline}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="holds one folder of images for each class")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--timeline", metavar="PATH", help="draw when each stage was at work")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as drawn:
        if not arguments.folder:
            draw_photos(Path(drawn))
        try:
            train(arguments.folder or drawn, arguments.epochs, arguments.timeline)
        except (OSError, pipeline.DataError) as error:
            parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
