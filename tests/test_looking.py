"""`dataset[i]`, `repr`, `preview`, progress bars, and a folder's paths and classes."""

import json
import sys

import numpy as np
import pytest
from PIL import Image

import pipeline
from bench.media import by_libsndfile, encode_video, moving_frames, speech_like
from pipeline import Dataset, Options, audio, random
from pipeline._base import progress
from pipeline._preview import figure
from tests.helpers import assert_same, encoded, picture


def noisy(x):
    return x + random.random()


def lines(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(23)))
    return pipeline.read_jsonl(path).map(lambda row: noisy(row["n"]))


def saved(tmp_path):
    Dataset.range(23).save(tmp_path / "saved")
    return Dataset.load(tmp_path / "saved")


INDEXABLE = {
    "draws": lambda _: Dataset.range(23).map(noisy),
    "zip": lambda _: Dataset.zip(Dataset.range(30), Dataset.range(23).map(noisy)),
    "joined": lambda _: Dataset.range(9).concatenate(Dataset.range(50, 64)).map(noisy),
    "a part": lambda _: Dataset.range(46).split([0.5, 0.5])[1].map(noisy),
    "indexable": lambda _: Dataset.from_indexable(range(23)),
    "lines": lines,
    "saved": saved,
}


@pytest.mark.parametrize("name", INDEXABLE)
def test_indices_and_slices_are_those_of_a_list(name, tmp_path):
    dataset = INDEXABLE[name](tmp_path)
    found = [dataset[at] for at in (*range(23), -1, np.int8(-23))]
    wanted = list(dataset)
    assert_same(found, [*wanted, wanted[-1], wanted[0]])
    for bounds in (np.s_[3:9], np.s_[-5:], np.s_[1::4], np.s_[9:3], np.s_[:99], np.s_[:: 2**70]):
        dataset.set_epoch(0)
        assert len(dataset[bounds]) == len(wanted[bounds])
        assert_same(list(dataset[bounds]), wanted[bounds])
    dataset.set_epoch(0)
    assert_same([dataset[2:][::3][1]], [wanted[5]])


def test_an_index_follows_the_next_epoch_and_computes_nothing_else():
    calls = []
    dataset = Dataset.range(50).global_shuffle().map(lambda x: calls.append(x) or x)
    for _ in range(2):
        calls.clear()
        assert [element := dataset[30]] == calls
        assert list(dataset)[30] == element


def test_a_slice_shuffles_and_resumes():
    dataset = Dataset.range(100)[10:60:5].global_shuffle(seed=1)
    first = iter(dataset)
    head, state = next(first), json.dumps(first.state_dict())
    (second := iter(dataset)).load_state_dict(json.loads(state))
    assert sorted([head, *second]) == list(range(10, 60, 5))


@pytest.mark.parametrize(
    ("look", "kind", "message"),
    [
        (lambda d: d[5], IndexError, "no element 5, since the dataset has 5"),
        (lambda d: d["a"], TypeError, "integer or a slice"),
        (lambda d: d[np.arange(2)], TypeError, "integer or a slice"),
        (lambda d: d[::-1], ValueError, "must be positive"),
        (lambda d: d.filter(lambda x: x > 1)[0], ValueError, "needs random access, which filter"),
        (lambda d: d.global_shuffle()[:3], ValueError, "slices would overlap"),
    ],
)
def test_bad_indices(look, kind, message):
    with pytest.raises(kind, match=message):
        look(Dataset.range(5))


def test_the_stage_that_lacks_random_access_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"which batch\(4\) does not give; call it earlier"):
        lines(tmp_path).batch(4)[0]


def test_repr_has_the_length_and_the_spec_and_runs_no_python():
    batches = Dataset.from_tensor_slices({"x": np.zeros((9, 2), "f4"), "t": ["a"] * 9}).batch(4)
    assert repr(batches).endswith("length 3, element {'x': float32[?, 2], 't': bytes[?]}>")
    endless = Dataset.from_generator(lambda: 1 / 0).repeat()
    assert repr(endless).endswith("repeat(), infinite>")


@pytest.fixture
def uneven(tmp_path):
    for name, count in {"ant": 20, "bee": 10, "cat": 5}.items():
        (tmp_path / name).mkdir()
        for number in range(count):
            (tmp_path / name / f"{number}.txt").write_text(str(tmp_path / name / f"{number}.txt"))
    return tmp_path


