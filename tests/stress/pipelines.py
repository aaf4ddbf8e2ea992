"""A pipeline for each seed, which can be built again and again, under any plan."""

import gzip
import random
from typing import NamedTuple

import numpy as np

import pipeline
from bench import tfrecords
from pipeline import AUTOTUNE, Dataset, TextLineDataset, TFRecordDataset, strings
from tests import cases, every_reader
from tests.chains import OURS, PAIR, SCALAR, VECTOR, Chain
from tests.helpers import as_python, comparable, configured, rows_of
from tests.photo_pipeline import photo_batches

#: These may drop an error, and so hide that it cut a file short.
_DROPPING = {"take", "skip", "endless", "shard", "ignore_errors", "take_while", "zip", "choose"}
_DROPPING |= {"window", "concatenate"}


def write_files(root):
    for folder in ("cases", "readers", "numbers"):
        (root / folder).mkdir()
    cases.write_files(root / "cases")
    every_reader.write_files(root / "readers")
    for file, count in enumerate([40, 0, 7, 300]):
        text = "".join(f"{(file + line * 7) % 23}\n" for line in range(count))
        (root / "numbers" / f"{file}.txt").write_text(text)
    # The first takes so long to inflate that the reader starts on the others.
    for file, count in enumerate([120, 30, 0, 20, 40]):
        letters = np.random.default_rng(file).integers(97, 123, (count, 50_000), np.uint8)
        tfrecords.write(root / "numbers" / f"{file}.rec", list(map(bytes, letters)))
        (root / "numbers" / f"{file}.gz").write_bytes(gzip.compress(b"\n".join(letters), 1))
    return root


def _number_in(line):
    return strings.to_number(line, np.int64)


class _Chain(Chain):
    """With what tf.data lacks, or gives in another way: Python stages, files, draws and errors."""

    def __init__(self, seed, root):
        super().__init__(OURS, random.Random(seed))
        self.root = root

    def calls(self):
        return [None, 2, AUTOTUNE][self.number(0, 2)]

    def source(self):
        kind, count, files = self.number(0, 9), self.number(0, 400), self.root / "numbers/*.txt"
        if kind == 0:
            return Dataset.from_generator(lambda: map(np.int64, range(count)))
        if kind == 1:
            return TextLineDataset(files).map(_number_in)
        if kind == 2:
            names = Dataset.list_files(files, seed=1)
            return names.interleave(TextLineDataset, 3, 5, self.calls()).map(_number_in)
        if kind == 3:
            return Dataset.from_indexable(np.arange(count), num_parallel_calls=self.calls())
        if kind < 6:
            return Dataset.range(count).global_shuffle()
        return super().source()

    def for_anything(self, ds, kind):
        def same(*leaves):
            return leaves if kind == PAIR else leaves[0]

        return kind, super().for_anything(ds, kind)[1] | {
            "Python map": lambda: ds.map(as_python(same), self.calls()),
            "large shuffle": lambda: ds.shuffle(self.number(30, 200)),
            "file cache": lambda: ds.cache(cases.fresh_path(self.root / "cases")),
        }

    def from_scalars(self, ds):
        yield from super().from_scalars(ds)

        def generated(x):
            return Dataset.from_generator(lambda: [x] * (int(x) % 3))

        yield (
            SCALAR,
            {
                "draw": lambda: ds.map(lambda x: x + pipeline.random.integers(9)),
                "errors": lambda: ds.map(cases.fails_at_2_and_6),
                "large rows": lambda: ds.map(lambda x: x + np.zeros(9000, int)).map(np.max),
                "generators": lambda: ds.take(20).interleave(generated, 2, 1, self.calls()),
            },
        )

    def from_vectors(self, ds):
        yield from super().from_vectors(ds)
        yield VECTOR, {"pack": lambda: ds.pack(5).map(lambda row: row["tokens"])}


class Subject(NamedTuple):
    seed: int
    root: object

    def _build(self):
        """The dataset, its name, and whether every error in it reaches the consumer."""
        choices = random.Random(self.seed)
        kind = choices.randrange(10)
        if kind < 6:
            chain = _Chain(choices.getrandbits(32), self.root)
            return chain.build(), chain.steps, not _DROPPING.intersection(chain.steps)
        if kind < 8:
            name = choices.choice(list(cases.CASES))
            return cases.CASES[name].build(self.root / "cases"), name, False
        if kind < 9:
            name = choices.choice(list(every_reader.READERS))
            rows = every_reader.READERS[name](self.root / "readers")
            return rows.repeat(2).shuffle(choices.randint(1, 9)), name, True
        if choices.random() < 0.6:
            reader, name = choices.choice([(TextLineDataset, "*.gz"), (TFRecordDataset, "*.rec")])
            return (
                reader(self.root / "numbers" / name).map(lambda row: row[-9:]).batch(4),
                name,
                True,
            )
        return photo_batches(self.root / "cases/photos").repeat(3), "photos", True

    def describe(self):
        return self._build()[1]

    def shows_every_error(self):
        return self._build()[2]

    def under(self, **plan):
        pipeline.random.set_seed(self.seed)
        return configured(self._build()[0], **plan)

    def under_any_plan(self, choices):
        return self.under(
            optimize=choices.random() < 0.8,
            chunk_rows=choices.choice([None, None, 1, 3, 50]),
            threads=choices.choice([None, None, 1, 2, 8]),
        )

    def expected(self):
        return list(map(comparable, rows_of(self.under(optimize=False, threads=1))))
