"""Frames by number, clips, and augmenting a clip as one."""

import io
import os
from functools import cache

import av
import numpy as np
import pytest

import pipeline
from bench.media import by_ffmpeg, encode_video, moving_frames, plain_decode, speech_like
from bench.webserver import Server
from pipeline import DataError, Dataset, image, video
from tests.helpers import Failure, as_python, assert_same, configured, natively, rows_of, tar_of

COUNT = 60
X264 = {"g": "14", "bf": "3", "sc_threshold": "0"}
OPEN_X264 = X264 | {"x264-params": "open-gop=1:b-adapt=0"}
X265 = {"x265-params": "keyint=14:open-gop=1:log-level=none:pools=none:frame-threads=1"}
UNEVEN = np.random.default_rng(0).integers(1, 5, COUNT).cumsum().tolist()
RECIPES = {
    "h264 in mp4": ("mp4", "libx264", X264, {}),
    "open groups": ("mp4", "libx264", OPEN_X264, {}),
    "intra refresh": ("matroska", "libx264", {"g": "14", "intra-refresh": "1"}, {}),
    "uneven times": ("matroska", "libx264", X264, {"times": UNEVEN}),
    "a late start": ("mp4", "libx264", X264, {"times": range(90, 90 + COUNT)}),
    "an edit list that drops frames": ("mp4", "libx264", X264, {"times": range(-5, COUNT - 5)}),
    "fragments": ("mp4", "libx264", X264, {"movflags": "frag_keyframe+empty_moov"}),
    "h264 in ts": ("mpegts", "libx264", OPEN_X264, {}),
    "h264 in avi": ("avi", "libx264", X264, {}),
    "hevc": ("mp4", "libx265", X265, {}),
    "vp8": ("webm", "libvpx", {"g": "14", "auto-alt-ref": "1", "lag-in-frames": "8"}, {}),
    "vp9": ("webm", "libvpx-vp9", {"g": "14", "cpu-used": "8"}, {}),
    "mpeg4 in avi": ("avi", "mpeg4", {"g": "14"}, {}),
    "mpeg4 with b-frames": ("avi", "mpeg4", {"g": "14", "bf": "2"}, {}),
    "mpeg2 in ts": ("mpegts", "mpeg2video", {"g": "14", "bf": "2"}, {}),
    "mjpeg": ("avi", "mjpeg", {}, {}),
}
every_recipe = pytest.mark.parametrize("name", RECIPES)


@cache
def encoded(name):
    format, codec, options, more = RECIPES[name]
    return encode_video(moving_frames(COUNT), format, codec, options, **more)


def check_against_a_plain_decode(contents):
    wanted = plain_decode(contents)
    assert video.info(contents)[:3] == wanted.shape[:3]
    np.testing.assert_array_equal(video.decode_video(contents), wanted)
    generator = np.random.default_rng(0)
    singles = ([number] for number in range(len(wanted)))
    for frames in [*singles, *generator.integers(0, len(wanted), (6, 7)), []]:
        np.testing.assert_array_equal(video.decode_video(contents, frames), wanted[frames])


@every_recipe
def test_frames_equal_a_plain_decode(name, capfd):
    encoded(name), capfd.readouterr()
    check_against_a_plain_decode(encoded(name))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["h264 in ts", "mpeg2 in ts"])
