"""`from_table` on Hugging Face's datasets, and on pandas and Polars frames."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pipeline
from pipeline import Dataset
from tests.helpers import assert_same, is_native, rows_of

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
COLUMNS = {
    "n": np.arange(6, dtype=np.int16),
    "x": np.arange(6, dtype=np.float32),
    "city": ["Oslo", None, "Lima"] * 2,
    "clicks": [[1], [2, 3], []] * 2,
}


@pytest.fixture(scope="module")
def datasets():
    import datasets

    return datasets


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frames_rows_are_those_of_its_arrow_table(library):
    frame, wanted = library.DataFrame(COLUMNS), rows_of(Dataset.from_table(pa.table(COLUMNS)))
    assert_same(rows_of(Dataset.from_table(frame)), wanted)
    assert_same(rows_of(Dataset.from_table(frame[::-2])), wanted[::-2])
    assert list(next(iter(Dataset.from_table(frame, ["x", "n"])))) == ["x", "n"]
    with pytest.raises(ValueError, match="has no column 'y'"):
        Dataset.from_table(frame, ["y"])


@pytest.mark.parametrize("library", [pd, pl])
def test_sliced_columns_with_gaps_are_as_in_parquet(library, tmp_path):
    frame = library.DataFrame(COLUMNS | {"clicks": [[1], None, [2, 3]] * 2})
    getattr(frame, "to_parquet" if library is pd else "write_parquet")(tmp_path / "a.parquet")
    sliced = Dataset.from_tensor_slices({name: frame[name] for name in COLUMNS})
    assert_same(rows_of(sliced), rows_of(pipeline.read_parquet(tmp_path / "a.parquet")))


def test_a_column_of_mixed_kinds_is_named():
    frame = pd.DataFrame({"a": [1, "b"], 3: [1, 2]})
    with pytest.raises(ValueError, match="column a"):
        Dataset.from_table(frame)
    assert list(Dataset.from_table(frame, ["3"])) == [{"3": 1}, {"3": 2}]


def test_a_datasets_selection_format_and_classes_are_honoured(datasets, tmp_path):
    whole = datasets.Dataset.from_dict(
        {"ids": [[i] * (i % 4) for i in range(3000)], "label": [0, 1] * 1500}
    )
    whole.cast_column("label", datasets.ClassLabel(names=["no", "yes"])).save_to_disk(tmp_path)
    whole = datasets.load_from_disk(tmp_path)
    chosen = [
        whole,
        whole.select(range(990, 1010)),
        whole.select([5, 5, 2999]),
        whole.shuffle(0).filter(lambda row: row["label"]).shard(3, 1),
        datasets.concatenate_datasets([whole.shuffle(1).take(4), whole.skip(2990)]),
    ]
    for given in chosen:
        rows = Dataset.from_table(given)
        assert [{key: v.tolist() for key, v in row.items()} for row in rows] == given.to_list()
        assert rows.class_names == ["no", "yes"] and is_native(rows)
    assert list(Dataset.from_table(whole.with_format("torch", ["ids"])).element_spec) == ["ids"]
    with pytest.raises(ValueError, match="has a transform"):
        Dataset.from_table(whole.with_transform(dict))
    with pytest.raises(TypeError, match="choose a split"):
        Dataset.from_table(datasets.DatasetDict(train=whole))


def test_a_datasets_arrays_and_pictures(datasets):
    features = datasets.Features(grid=datasets.Array2D((2, 2), "float32"), image=datasets.Image())
    pixels = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    given = datasets.Dataset.from_dict({"grid": [np.eye(2)], "image": [pixels]}, features)
    (row,) = Dataset.from_table(given)
    assert_same([row["grid"]], [np.eye(2, dtype=np.float32)])
    assert_same([pipeline.io.decode_image(row["image"]["bytes"])], [pixels])
