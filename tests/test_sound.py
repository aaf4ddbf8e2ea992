"""`decode_audio`, `resample` and `spec_augment`."""

import io

import numpy as np
import pytest
import soundfile
import soxr

import pipeline
from bench.media import by_ffmpeg, by_libsndfile, encode_video, moving_frames, speech_like
from pipeline import DataError, Dataset, audio
from pipeline._ops.audio import resampling
from pipeline._ops.audio.bands import band_energies
from pipeline._ops.audio.spectra import frames_of
from pipeline._runtime.core import native
from tests.helpers import Failure, assert_same, configured, natively, rows_of
from tests.vectors import VECTOR_BITS

RATE, COUNT = 48000, 70_001
SOUND = speech_like(COUNT, 2, RATE)
ENCODERS = {
    "wav": lambda x: by_libsndfile(x, RATE, "WAV"),
    "24-bit flac": lambda x: by_libsndfile(x, RATE, "FLAC", "PCM_24"),
    "aiff": lambda x: by_libsndfile(x, RATE, "AIFF"),
    "vorbis": lambda x: by_libsndfile(x, RATE, "OGG"),
    "opus": lambda x: by_ffmpeg(x, RATE, "opus", "libopus"),
    "webm": lambda x: by_ffmpeg(x, RATE, "webm", "libopus"),
    "mp3": lambda x: by_ffmpeg(x, RATE, "mp3", "libmp3lame"),
    "small mp3": lambda x: by_ffmpeg(x, RATE, "mp3", "libmp3lame", 32_000),
    "lame's mp3": lambda x: by_libsndfile(x, RATE, "MP3"),
    "aac": lambda x: by_ffmpeg(x, RATE, "ipod", "aac"),
    "alac": lambda x: by_ffmpeg(x, RATE, "ipod", "alac"),
}
FILES = {name: encode(SOUND) for name, encode in ENCODERS.items()}
every_format = pytest.mark.parametrize("name", FILES)


