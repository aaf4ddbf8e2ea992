"""Trains a small Whisper model from scratch to write down which word is spoken.

    python train_speech.py FOLDER [EPOCHS]

FOLDER has a folder of sound files for each word, in any formats and at any sample rates.
"""

import sys

import torch
import transformers

import pipeline
from pipeline import audio

#: Whisper's features have 100 frames a second, and these words are short.
FRAMES, BANDS = 60, 80


def prepare(contents, word):
    sound, _ = audio.decode_audio(contents, sample_rate=16000, channels=1)
    features = audio.whisper_features(sound, BANDS)[:, :FRAMES]
    masked = audio.spec_augment(features, frequency_width=5, time_width=5)
    return {"input_features": masked, "labels": word[None] + 1}


def main(folder, epochs=10):
    sounds = pipeline.audio_folder(folder)
    loader = sounds.global_shuffle(seed=0).map(prepare).batch(8).as_torch()
    sizes = {"d_model": 48, "encoder_ffn_dim": 96, "decoder_ffn_dim": 96}
    marks = dict.fromkeys(
        ["decoder_start_token_id", "pad_token_id", "bos_token_id", "eos_token_id"], 0
    )
    config = transformers.WhisperConfig(
        vocab_size=len(sounds.class_names) + 1,
        max_source_positions=FRAMES // 2,
        encoder_layers=1,
        decoder_layers=1,
        init_std=0.1,
        **sizes,
        **marks,
    )
    model, losses = transformers.WhisperForConditionalGeneration(config).train(), []
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(int(epochs)):
        losses.append(0.0)
        for batch in loader:
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses[-1] += loss.item() / len(loader)
    return losses


if __name__ == "__main__":
    losses = main(*sys.argv[1:])
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
