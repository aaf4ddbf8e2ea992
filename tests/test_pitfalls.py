"""What goes wrong with other loaders, where no test of a feature shows that it does not here."""

import io as streams
import os
import zlib

import numpy as np
import pytest
from PIL import Image

import pipeline
from bench import tfrecords
from pipeline import Dataset, TextLineDataset, TFRecordDataset, io
from tests.helpers import encoded, picture, pillow_pixels, run_script

MEASURES = """
import os, sys, numpy as np
from pipeline import Dataset

def megabytes(kind):
    status = open("/proc/self/status").read().split()
    return int(status[status.index(kind + ":") + 1]) >> 10
"""
on_linux = pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="it reads /proc")


def printed(script, *arguments):
    status, out, err = run_script(MEASURES + script, *arguments)
    assert (status, err) == (0, "")
    return list(map(int, out.split()))


@on_linux
@pytest.mark.parametrize(("frees_idle", "most"), [(True, 10), (False, 40)])
def test_memory_does_not_climb_from_one_shuffled_epoch_to_the_next(frees_idle, most):
    """Each epoch moves 80 MB through a buffer of 20, so one that kept either would add hundreds.

    The pool of idle buffers is filled first, or it would fill at a time that depends on the load.
    """
    sizes = printed(f"""
import ctypes
from pipeline._runtime.core import native
from pipeline._runtime.core.export import pooled_bytes

buffers = [pooled_bytes(1 << 16) for _ in range(1024)]
for buffer in buffers:
    buffer.fill(1)
del buffers, buffer
rows = Dataset.range(8000).map(lambda x: x + np.zeros(1250, int)).filter(lambda x: x[0] >= 0)
dataset = rows.shuffle(2000).batch(10)
for epoch in range(24):
    for batch in dataset:
        pass
    if {frees_idle}:
        native.unmap_idle(), ctypes.CDLL(None).malloc_trim(0)
    print(megabytes("RssAnon"))
""")
    assert min(sizes[-6:]) - max(sizes[1:7]) < most


@on_linux
def test_a_strided_read_only_memory_map_is_not_loaded(tmp_path):
    np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.uint8, (1 << 20, 4096))
    before, after = printed(
        """
print(megabytes("VmHWM"))
rows = Dataset.from_tensor_slices(np.load(sys.argv[1], mmap_mode="r")[::2, ::4])
iterator = iter(rows.skip(500_000).take(100).batch(10))
assert next(iterator).shape == (10, 1024) and iterator.state_dict()
print(megabytes("VmHWM"))
""",
        tmp_path / "sparse.npy",
    )
    assert after - before < 200


@on_linux
def test_threads_use_no_shared_memory():
    assert printed("""
batches = iter(Dataset.range(999).map(lambda x: np.zeros(10**5) + os.getpid(), 4).batch(8))
next(batches)
print(open("/proc/self/maps").read().count("/dev/shm"), megabytes("RssShmem"))
""") == [0, 0]


@on_linux
def test_an_affinity_of_one_core_gives_a_pool_of_one():
    (width,) = printed("""
del os.environ["PIPELINE_THREADS"]
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import pipeline
print(pipeline.build_info()["threads"])
""")
    assert width == 1


def test_ycck_is_converted_as_cmyk_is():
    cmyk = encoded(picture(24, 40), mode="CMYK")
    transform = cmyk.index(b"Adobe") + 11
    ycck = cmyk[:transform] + b"\2" + cmyk[transform + 1 :]
    assert Image.open(streams.BytesIO(ycck)).info["adobe_transform"] == 2
    assert np.array_equal(io.decode_image(ycck, channels=3), pillow_pixels(ycck))
    assert not np.array_equal(pillow_pixels(ycck), pillow_pixels(cmyk))


def with_a_bad_profile(png):
    chunk = b"iCCP" + b"name\0\0" + zlib.compress(b"not a profile")
    framed = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return png[:33] + framed + png[33:]


def with_stray_bytes(jpeg):
    return jpeg.replace(b"\xff\xdb", b"stray\xff\xdb", 1)


@pytest.mark.parametrize(
    ("format", "spoil"), [("PNG", with_a_bad_profile), ("JPEG", with_stray_bytes)]
)
def test_a_misnamed_or_untidy_image_is_read_with_one_warning(format, spoil, tmp_path, capfd):
    (tmp_path / "class").mkdir()
    (tmp_path / "class/photo.jpg").write_bytes(spoil(tidy := encoded(picture(9, 9), format)))
    photos = pipeline.image_folder(tmp_path).map(lambda data, _: io.decode_image(data, 3))
    with pytest.warns(UserWarning, match=f"a {format} has .*class/photo.jpg") as caught:
        assert all(np.array_equal(x, pillow_pixels(tidy)) for _ in range(3) for x in photos)
    assert len(caught) == 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("read", [TFRecordDataset, TextLineDataset])
def test_ignore_errors_gets_past_files_that_are_bad_or_gone_and_counts_them(read, tmp_path):
    good = tfrecords.write(tmp_path / "good", [b"a"]) if read is TFRecordDataset else None
    if good is None:
        (good := tmp_path / "good").write_text("a")
    (tmp_path / "bad").write_bytes(b"\x1f\x8b\x08" + bytes(7) + b"\xff" * 40)
    names = [str(tmp_path / name) for name in ("bad", "gone", "", "good")]
    with pytest.warns(UserWarning, match="skipped 6 element"):
        rows = list(read(Dataset.from_tensor_slices(names)).repeat(2).ignore_errors())
    assert rows == [b"a", b"a"]


def test_tiny_records_move_in_chunks_whose_size_a_profile_shows(tmp_path):
    (tmp_path / "lines").write_text("1\n" * 300_000)
    with pipeline.profile() as profile:
        assert sum(len(b) for b in TextLineDataset(tmp_path / "lines").map(len).batch(999)) > 0
    stages = {stage["name"]: stage for stage in profile.to_dict()["datasets"][0]["stages"]}
    assert stages["map(len)"]["tuned"]["chunk"] >= 16
