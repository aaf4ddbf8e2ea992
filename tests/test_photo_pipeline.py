import ctypes
import shutil
import sys

import numpy as np
import pytest

import pipeline
from pipeline._runtime.core import native
from tests.helpers import as_python, assert_same, configured, encoded, is_native, picture, pull
from tests.photo_pipeline import photo_batches, prepare


def test_it_is_native_and_fused(photo_folder):
    dataset = photo_batches(photo_folder)
    assert is_native(dataset)
    assert (
        "decodes only the crop; fuses subtract, divide; writes into the batch" in dataset.explain()
    )
    assert (len(dataset), dataset.class_names) == (5, ["cat", "dog", "owl"])
    assert dataset.element_spec == (
        pipeline.TensorSpec((None, 3, 56, 48), np.float32),
        pipeline.TensorSpec((None,), np.int64),
    )


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("threads", [1, 2, 8])
def test_every_plan_gives_the_bits_of_eager_calls(photo_folder, threads, optimize, cpu_variant):
    planned = list(
        configured(photo_batches(photo_folder).repeat(2), threads=threads, optimize=optimize)
    )
    native.limit_vectors(512)
    assert_same(planned, photo_batches(photo_folder, as_python(prepare)).repeat(2))


def test_the_ring_fills_while_another_thread_holds_the_gil(photo_folder):
    hold_the_gil = ctypes.PyDLL(None).usleep  # PyDLL keeps the GIL across the call
    with iter(photo_batches(photo_folder, batch_size=200).repeat()) as iterator:
        next(iterator)
        ring = iterator._root
        # Empty it, so that all that it holds afterwards was made without the GIL.
        while ring.filled:
            next(iterator)
        switch_interval = sys.getswitchinterval()
        sys.setswitchinterval(1000)
        try:
            for _ in range(3000):
                hold_the_gil(10_000)
                if ring.filled >= 4:
                    break
            filled = ring.filled
        finally:
            sys.setswitchinterval(switch_interval)
    assert filled >= 4


def test_a_bad_image_costs_only_itself(photo_folder, tmp_path):
    folder = shutil.copytree(photo_folder, tmp_path / "photos")
    (folder / "dog" / "5.jpg").write_bytes(encoded(picture(64, 64))[:700])
    rows = pull(iter(photo_batches(folder)))
    assert rows.count("DataError") == 1
    labels = np.concatenate([row[1] for row in rows if row != "DataError"])
    assert np.bincount(labels).tolist() == [8, 7, 8]
    assert_same(rows, pull(iter(photo_batches(folder, as_python(prepare)))))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "the file is empty"),
        (b"<html>404</html>", "not an image in a known format"),
        (encoded(picture(64, 64))[:-40], "the JPEG is truncated"),
        (encoded(picture(64, 64))[:100], "JPEG"),
        (encoded(picture(64, 64), "PNG")[:900], "PNG: the file is truncated"),
    ],
    ids=["empty", "html", "cut scan", "cut header", "cut png"],
)
def test_a_damaged_image_names_its_file_and_the_cause(tmp_path, contents, cause, capfd):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "bad.jpg").write_bytes(contents)
    with pytest.raises(pipeline.DataError) as caught:
        next(iter(photo_batches(tmp_path)))
    for part in (cause, str(tmp_path / "a" / "bad.jpg"), "map(prepare)"):
        assert part in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_mismatched_shapes_name_both_files(photo_folder):
    decoded = pipeline.image_folder(photo_folder).map(lambda x, _: pipeline.io.decode_image(x, 3))
    with pytest.raises(
        ValueError, match=r"\(40, 90, 3\) in .*0\.jpg, but \(47, 85, 3\) in .*1\.jpg"
    ):
        next(iter(decoded.batch(2)))


def test_a_file_that_has_gone_is_that_rows_error(photo_folder, tmp_path):
    folder = shutil.copytree(photo_folder, tmp_path / "photos")
    iterator = iter(pipeline.image_folder(folder))
    (folder / "cat" / "0.jpg").unlink()
    with pytest.raises(FileNotFoundError, match=r"cat/0\.jpg"):
        next(iterator)
    assert len(list(iterator)) == 23


def test_folders_as_people_keep_them(tmp_path):
    names = ["b/2.JPG", "b/sub/1.png", "b/é 1.jpeg", "a[1]/x.jpg"]
    strays = [
        "b/.hidden.jpg",
        "b/._2.JPG",
        "b/Thumbs.db",
        "__MACOSX/b/2.jpg",
        ".git/x.jpg",
        "top.jpg",
    ]
    for name in names + strays:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(name.encode())
    (tmp_path / "b" / "loop").symlink_to(tmp_path / "b")
    (tmp_path / "c").symlink_to(tmp_path / "a[1]")
    dataset = pipeline.image_folder(tmp_path)
    assert dataset.class_names == ["a[1]", "b", "c"]
    assert [(data.decode(), label) for data, label in dataset] == [
        (names[3], 0),
        *((name, 1) for name in names[:3]),
        (names[3], 2),
    ]


def test_missing_data_is_reported_when_the_dataset_is_built(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"No such file.*nowhere"):
        pipeline.image_folder(tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match=r"No class folders .*labels=False"):
        pipeline.image_folder(tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match="No images in the class folders"):
        pipeline.image_folder(tmp_path)
    for reader in (pipeline.Dataset.list_files, pipeline.TFRecordDataset):
        with pytest.raises(FileNotFoundError, match=r"No file matches.*\*\.rec"):
            reader(tmp_path / "*.rec")
