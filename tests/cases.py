"""Pipelines and what they must give. Every operator has rows here.

Each is built afresh for each test, given a folder of files. An expectation of None stands for
"what the plainest plan gives", for pipelines whose values are random.
"""

import gzip
import itertools
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pipeline
from bench import tfrecords
from pipeline import AUTOTUNE, Dataset, TensorSpec, TFRecordDataset, image, io
from tests import models
from tests.helpers import Failure, as_python, tar_of, write_photo_folder

Point = namedtuple("Point", "x y")
TABLE = np.arange(24, dtype=np.float32).reshape(8, 3)
WORDS = [b"", b"a", b"nul\0", "é".encode(), b"x" * 2000]
FILES = [[b"%d-%d" % (file, i) for i in range(count)] for file, count in enumerate([3, 0, 5, 2])]
RECORDS = [record for file in FILES for record in file]
INDEX_ERROR, DATA_ERROR = Failure("IndexError"), Failure("DataError")
R = Dataset.range


class Case(NamedTuple):
    build: object
    expected: list | None = None


def write_files(root):
    for number, records in enumerate(FILES):
        path = tfrecords.write(root / f"{number}.rec", records)
        if number == 2:
            path.write_bytes(gzip.compress(path.read_bytes()))
    (root / "cut.bad").write_bytes((root / "0.rec").read_bytes()[:-2])
    for number, records in enumerate(FILES):
        (root / f"{number}.txt").write_bytes(b"".join(record + b"\n" for record in records))
        (root / f"{number}.tar").write_bytes(tar_of({f"{r.decode()}.x": r for r in records}))
        table = pa.table({"x": pa.array(records, pa.binary())})
        pq.write_table(table, root / f"{number}.parquet", row_group_size=2)
    (root / "0.csv").write_text('a,b\n1,x\n2\n\n3,"y\nz"\n')
    (root / "1.csv").write_text("b;a\nw;4\n")
    (root / "photos").mkdir()
    write_photo_folder(root / "photos", each=2)
    return root


def records(root):
    return TFRecordDataset(root / "*.rec")


def noisy_length(text):
    return noisy(len(text))


def ints(*rows):
    return [np.array(row, np.int64) for row in rows]


def fails_at_2_and_6(x):
    return x + TABLE[:1, 0].astype(np.int64)[(x % 4 == 2).astype(np.int64)]


WITH_ERRORS = [0, 1, INDEX_ERROR, 3, 4, 5, INDEX_ERROR, 7, 8]


def noisy(x):
    if pipeline.random.uniform() < 0.5:
        return x + pipeline.random.normal(size=2)
    return x * pipeline.random.uniform(size=2)


def augment(contents, label):
    x = image.random_resized_crop(io.decode_image(contents, channels=3), (6, 5))
    return (image.random_flip_left_right(x) / 255).transpose(2, 0, 1), label


def count_to(n):
    return lambda: iter(range(n))


def changing_types():
    yield from (1, 2, 2.5, np.float32(3), b"four", (5, 6), 7)


def sized(x):
    return R(x * 10, x * 10 + x % 4)


SIZED = [list(range(x * 10, x * 10 + x % 4)) for x in range(1, 8)]

RAGGED = [np.arange(1, n + 1) for n in (2, 0, 5, 1, 3, 4, 1)]


def ragged(_=None):
    return Dataset.from_tensor_slices(RAGGED)


def padded(rows, length, value=0):
    return np.array([[*row, *[value] * (length - len(row))] for row in rows])


def packed(tokens, segments, positions):
    return {
        "tokens": np.array(tokens),
        "segment_ids": np.int32(segments),
        "positions": np.int32(positions),
    }


def fresh_path(root):
    return root / f"stored-{next(_PATHS)}"


def filled(dataset):
    list(dataset)
    return dataset


def saved(dataset, path):
    dataset.save(path)
    return Dataset.load(path)


_PATHS = itertools.count()

