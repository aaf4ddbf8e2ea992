"""Encodes sounds and videos for the tests and the benchmarks."""

import io
from fractions import Fraction

import av
import numpy as np
import soundfile


def speech_like(samples, channels=1, rate=44100, seed=0):
    """Gliding harmonics under a slow envelope, with a little noise."""
    generator, time = np.random.default_rng(seed), np.arange(samples)[:, None] / rate
    pitch = generator.uniform(90, 250, channels)
    phase = 2 * np.pi * pitch * (time + 0.02 * np.sin(3 * time))
    voice = sum(np.sin(k * phase) / k for k in range(1, 12)) * (0.6 + 0.4 * np.sin(9 * time))
    return (0.3 * voice + generator.normal(0, 0.003, (samples, channels))).astype(np.float32)


def by_libsndfile(samples, rate, format, subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format)
    return file.getvalue()


def by_ffmpeg(samples, rate, format, codec, bit_rate=None, **options):
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    with av.open(file := io.BytesIO(), "w", format, options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        stream.codec_context.bit_rate = bit_rate or 96_000
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T), "fltp", layout)
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def moving_frames(count, height=48, width=64, seed=0):
    """A texture that pans, under a square that moves against it."""
    generator = np.random.default_rng(seed)
    coarse = generator.integers(
        0, 256, (height // 8 + 1, (width + 2 * count) // 8 + 1, 3), np.uint8
    )
    texture = coarse.repeat(8, 0).repeat(8, 1)
    for number in range(count):
        frame = texture[:height, 2 * number :][:, :width].copy()
        frame[number % height :][: height // 4, : width // 4] = 255, 5 * number % 256, 0
        yield frame


def encode_video(frames, format, codec, options=None, *, times=None, configure=None, **muxing):
    """`times` are in 1/30 s. `configure(stream)` is called before the first frame."""
    with av.open(file := io.BytesIO(), "w", format, options=muxing) as container:
        stream = container.add_stream(codec, 30, options or {})
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
                stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
                stream.codec_context.thread_count = 1
                configure and configure(stream)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def plain_decode(contents):
    with av.open(io.BytesIO(contents)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
