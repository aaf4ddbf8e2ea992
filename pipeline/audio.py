"""Sound: `tf.audio.decode_wav`, and spectrograms as in `tf.signal`.

Each op works in a mapped function, and also on its own. TensorFlow's `name` argument is accepted
and ignored.
"""

from ._ops.audio.spectra import (
    hamming_window,
    hann_window,
    linear_to_mel_weight_matrix,
    mel_spectrogram,
    stft,
)
from ._ops.audio.wav import decode_wav

__all__ = [
    "decode_wav",
    "hamming_window",
    "hann_window",
    "linear_to_mel_weight_matrix",
    "mel_spectrogram",
    "stft",
]
