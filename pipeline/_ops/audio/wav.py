"""Decodes WAV files."""

from typing import Any, NamedTuple

import numpy as np

from ..._base import checks
from ..._base.stored_names import stored_as
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import traceable
from ..._compiler.ir import Op, TensorType, Value
from ..text.common import one_string


def _wav_types(contents: Value, channels: int, samples: int) -> list[TensorType]:
    shape = [None if size < 0 else size for size in (samples, channels)]
    return [TensorType(FLOAT32, shape), TensorType(np.dtype(np.int32))]


_DECODE_WAV = Op("decode_wav", _wav_types, ("channels", "samples"))


@stored_as("DecodeWav", module="pipeline._ops.wav")
class DecodeWav(NamedTuple):
    """What `decode_wav` returns: float32 `audio`, and an int32 `sample_rate` in hertz."""

    audio: Any
    sample_rate: Any


@traceable
def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """`(audio, sample_rate)`, with audio as float32 `(samples, channels)` from -1 to 1.

    It reads PCM of 8 to 32 bits, floats, A-law and µ-law, in either byte order, and does not
    resample. Fewer `desired_channels` than the file has are its first ones, and more repeat the
    last. `desired_samples` cuts the sound, or pads it with zeros. -1 keeps what the file has.

    >>> wav = io.read_file("sounds/low/0.wav")
    >>> sound, rate = audio.decode_wav(wav)
    >>> print(sound.shape, rate)
    (8000, 1) 8000
    """
    channels = checks.integer("desired_channels", desired_channels, at_least=-1, at_most=65535)
    samples = checks.integer("desired_samples", desired_samples, at_least=-1, at_most=2**40)
    contents = one_string("contents", contents)
    return DecodeWav(*call(_DECODE_WAV, contents, channels=channels, samples=samples))
