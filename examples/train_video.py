"""Trains a small 3D convolutional network to classify clips.

    python train_video.py FOLDER [EPOCHS]

FOLDER has a folder of videos for each class.
"""

import sys

import numpy as np
import torch
from torch import nn

import pipeline
from pipeline import image, video

FRAMES, STRIDE, SIZE = 8, 2, 32


def prepare(contents, label):
    clip = video.random_clip(contents, FRAMES, STRIDE)
    clip = video.for_all_frames(image.random_resized_crop, clip, (SIZE, SIZE), dtype=np.uint8)
    clip = video.for_all_frames(image.color_jitter, clip, 0.2, 0.2)
    return (clip.astype(np.float32) / 127.5 - 1).transpose(3, 0, 1, 2), label


def main(folder, epochs=10):
    videos = pipeline.video_folder(folder)
    loader = videos.global_shuffle(seed=0).map(prepare).batch(8).as_torch()
    model = nn.Sequential(
        nn.Conv3d(3, 16, 3, stride=(1, 2, 2)),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.Conv3d(16, 16, 3),
        nn.BatchNorm3d(16),
        nn.ReLU(),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(16, len(videos.class_names)),
    )
    optimizer, losses = torch.optim.AdamW(model.parameters(), 1e-2), []
    for _ in range(int(epochs)):
        losses.append(0.0)
        for clips, labels in loader:
            loss = nn.functional.cross_entropy(model(clips), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses[-1] += loss.item() / len(loader)
    return losses


if __name__ == "__main__":
    losses = main(*sys.argv[1:])
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