@pytest.mark.parametrize(
    "derive",
    [
        lambda d: d,
        lambda d: d.split([0.6, 0.4])[1].cache(),
        lambda d: d.split([0.6, 0.4], stratify=True)[1][2:],
        lambda d: d.map(lambda *x: x).shuffle(35, None, False).with_options(Options(seed=3)),
    ],
)
def test_paths_and_counts_are_those_of_the_next_epoch(uneven, derive):
    dataset = derive(pipeline.text_folder(uneven))
    for _ in range(2):
        paths, counts = dataset.batch(4).repeat().file_paths, dataset.class_counts
        texts, labels = zip(*dataset)
        assert paths == [text.decode() for text in texts]
        assert counts.tolist() == np.bincount(labels, minlength=3).tolist()


def test_weights_balance_the_classes(uneven):
    dataset = pipeline.text_folder(uneven, classes=["ant", "bee", "eel"])
    assert dataset.class_weights == {0: 0.75, 1: 1.5, 2: 0}
    with pytest.raises(AttributeError, match="not known after filter"):
        dataset.filter(lambda x, y: y > 0).class_counts  # noqa: B018
    assert dataset.global_shuffle().class_counts.tolist() == [20, 10, 0]
    with pytest.raises(AttributeError, match="order changes each epoch"):
        dataset.global_shuffle().file_paths  # noqa: B018
    with pytest.raises(AttributeError, match="from one folder"):
        Dataset.range(3).file_paths  # noqa: B018


def test_a_stratified_split_divides_each_class(uneven):
    whole = pipeline.text_folder(uneven).map(lambda text, label: (text, -label))
    train, test = whole.split([0.8, 0.2], seed=4, stratify=True)
    assert (train.class_counts.tolist(), test.class_counts.tolist()) == ([16, 8, 4], [4, 2, 1])
    assert sorted([*train, *test]) == sorted(whole)
    assert (labels := [label for _, label in train]) != sorted(labels, reverse=True)
    assert test.file_paths == whole.split([0.8, 0.2], seed=4, stratify=True)[1].file_paths
    assert test.file_paths != whole.split([0.8, 0.2], seed=5, stratify=True)[1].file_paths
    with pytest.raises(ValueError, match="must come before shuffle"):
        whole.shuffle(35).split([0.5], stratify=True)


def test_many_small_classes_do_not_all_round_one_way(tmp_path):
    for number in range(200):
        (tmp_path / f"{number // 2}").mkdir(exist_ok=True)
        (tmp_path / f"{number // 2}/{number}.txt").write_text("")
    assert abs(len(pipeline.text_folder(tmp_path).split([0.9, 0.1], stratify=True)[1]) - 20) <= 2


def test_a_flat_folder(uneven):
    with pytest.raises(FileNotFoundError, match="give labels=False"):
        pipeline.text_folder(uneven / "cat")
    flat = pipeline.text_folder(uneven / "cat", labels=False)
    assert (
        [text.decode() for text in flat]
        == flat.file_paths
        == sorted(map(str, uneven.glob("cat/*")))
    )
    assert len(pipeline.text_folder(uneven, labels=False)) == 35
    (uneven / "cat/notes.md").write_text("")
    with pytest.raises(pipeline.DataError, match=r"has 'notes\.md'"):
        pipeline.text_folder(uneven / "cat", labels=False)


@pytest.fixture
def drawn(monkeypatch):
    """Previews a dataset, and gives the axes that have something on them."""

    def axes_of(dataset, *args, **kwargs):
        monkeypatch.setattr(figure, "show", (figures := []).append)
        dataset.preview(*args, **kwargs)
        return [axes for axes in figures[0].axes if axes.has_data()]

    return axes_of


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.map(lambda x, y: (encoded(x, "PNG"), y)),
        lambda d: d.map(lambda x, y: (Image.fromarray(x), y)),
        lambda d: d.map(lambda x, y: ((x.transpose(2, 0, 1) - np.float32(120)) / 60, y)).batch(2),
        lambda d: d.batch(4).map(lambda x, y: (x / 255, y)),
        lambda d: d.batch(2, collate=lambda pairs: tuple(zip(*pairs))).prefetch(1),
        lambda d: d.batch_by_size(lambda x, y: 1, 2),
        lambda d: d.batch_by_size(lambda x, y: 1, 2, collate=list),
    ],
)
def test_pictures_are_drawn_as_they_were(drawn, change):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 24, 32, 3), np.uint8)
    found = drawn(change(Dataset.from_tensor_slices((pixels, np.arange(5)))), 3)
    assert [axes.get_title() for axes in found] == ["0", "1", "2"]
    np.testing.assert_allclose(
        [a.images[0].get_array() for a in found], pixels[:3] / 255, atol=0.01
    )


