"""Common augmentations, written for one element in plain NumPy. Each compiles to native code.

Run it to see how each pipeline is planned.
"""

import numpy as np

from pipeline import Dataset, image, one_hot, random

CLASSES = 10


def mix_up(first, second, alpha=0.2):
    (a, a_label), (b, b_label) = first, second
    share = random.beta(alpha, alpha)
    label = share * one_hot(a_label, CLASSES) + (1 - share) * one_hot(b_label, CLASSES)
    return share * a + (1 - share) * b, label


def mix_up_batches(first, second, alpha=0.2):
    (a, a_labels), (b, b_labels) = first, second
    share = random.beta(alpha, alpha, size=len(a)).astype(np.float32)
    of_pixels, of_labels = share.reshape(-1, 1, 1, 1), share[:, None]
    labels = of_labels * one_hot(a_labels, CLASSES) + (1 - of_labels) * one_hot(b_labels, CLASSES)
    return of_pixels * a + (1 - of_pixels) * b, labels


def cut_mix(first, second, alpha=1.0):
    (a, a_label), (b, b_label) = first, second
    height, width = a.shape[:2]
    side = np.sqrt(1 - random.beta(alpha, alpha))
    cut_height, cut_width = int(height * side), int(width * side)
    y, x = random.integers(height), random.integers(width)
    top, bottom = max(y - cut_height // 2, 0), min(y + cut_height // 2, height)
    left, right = max(x - cut_width // 2, 0), min(x + cut_width // 2, width)
    if bottom == top:
        bottom += 1
    if right == left:
        right += 1
    a[top:bottom, left:right] = b[top:bottom, left:right]
    share = 1 - (bottom - top) * (right - left) / (height * width)
    label = share * one_hot(a_label, CLASSES) + (1 - share) * one_hot(b_label, CLASSES)
    return a, label.astype(np.float32)


def augment_with_mask(photo, mask, size=24):
    top = random.integers(photo.shape[0] - size + 1)
    left = random.integers(photo.shape[1] - size + 1)
    photo, mask = (x[top : top + size, left : left + size] for x in (photo, mask))
    if random.uniform() > 0.5:
        photo, mask = np.fliplr(photo), np.fliplr(mask)
    turns = random.integers(4)
    photo = image.resize(np.rot90(photo, turns), (32, 32))
    return photo / 255, image.resize(np.rot90(mask, turns), (32, 32), "nearest") - 1


def flip_with_boxes(row):
    """Boxes are (x0, y0, x1, y1), as shares of the size. There may be none."""
    if random.uniform() > 0.5:
        row["image"] = row["image"][:, ::-1]
        row["boxes"][:, [0, 2]] = 1 - row["boxes"][:, [2, 0]]
    sides = row["boxes"][:, 2:] - row["boxes"][:, :2]
    large = sides.prod(axis=1) > 0.01
    row["boxes"], row["classes"] = row["boxes"][large].clip(0, 1), row["classes"][large]
    return row


def pipelines(count=200):
    generator = np.random.default_rng(0)
    pixels = generator.integers(0, 256, (count, 32, 32, 3), np.uint8)
    labelled = Dataset.from_tensor_slices((pixels / np.float32(255), np.arange(count) % CLASSES))
    shuffled = [labelled.shuffle(count) for _ in range(2)]

    photos = [generator.integers(0, 256, (30 + i % 9, 40, 3), np.uint8) for i in range(count)]
    masks = [photo[..., :1] % 3 + 1 for photo in photos]
    corners = [np.sort(generator.random((i % 4, 2, 2), np.float32), axis=1) for i in range(count)]
    objects = {
        "image": photos,
        "boxes": [pairs.reshape(-1, 4) for pairs in corners],
        "classes": [np.arange(len(pairs)) for pairs in corners],
    }
    return {
        mix_up: Dataset.zip(*shuffled),
        mix_up_batches: Dataset.zip(*(rows.batch(32) for rows in shuffled)),
        cut_mix: Dataset.zip(*shuffled),
        augment_with_mask: Dataset.from_tensor_slices((photos, masks)),
        flip_with_boxes: Dataset.from_tensor_slices(objects),
    }


if __name__ == "__main__":
    for function, source in pipelines().items():
        print(source.map(function).explain(), end="\n\n")
