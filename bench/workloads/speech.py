"""FLAC at 44.1 kHz, of 2 to 16 seconds as in LibriSpeech, to Whisper's features."""

import numpy as np

from bench.torch_programs import WORKERS
from bench.workload import Workload

FILES, RATE, BATCH = 512, 44100, 16


def prepare(folder, photos):
    from bench.media import by_libsndfile, speech_like

    for number, seconds in enumerate(np.random.default_rng(0).triangular(2, 15, 16, FILES)):
        sound = speech_like(int(seconds * RATE), seed=number)
        (folder / f"{number}.flac").write_bytes(by_libsndfile(sound, RATE, "FLAC"))


workload = Workload("speech", prepare, tolerance=0.01, has_workers=True)


def paths_in(folder):
    return sorted(map(str, folder.glob("*.flac")))


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset, audio, io

    def features(path):
        return audio.whisper_features(audio.decode_audio(io.read_file(path), 16000, 1)[0])

    batches = Dataset.from_tensor_slices(paths_in(folder)).map(features).batch(BATCH)
    return lambda: batches


@workload.entrant("DataLoader", needs="transformers")
def dataloader(folder):
    import soundfile
    import soxr
    import torch
    from transformers import WhisperFeatureExtractor

    paths, extractor = paths_in(folder), WhisperFeatureExtractor()

    class Speech(torch.utils.data.Dataset):
        def __len__(self):
            return len(paths)

        def __getitem__(self, index):
            sound, rate = soundfile.read(paths[index], dtype="float32")
            return extractor(soxr.resample(sound, rate, 16000), sampling_rate=16000).input_features[
                0
            ]

    loader = torch.utils.data.DataLoader(Speech(), BATCH, **WORKERS)
    return lambda: loader
