import shutil
import traceback
import unicodedata

import numpy as np
import pytest
from PIL import Image, ImageOps

from pipeline import DataError, Dataset, audio_folder, image_folder, io, text_folder
from tests.helpers import Failure, assert_same, counting_python, encoded, picture, rows_of, wav_of


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def test_texts_saved_another_way_are_the_same(tmp_path):
    text = "Zoë\nsaid “hi”\n"
    saved = [
        text.replace("\n", end).encode(code)
        for end in ("\n", "\r\n", "\r")
        for code in ("utf-8", "utf-8-sig", "utf-16", "utf-32")
    ]
    files = {f"pos/{number:02}.TXT": data for number, data in enumerate(saved)}
    write(
        tmp_path,
        files
        | {"pos/.DS_Store": b"", "pos/Thumbs.db": b"", "README.txt": b"", "neg/empty.txt": b""},
    )
    assert list(text_folder(tmp_path)) == [(b"", 0)] + [(text.encode(), 1)] * len(saved)
    write(tmp_path, {"neg/empty.txt": ("a\r\n" + "привет").encode("cp1251")})
    with pytest.raises(DataError, match=r"line 2 .*encoding=.*empty\.txt"):
        list(text_folder(tmp_path))
    assert list(text_folder(tmp_path, classes=["neg"], encoding="cp1251")) == [
        (b"a\n" + "привет".encode(), 0)
    ]


def test_classes_picks_and_orders_and_a_pattern_joins_folders(tmp_path):
    apart = unicodedata.normalize("NFD", "café")
    write(
        tmp_path,
        {
            f"{part}/{name}/x.txt": part.encode()
            for part in ("a", "b")
            for name in (apart, "tea", "unsup")
        },
    )
    (tmp_path / "b/tea/again").symlink_to(tmp_path / "b")
    dataset = text_folder(tmp_path / "*", classes=["tea", "café"])
    assert list(dataset) == [(b"a", 0), (b"b", 0), (b"a", 1), (b"b", 1)]
    assert dataset.batch(2).class_names == ["tea", "café"]
    with pytest.raises(FileNotFoundError, match=r"No class folder 'milk'.*'tea'"):
        text_folder(tmp_path / "a", classes=["milk"])


def test_what_archivers_and_drives_leave_behind_is_no_class(tmp_path):
    strays = ["__MACOSX/a/tea/._x.txt", "a/$Recycle.Bin/x.txt", "a/System Volume Information/x"]
    write(tmp_path, dict.fromkeys(["a/tea/x.txt", *strays], b"x"))
    dataset = text_folder(tmp_path / "*")
    assert (dataset.class_names, list(dataset)) == (["tea"], [(b"x", 0)])


@pytest.mark.parametrize("classes", [None, ["café"]])
def test_a_class_is_one_however_each_folder_stores_its_accents(classes, tmp_path):
    apart = unicodedata.normalize("NFD", "café")
    write(tmp_path, {"a/café/x.txt": b"a", f"b/{apart}/x.txt": b"b"})
    dataset = text_folder(tmp_path / "*", classes=classes)
    assert (dataset.class_names, list(dataset)) == (["café"], [(b"a", 0), (b"b", 0)])


@pytest.mark.filterwarnings("error")
def test_skip_invalid_says_nothing_of_a_large_tiff(tmp_path):
    write(tmp_path, {"a/x.tif": encoded(picture(300, 300), "TIFF", compression="tiff_lzw")})
    assert len(image_folder(tmp_path, skip_invalid=True)) == 1