def test_a_recording_that_starts_in_the_middle_of_a_group(name):
    contents = encoded(name)
    check_against_a_plain_decode(contents[188 * (len(contents) // 188 // 3) :])


def test_info_has_the_mean_rate_and_compiles():
    (found,) = natively(Dataset.from_tensors(encoded("a late start")).map(video.info))
    assert found == (COUNT, 48, 64, 30, 2) and found.num_frames.dtype == np.int64


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("mirrors", [False, True])
def test_frames_are_upright(degrees, mirrors):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=mirrors)

    contents = encode_video(moving_frames(3), "mp4", "libx264", configure=turn)
    wanted = np.rot90(plain_decode(contents), degrees // 90, (1, 2))[:, :, :: -1 if mirrors else 1]
    assert video.info(contents)[:3] == wanted.shape[:3]
    np.testing.assert_array_equal(video.decode_video(contents), wanted)


@pytest.mark.parametrize(("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
@pytest.mark.parametrize("is_full", [False, True])
def test_colours_follow_the_streams_own_matrix_and_range(matrix, red, blue, is_full):
    rgb = np.array([200, 40, 90]) / 255
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = [(rgb[2] - luma) / (2 - 2 * blue), (rgb[0] - luma) / (2 - 2 * red)]
    levels = [
        255 * luma if is_full else 16 + 219 * luma,
        *(128 + (255 if is_full else 224) * c for c in chroma),
    ]
    with av.open(file := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 30, {"qp": "0"}, width=32, height=32)
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, 1 + is_full
        frame = av.VideoFrame(32, 32, "yuv420p")
        frame.colorspace, frame.color_range = matrix, 1 + is_full
        for plane, level in zip(frame.planes, levels):
            plane.update(bytes([round(level)]) * plane.buffer_size)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    np.testing.assert_allclose(video.decode_video(file.getvalue())[0, 9, 9], 255 * rgb, atol=3)


def clips(function, count=40, **options):
    files = Dataset.from_tensors(encoded("open groups")).repeat(count)
    return configured(files.map(function), seed=0, **options)


def test_a_random_clip_may_start_anywhere_that_it_fits():
    whole = plain_decode(encoded("open groups"))
    wanted = [whole[start::18][:4].tobytes() for start in range(6)]
    found = natively(clips(lambda c: video.random_clip(c, 4, 18)))
    assert {clip.tobytes() for clip in found} == set(wanted)
    with pytest.raises(DataError, match="spans 61 frames, but the video has only 60"):
        video.random_clip(encoded("open groups"), 4, 20)
    with pytest.raises(IndexError, match="no frame 60"):
        video.decode_video(encoded("open groups"), [60])


@pytest.mark.parametrize(
    "function",
    [
        lambda c: image.random_crop(video.random_clip(c, 3, 2), (3, 20, 30, 3)),
        lambda c: image.center_crop(video.random_clip(c, 3), 21),
        lambda c: video.decode_video(c)[50:, 5:-7, ::2],
    ],
)
def test_a_crop_reaches_the_decoder_and_changes_no_bit(function):
    assert "decodes only the crop" in clips(function).explain()
    assert_same(natively(clips(function, 5)), rows_of(clips(as_python(function), 5)))


@pytest.mark.parametrize(
    "arguments",
    [
        (image.random_flip_left_right,),
        (image.random_crop, (20, 30, 3)),
        (image.random_resized_crop, (16, 16)),
        (image.color_jitter, 0.4, 0.4, 0.4, 0.1),
        (image.rand_augment,),
    ],
)
def test_one_draw_serves_all_the_frames(arguments):
    op, *rest = arguments
    still = np.stack(list(moving_frames(1)) * 3)

    def augment(clip):
        return video.for_all_frames(op, clip, *rest), pipeline.random.uniform()

    rows = Dataset.from_tensors(still).repeat(12)
    found = natively(configured(rows.map(augment), seed=0))
    assert_same(found, rows_of(configured(rows.map(as_python(augment)), seed=0)))
    for outcomes in (found, [augment(still) for _ in range(20)]):
        assert all((clip == clip[0]).all() for clip, _ in outcomes)
        assert len({clip.tobytes() for clip, _ in outcomes}) > 1


def test_folders_tar_shards_and_urls_give_the_same_frames(tmp_path):
    (tmp_path / "walk").mkdir()
    files = {
        "a.mp4": "hevc",
        "b.webm": "vp9",
        "c.mkv": "uneven times",
        "d.avi": "mjpeg",
        "e.ts": "h264 in ts",
    }
    for file, name in files.items():
        (tmp_path / "walk" / file).write_bytes(encoded(name))
    wanted = [plain_decode(encoded(name))[[9, 40]] for name in files.values()]
    folder = pipeline.video_folder(tmp_path, skip_invalid=True)
    assert_same(natively(folder.map(lambda c, _: video.decode_video(c, [9, 40]))), wanted)
    (tmp_path / "a.tar").write_bytes(
        tar_of({f"{f[0]}.video": encoded(n) for f, n in files.items()})
    )
    with Server(tmp_path) as server:
        shards = pipeline.read_tar(f"{server.url}/a.tar")
        assert_same(
            natively(shards.map(lambda row: video.decode_video(row["video"], [9, 40]))), wanted
        )


@every_recipe
def test_a_cut_file_is_that_elements_error(name, tmp_path, capfd, no_leaks):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/cut.mp4").write_bytes(encoded(name)[: len(encoded(name)) * 2 // 3 | 1])
    (tmp_path / "a/whole.mp4").write_bytes(encoded(name))
    capfd.readouterr()
    rows = pipeline.video_folder(tmp_path).map(lambda c, _: video.random_clip(c, 2).any())
    assert rows_of(rows) == [Failure("DataError"), True]
    with pytest.raises(DataError, match=r"cut\.mp4"):
        list(rows)
    assert capfd.readouterr() == ("", "")


@every_recipe
def test_damage_gives_an_error_or_frames_and_prints_nothing(name, capfd):
    generator, errors, contents = np.random.default_rng(0), 0, encoded(name)
    capfd.readouterr()
    for _ in range(12):
        damaged, at = bytearray(contents), int(len(contents) * generator.random() ** 2)
        damaged[at : at + 200] = generator.bytes(200)
        try:
            video.decode_video(bytes(damaged), max_pixels=10**5)
        except DataError:
            errors += 1
    assert errors and capfd.readouterr() == ("", "")


def test_limits_and_a_missing_stream_are_named():
    for settings in ({"max_pixels": 3071}, {"max_pixels": 9}, {"max_seconds": 1}):
        with pytest.raises(DataError, match=next(iter(settings))):
            video.decode_video(encoded("h264 in mp4"), **settings)
    with pytest.raises(DataError, match="no video stream"):
        video.info(by_ffmpeg(speech_like(999), 44100, "ipod", "aac"))


@pytest.mark.parametrize("decode", [video.decode_video, pipeline.audio.decode_audio])
def test_a_playlist_opens_no_other_file(decode, tmp_path):
    (path := tmp_path / "a.ts").write_bytes(encoded("h264 in ts"))
    with Server(tmp_path) as server:
        requests = []
        server.behaviour.refuses = lambda *request: requests.append(request)
        for target in (path, f"{server.url}/a.ts"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n"
            for playlist in (hls, f"ffconcat version 1.0\nfile '{target}'\n"):
                with pytest.raises(DataError, match="cannot decode"):
                    decode(playlist.encode())
    assert not requests


@pytest.mark.parametrize("name", ["h264 in mp4", "hevc", "vp9"])
def test_a_decoder_starts_no_thread(name):
    from pipeline._io.formats.video import Limits, open_video

    contents, before = encoded(name), set(os.listdir("/proc/self/task"))
    opened = open_video(contents, Limits(10**6, 9))
    opened.read([5], 0, 0, np.empty((1, 48, 64, 3), np.uint8))
    assert set(os.listdir("/proc/self/task")) <= before