def error_against(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@every_format
def test_a_sound_has_its_length_and_no_delay(name):
    found, rate = audio.decode_audio(FILES[name])
    assert (found.shape, found.dtype, rate) == (SOUND.shape, np.float32, RATE)
    errors = [error_against(np.roll(found, lag, 0), SOUND) for lag in (0, -1, 1)]
    assert errors[0] < min(0.2, *errors[1:])


def test_lossless_formats_and_adpcm_are_as_libsndfile_reads_them():
    for contents in (
        FILES["wav"],
        FILES["24-bit flac"],
        by_libsndfile(SOUND, RATE, "WAV", "IMA_ADPCM"),
    ):
        wanted = soundfile.read(io.BytesIO(contents), dtype="float32")[0]
        np.testing.assert_allclose(
            audio.decode_audio(contents)[0], wanted, atol=0.01 * (len(wanted) != COUNT)
        )


def test_tags_and_a_flac_of_unstated_length_change_nothing():
    wanted = audio.decode_audio(FILES["mp3"])[0]
    assert_same([audio.decode_audio(FILES["mp3"] + b"TAG" + bytes(125))[0]], [wanted])
    flac = bytearray(FILES["24-bit flac"])
    flac[22:26] = bytes(4)
    tagged = b"ID3\3\0\0\0\0\0\x0a" + bytes(10) + FILES["24-bit flac"]
    for contents in (bytes(flac), tagged):
        assert_same([audio.decode_audio(contents)], [audio.decode_audio(FILES["24-bit flac"])])


def test_a_tag_need_not_be_utf8():
    tagged = FILES["aac"].replace(b"Lavf", b"L\xe0vf")
    assert tagged != FILES["aac"]
    assert_same([audio.decode_audio(tagged)], [audio.decode_audio(FILES["aac"])])


@every_format
@pytest.mark.parametrize("settings", [(), (16000, 1)])
def test_a_crop_is_decoded_alone_with_the_bits_of_the_whole(name, settings, monkeypatch):
    monkeypatch.setattr(resampling, "_BLOCK_SECONDS", 1)
    whole = audio.decode_audio(FILES[name], *settings)[0]
    starts = [0, 1, 4000, len(whole) // 2, len(whole) * 5 // 7, len(whole) - 900, len(whole), -50]

    def crop(contents, start):
        return audio.decode_audio(contents, *settings)[0][start : start + 3000]

    crops = Dataset.from_tensor_slices(([FILES[name]] * len(starts), starts)).map(crop)
    assert "decodes only the crop" in crops.explain()
    assert_same(natively(crops), [whole[start : start + 3000] for start in starts])


def _random_second(samples):
    start = pipeline.random.integers(len(samples) - 8000)
    return samples[start : start + 8000]


@pytest.mark.parametrize(
    "crop",
    [
        lambda x: _random_second(x[:, 1]),
        lambda x: _random_second(x.mean(axis=1)),
        lambda x: x[100:900, 0],
        lambda x: x[:500, 1:],
        lambda x: pipeline.image.random_crop(x, (8000, 2)),
    ],
)
def test_the_usual_ways_to_crop_reach_the_decoder(crop):
    def build(**options):
        files = Dataset.from_tensor_slices(list(FILES.values()))
        return configured(files.map(lambda c: crop(audio.decode_audio(c)[0])), seed=0, **options)

    assert "decodes only the crop" in build().explain()
    assert_same(natively(build()), rows_of(build(optimize=False)))


def test_channels_are_mixed_cut_or_repeated():
    both = audio.decode_audio(FILES["wav"])[0]
    np.testing.assert_array_equal(
        audio.decode_audio(FILES["wav"], channels=1)[0][:, 0], both.mean(1)
    )
    np.testing.assert_array_equal(
        audio.decode_audio(FILES["wav"], channels=3)[0], both[:, [0, 1, 1]]
    )
    assert_same(
        audio.decode_audio(FILES["wav"], 8000), [audio.resample(both, RATE, 8000), np.int32(8000)]
    )


@pytest.mark.parametrize("rates", [(44100, 16000), (8000, 22050), (16000, 16000), (16001, 16000)])
def test_resampling_is_soxrs_at_a_rate_from_the_data(rates):
    x = speech_like(rates[0] * 35 + 7, 1, rates[0])[:, 0]
    rows = Dataset.from_tensors((x, rates[0])).map(
        lambda x, rate: audio.resample(x, rate, rates[1])
    )
    (found,), wanted = natively(rows), soxr.resample(x, *rates)
    assert len(found) == -(-len(x) * rates[1] // rates[0])
    np.testing.assert_allclose(found[: len(wanted)], wanted, atol=1e-5)


def test_resampling_names_its_mistakes():
    with pytest.raises(ValueError, match="samples must come first"):
        audio.resample(SOUND.T, RATE, 8000)
    with pytest.raises(TypeError, match="float32"):
        audio.resample(np.int16([1]), RATE, 8000)
    assert audio.resample(SOUND[:0], RATE, 8000).shape == (0, 2)


@every_format
def test_a_cut_file_is_that_elements_error_and_prints_nothing(name, tmp_path, capfd, no_leaks):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/cut.flac").write_bytes(FILES[name][: len(FILES[name]) * 2 // 3])
    (tmp_path / "a/whole.flac").write_bytes(FILES[name])
    rows = pipeline.audio_folder(tmp_path).map(lambda c, _: audio.decode_audio(c)[0].sum() < 1e9)
    assert rows_of(rows) == [Failure("DataError"), True]
    with pytest.raises(DataError, match=r"cut\.flac"):
        list(rows)
    assert capfd.readouterr() == ("", "")


@every_format
def test_damage_gives_an_error_or_a_sound_and_prints_nothing(name, capfd):
    generator, outcomes = np.random.default_rng(0), set()
    for _ in range(12):
        damaged, at = bytearray(FILES[name]), int(len(FILES[name]) * generator.random() ** 4)
        damaged[at : at + 40] = generator.bytes(40)
        try:
            outcomes.add(audio.decode_audio(bytes(damaged), max_seconds=9)[0].dtype)
        except DataError:
            outcomes.add(DataError)
    assert DataError in outcomes or "mp3" in name
    assert capfd.readouterr() == ("", "")


def test_what_is_no_sound_or_is_too_long_is_refused():
    silent_film = encode_video(moving_frames(2), "mp4", "mpeg4")
    for contents, said in [
        (b"", "cannot decode"),
        (b"words" * 99, "cannot decode"),
        (silent_film, "no audio"),
    ]:
        with pytest.raises(DataError, match=said):
            audio.decode_audio(contents)
    for contents in FILES.values():
        with pytest.raises(DataError, match="max_seconds=1"):
            audio.decode_audio(contents, max_seconds=1)


def test_skip_invalid_checks_every_format(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/cut.m4a").write_bytes(FILES["aac"][:-99])
    (tmp_path / "a/whole.opus").write_bytes(FILES["opus"])
    with pytest.warns(UserWarning, match="1 of 2"):
        assert len(pipeline.audio_folder(tmp_path, skip_invalid=True)) == 1


@pytest.mark.parametrize("time_axis", [-1, -2])
def test_spec_augment_masks_whole_bands_and_spans(time_axis):
    ones = np.ones((2, 30, 200) if time_axis == -1 else (2, 200, 30), np.float32)
    rows = Dataset.from_tensors(ones).repeat(300)
    masked = natively(rows.map(lambda x: audio.spec_augment(x, 1, 9, 1, 50, time_axis=time_axis)))
    zeros = np.moveaxis(np.stack(masked), time_axis, -1) == 0
    bands, spans = zeros.all(axis=(1, 3)), zeros.all(axis=(1, 2))
    assert (zeros == (bands[:, None, :, None] | spans[:, None, None, :])).all()
    assert set(bands.sum(1)) == set(range(10)) and 45 < spans.sum(1).max() <= 50
    assert bands.any(0).all() and ones.all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("power", [1, 2, 1.5])
@pytest.mark.parametrize("length", [2, 4, 6, 16, 22, 75, 98, 400, 420, 512])
def test_band_energies_equal_their_definition(length, power, dtype):
    generator = np.random.default_rng(0)
    signals = generator.normal(size=(2, 3, 2 * length + 30)).astype(dtype)[..., ::2]
    window, filters = generator.random(length), generator.normal(size=(length // 2 + 1, 9)).clip(0)
    filters[:, 0] = 0

    def energies(x):
        return band_energies(frames_of(x, length, 7, False), window, filters, power)

    frames = np.lib.stride_tricks.sliding_window_view(signals, length, -1)[..., ::7, :]
    wanted = np.abs(np.fft.rfft(frames * window)) ** power @ filters
    results = []
    for bits in VECTOR_BITS.values():
        native.limit_vectors(bits)
        results.append(energies(signals))
        assert_same(results[-1:], results[:1])
    assert results[0].dtype == dtype
    np.testing.assert_allclose(results[0], wanted, rtol=1e4 * np.finfo(dtype).eps)