def test_skip_invalid_keeps_the_length_and_deletes_nothing(tmp_path):
    pixels = picture(8, 8)
    good = [
        encoded(pixels, icc_profile=bytes(200_000)),
        encoded(pixels, "PNG"),
        encoded(picture(300, 300), "BMP"),
    ]
    bad = [b"", b"<html>", encoded(pixels)[:40]]
    write(tmp_path, {f"a/{number}.jpg": data for number, data in enumerate(good + bad)})
    write(tmp_path, {"a/good.WAV": wav_of(b"\0\0"), "a/bad.wav": b"RIFF"})
    (tmp_path / "a/link.jpg").symlink_to("nowhere")
    with pytest.warns(UserWarning, match=r"leaves out 4 of 7 files: .*3\.jpg: .*empty") as caught:
        dataset = image_folder(tmp_path, skip_invalid=True)
    assert caught[0].filename == __file__
    assert len(dataset) == 3
    assert [data for data, _ in dataset] == good
    assert rows_of(image_folder(tmp_path))[-1] == Failure("FileNotFoundError")
    with pytest.warns(UserWarning, match=r"bad\.wav"):
        assert len(audio_folder(tmp_path, skip_invalid=True)) == 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_orientation_is_applied_on_request(format, tmp_path):
    files, expected = [], []
    for code in range(10):
        (exif := Image.Exif())[0x112] = code
        files.append(encoded(picture(6, 9), format, exif=exif))
        (tmp_path / "image").write_bytes(files[-1])
        expected.append(np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "image"))))
    upright = lambda data: io.decode_image(data, apply_exif_orientation=True)  # noqa: E731
    assert_same(map(upright, files), expected)
    with counting_python() as calls:
        assert_same(Dataset.from_tensor_slices(files).map(upright), expected)
    assert bool(calls) == (format in ("WEBP", "TIFF"))
    assert format == "TIFF" or io.decode_image(files[6]).shape == (6, 9, 3)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("format", "bits"), [("PNG", 2), ("PNG", 8), ("BMP", 8), ("GIF", 8), ("TIFF", 8)]
)
def test_a_mask_is_read_as_its_indices(format, bits, dtype, tmp_path):
    indices = np.random.default_rng(0).integers(0, 4, (7, 5), np.uint8)
    mask = Image.fromarray(indices)
    mask.putpalette([9, 9, 9, 200, 0, 0, 0, 200, 0, 200, 0, 0])
    mask.save(tmp_path / "mask", format, bits=bits, optimize=False)
    files = Dataset.from_tensors((tmp_path / "mask").read_bytes())
    cropped = files.map(lambda data: io.decode_image(data, dtype=dtype, raw_indices=True)[1:, 2:])
    assert_same(cropped, [indices[1:, 2:, None].astype(dtype)])


def test_an_image_with_no_indices_is_refused_as_a_mask():
    wide = encoded(np.full((2, 2), 300, np.uint16), "PNG")
    assert io.decode_png(wide, dtype=np.uint16, raw_indices=True).tolist() == [[[300]] * 2] * 2
    for data in (wide, *(encoded(picture(4, 4), format) for format in ("PNG", "JPEG", "BMP"))):
        with pytest.raises(DataError, match=r"raw.indices"):
            io.decode_image(data, raw_indices=True)


def write_splits(root, **splits):
    files = {f"{split}/{name}/x.txt": name for split, names in splits.items() for name in names}
    write(root, {path: name.encode() for path, name in files.items()})


def labels_of(directory, **arguments):
    return {text.decode(): label for text, label in text_folder(directory, **arguments)}


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize(
    "names",
    [
        ("train", "val", "test"),
        ("Training", "Validation", "Testing"),
        ("seg_train", "seg_dev", "seg_test"),
        ("train2017", "valid2017", "test2017"),
        ("train", "testA", "testB"),
    ],
)
def test_splits_follow_the_labels_of_the_training_split(names, scheme, tmp_path):
    write_splits(tmp_path, **dict(zip(names, ["bdf", "cf", "acd"])))
    train, val, test = (f"{scheme}{tmp_path}/{name}" for name in names)
    assert labels_of(train) == {"b": 0, "d": 1, "f": 2}
    assert labels_of(val + "/") == {"f": 2, "c": 4}
    assert labels_of(test) == {"d": 1, "a": 3, "c": 4}
    assert text_folder(train).class_names == list("bdf")
    assert text_folder(val).class_names == text_folder(test).class_names == list("bdfac")


def test_only_splits_that_share_classes_agree(tmp_path, monkeypatch):
    write_splits(tmp_path, train="abc", val="c", test="z", contest="c", train2="bc", val2="c")
    found = {name: labels_of(tmp_path / name) for name in ("test", "contest", "val2", "va[l]")}
    assert found == {"test": {"z": 0}, "contest": {"c": 0}, "val2": {"c": 1}, "va[l]": {"c": 2}}
    monkeypatch.chdir(tmp_path / "val")
    assert text_folder(".").class_names == list("abc")


