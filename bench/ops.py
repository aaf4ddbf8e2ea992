"""One image op on one core, against the fastest of OpenCV, torchvision on uint8, and Pillow.

Run it with the peers' Python: `.venv-peers/bin/python -m bench.ops --photos FOLDER`.
"""

import argparse
import io
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torchvision import io as tv_io
from torchvision.transforms.v2 import functional as F

import pipeline
from bench import photos
from pipeline import image

COUNT, ROUNDS, SIDE, DEGREES, FACTOR, HUE = 48, 3, 256, 20, 1.4, 0.1
#: How far a peer's mean level may be from ours.
TOLERANCE = 3
SHEAR = np.array([[1, 0.2, -30], [0.1, 1, -20]])
LEVELS = np.arange(256)
Function = Callable[[Any], Any]


class Op(NamedTuple):
    ours: Function
    opencv: Function | None
    torchvision: Function | None
    pillow: Function | None
    target: float = 1
    #: The format of the files that it takes, or None for pixels.
    encoded: str | None = None


def _shorter_side(height: int, width: int) -> tuple[int, int]:
    return int(SIDE * height / min(height, width)), int(SIDE * width / min(height, width))


def _cv_rotate(x: Any) -> Any:
    matrix = cv2.getRotationMatrix2D((x.shape[1] / 2, x.shape[0] / 2), DEGREES, 1)
    return cv2.warpAffine(x, matrix, x.shape[1::-1])


def _cv_colour(x: Any) -> Any:
    grey = cv2.cvtColor(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(x, FACTOR, grey, 1 - FACTOR, 0)


def _cv_contrast(x: Any) -> Any:
    mean = cv2.mean(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY))[0]
    return cv2.addWeighted(x, FACTOR, x, 0, mean * (1 - FACTOR))


def _cv_hue(x: Any) -> Any:
    table = np.uint8(np.stack([(LEVELS + round(180 * HUE)) % 180, LEVELS, LEVELS], -1)[None])
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(x, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def _cv_sharpness(x: Any) -> Any:
    kernel = np.full((3, 3), (1 - FACTOR) / 13, np.float32)
    kernel[1, 1] = FACTOR + 5 * (1 - FACTOR) / 13
    return cv2.filter2D(x, -1, kernel)


def _cv_brightness(x: Any) -> Any:
    return cv2.convertScaleAbs(x, alpha=FACTOR)


def _by_channel(function: Function) -> Function:
    return lambda x: cv2.merge(list(map(function, cv2.split(x))))


def _tv_jitter(x: Any) -> Any:
    x = F.adjust_contrast(F.adjust_brightness(x, FACTOR), FACTOR)
    return F.adjust_hue(F.adjust_saturation(x, FACTOR), HUE)


def _enhancing(kind: Any) -> Function:
    return lambda x: kind(x).enhance(FACTOR)


def _decoding(format: str, target: float) -> Op:
    return Op(
        lambda data: pipeline.io.decode_image(data, channels=3),
        lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB),
        lambda data: tv_io.decode_image(torch.frombuffer(data, dtype=torch.uint8), "RGB"),
        lambda data: (opened := Image.open(io.BytesIO(data)), opened.load())[0],
        target,
        format,
    )


