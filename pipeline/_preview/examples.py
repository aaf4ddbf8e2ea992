"""Tells from their shapes what an element's leaves are: a picture, its boxes, its label."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import DataError
from .._ops import video
from .._ops.audio.decoding import decode_audio
from .._ops.audio.wav import decode_wav
from .._ops.image.decoding import decode_image
from .._runtime.core.structure import flatten

_CHANNELS = (1, 3, 4)
_SMALLEST_SIDE, _SHORTEST_SOUND, _SHOWN_FRAMES, _SHOWN_VALUES, _SHOWN_CHARACTERS = 8, 1000, 4, 8, 60
_LABEL_NAMES = re.compile(r"(?i)(|\d+|.*(label|class|cls|target|category)s?)")


@dataclass
class Example:
    #: Each is `(height, width, channels)`, a matrix such as a spectrogram, or a waveform.
    panels: list[NDArray[Any]] = field(default_factory=list)
    masks: list[NDArray[Any]] = field(default_factory=list)
    boxes: list[NDArray[Any]] = field(default_factory=list)
    box_labels: list[str] = field(default_factory=list)
    #: The other leaves, by name.
    texts: dict[str, str] = field(default_factory=dict)


def unbatched(batch: Any) -> Iterator[Any]:
    structure, leaves = flatten(batch)
    sizes = {len(leaf) if isinstance(leaf, list) or np.ndim(leaf) else None for leaf in leaves}
    if None in sizes or len(sizes) != 1:  # a function has made something else of the batch
        yield batch
    else:
        yield from map(structure.pack, zip(*leaves))


def _first_frames(contents: bytes) -> Any:
    last = video.info(contents).num_frames - 1
    return video.decode_video(contents, np.linspace(0, last, _SHOWN_FRAMES).astype(int))


_DECODERS = (
    decode_image,
    lambda contents: decode_wav(contents)[0],
    _first_frames,
    lambda contents: decode_audio(contents)[0],
)


def _decoded(contents: bytes) -> Any:
    with suppress(UnicodeDecodeError):
        return contents.decode()
    for decode in _DECODERS:
        with suppress(DataError, ImportError):
            return decode(contents)
    return f"<{len(contents)} bytes>"


def _plain(leaf: Any) -> Any:
    """Returns text, or an array."""
    if isinstance(leaf, bytes):
        return _decoded(leaf)
    if hasattr(leaf, "detach"):  # a tensor, perhaps of a dtype that NumPy lacks
        return (leaf.float() if leaf.is_floating_point() else leaf).detach().cpu().numpy()
    if hasattr(leaf, "getpalette"):  # Pillow's palette images are most often masks
        return np.asarray(leaf if leaf.mode in ("L", "P", "I") else leaf.convert("RGB"))
    if isinstance(leaf, np.ndarray | np.generic | int | float):
        return np.abs(leaf) if np.iscomplexobj(leaf) else np.asarray(leaf)
    return str(leaf)


def _as_picture(array: NDArray[Any]) -> NDArray[Any] | None:
    if array.ndim == 4:  # a clip, whose frames go side by side
        if array.shape[0] == 3 and {array.shape[1], array.shape[3]}.isdisjoint(_CHANNELS):
            array = np.moveaxis(array, 0, -1)
        chosen = np.unique(np.linspace(0, len(array) - 1, _SHOWN_FRAMES).astype(int))
        frames = [frame for at in chosen if (frame := _as_picture(array[at])) is not None]
        return np.concatenate(frames, 1) if frames else None
    if array.ndim == 3 and array.shape[-1] not in _CHANNELS and array.shape[0] in _CHANNELS:
        array = np.moveaxis(array, 0, -1)
    is_picture = array.ndim == 3 and array.shape[-1] in _CHANNELS
    return array if is_picture and min(array.shape[:2]) >= _SMALLEST_SIDE else None


def _as_panel(array: NDArray[Any]) -> NDArray[Any] | None:
    if (picture := _as_picture(array)) is not None:
        return picture
    if array.ndim == 2 and min(array.shape) >= _SMALLEST_SIDE:
        return array[..., None] if array.dtype == np.uint8 else array
    is_sound = array.dtype.kind == "f" and array.ndim in (1, 2)
    if is_sound and max(array.shape) >= _SHORTEST_SOUND:
        return array if array.ndim == 1 else array.mean(int(np.argmin(array.shape)))
    return None


def _as_mask(array: NDArray[Any], size: tuple[int, ...]) -> NDArray[Any] | None:
    """A number for each pixel, where 0 is the background."""
    if array.dtype.kind == "f" and not np.isin(array, (0, 1)).all():
        return None
    if array.shape in (size, (*size, 1), (1, *size)):
        return array.reshape(size)
    if array.shape[1:] == size and array.max() <= 1:  # one for each object
        return np.where(array.any(0), array.argmax(0) + 1, 0)
    return None


def _shortened(text: str) -> str:
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: _SHOWN_CHARACTERS + 1])
    return shown if len(shown) <= _SHOWN_CHARACTERS else shown[: _SHOWN_CHARACTERS - 1] + "…"


def _text_of(value: Any, class_names: Sequence[str]) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        shown = [_text_of(item, class_names) for item in value.flat[:_SHOWN_VALUES]]
        listed = f"[{' '.join(shown)}{' …' * (value.size > len(shown))}]"
        return listed if value.shape == (len(shown),) else f"{listed} {value.shape}"
    item = value[()] if isinstance(value, np.ndarray) else value
    if isinstance(item, np.integer) and 0 <= item < len(class_names):
        return _shortened(class_names[int(item)])
    if isinstance(item, np.floating):
        return f"{item:.6g}"
    return _shortened(
        item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
    )


def example_of(element: Any, class_names: Sequence[str]) -> Example:
    structure, leaves = flatten(element)
    names = [".".join(re.findall(r"[^][.']+", path)) for path in structure.paths()]
    example, named = Example(), zip(names, map(_plain, leaves))
    # Masks and boxes are recognised by the picture, so it goes first.
    for name, value in sorted(named, key=lambda pair: -_channels_of(pair[1])):
        _add(example, name, value, class_names if _LABEL_NAMES.fullmatch(name) else ())
    return example


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "buif" and value.size > 0


def _channels_of(value: Any) -> int:
    """Of a picture that is not just zeros and ones; otherwise 0."""
    picture = _as_panel(value) if _is_numeric(value) else None
    if picture is None or picture.ndim < 3 or np.isin(picture, (0, 1)).all():
        return 0
    return int(picture.shape[2])


def _add(example: Example, name: str, value: Any, class_names: Sequence[str]) -> None:
    size = example.panels[0].shape[:2] if example.panels else ()
    if _is_numeric(value):
        if len(size) == 2 and (mask := _as_mask(value, size)) is not None:
            return example.masks.append(mask)
        if len(size) == 2 and value.shape[1:] == (4,):
            return example.boxes.append(value)
        if (panel := _as_panel(value)) is not None:
            return example.panels.append(panel)
    is_list = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuO"
    if is_list and size and _LABEL_NAMES.fullmatch(name) and not example.box_labels:
        example.box_labels = [_text_of(item, class_names) for item in value]
    example.texts[_shortened(name)] = _text_of(value, class_names)