@pytest.mark.parametrize(
    ("box", "box_format"),
    [([8, 2, 24, 10], None), ([0.1, 0.2, 0.5, 0.6], None), ([0.4, 0.3, 0.4, 0.4], "cxcywh")],
)
def test_boxes_and_masks_lie_over_the_picture(drawn, box, box_format):
    mask = np.eye(20, 40, dtype=np.uint8) * 3
    element = {"boxes": [box], "mask": mask, "labels": ["$cell$"], "image": picture(20, 40)}
    (axes,) = drawn(Dataset.from_tensors(element), box_format=box_format)
    np.testing.assert_allclose(axes.patches[0].get_bbox().bounds, (7.5, 1.5, 16, 8), atol=1e-5)
    np.testing.assert_array_equal(axes.images[1].get_array().mask, mask == 0)
    assert axes.texts[0].get_text() == "$cell$"


def test_sounds_spectrograms_and_clips(drawn):
    sounds = Dataset.from_tensors(by_libsndfile(speech_like(16000), 16000, "FLAC"))
    assert len(drawn(sounds)[0].collections) == 1
    bands = sounds.map(
        lambda c: audio.mel_spectrogram(audio.decode_audio(c)[0][:, 0], 16e3, 400, 80)
    )
    assert drawn(bands)[0].images[0].get_array().shape == (80, 196)
    frames = np.stack(list(moving_frames(9)))
    for clip in (encode_video(frames, "mp4", "libx264"), frames, frames.transpose(3, 0, 1, 2)):
        (axes,) = drawn(Dataset.from_tensors(clip).batch(1))
        assert axes.images[0].get_array().shape == (48, 4 * 64, 3)


def test_a_folder_is_drawn_to_a_file_with_its_class_names(photo_folder, tmp_path):
    photos = pipeline.image_folder(photo_folder)
    photos.preview(2, tmp_path / "a.svg")
    assert f"<!-- {photos.class_names[0]} -->" in (tmp_path / "a.svg").read_text()
    with pytest.raises(ValueError, match="give preview a path"):
        photos.preview(1)


def test_tables_are_printed(capsys, tmp_path):
    rows = Dataset.from_tensor_slices(
        {"text": ["a\x1b[0m", "é" * 99], "ids": np.eye(2, 9, dtype=int)}
    )
    rows.batch(2).preview()
    assert (printed := capsys.readouterr().out).splitlines() == [
        f"{'text':60}  ids",
        "a\\x1b[0m".ljust(60) + "  [1 0 0 0 0 0 0 0 …] (9,)",
        "é" * 59 + "…  [0 1 0 0 0 0 0 0 …] (9,)",
    ]
    rows.preview(path=tmp_path / "rows.txt"), rows.preview(path=tmp_path / "rows.png")
    assert (tmp_path / "rows.txt").read_text() == printed
    assert Image.open(tmp_path / "rows.png").width > 400


def test_a_preview_uses_up_nothing(capsys):
    once = iter(range(20))
    dataset = Dataset.from_generator(lambda: once).shuffle(4).map(lambda x: x + int(str(0)))
    for _ in range(2):
        dataset.preview(6)
    elements = list(dataset)
    assert capsys.readouterr().out.split() == [str(x) for x in elements[:6]] * 2
    assert sorted(elements) == list(range(20))


@pytest.mark.parametrize("is_terminal", [False, True])
def test_long_work_shows_a_bar_only_on_a_terminal(uneven, is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    texts = pipeline.text_folder(uneven, skip_invalid=True)
    texts.save(uneven / ".saved")
    pipeline.strings.Vocabulary.build(texts.map(lambda text, _: pipeline.strings.split(text)))
    shown = capsys.readouterr().err
    assert [word in shown for word in ("Listing", "Checking", "Saving")] == [is_terminal] * 3
    assert list(Dataset.load(uneven / ".saved")) == list(texts)
