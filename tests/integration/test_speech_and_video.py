"""Features against transformers' and librosa's; Whisper's transcripts; and the two examples."""

import runpy

import librosa
import numpy as np
import pytest
import soundfile
import soxr
import torch

import pipeline
from bench.media import encode_video, moving_frames, speech_like
from pipeline import Dataset, audio
from tests.helpers import ROOT, natively
from tests.integration.beside_torch import import_module

transformers = import_module("transformers")
SPEECH, VIDEO = (
    runpy.run_path(str(ROOT / "examples" / name)) for name in ("train_speech.py", "train_video.py")
)


@pytest.mark.parametrize("bands", [80, 128])
def test_whisper_features_are_those_of_transformers(bands):
    extractor = transformers.WhisperFeatureExtractor(bands)
    lengths = 1, 159, 16_000, 100_001, 479_500, 479_700, 479_999, 480_000, 500_000
    sounds = [speech_like(length, rate=16000)[:, 0] for length in lengths]
    sounds += [np.zeros(900, np.float32), sounds[2] * np.float32(1e-4)]
    dataset = Dataset.from_tensor_slices(sounds).map(lambda x: audio.whisper_features(x, bands))
    for sound, found in zip(sounds, natively(dataset), strict=True):
        wanted = extractor(sound, sampling_rate=16000).input_features[0]
        np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=0)
        np.testing.assert_allclose(audio.whisper_features(sound, bands), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("length", "size", "ours", "theirs"),
    [
        (400, 400, {}, {}),
        (551, 1103, {"power": 1}, {"power": 1}),
        (301, 512, {"center": False, "lower_edge_hertz": 50}, {"center": False, "fmin": 50}),
        (400, 400, {"like": "torchaudio"}, {"htk": True, "norm": None, "pad_mode": "reflect"}),
    ],
)
def test_mel_spectrograms_are_those_of_librosa(length, size, ours, theirs):
    sound, settings = speech_like(9000, rate=22050)[:, 0], {"like": "librosa", **ours}

    def bands_of(x):
        return audio.mel_spectrogram(x, 22050, length, 160, 40, fft_length=size, **settings)

    (found,) = natively(Dataset.from_tensors(sound).map(bands_of))
    wanted = librosa.feature.melspectrogram(
        y=sound, sr=22050, n_fft=size, win_length=length, hop_length=160, n_mels=40, **theirs
    )
    np.testing.assert_allclose(found.T, wanted, rtol=1e-3, atol=1e-6 * wanted.max())


def test_whisper_writes_the_same_words_from_our_features(data):
    paths = [str(min(folder.iterdir())) for folder in sorted((data / "wav/fsdd").iterdir())][:4]
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def features(path):
        return audio.whisper_features(audio.decode_audio(pipeline.io.read_file(path), 16000)[0])

    def transcripts(batch):
        tokens = model.generate(batch, language="en", max_new_tokens=6)
        return processor.batch_decode(tokens, skip_special_tokens=True)

    (ours,) = Dataset.from_tensor_slices(paths).map(features).batch(len(paths)).as_torch()
    sounds = [soxr.resample(*soundfile.read(path, dtype="float32"), 16000) for path in paths]
    theirs = processor(sounds, sampling_rate=16000, return_tensors="pt").input_features
    assert transcripts(ours) == (wanted := transcripts(theirs))
    assert len(set(wanted)) == len(paths)


def test_the_speech_example_learns(data):
    torch.manual_seed(0)
    losses = SPEECH["main"](data / "wav/fsdd", 25)
    assert losses[-1] < losses[0] / 2


def test_the_video_example_learns_which_way_the_camera_pans(tmp_path):
    for seed in range(16):
        frames = list(moving_frames(24, seed=seed))
        (folder := tmp_path / ("left" if seed % 2 else "right")).mkdir(exist_ok=True)
        contents = encode_video(frames[:: -1 if seed % 2 else 1], "mp4", "libx264")
        (folder / f"{seed}.mp4").write_bytes(contents)
    torch.manual_seed(0)
    losses = VIDEO["main"](tmp_path, 25)
    assert losses[-1] < losses[0] / 2
