"""Writes the small files that the manual's examples read.

    python sample_data.py [FOLDER]

It needs the extras `images`, `tables` and `video`.
"""

import json
import sys
import tarfile
import wave
from pathlib import Path

import av
import numpy as np
import pyarrow.csv
import pyarrow.parquet
from PIL import Image, ImageDraw

from pipeline import io

SHAPES = {"circle": "ellipse", "square": "rectangle"}
SALES = "city,day,amount\nOslo,1,2.5\nLima,1,4.0\nOslo,2,3.5\nLima,2,\n"
REVIEWS = {"bad": ["a dull film", "a poor one"], "good": ["a fine film", "a very fine one"]}


def new_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_photos(folder, generator):
    """Each has one shape, whose box is in boxes.jsonl. The first has a mask too."""
    rows = []
    for label, (name, method) in enumerate(SHAPES.items()):
        for number in range(30):
            photo = Image.new("RGB", (128, 96), tuple(generator.integers(0, 80, 3)))
            left, top, side = generator.integers((5, 5, 35), (60, 35, 55)).tolist()
            box, path = [left, top, left + side, top + side], f"photos/{name}/{number:02}.jpg"
            getattr(ImageDraw.Draw(photo), method)(box, tuple(generator.integers(140, 256, 3)))
            photo.save(new_file(folder / path))
            rows.append({"path": path, "boxes": [box], "labels": [label]})
    mask = Image.new("L", (128, 96))
    ImageDraw.Draw(mask).ellipse(rows[0]["boxes"][0], 1)
    mask.save(folder / "mask.png")
    (folder / "boxes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_sounds(folder):
    for name, pitch in (("high", 900), ("low", 200)):
        for number in range(4):
            time = np.arange(8000 * (1 + number)) / 8000
            tone = 8000 * np.sin(2 * np.pi * pitch * time * (1 + 0.1 * time))
            with wave.open(str(new_file(folder / f"sounds/{name}/{number}.wav")), "w") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(tone.astype("<i2").tobytes())


def write_clips(folder):
    for name, step in (("left", -2), ("right", 2)):
        for number in range(2):
            photo = np.asarray(Image.open(folder / f"photos/circle/{number:02}.jpg"))
            with av.open(new_file(folder / f"clips/{name}/{number}.mp4"), "w") as container:
                stream = container.add_stream("mpeg4", 30, width=128, height=96)
                for shift in range(0, 60 * step, step):
                    frame = av.VideoFrame.from_ndarray(np.roll(photo, shift, 1), "rgb24")
                    container.mux(stream.encode(frame))
                container.mux(stream.encode(None))


def write_texts(folder):
    for name, texts in REVIEWS.items():
        for number, text in enumerate(texts):
            new_file(folder / f"reviews/{name}/{number}.txt").write_text(text)
    texts = [text for texts in REVIEWS.values() for text in texts]
    (folder / "reviews.txt").write_text("".join(f"{text}\n" for text in texts))
    (folder / "reviews.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    (folder / "chats.jsonl").write_text(json.dumps({"messages": turns}) + "\n")
    (folder / "sales.csv").write_text(SALES)
    pyarrow.parquet.write_table(
        pyarrow.csv.read_csv(folder / "sales.csv"), folder / "sales.parquet"
    )


def write_records(folder):
    with io.TFRecordWriter(folder / "photos.tfrecord") as writer:
        for path in sorted(folder.glob("photos/*/*.jpg")):
            label = list(SHAPES).index(path.parent.name)
            writer.write(io.encode_example({"image": path.read_bytes(), "label": label}))
    with tarfile.open(folder / "reviews.tar", "w") as archive:
        for path in sorted(folder.glob("reviews/*/*.txt")):
            archive.add(path, f"{path.parent.name}/{path.name}")


def main(folder="."):
    write_photos(folder := Path(folder), np.random.default_rng(0))
    for write in (write_sounds, write_clips, write_texts, write_records):
        write(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