CASES = {
    "range": Case(lambda _: R(7), list(range(7))),
    "range, empty": Case(lambda _: R(5, 2), []),
    "range, stepped": Case(lambda _: R(9, -4, -3), [9, 6, 3, 0, -3]),
    "range, typed": Case(lambda _: R(3, output_type=np.float32), list(np.float32([0, 1, 2]))),
    "slices": Case(lambda _: Dataset.from_tensor_slices(TABLE[::-2, 1:]), list(TABLE[::-2, 1:])),
    "slices, nested": Case(
        lambda _: Dataset.from_tensor_slices({"p": Point(TABLE[:5], WORDS), "none": None}),
        [{"p": Point(row, word), "none": None} for row, word in zip(TABLE, WORDS)],
    ),
    "tensors": Case(lambda _: Dataset.from_tensors((TABLE, "hi")).repeat(2), [(TABLE, b"hi")] * 2),
    "generator": Case(lambda _: Dataset.from_generator(count_to(6)), list(range(6))),
    "generator, changing types": Case(
        lambda _: Dataset.from_generator(changing_types), list(changing_types())
    ),
    "generator, signature": Case(
        lambda _: Dataset.from_generator(
            count_to(5), output_signature=TensorSpec((), np.uint8)
        ).map(lambda x: x - 1),
        list(np.uint8([255, 0, 1, 2, 3])),
    ),
    "generator, map, batch": Case(
        lambda _: Dataset.from_generator(count_to(7)).map(lambda x: x * 2).batch(3),
        ints([0, 2, 4], [6, 8, 10], [12]),
    ),
    "generator, prefetch, repeat": Case(
        lambda _: Dataset.from_generator(count_to(9)).prefetch(2).take(3).repeat(2), [0, 1, 2] * 2
    ),
    "generator, parallel map": Case(
        lambda _: Dataset.from_generator(count_to(9)).map(as_python(lambda x: -x), 3).skip(2),
        [-x for x in range(2, 9)],
    ),
    "generator, filter": Case(
        lambda _: Dataset.from_generator(count_to(9)).filter(lambda x: x % 3 > 0),
        [1, 2, 4, 5, 7, 8],
    ),
    "generator, shuffle": Case(
        lambda _: Dataset.from_generator(count_to(9)).shuffle(3, seed=1),
        models.shuffle(range(9), 3, seed=1),
    ),
    "records": Case(records, RECORDS),
    "lines": Case(lambda root: pipeline.TextLineDataset(root / "*.txt"), RECORDS),
    "lines, named by Python": Case(
        lambda root: pipeline.TextLineDataset(
            Dataset.from_generator(lambda: sorted(map(str, root.glob("*.txt"))))
        ),
        RECORDS,
    ),
    "fixed length, a shard": Case(
        lambda root: pipeline.FixedLengthRecordDataset(root / "*.txt", 4, shard=(0, 2)),
        [record + b"\n" for record in FILES[0] + FILES[2]],
    ),
    "tar": Case(lambda root: pipeline.read_tar(root).map(lambda row: row["x"]), RECORDS),
    "parquet, skip, batch": Case(
        lambda root: pipeline.read_parquet(root).skip(4).batch(4),
        [{"x": np.array(RECORDS[at : at + 4], object)} for at in (4, 8)],
    ),
    "parquet, shuffled, with draws": Case(
        lambda root: (
            pipeline.read_parquet(root, shuffle_files=True)
            .shuffle(3)
            .map(lambda row: (row, pipeline.random.uniform()))
        )
    ),
    "csv, damaged, repeat": Case(
        lambda root: pipeline.read_csv(root).repeat(2),
        [{"a": 1, "b": b"x"}, DATA_ERROR, {"a": 3, "b": b"y\nz"}, {"a": 4, "b": b"w"}] * 2,
    ),
    "csv tuples, named by Python": Case(
        lambda root: pipeline.CsvDataset(
            Dataset.from_generator(lambda: sorted(map(str, root.glob("*.txt")))), [""]
        ),
        [(record,) for record in RECORDS],
    ),
    "records, damaged": Case(
        lambda root: TFRecordDataset([root / "cut.bad", root / "3.rec"]),
        [*FILES[0][:2], DATA_ERROR, *FILES[3]],
    ),
    "records, in parallel": Case(
        lambda root: TFRecordDataset(root / "*.rec", num_parallel_reads=2),
        models.interleave(FILES, 2, 1),
    ),
    "records, shuffle, repeat": Case(
        lambda root: records(root).shuffle(4, seed=3).repeat(2),
        [*models.shuffle(RECORDS, 4, seed=3), *models.shuffle(RECORDS, 4, seed=3, epoch=1)],
    ),
    "records, damaged, shuffle": Case(
        lambda root: TFRecordDataset([root / "cut.bad", root / "2.rec"]).shuffle(5, seed=2),
        models.shuffle([*FILES[0][:2], DATA_ERROR, *FILES[2]], 5, seed=2),
    ),
    "records, skip, take, batch": Case(
        lambda root: records(root).skip(2).take(7).batch(3),
        [np.array(RECORDS[i : min(i + 3, 9)], object) for i in (2, 5, 8)],
    ),
    "list_files, interleave": Case(
        lambda root: Dataset.list_files(root / "*.rec", seed=5).interleave(TFRecordDataset, 3, 2),
        models.interleave(models.shuffle(FILES, 4, seed=5), 3, 2),
    ),
    "photos": Case(
        lambda root: pipeline.image_folder(root / "photos").global_shuffle().map(augment).batch(4)
    ),
    "map, merged": Case(
        lambda _: R(6).map(lambda x: (x, x * 2)).map(lambda a, b: {"sum": a + b}),
        [{"sum": 3 * x} for x in range(6)],
    ),
    "map, branches": Case(
        lambda _: R(9).map(lambda x: x // 2 if x % 2 == 0 else 3 * x + 1),
        [x // 2 if x % 2 == 0 else 3 * x + 1 for x in range(9)],
    ),
    "map, ragged": Case(
        lambda _: R(6).map(lambda n: TABLE[:n] * 2), [TABLE[:n] * 2 for n in range(6)]
    ),
    "map, Python": Case(lambda _: R(6).map(as_python(lambda x: x + 1)).skip(2), [3, 4, 5, 6]),
    "map, parallel Python": Case(
        lambda _: R(9).map(as_python(lambda x: x + 1), 4).map(lambda x: x * 2).batch(4),
        ints([2, 4, 6, 8], [10, 12, 14, 16], [18]),
    ),
    "map, random": Case(lambda _: R(6).map(noisy).map(noisy).repeat(2).map(noisy)),
    "map, random Python": Case(lambda _: R(6).map(as_python(noisy), AUTOTUNE).batch(2).map(noisy)),
    "errors": Case(lambda _: R(9).map(fails_at_2_and_6), WITH_ERRORS),
    "errors, skip, take": Case(
        lambda _: R(9).map(fails_at_2_and_6).skip(2).take(5), WITH_ERRORS[2:7]
    ),
    "errors, shuffle": Case(
        lambda _: R(9).map(fails_at_2_and_6).repeat(1).shuffle(4, seed=7),
        models.shuffle(WITH_ERRORS, 4, seed=7),
    ),
    "errors, filter": Case(
        lambda _: R(9).map(fails_at_2_and_6).filter(lambda x: x > 3),
        [INDEX_ERROR, 4, 5, INDEX_ERROR, 7, 8],
    ),
    **{
        f"errors, batch, {name}": Case(
            lambda _, function=function: R(9).map(function).batch(3),
            [INDEX_ERROR, *ints([0, 1, 3]), INDEX_ERROR, *ints([4, 5, 7], [8])],
        )
        for name, function in [
            ("native", fails_at_2_and_6),
            ("Python", as_python(fails_at_2_and_6)),
        ]
    },
    "filter": Case(
        lambda _: R(20).filter(lambda x: x % 7 < 2).batch(4), ints([0, 1, 7, 8], [14, 15])
    ),
    "filter, Python": Case(
        lambda _: R(9).filter(as_python(lambda x: x > 5)).prefetch(2), [6, 7, 8]
    ),
    "filter, nothing": Case(lambda _: R(9).filter(lambda x: x < 0).repeat(), []),
    "shuffle": Case(lambda _: R(12).shuffle(5, seed=0), models.shuffle(range(12), 5, seed=0)),
    "shuffle, after map": Case(
        lambda _: R(9).map(lambda x: x * 3).skip(1).shuffle(4, seed=1).take(6),
        models.shuffle(range(3, 27, 3), 4, seed=1)[:6],
    ),
    "shuffle, fixed": Case(
        lambda _: R(5).shuffle(9, seed=2, reshuffle_each_iteration=False).repeat(2),
        models.shuffle(range(5), 9, seed=2, epoch=None) * 2,
    ),
    "shuffle, of batches": Case(
        lambda _: R(12).batch(2).map(lambda x: Point(x, {"n": x[0]})).shuffle(3, seed=4),
        models.shuffle([Point(np.array([x, x + 1]), {"n": x}) for x in range(0, 12, 2)], 3, seed=4),
    ),
    "shuffle, unseeded": Case(lambda _: R(5).repeat(3).shuffle(4)),
    "global_shuffle": Case(lambda _: R(11).map(noisy).skip(2).global_shuffle(3).take(7).repeat(2)),
    "batch": Case(lambda _: R(7).batch(3), ints([0, 1, 2], [3, 4, 5], [6])),
    "batch, twice": Case(
        lambda _: R(11).batch(2, drop_remainder=True).batch(2),
        ints([[0, 1], [2, 3]], [[4, 5], [6, 7]], [[8, 9]]),
    ),
    "batch, across epochs": Case(
        lambda _: R(4).map(lambda x: x + 1).repeat(3).batch(5),
        ints([1, 2, 3, 4, 1], [2, 3, 4, 1, 2], [3, 4]),
    ),
    "batch, shapes clash": Case(
        lambda _: R(6).map(lambda n: TABLE[: n // 3]).batch(2),
        [np.zeros((2, 0, 3), np.float32), Failure("ValueError"), np.stack([TABLE[:1]] * 2)],
    ),
    "batch, promotes": Case(
        lambda _: Dataset.from_generator(lambda: [1, 2.5, 3, 4]).batch(2),
        [np.array([1, 2.5]), np.array([3, 4])],
    ),
    "repeat, endless": Case(lambda _: R(3).repeat().skip(4).take(7), [1, 2, 0, 1, 2, 0, 1]),
    "repeat, never": Case(lambda _: R(3).repeat(0), []),
    "take and skip, negative": Case(lambda _: R(4).take(-1).repeat(2).take(-1), [0, 1, 2, 3] * 2),
    "skip, everything": Case(lambda _: R(4).repeat(2).skip(-1), []),
    "prefetch": Case(lambda _: R(7).prefetch(2).skip(1).prefetch(AUTOTUNE), [1, 2, 3, 4, 5, 6]),
    **{
        f"interleave, {name}": Case(
            lambda _, function=function, calls=calls: R(1, 8).interleave(function, 3, 2, calls),
            models.interleave(SIZED, 3, 2),
        )
        for name, function, calls in [
            ("native", sized, None),
            ("parallel", sized, 2),
            ("Python", as_python(sized), None),
            ("generators", lambda x: Dataset.from_generator(lambda: SIZED[x - 1]), 2),
        ]
    },
    "interleave, slices": Case(
        lambda _: Dataset.from_tensor_slices(TABLE[:3]).interleave(
            lambda row: Dataset.from_tensor_slices(row).map(lambda x: x + 1), 2
        ),
        models.interleave(TABLE[:3] + 1, 2, 1),
    ),
    "interleave, errors": Case(
        lambda _: (
            R(4).map(fails_at_2_and_6).interleave(lambda x: Dataset.from_tensors(x).repeat(2), 2)
        ),
        [0, 1, 0, 1, INDEX_ERROR, 3, 3],
    ),
    "interleave, random": Case(
        lambda _: R(3).repeat(2).shuffle(3).interleave(lambda _: R(3).shuffle(3).map(noisy), 2)
    ),
}

CASES |= {
    "counter": Case(lambda _: Dataset.counter(5, -2, np.int32).take(3), list(np.int32([5, 3, 1]))),
    "random": Case(lambda _: Dataset.random().take(4).repeat(2)),
    "indexable": Case(
        lambda _: Dataset.from_indexable([[i, i] for i in range(6)]).shuffle(3, seed=1).skip(1),
        models.shuffle([[i, i] for i in range(6)], 3, seed=1)[1:],
    ),
    "ragged source": Case(ragged, RAGGED),
    "ragged source, two axes": Case(
        lambda _: Dataset.from_tensor_slices([TABLE[:2, :1], TABLE[:0], TABLE[:1]]),
        [TABLE[:2, :1], TABLE[:0], TABLE[:1]],
    ),
    "zip": Case(
        lambda root: Dataset.zip({"n": R(20).filter(lambda x: x % 3 == 0), "r": (records(root),)}),
        [{"n": 3 * i, "r": (r,)} for i, r in enumerate(RECORDS[:7])],
    ),
    "zip, errors": Case(
        lambda _: Dataset.zip(R(9), R(9).map(fails_at_2_and_6)),
        [row if isinstance(row, Failure) else (row, row) for row in WITH_ERRORS],
    ),
    "zip, generators": Case(
        lambda _: Dataset.zip(*map(Dataset.from_generator, [count_to(5), count_to(3)])),
        [(0, 0), (1, 1), (2, 2)],
    ),
    "zip, global_shuffle": Case(
        lambda _: (
            Dataset.zip(R(9).map(noisy), R(20).skip(3).map(as_python(abs)))
            .enumerate()
            .skip(1)
            .global_shuffle()
            .shard(2, 1)
            .repeat(2)
        )
    ),
    "enumerate": Case(
        lambda root: records(root).enumerate(5).skip(1), list(enumerate(RECORDS, 5))[1:]
    ),
    "concatenate": Case(
        lambda _: R(3).concatenate(R(0)).concatenate(R(9).filter(lambda x: x > 6)).skip(1),
        [1, 2, 7, 8],
    ),
    "datasets as elements": Case(
        lambda _: Dataset.from_tensor_slices([R(2), R(5, 8)]).interleave(lambda x: x),
        [0, 5, 1, 6, 7],
    ),
    "unbatch, ragged list": Case(
        lambda _: Dataset.from_tensors((RAGGED[:3], [7, 8, 9])).unbatch(),
        list(zip(RAGGED, [7, 8, 9])),
    ),
    "concatenate, random": Case(lambda _: R(3).concatenate(R(3)).map(noisy)),
    **{
        f"shard, {name}, {remainder}": Case(
            lambda _, source=source, remainder=remainder: source().shard(
                3, 1 + (remainder == "pad"), remainder=remainder
            ),
            expected,
        )
        for name, source in [
            ("indexable", lambda: R(8).map(lambda x: x + 0)),
            ("stream", lambda: R(8).filter(lambda x: x < 9)),
            ("generator", lambda: Dataset.from_generator(count_to(8))),
        ]
        for remainder, expected in [
            ("keep", [1, 4, 7]),
            ("drop", [1, 4]),
            ("pad", [(2, True), (5, True), (6, False)]),
        ]
    },
    "shard, errors": Case(
        lambda _: R(9).map(as_python(fails_at_2_and_6)).shard(2, 0), WITH_ERRORS[::2]
    ),
    "split": Case(lambda _: R(12).split([0.5, 0.5])[1].map(noisy)),
    "split, stream": Case(lambda root: records(root).split([0.7], seed=1)[0]),
    "unbatch": Case(lambda _: ragged().unbatch(), list(np.concatenate(RAGGED))),
    "unbatch, random": Case(lambda _: R(7).batch(3).unbatch().map(noisy)),
    "unbatch, ragged leaf": Case(lambda _: ragged().ragged_batch(3).unbatch(), RAGGED),
    "rebatch": Case(lambda _: R(8).batch(3).rebatch(5), ints([0, 1, 2, 3, 4], [5, 6, 7])),
    "rebatch, in turn": Case(
        lambda _: R(8).batch(4).rebatch([1, 2]), ints([0], [1, 2], [3], [4, 5], [6], [7])
    ),
    "padded_batch": Case(
        lambda _: ragged().padded_batch(3, padding_values=-1),
        [padded(RAGGED[:3], 5, -1), padded(RAGGED[3:6], 4, -1), padded(RAGGED[6:], 1)],
    ),
    "padded_batch, too small": Case(
        lambda _: ragged().padded_batch(3, 4, drop_remainder=True),
        [Failure("ValueError"), padded(RAGGED[3:6], 4)],
    ),
    "padded_batch, strings": Case(
        lambda _: Dataset.from_generator(lambda: [(["a"], 1), (["b", "c"], 2)]).padded_batch(
            2, padding_values=("-", 0)
        ),
        [(np.array([[b"a", b"-"], [b"b", b"c"]], object), [1, 2])],
    ),
    "buckets": Case(
        lambda _: ragged().bucket_by_sequence_length(len, [2, 4], [2, 3, 2]),
        [
            padded([[], [1]], 1),
            padded([RAGGED[2], RAGGED[5]], 5),
            padded([[1]], 1),
            padded([RAGGED[0], RAGGED[4]], 3),
        ],
    ),
    "buckets, to the boundary": Case(
        lambda _: ragged().bucket_by_sequence_length(
            len, [3, 5], [4, 4, 4], pad_to_bucket_boundary=True
        ),
        [
            Failure("ValueError"),
            padded([RAGGED[i] for i in (0, 1, 3, 6)], 2),
            padded(RAGGED[4:6], 4),
        ],
    ),
    "window": Case(
        lambda _: R(7).window(3, 2, 2).flat_map(lambda w: w.batch(3)),
        ints([0, 2, 4], [2, 4, 6], [4, 6], [6]),
    ),
    "window, pairs": Case(
        lambda _: (
            R(9)
            .enumerate()
            .window(2, 4, drop_remainder=True)
            .flat_map(lambda a, b: Dataset.zip(a, b).batch(2))
        ),
        [([0, 1], [0, 1]), ([4, 5], [4, 5])],
    ),
    "window, ragged": Case(
        lambda _: ragged().window(2, 3).flat_map(lambda w: w.padded_batch(2)),
        [padded(RAGGED[:2], 2), padded(RAGGED[3:5], 3), padded(RAGGED[6:], 1)],
    ),
    "group_by_window": Case(
        lambda _: R(8).group_by_window(lambda x: -(x % 3), lambda _, w: w.batch(9), 2),
        ints([0, 3], [1, 4], [2, 5], [7], [6]),
    ),
    "group_by_window, Python": Case(
        lambda _: Dataset.from_generator(lambda: RAGGED).group_by_window(
            lambda x: len(x) % 2, lambda _, w: w.take(1), window_size_func=lambda k: k + 2
        ),
        [RAGGED[0], RAGGED[2], RAGGED[5], RAGGED[6]],
    ),
    **{
        f"scan, {name}": Case(
            lambda _, wrap=wrap: R(6).scan(0, wrap(lambda s, x: (s + x, s))), [0, 0, 1, 3, 6, 10]
        )
        for name, wrap in [("native", lambda f: f), ("Python", as_python)]
    },
    "scan, errors": Case(
        lambda _: R(4).scan(0, lambda s, x: (s + 1, fails_at_2_and_6(x) + s)),
        [0, 2, INDEX_ERROR, 5],
    ),
    "take_while": Case(
        lambda _: R(9).map(fails_at_2_and_6).take_while(lambda x: x != 5).repeat(2),
        WITH_ERRORS[:5] * 2,
    ),
    "unique": Case(lambda _: R(30).map(lambda x: x * x % 7).unique(), [0, 1, 4, 2]),
    "unique, strings": Case(lambda _: Dataset.from_tensor_slices(WORDS).repeat(2).unique(), WORDS),
    "ignore_errors": Case(
        lambda _: R(9).map(fails_at_2_and_6).ignore_errors(True).batch(3),
        ints([0, 1, 3], [4, 5, 7], [8]),
    ),
    "choose": Case(
        lambda _: Dataset.choose_from_datasets([R(2), R(10, 20)], R(3).repeat(4), False),
        [
            0,
            10,
            Failure("ValueError"),
            1,
            11,
            Failure("ValueError"),
            12,
            Failure("ValueError"),
            13,
            Failure("ValueError"),
        ],
    ),
    "sample": Case(
        lambda _: Dataset.sample_from_datasets([R(4), R(10, 16).shuffle(3), R(99)], [1, 2, 0]).map(
            noisy
        )
    ),
    "sample, weights vary": Case(
        lambda _: Dataset.sample_from_datasets(
            [R(4), R(10, 16)], Dataset.from_tensors([0.3, 0.7]).repeat(8)
        )
    ),
    "rejection_resample": Case(
        lambda _: R(20).rejection_resample(lambda x: int(x % 4 == 0), [0.5, 0.5])
    ),
    "pack": Case(
        lambda _: ragged().take(4).pack(5, eos=9, pad=-1),
        [
            packed([1, 2, 9, 9, 1], [1, 1, 1, 2, 3], [0, 1, 2, 0, 0]),
            packed([2, 3, 4, 5, 9], [1, 1, 1, 1, 1], [0, 1, 2, 3, 4]),
            packed([1, 9, -1, -1, -1], [1, 1, 0, 0, 0], [0, 1, 0, 0, 0]),
        ],
    ),
    "pack, whole": Case(
        lambda _: ragged().pack(4, "fit"),
        [
            Failure("ValueError"),
            packed([1, 2, 1, 0], [1, 1, 2, 0], [0, 1, 0, 0]),
            packed([1, 2, 3, 0], [1, 1, 1, 0], [0, 1, 2, 0]),
            packed([1, 2, 3, 4], [1, 1, 1, 1], [0, 1, 2, 3]),
            packed([1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]),
        ],
    ),
    "pack, best fit": Case(
        lambda _: ragged().pack(4, "best_fit"),
        [
            Failure("ValueError"),
            packed([1, 2, 1, 1], [1, 1, 2, 3], [0, 1, 0, 0]),
            packed([1, 2, 3, 0], [1, 1, 1, 0], [0, 1, 2, 0]),
            packed([1, 2, 3, 4], [1, 1, 1, 1], [0, 1, 2, 3]),
        ],
    ),
    "pack, two keys": Case(
        lambda _: (
            Dataset.from_generator(lambda: [{"a": [7], "b": [8, 8]}] * 3)
            .pack({"a": 3, "b": 4}, "fit")
            .map(lambda row: (row["a_segment_ids"], row["b"], row["b_positions"]))
        ),
        [
            (np.int32([1, 2, 0]), [8, 8, 8, 8], np.int32([0, 1, 0, 1])),
            (np.int32([1, 0, 0]), [8, 8, 0, 0], np.int32([0, 1, 0, 0])),
        ],
    ),
    "assert_cardinality": Case(
        lambda _: R(5).filter(lambda x: x > 1).assert_cardinality(2), [2, 3, Failure("ValueError")]
    ),
    **{
        f"cache, {where}, {name}": Case(
            lambda root, path=path, build=build: build(lambda ds: ds.cache(path(root)), root),
            expected,
        )
        for where, path in [("memory", lambda _: ""), ("file", fresh_path)]
        for name, build, expected in [
            ("repeat", lambda cache, root: cache(records(root)).repeat(2), RECORDS * 2),
            ("prefix", lambda cache, _: cache(ragged()).take(3).repeat(2), RAGGED[:3] * 2),
            (
                "Python",
                lambda cache, _: cache(Dataset.from_generator(count_to(4))).skip(1).repeat(2),
                [1, 2, 3] * 2,
            ),
            (
                "filled",
                lambda cache, _: filled(cache(R(6).map(lambda x: Point(x, "a")))).shuffle(
                    4, seed=1
                ),
                models.shuffle([Point(i, b"a") for i in range(6)], 4, seed=1),
            ),
            ("then random", lambda cache, _: cache(R(5).shuffle(5)).map(noisy).repeat(2), None),
        ]
    },
    "map, filter, map": Case(
        lambda _: R(9).map(fails_at_2_and_6).filter(lambda x: x % 3 > 0).map(lambda x: -x),
        [-1, INDEX_ERROR, -4, -5, INDEX_ERROR, -7, -8],
    ),
    "filter, filter, map, skip": Case(
        lambda _: R(20).filter(lambda x: x > 3).filter(lambda x: x % 3 == 0).map(np.square).skip(2),
        [144, 225, 324],
    ),
    "Python maps in a row": Case(
        lambda _: (
            R(9).map(as_python(fails_at_2_and_6)).map(as_python(lambda x: x)).map(as_python(abs))
        ),
        WITH_ERRORS,
    ),
    "full windows, then short ones, then draws": Case(
        lambda _: R(7).window(3, 1).flat_map(lambda w: w.batch(3)).map(lambda x: noisy(x.sum()))
    ),
    "zipped windows, batched": Case(
        lambda _: (
            Dataset.from_tensor_slices((TABLE, np.arange(8)))
            .window(2, 2, drop_remainder=True)
            .flat_map(lambda x, y: Dataset.zip(x.batch(2), y.batch(2)))
            .batch(3)
        ),
        list(zip(np.split(TABLE.reshape(4, 2, 3), [3]), np.split(np.arange(8).reshape(4, 2), [3]))),
    ),
    "strings, indexed and joined": Case(
        lambda _: Dataset.from_tensor_slices(np.array([WORDS, WORDS[::-1]], object)).map(
            lambda x: (np.roll(x, 1)[[0, 2]], x[x != b"a"][1:3], x == x[2], len(x[4]))
        ),
        [
            (
                np.array([w[-1], w[1]], object),
                np.array([x for x in w if x != b"a"][1:3], object),
                np.array(w, object) == w[2],
                len(w[4]),
            )
            for w in (WORDS, WORDS[::-1])
        ],
    ),
    "indexed tar shards": Case(lambda root: pipeline.read_tar(root / "*.tar").global_shuffle()),
    "indexed lines, with draws": Case(
        lambda root: pipeline.TextLineDataset(root / "*.txt").map(noisy_length).global_shuffle()
    ),
    "indexed Parquet, by blocks": Case(
        lambda root: (
            pipeline.read_parquet(root / "*.parquet")
            .global_shuffle()
            .with_options(pipeline.Options(ram_budget=600))
        )
    ),
    "a part of indexed lines": Case(
        lambda root: pipeline.TextLineDataset(root / "*.txt").split([0.7])[0].global_shuffle()
    ),
    "indexed concatenate": Case(
        lambda _: (
            R(4)
            .concatenate(R(10, 15).map(as_python(abs)).skip(1))
            .concatenate(R(0))
            .concatenate(R(20, 23).global_shuffle())
            .global_shuffle()
            .map(noisy)
        )
    ),
    "from_table": Case(
        lambda _: Dataset.from_table(pa.table({"x": [[1], [], [2, 3]] * 2, "y": list("abcdef")})),
        [{"x": x, "y": y} for x, y in zip(ints([1], [], [2, 3]) * 2, "abcdef")],
    ),
    "slice": Case(lambda _: R(30).map(lambda x: x * 2)[5:-5:4], ints(10, 18, 26, 34, 42)),
    "batch_by_size": Case(
        lambda _: R(1, 8).map(lambda n: np.ones(n % 4, np.int64)).batch_by_size(len, 4),
        ints([[1, 0], [1, 1]], [[1, 1, 1]], [[0], [1]], [[1, 1]], [[1, 1, 1]]),
    ),
    "batch_by_size, with an element over the budget": Case(
        lambda _: R(4).map(lambda x: x % 3).batch_by_size(lambda x: x + 0.5, 2),
        [*ints([0]), Failure("ValueError"), *ints([1], [0])],
    ),
    "collated batches": Case(lambda _: R(9).batch(2, collate=sum), [1, 5, 9, 13, 8]),
    "a mixture by size": Case(
        lambda _: Dataset.sample_from_datasets(
            [R(4).map(lambda _: 1), R(3).map(lambda _: 3)], size_func=lambda x: x
        ),
        [1, 3, 1, 1, 1, 3, 3],
    ),
    "windows by key": Case(
        lambda _: R(9).window(2, 1, key=lambda x: x % 3).flat_map(lambda w: w.batch(2)),
        ints([0, 3], [1, 4], [2, 5], [3, 6], [4, 7], [5, 8], [6], [7], [8]),
    ),
    "load": Case(
        lambda root: saved(Dataset.zip(ragged(), records(root)), fresh_path(root)).shard(2, 1),
        list(zip(RAGGED, RECORDS))[1::2],
    ),
}
