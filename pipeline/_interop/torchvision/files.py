"""`torchvision.io`, for JPEG and 8-bit PNG files. Rows with other files are left to it."""

from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.fallbacks import leave_unless
from ..._compiler.frontend.rules.strings import STRING_BYTES
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import value_of, wrap
from ..._ops.image.decoding import decode_image
from ..files import contents_at
from ..libraries import Original, translates
from ..pillow.images import Mode
from ..pillow.opening import assume_like_first, check_decodable
from ..torch.creation import numpy_call
from ..torch.layers import from_pixels
from ..torch.tensors import TensorProxy, array_of, tensor_of

_IO = "torchvision.io.image"
_ANY_SIZE = 1 << 40
#: Where a PNG's header says how many bits a sample has.
_PNG_DEPTH = 24


@translates(_IO, "read_file")
def _read_file(original: Original, path: Any) -> TensorProxy:
    contents = contents_at(path)
    data = numpy_call(np.frombuffer, contents, np.uint8)
    leave_unless(value_of(data.size > 0))
    return tensor_of(data.copy())


def _contents_of(data: Any) -> Any:
    array = array_of(data)
    if array.dtype != np.uint8 or array.ndim != 1:
        raise TypeError("an encoded image is a vector of bytes")
    node = value_of(array).node
    return wrap(node.inputs[0]) if node.op is STRING_BYTES else array.tobytes()


def _decoded(contents: Any, mode: Any, apply_exif_orientation: Any, start: bytes = b"") -> Any:
    """`start` is how the file must begin."""
    name = mode.upper() if type(mode) is str else mode.name
    if name not in ("RGB", "UNCHANGED") or apply_exif_orientation:
        raise Untraceable("`torchvision.io` compiles for RGB or UNCHANGED, with no orientation")
    check_decodable(contents)
    is_narrow = contents.startswith(b"\x89PNG") & (contents[_PNG_DEPTH : _PNG_DEPTH + 1] != b"\x08")
    leave_unless(value_of(contents.startswith(start) & (is_narrow == 0)))
    own = Mode.RGB if name == "RGB" else assume_like_first(contents, 'give mode="RGB"')[0]
    if own is Mode.P:
        raise Untraceable('decoding a palette image with `torchvision.io`; give mode="RGB"')
    return from_pixels(decode_image(contents, len(own.value), max_pixels=_ANY_SIZE))


@translates(_IO, "decode_image", "read_image")
def _decode(
    original: Original, source: Any, /, mode: Any = "UNCHANGED", apply_exif_orientation: Any = False
) -> Any:
    is_data = isinstance(source, TensorProxy) and original.function.__name__ == "decode_image"
    contents = _contents_of(source) if is_data else contents_at(source)
    return _decoded(contents, mode, apply_exif_orientation)


def _decode_one_format(
    start: bytes,
    original: Original,
    input: Any,
    mode: Any = "UNCHANGED",
    *,
    apply_exif_orientation: Any = False,
) -> Any:
    return _decoded(_contents_of(input), mode, apply_exif_orientation, start)


translates(_IO, "decode_jpeg")(partial(_decode_one_format, b"\xff\xd8"))
translates(_IO, "decode_png")(partial(_decode_one_format, b"\x89PNG"))