_SOLARIZED = np.uint8(np.where(LEVELS < 128, LEVELS, 255 - LEVELS))
_BACKWARD = np.linalg.inv(np.vstack([SHEAR, [0, 0, 1]]))[:2].ravel().tolist()
OPS = {
    "resize": Op(
        lambda x: image.resize_shorter(x, SIDE),
        lambda x: cv2.resize(x, _shorter_side(*x.shape[:2])[::-1], interpolation=cv2.INTER_AREA),
        lambda x: F.resize(x, [SIDE]),
        lambda x: x.resize(_shorter_side(x.height, x.width)[::-1], Image.BILINEAR),
        target=1.2,
    ),
    "rotate": Op(
        lambda x: image.affine(x, -DEGREES, method="bilinear"),
        _cv_rotate,
        lambda x: F.rotate(x, DEGREES, Image.BILINEAR),
        lambda x: x.rotate(DEGREES, Image.BILINEAR),
    ),
    "warp": Op(
        lambda x: image.warp(x, SHEAR, x.shape[:2]),
        lambda x: cv2.warpAffine(x, SHEAR, x.shape[1::-1]),
        None,
        lambda x: x.transform(x.size, Image.AFFINE, _BACKWARD, Image.BILINEAR),
    ),
    "sharpness": Op(
        lambda x: image.enhance_sharpness(x, FACTOR),
        _cv_sharpness,
        lambda x: F.adjust_sharpness(x, FACTOR),
        _enhancing(ImageEnhance.Sharpness),
    ),
    "colour": Op(
        lambda x: image.enhance_color(x, FACTOR),
        _cv_colour,
        lambda x: F.adjust_saturation(x, FACTOR),
        _enhancing(ImageEnhance.Color),
    ),
    "brightness": Op(
        lambda x: image.enhance_brightness(x, FACTOR),
        _cv_brightness,
        lambda x: F.adjust_brightness(x, FACTOR),
        _enhancing(ImageEnhance.Brightness),
    ),
    "contrast": Op(
        lambda x: image.enhance_contrast(x, FACTOR),
        _cv_contrast,
        lambda x: F.adjust_contrast(x, FACTOR),
        _enhancing(ImageEnhance.Contrast),
    ),
    "hue": Op(
        lambda x: image.adjust_colors(x, hue=HUE),
        _cv_hue,
        lambda x: F.adjust_hue(x, HUE),
        lambda x: F.adjust_hue(x, HUE),
    ),
    "jitter": Op(
        lambda x: image.adjust_colors(x, FACTOR, FACTOR, FACTOR, HUE),
        lambda x: _cv_hue(_cv_colour(_cv_contrast(_cv_brightness(x)))),
        _tv_jitter,
        _tv_jitter,
    ),
    "blur": Op(
        lambda x: image.gaussian_blur(x, 9, 1.5),
        lambda x: cv2.GaussianBlur(x, (9, 9), 1.5),
        lambda x: F.gaussian_blur(x, [9, 9], [1.5, 1.5]),
        lambda x: x.filter(ImageFilter.GaussianBlur(1.5)),
    ),
    "equalize": Op(image.equalize, _by_channel(cv2.equalizeHist), F.equalize, ImageOps.equalize),
    "autocontrast": Op(
        image.autocontrast,
        _by_channel(lambda plane: cv2.normalize(plane, None, 0, 255, cv2.NORM_MINMAX)),
        F.autocontrast,
        ImageOps.autocontrast,
    ),
    "grayscale": Op(
        image.grayscale,
        lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY),
        F.rgb_to_grayscale,
        ImageOps.grayscale,
    ),
    "invert": Op(image.invert, cv2.bitwise_not, F.invert, ImageOps.invert),
    "solarize": Op(
        lambda x: image.solarize(x, 128),
        lambda x: cv2.LUT(x, _SOLARIZED),
        lambda x: F.solarize(x, 128),
        ImageOps.solarize,
    ),
    "posterize": Op(
        lambda x: image.posterize(x, 4),
        lambda x: cv2.bitwise_and(x, (240, 240, 240)),
        lambda x: F.posterize(x, 4),
        lambda x: ImageOps.posterize(x, 4),
    ),
    "png": _decoding("PNG", 1.5),
    "webp": _decoding("WEBP", 1),
}


def _saved(picture: Image.Image, format: str) -> bytes:
    picture.save(file := io.BytesIO(), format)
    return file.getvalue()


def _microseconds(results: Callable[[], Iterable[Any]]) -> float:
    def once() -> float:
        began = time.process_time()
        deque(results(), maxlen=0)
        return time.process_time() - began

    return min(once() for _ in range(ROUNDS)) / COUNT * 1e6


def _check(name: str, ours: Any, theirs: Any) -> None:
    theirs = np.asarray(theirs)
    is_alike = math.isclose(ours.size, theirs.size, rel_tol=0.01) and ours.dtype == theirs.dtype
    if not is_alike or abs(ours.mean() - theirs.mean()) > TOLERANCE:
        raise SystemExit(f"{name} gives {theirs.shape} of mean {theirs.mean()}, not {ours.mean()}")


def measure(name: str, pictures: list[Image.Image]) -> dict[str, float]:
    """CPU microseconds for a photo. Ours comes first."""
    op, arrays = OPS[name], list(map(np.array, pictures))
    inputs: list[Any] = [arrays, [torch.from_numpy(x).permute(2, 0, 1) for x in arrays], pictures]
    if op.encoded:
        inputs = [[_saved(picture, op.encoded) for picture in pictures]] * 3
    dataset = pipeline.Dataset.from_tensor_slices(inputs[0]).map(op.ours)
    first = next(iter(dataset))
    times = {"pipeline": _microseconds(lambda: dataset)}
    for peer, rows in zip(("opencv", "torchvision", "pillow"), inputs):
        if (function := getattr(op, peer)) is not None:
            _check(f"{peer}'s {name}", first, function(rows[0]))
            times[peer] = _microseconds(lambda f=function, rows=rows: map(f, rows))  # type: ignore[misc]
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.ops", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(OPS)}; default all")
    parser.add_argument("--photos", help="a folder of JPEGs")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    cv2.setNumThreads(1), torch.set_num_threads(1)
    files = photos.read(arguments.photos)[:COUNT]
    pictures = [Image.open(io.BytesIO(data)).convert("RGB") for data in files]
    print("| op | our µs | fastest peer | its µs | ratio | target |")
    for name in arguments.names or OPS:
        (_, ours), *peers = measure(name, pictures).items()
        peer, theirs = min(peers, key=lambda pair: pair[1])
        figures = f"{ours:.0f} | {peer} | {theirs:.0f} | {theirs / ours:.2f} | {OPS[name].target}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
