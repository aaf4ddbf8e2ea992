"""The census table, which has no header: `python tabular.py adult.data`."""

import sys

import numpy as np

import pipeline
from pipeline import strings

NAMES = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "income"),
]
LABELS = strings.Vocabulary(["<=50K", ">50K"])


def categories(rows, name):
    return strings.Vocabulary.build(rows.map(lambda row: row[name]).batch(4096))


def load(file):
    rows = pipeline.read_csv(file, names=NAMES, na_values=["?"]).cache()
    texts = [name for name, spec in rows.element_spec.items() if spec.dtype == object]
    vocabularies = {name: categories(rows, name) for name in texts if name != "income"}

    def encode(row):
        label, weight = LABELS.lookup(row.pop("income")), row.pop("fnlwgt")
        for name, vocabulary in vocabularies.items():
            row[name] = vocabulary.lookup(row[name])
        return row, label, np.float32(weight)

    return rows.shuffle(50_000).map(encode).batch(265)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
