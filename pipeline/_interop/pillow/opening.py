"""`Image.open`, for JPEG and PNG files. Rows with other files are left to Python."""

import io
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._compiler.frontend.emit import call
from ..._compiler.frontend.proxies import ValueProxy
from ..._compiler.frontend.rules.fallbacks import leave_unless
from ..._compiler.frontend.state import Untraceable, this_path, tracing_path
from ..._compiler.frontend.tracer import value_of
from ..._compiler.ir import SIZE, Op
from ..._ops.image.decoding import decode_image
from ..files import FileProxy, is_open, open_file, read_whole, sample_of
from ..libraries import Original, translates
from .images import ImageProxy, Mode, image_of, method, pillow

_HEADER = Op("pillow_header", lambda contents: SIZE)
#: By the kernel's result: the mode, if the native decoder gives those very pixels.
HEADERS = (
    None,
    Mode.L,
    Mode.RGB,
    Mode.RGB,
    None,
    Mode.L,
    Mode.L,
    Mode.P,
    Mode.RGB,
    Mode.LA,
    Mode.RGBA,
)
_SAMPLED_ROWS = 5
_ANY_SIZE = 1 << 40


class Guess(NamedTuple):
    """What the files are like, going by the first few."""

    header: int
    contents: bytes


@tracing_path(None)
def _sampled(contents: Any) -> Guess | None:
    samples = filter(None, map(partial(sample_of, contents), range(_SAMPLED_ROWS)))
    guesses = [Guess(int(call(_HEADER, sample)[0]), sample) for sample in samples]
    counts = Counter(guess.header for guess in guesses)
    return max(guesses, key=lambda guess: counts[guess.header], default=None)


def _guess_for(contents: Any) -> Guess | None:
    tables, key = this_path().context.tables, (_sampled, value_of(contents))
    if key not in tables:
        tables[key] = _sampled(contents), contents
    return tables[key][0]  # type: ignore[no-any-return]


def check_decodable(contents: Any) -> None:
    if (guess := _guess_for(contents)) and not guess.header:
        raise Untraceable("its files are not 8-bit PNGs, or grey or colour JPEGs")
    leave_unless(value_of(call(_HEADER, contents)[0] != 0))


def assume_like_first(contents: Any, advice: str) -> tuple[Mode, bytes]:
    """The mode and the contents of a typical file. Rows with another kind are left to Python."""
    if (guess := _guess_for(contents)) is None or (mode := HEADERS[guess.header]) is None:
        raise Untraceable(f"the mode of an image is not known until its file is read; {advice}")
    leave_unless(value_of(call(_HEADER, contents)[0] == guess.header))
    return mode, guess.contents


class OpenedImage(ImageProxy):
    """Its size and its conversions suit any file. Anything else depends on the file's mode."""

    __slots__ = ()

    def __init__(self, file: FileProxy, owns_file: bool, most_pixels: int) -> None:
        contents = read_whole(file)
        check_decodable(contents)
        state = {"file": file, "contents": contents, "is_loaded": False}
        state |= {"owns_file": owns_file, "most_pixels": most_pixels}
        ValueProxy.__init__(self, None, "PIL.ImageFile.ImageFile", state)

    def _traced_typical(self) -> tuple[Mode, bytes]:
        advice = 'call `.convert("RGB")` or `.convert("L")` first'
        return assume_like_first(self._traced_holds[0]["contents"], advice)

    @property
    def _traced_real(self) -> Any:
        return pillow().open(io.BytesIO(self._traced_typical()[1]))

    @_traced_real.setter
    def _traced_real(self, placeholder: Any) -> None:
        pass

    def _traced_decoded(self, channels: int, *, raw_indices: bool = False) -> Any:
        state = self._traced_holds[0]
        limit = state["most_pixels"]
        return decode_image(state["contents"], channels, max_pixels=limit, raw_indices=raw_indices)

    def _traced_load(self) -> None:
        state = self._traced_holds[0]
        if not state["is_loaded"] and not is_open(state["file"]):
            raise Untraceable("reading an image after its file is closed")
        state["is_loaded"] = True

    def _traced_mode(self) -> Mode:
        return self._traced_typical()[0]

    def _traced_pixels(self) -> Any:
        self._traced_load()
        mode = self._traced_mode()
        pixels = self._traced_decoded(len(mode.value), raw_indices=mode is Mode.P)
        pixels._traced_storage.freeze("an image straight from its file; `.copy()` it")
        return pixels

    def _traced_size(self) -> tuple[Any, ...]:
        return self._traced_decoded(3).shape[:2]  # type: ignore[no-any-return]

    def _traced_exit(self) -> None:
        if self._traced_holds[0]["owns_file"]:
            self._traced_holds[0]["file"]._traced_exit()


def in_colour(image: OpenedImage, mode: Mode) -> ImageProxy:
    """As RGB or RGBA, whatever the file's mode."""
    image._traced_load()
    return image_of(mode, image._traced_decoded(len(mode.value)))


@translates("PIL.Image", "open")
def _open(original: Original, fp: Any, mode: Any = "r") -> OpenedImage:
    if mode != "r":
        raise ValueError(f"bad mode {mode!r}")
    most_pixels = int(np.minimum(original.read_global("MAX_IMAGE_PIXELS") or _ANY_SIZE, _ANY_SIZE))
    owns_file = not isinstance(fp, FileProxy)
    return OpenedImage(open_file(fp, "rb") if owns_file else fp, owns_file, most_pixels)


class _PixelAccess(ValueProxy):
    __slots__ = ()


@method("load")
def _load(image: Any) -> _PixelAccess:
    if isinstance(image, OpenedImage):
        image._traced_load()
    return _PixelAccess(None, "PixelAccess", ())
