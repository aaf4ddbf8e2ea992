"""Compiled lookups in a DataFrame give what pandas gives."""

import numpy as np
import pandas as pd
import pytest

from pipeline import Dataset, TensorSpec
from pipeline.torch import DataLoader
from tests.integration.loader_cases import assert_same, is_native

COUNT = 70


class Rows:
    def __init__(self, look_up):
        self.look_up, numbers = look_up, np.arange(COUNT)
        self.numeric = pd.DataFrame({"a": numbers, "b": np.float32(numbers / 3), "c": numbers % 2})
        self.mixed = self.numeric.assign(path=[f"é{n}.jpg" for n in numbers], ok=numbers % 3 == 0)
        self.mixed["any"] = pd.Series([n / 2 for n in range(COUNT)], dtype=object)
        self.shuffled = self.mixed.sample(frac=1, random_state=0)
        self.by_path = self.mixed.set_index("path")
        self.paths, self.kinds = self.shuffled["path"], self.mixed.astype({"c": "category"})

    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        return self.look_up(self, index)


def fields(row):
    return row["path"], row.a, row["b"], row.ok, row["any"], row.iloc[2]


LOOKUPS = {
    "a row": lambda self, i: fields(self.shuffled.iloc[i]),
    "a row by label": lambda self, i: fields(self.shuffled.loc[i]),
    "a row of numbers": lambda self, i: (self.numeric.iloc[-i]["a"], self.numeric.loc[i].b),
    "cells": lambda self, i: (self.numeric.iloc[i, 0], self.mixed.iat[i, 3], self.mixed.at[i, "b"]),
    "a cell by label": lambda self, i: self.shuffled.loc[i, "path"],
    "text labels": lambda self, i: self.by_path.loc[self.paths.iloc[i], "a"],
    "columns": lambda self, i: (self.shuffled["a"][i], self.shuffled.b.iloc[i], self.paths[i]),
    "values": lambda self, i: (self.shuffled.a.values[i], self.paths.values[i], len(self.mixed)),
    "features": lambda self, i: self.numeric.iloc[i, :-1].values.astype(np.float32),
    "named features": lambda self, i: self.numeric.loc[i, ["c", "a"]].to_numpy(),
}


@pytest.mark.parametrize("look_up", LOOKUPS.values(), ids=LOOKUPS)
def test_lookups(look_up):
    rows = Rows(look_up)
    loader = DataLoader(rows, COUNT, collate_fn=list)
    assert_same(*loader, [rows[index] for index in range(COUNT)])
    assert is_native(loader), loader.explain()


def test_a_column_of_another_kind_runs_as_python():
    loader = DataLoader(Rows(lambda self, i: self.kinds.c[i]), 4)
    assert not is_native(loader)
    assert next(iter(loader)).tolist() == [0, 1, 0, 1]


def test_a_missing_label_raises_key_error():
    loader = DataLoader(Rows(lambda self, i: self.mixed.a[i - 1]))
    assert is_native(loader)
    with pytest.raises(KeyError, match="in sample 0"):
        next(iter(loader))


def test_changes_between_epochs_are_obeyed():
    rows = Rows(lambda self, i: (self.mixed.loc[i, "path"], self.mixed.iloc[i, 0]))
    loader = DataLoader(rows, COUNT, collate_fn=list)
    for change in (
        lambda frame: None,
        lambda frame: frame.loc.__setitem__((3, "path"), "other"),
        lambda frame: frame.iloc.__setitem__((4, 0), -1),
        lambda frame: setattr(frame, "index", frame.index[::-1]),
        lambda frame: frame.insert(0, "first", 1.5),
    ):
        change(rows.mixed)
        assert_same(*loader, [rows[index] for index in range(COUNT)])
        assert is_native(loader)


def test_a_dataframe_that_a_generator_writes_to():
    frame = pd.DataFrame({"a": [0, 0]})

    def generate():
        for x in range(8):
            frame.loc[0, "a"] = x
            yield x

    rows = Dataset.from_generator(generate, output_signature=TensorSpec((), np.int64))
    (batch,) = rows.map(lambda x: x + frame.loc[0, "a"]).batch(8)
    assert batch.tolist() == list(range(0, 16, 2))


def test_under_repeat_a_changed_dataframe_is_noticed():
    frame = pd.DataFrame({"a": [1, 2]})
    epochs = iter(Dataset.range(2).map(lambda x: frame.loc[x, "a"]).repeat().batch(2))
    assert next(epochs).tolist() == [1, 2]
    frame.loc[0, "a"] = 9
    assert next(epochs).tolist() == [9, 2]
