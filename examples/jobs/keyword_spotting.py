"""Spoken words in class folders, as spectrograms: `python keyword_spotting.py FOLDER`."""

import sys

import numpy as np

import pipeline
from pipeline import audio


def spectrogram(wav, label):
    # Whatever the clip's length and channels, this is one second of the first.
    samples, _ = audio.decode_wav(wav, desired_channels=1, desired_samples=16_000)
    return np.abs(audio.stft(samples[:, 0], frame_length=255, frame_step=128))[..., None], label


def load(folder):
    return pipeline.audio_folder(folder).map(spectrogram).cache().shuffle(10_000).batch(64)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
