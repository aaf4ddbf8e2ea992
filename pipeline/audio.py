"""Sound: decoding, resampling, spectrograms and their augmentation.

Each op works in a mapped function, and also on its own. TensorFlow's `name` argument is accepted
and ignored.
"""

from ._ops.audio.decoding import decode_audio
from ._ops.audio.masking import spec_augment
from ._ops.audio.mel import linear_to_mel_weight_matrix, mel_spectrogram
from ._ops.audio.resampling import resample
from ._ops.audio.spectra import hamming_window, hann_window, stft
from ._ops.audio.wav import decode_wav
from ._ops.audio.whisper import whisper_features

__all__ = [
    "decode_audio",
    "decode_wav",
    "hamming_window",
    "hann_window",
    "linear_to_mel_weight_matrix",
    "mel_spectrogram",
    "resample",
    "spec_augment",
    "stft",
    "whisper_features",
]
