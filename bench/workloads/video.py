"""16 frames at stride 4 from 10 seconds of 360p H.264, cropped to 224 at a random place.

The videos pan across photos, and have x264's default settings.
"""

import itertools
import random
from io import BytesIO

import numpy as np

from bench.torch_programs import WORKERS
from bench.workload import Workload

FILES, PASSES, LENGTH, HEIGHT, WIDTH = 16, 8, 300, 360, 640
FRAMES, STRIDE, CROP, BATCH = 16, 4, 224, 8
SPAN = (FRAMES - 1) * STRIDE + 1


def prepare(folder, source):
    from PIL import Image

    from bench import photos
    from bench.media import encode_video

    for number, jpeg in zip(range(FILES), itertools.cycle(photos.read(source))):
        photo = Image.open(BytesIO(jpeg)).convert("RGB").resize((2 * WIDTH, 2 * HEIGHT))
        steps = np.linspace(0, 1, LENGTH)
        boxes = [(t * 300, t * 100, t * 500 + WIDTH, t * 212 + HEIGHT) for t in steps]
        frames = (np.asarray(photo.resize((WIDTH, HEIGHT), Image.BILINEAR, box)) for box in boxes)
        (folder / f"{number}.mp4").write_bytes(encode_video(frames, "mp4", "libx264"))


workload = Workload("video", prepare, tolerance=0.2, has_workers=True)


def paths_in(folder):
    return sorted(map(str, folder.glob("*.mp4"))) * PASSES


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset, image, io, video

    def load(path):
        clip = video.random_clip(io.read_file(path), FRAMES, STRIDE)
        return image.random_crop(clip, (FRAMES, CROP, CROP, 3))

    batches = Dataset.from_tensor_slices(paths_in(folder)).map(load).batch(BATCH)
    return lambda: batches


def loader_of(folder, decode):
    """`decode(path)` gives a clip as (frames, height, width, 3)."""
    import torch

    paths = paths_in(folder)

    class Clips(torch.utils.data.Dataset):
        def __len__(self):
            return len(paths)

        def __getitem__(self, index):
            top, left = random.randint(0, HEIGHT - CROP), random.randint(0, WIDTH - CROP)
            return decode(paths[index])[:, top : top + CROP, left : left + CROP]

    loader = torch.utils.data.DataLoader(Clips(), BATCH, **WORKERS)
    return lambda: loader


@workload.entrant("PyAV", needs="torch")
def pyav(folder):
    import av

    def decode(path):
        with av.open(path) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            start, ticks = random.randint(0, stream.frames - SPAN), stream.duration // stream.frames
            container.seek(start * ticks, stream=stream)
            later = (frame for frame in container.decode(stream) if frame.pts >= start * ticks)
            converter = av.video.reformatter.VideoReformatter()
            wanted = itertools.islice(later, 0, SPAN, STRIDE)
            return np.stack(
                [converter.reformat(f, format="rgb24", threads=1).to_ndarray() for f in wanted]
            )

    return loader_of(folder, decode)


@workload.entrant("TorchCodec", needs="torchcodec.decoders")
def torchcodec(folder):
    from torchcodec.decoders import VideoDecoder

    def decode(path):
        decoder = VideoDecoder(path, dimension_order="NHWC", seek_mode="approximate")
        start = random.randint(0, len(decoder) - SPAN)
        return decoder[start : start + SPAN : STRIDE]

    return loader_of(folder, decode)
