import struct

import numpy as np
import pytest

from pipeline import DataError, Dataset, audio
from tests.helpers import assert_same, counting_python, is_native, wav_of

LEVELS = np.float32([[0, -1], [0.5, -0.25], [127 / 128, 1 / 128]])
AS_INT32 = (LEVELS.astype(float) * 2**31).astype("<i4")
ENCODED = {
    "8 bits": wav_of((LEVELS * 128 + 128).astype("u1").tobytes(), 8, 2),
    "16 bits": wav_of((AS_INT32 >> 16).astype("<i2").tobytes(), 16, 2),
    "24 bits": wav_of(AS_INT32.view("u1").reshape(-1, 4)[:, 1:].tobytes(), 24, 2),
    "32 bits": wav_of(AS_INT32.tobytes(), 32, 2),
    "float": wav_of(LEVELS.tobytes(), 32, 2, encoding=3),
    "double": wav_of(LEVELS.astype(float).tobytes(), 64, 2, encoding=3),
    "extensible": wav_of(LEVELS.tobytes(), 32, 2, encoding=3, extensible=True),
    "odd extra chunks": wav_of(AS_INT32.tobytes(), 32, 2, extra=b"data!"),
    "unpadded": wav_of(AS_INT32.tobytes(), 32, 2, extra=b"odd").replace(b"odd\0", b"odd"),
    "tagged": b"ID3\4\0\0\0\0\1\2" + bytes(130) + wav_of(AS_INT32.tobytes(), 32, 2),
    "BW64": b"BW64" + wav_of(AS_INT32.tobytes(), 32, 2)[4:],
}
PLAIN = ENCODED["16 bits"]
ENCODED |= {
    "from a pipe": PLAIN[:4] + b"\xff" * 4 + PLAIN[8:40] + b"\xff" * 4 + PLAIN[44:],
    "with no sizes": PLAIN[:4] + bytes(4) + PLAIN[8:40] + bytes(4) + PLAIN[44:],
    "rf64": b"RF64\xff\xff\xff\xffWAVEds64"
    + struct.pack("<I3Q", 24, 0, 12, 3)
    + PLAIN[12:40]
    + b"\xff" * 4
    + PLAIN[44:]
    + b"LIST\0\0\0\0",
}


def big_endian(wav, width):
    header = struct.unpack("<I8sIHHIIHH4sI", wav[4:44])
    samples = np.frombuffer(wav[44:], "u1").reshape(-1, width)[:, ::-1]
    return b"RIFX" + struct.pack(">I8sIHHIIHH4sI", *header) + samples.tobytes()


WIDTHS = {"8 bits": 1, "16 bits": 2, "24 bits": 3, "32 bits": 4, "float": 4, "double": 8}
ENCODED |= {f"big-endian, {way}": big_endian(ENCODED[way], width) for way, width in WIDTHS.items()}


@pytest.mark.parametrize("way", ENCODED)
def test_a_sound_saved_another_way_is_the_same(way):
    assert_same([tuple(audio.decode_wav(ENCODED[way]))], [(LEVELS, np.int32(8000))])


def test_channels_and_samples_are_cut_or_filled():
    assert_same([audio.decode_wav(PLAIN, 1, 2).audio], [LEVELS[:2, :1]])
    assert_same(
        [audio.decode_wav(PLAIN, 3, 4).audio], [np.pad(LEVELS[:, [0, 1, 1]], ((0, 1), (0, 0)))]
    )
    assert audio.decode_wav(wav_of(b"", extra=b"notes")).audio.shape == (0, 1)


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        (7, {0: -32124, 0x7F: 0, 0x80: 32124, 0xFE: 8}),
        (6, {0x55: -8, 0xD5: 8, 0xAA: 32256, 0: -5504}),
    ],
)
def test_telephone_codes(encoding, levels):
    decoded = audio.decode_wav(wav_of(bytes(levels), 8, encoding=encoding)).audio[:, 0]
    assert (decoded * 2**15).tolist() == list(levels.values())


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"ID3" + bytes(50), "does not start"),
        (b"fLaC" + bytes(50), "is FLAC"),
        (b"ID3" + bytes(7) + b"\xff\xfb" + bytes(50), "is MP3"),
        (PLAIN[:-1], "truncated"),
        (PLAIN[:36], "lacks"),
        (wav_of(b"ab", encoding=2), "number 2.*PCM"),
        (wav_of(b"ab", channels=0), "damaged"),
    ],
)
def test_a_bad_sound_is_named(data, said):
    with pytest.raises(DataError, match=said):
        audio.decode_wav(data)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "spectrum",
    [
        lambda x: audio.stft(x, 255, 128),
        lambda x: np.abs(audio.stft(x[::-1], 100, 33, 75, audio.hamming_window, pad_end=True)),
        lambda x: abs(audio.stft(np.stack([x, -x]), 64, 200, window_fn=None))[..., None],
        lambda x: np.abs(np.fft.rfft(x, 400)),
    ],
)
def test_spectra_compile_to_the_same_bits(spectrum, dtype):
    signals = [np.random.default_rng(n).normal(size=n).astype(dtype) for n in (1, 254, 255, 2000)]
    with counting_python() as calls:
        assert_same(Dataset.from_tensor_slices(signals).map(spectrum), map(spectrum, signals))
    assert not calls
    assert np.finfo(spectrum(signals[-1]).dtype).dtype == dtype


def test_a_tone_lands_in_its_mel_band():
    tone = np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000).astype(np.float32)
    dataset = Dataset.from_tensors(tone).map(lambda x: audio.mel_spectrogram(x, 8000, 256, 128, 14))
    assert is_native(dataset)
    assert (dataset.element_spec.shape, dataset.element_spec.dtype) == ((61, 14), np.float32)
    # 1000 Hz is 1000 mel, and the bands peak every 2146 / 15 mel.
    assert set(next(iter(dataset)).argmax(axis=1)) == {6}