@pytest.mark.parametrize("folder", ["", "data/"])
def test_splits_inside_an_archive_agree(folder, tmp_path):
    write_splits(tmp_path / "all" / folder, train="ab", val="b")
    archive = shutil.make_archive(tmp_path / "splits", "zip", tmp_path / "all")
    assert labels_of(f"zip://{folder}val::{archive}") == {"b": 1}


def test_held_out_splits_agree_without_a_training_split(tmp_path):
    write_splits(tmp_path, val="ac", test="bc")
    assert labels_of(tmp_path / "val")["c"] == labels_of(tmp_path / "test")["c"] == 2


def test_folders_that_are_all_named_test_are_not_splits_of_one_dataset(tmp_path):
    write_splits(tmp_path, test_load="ac", test_save="bc")
    assert text_folder(tmp_path / "test_save").class_names == ["b", "c"]


def test_classes_may_name_an_absent_class_but_not_misspell_one(tmp_path):
    write_splits(tmp_path, photos="ac")
    assert labels_of(tmp_path / "photos", classes=list("abc")) == {"a": 0, "c": 2}
    with pytest.raises(FileNotFoundError, match="No class folder 'C'"):
        text_folder(tmp_path / "photos", classes=["a", "C"])


def test_every_kind_of_picture_and_sound_is_listed(tmp_path):
    names = ["0.avif", "1.HEIC", "2.jp2", "3.flac", "4.MP3", "5.ogg", "6.opus", "7.json"]
    write(tmp_path, {f"a/{name}": name[:1].encode() for name in names})
    assert [data for data, _ in image_folder(tmp_path)] == [b"0", b"1", b"2"]
    assert [data for data, _ in audio_folder(tmp_path)] == [b"3", b"4", b"5", b"6"]


@pytest.mark.parametrize(("name", "suffix"), [("a/1.NEF", "nef"), ("b/1.npy", ".npy"), ("b/1", "")])
def test_files_that_may_be_examples_are_not_passed_over_until_told(name, suffix, tmp_path):
    write(tmp_path, {"a/0.jpg": b"0", name: b"1", "c/Thumbs.db": b""})
    with pytest.raises(DataError, match=f"'{name[2:]}'.*suffixes="):
        image_folder(tmp_path)
    assert len(image_folder(tmp_path, suffixes=[".jpg"])) == 1
    assert len(image_folder(tmp_path, suffixes=[".JPG", suffix])) == 2


@pytest.mark.parametrize("suffix", ["", ".jpg_large", ".1"])
def test_a_picture_with_an_odd_suffix_is_not_passed_over(suffix, tmp_path):
    data = encoded(picture(2, 2))
    write(tmp_path, {"a/0.jpg": data, "a/0.json": b"{}", f"a/1{suffix}": data})
    for root in (tmp_path, f"file://{tmp_path}"):
        with pytest.raises(DataError, match=f"a/1{suffix} starts as images do.*suffixes="):
            image_folder(root)
        assert len(image_folder(root, suffixes=[".jpg", suffix])) == 2


def test_a_text_of_another_format_is_not_passed_over_but_a_readme_is(tmp_path):
    assert len(text_folder(write(tmp_path, {"a/0.txt": b"", "a/README.md": b""}))) == 1
    with pytest.raises(DataError, match=r"'1\.md'.*suffixes="):
        text_folder(write(tmp_path, {"a/1.md": b""}))


def test_a_name_with_terminal_controls_stays_text(tmp_path):
    write(tmp_path, {"a/good.png": encoded(picture(2, 2), "PNG"), "a/\x1b[2J\n.png": b"bad"})
    with pytest.warns(UserWarning, match=r"\\x1b\[2J\\n\.png"):
        image_folder(tmp_path, skip_invalid=True)
    for function in (io.decode_image, int):
        dataset = image_folder(tmp_path).map(lambda data, _, function=function: function(data))
        with pytest.raises(ValueError) as raised:
            list(dataset)
        assert r"\x1b[2J\n.png" in "".join(traceback.format_exception_only(raised.value))
        with pytest.warns(UserWarning, match=r"\\x1b\[2J\\n\.png"):
            list(dataset.ignore_errors())
