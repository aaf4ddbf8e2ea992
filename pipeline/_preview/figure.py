"""Draws examples with Matplotlib."""

import io
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.optional import require
from .examples import Example

BOX_FORMATS = ("xyxy", "yxyx", "xywh", "cxcywh")
_INCHES, _CAPTION_INCHES, _WIDEST_INCHES, _MOST_POINTS = 2.6, 0.4, 11, 1000
_LITERAL = {"parse_math": False, "fontsize": 8}


def _displayable(picture: NDArray[Any]) -> NDArray[Any]:
    """Normalised pixels are stretched to their own range."""
    if picture.dtype == np.uint8:
        return picture.astype(np.float32) / 255
    values = np.nan_to_num(picture.astype(np.float32), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if low >= 0 and high <= 255 and (high <= 1 or high > 16):
        return values if high <= 1 else values / 255
    return (values - low) / ((high - low) or 1)  # type: ignore[no-any-return]


def _corners(boxes: NDArray[Any], size: tuple[int, ...], box_format: str | None) -> NDArray[Any]:
    """Returns the left, top, width and height of each, in pixels."""
    boxes, is_fraction = boxes.astype(float), np.abs(boxes).max() <= 1.5
    box_format = box_format or ("yxyx" if is_fraction else "xyxy")
    boxes = boxes[:, [1, 0, 3, 2]] if box_format == "yxyx" else boxes
    if box_format in ("xyxy", "yxyx"):
        boxes[:, 2:] -= boxes[:, :2]
    elif box_format == "cxcywh":
        boxes[:, :2] -= boxes[:, 2:] / 2
    return boxes * np.tile(size[::-1], 2) if is_fraction else boxes


def _time_axis(examples: Sequence[Example]) -> int:
    """Of the spectrograms: the axis whose size varies, or else the longer one."""
    shapes = [panel.shape for example in examples for panel in example.panels if panel.ndim == 2]
    sizes = [(len(set(each)) > 1, max(each)) for each in zip(*shapes)]
    return sizes.index(max(sizes)) if sizes else 1


def _draw_panel(axes: Any, panel: NDArray[Any], time_axis: int) -> None:
    if panel.ndim == 1:
        blocks = np.array_split(panel, min(len(panel), _MOST_POINTS))
        lows, highs = ([extreme(block) for block in blocks] for extreme in (np.min, np.max))
        axes.fill_between(range(len(blocks)), lows, highs, linewidth=0.5, color="C0")
    elif panel.ndim == 3:
        axes.imshow(_displayable(panel), cmap="gray", vmin=0, vmax=1)
    elif panel.shape[0] == panel.shape[1]:
        axes.imshow(panel, cmap="gray")
    else:  # a spectrogram: its powers need a logarithm
        values = panel if time_axis else panel.T
        is_power = values.min() >= 0 and values.max() > 20 * np.median(values) > 0
        values = np.log(values + 1e-8 * values.max()) if is_power else values
        axes.imshow(values, origin="lower", aspect="auto", cmap="magma")


def _annotate(axes: Any, example: Example, box_format: str | None) -> None:
    for mask in example.masks:
        colours = np.ma.masked_where(mask == 0, (mask.astype(np.int64) - 1) % 10)
        axes.imshow(colours, cmap="tab10", vmin=0, vmax=10, alpha=0.5, interpolation="nearest")
    rectangle = require("matplotlib.patches", "preview").Rectangle
    for boxes in example.boxes:
        labels = example.box_labels if len(example.box_labels) == len(boxes) else [""] * len(boxes)
        placed = _corners(boxes, example.panels[0].shape[:2], box_format)
        for (left, top, width, height), label in zip(placed, labels):
            if width or height:  # or it is padding
                axes.add_patch(
                    rectangle((left - 0.5, top - 0.5), width, height, fill=False, color="lime")
                )
                axes.text(left, top, label, color="lime", va="top", clip_on=True, **_LITERAL)


def _caption(example: Example) -> str:
    return "\n".join(
        text if not name or name.isdigit() else f"{name}: {text}"
        for name, text in example.texts.items()
    )


def _new_figure(width: float, height: float) -> Any:
    return require("matplotlib.figure", "preview").Figure((width, height), layout="constrained")


def grid_of(examples: Sequence[Example], box_format: str | None) -> Any:
    each = max(len(example.panels) for example in examples)
    first = next(example.panels[0] for example in examples if example.panels)
    aspect = min(4, max(1, first.shape[1] / first.shape[0])) if first.ndim == 3 else 1
    width = _INCHES * round(aspect)
    across = min(len(examples), max(1, int(_WIDEST_INCHES / (width * each))))
    rows = math.ceil(len(examples) / across)
    figure = _new_figure(across * width * each, rows * (width / aspect + _CAPTION_INCHES))
    cells = figure.subplots(rows, across * each, squeeze=False).reshape(-1, each)
    for axes in cells.flat:
        axes.set_axis_off()
    time_axis = _time_axis(examples)
    for own, example in zip(cells, examples):
        for axes, panel in zip(own, example.panels):
            _draw_panel(axes, panel, time_axis)
        _annotate(own[0], example, box_format)
        own[0].set_title(_caption(example), **_LITERAL)
    return figure


def page_of(text: str) -> Any:
    lines = text.splitlines()
    figure = _new_figure(0.3 + 0.07 * max(map(len, lines)), 0.3 + 0.14 * len(lines))
    figure.text(0.01, 0.5, text, va="center", family="monospace", **_LITERAL)
    return figure


def show(figure: Any) -> None:
    if "ipykernel" not in sys.modules:
        raise ValueError("outside a notebook, give preview a path, such as path='preview.png'")
    figure.savefig(png := io.BytesIO(), format="png")
    display = require("IPython.display", "preview")
    display.display(display.Image(png.getvalue()))
