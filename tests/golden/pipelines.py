"""The recorded pipelines. Cache files hold digests of this code, so add to it and change none."""

from collections import namedtuple

import numpy as np

import pipeline
from pipeline import Dataset, TensorSpec, audio, image, io, strings

Pair = namedtuple("Pair", "left right")
GRID = np.arange(36, dtype=np.float32).reshape(12, 3)
DOCUMENTS = [np.arange(1, 1 + size) for size in (3, 1, 6, 2, 5, 4, 1, 7, 2, 3, 6, 4)]
VOCABULARY = strings.Vocabulary(["a0", "b1", "c2"], oov_buckets=3)
OFFSET = 5


def numbers(count=12):
    return Dataset.range(count)


def documents():
    return Dataset.from_tensor_slices(DOCUMENTS)


def jittered(x):
    return x + pipeline.random.uniform(size=2) * pipeline.random.integers(1, 4)


def digits(x):
    return len(str(x + OFFSET))


def jittered_in_python(x):
    return int(str(x)) + pipeline.random.uniform()


def countdown(start):
    yield from range(start, 0, -1)


class Cubes:
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return {"cube": index**3, "name": f"n{index}"}


def photos(root, change):
    folder = pipeline.image_folder(root / "photos")
    return folder.map(lambda contents, label: (change(io.decode_image(contents, 3)), label))


def shuffled_cache(_):
    return numbers().shuffle(5).cache().shuffle(4, seed=2)


def loaded(root):
    return Dataset.load(root / "saved").global_shuffle(seed=1)


PIPELINES = {
    "range": lambda _: Dataset.range(30, 2, -3, output_type=np.int32),
    "counter": lambda _: Dataset.counter(4, 3).take(9),
    "random": lambda _: Dataset.random(seed=3).take(9),
    "slices": lambda _: Dataset.from_tensor_slices({"pair": Pair(GRID, list("abcdefghijkl"))}),
    "ragged_slices": lambda _: documents(),
    "tensors": lambda _: Dataset.from_tensors((GRID[:2], "word")).repeat(8),
    "generator": lambda _: Dataset.from_generator(
        countdown, args=[9], output_signature=TensorSpec((), np.int16)
    ),
    "indexable": lambda _: Dataset.from_indexable(Cubes()).global_shuffle(),
    "load": loaded,
    "list_files": lambda root: Dataset.list_files(root / "*.txt")
    .interleave(pipeline.TextLineDataset, 2, 2),
    "lines": lambda root: pipeline.TextLineDataset(root / "*.txt").shuffle(4),
    "lines_shard": lambda root: pipeline.TextLineDataset(root / "*.txt", shard=(1, 2)),
    "lines_shard_draws": lambda root: pipeline.TextLineDataset(root / "*.txt", shard=(1, 2))
    .map(lambda _: pipeline.random.uniform()),
    "fixed_length": lambda root: pipeline.FixedLengthRecordDataset(root / "*.txt", 3),
    "tfrecord": lambda root: pipeline.TFRecordDataset(root / "*.tfrecord", num_parallel_reads=2)
    .map(lambda record: io.parse_single_example(record, {"id": io.FixedLenFeature([], np.int64)})),
    "csv_tuples": lambda root: pipeline.CsvDataset(root / "*.csv", [0, 0.0, ""], header=True),
    "csv": lambda root: pipeline.read_csv(root / "*.csv", shuffle_files=True),
    "jsonl": lambda root: pipeline.read_jsonl(root / "*.jsonl"),
    "parquet": lambda root: pipeline.read_parquet(root / "*.parquet").shuffle(3, seed=1),
    "tar": lambda root: pipeline.read_tar(root / "*.tar"),
    "text_folder": lambda root: pipeline.text_folder(root / "texts"),
    "audio_folder": lambda root: pipeline.audio_folder(root / "sounds")
    .map(lambda contents, label: (audio.decode_wav(contents)[0], label)),
    "image_resize": lambda root: photos(root, lambda x: image.resize(x, (3, 2))),
    "image_crop": lambda root: photos(root, lambda x: image.random_resized_crop(x, 3)),
    "image_flip": lambda root: photos(root, lambda x: image.random_flip_left_right(x[:2, :3])),
    "image_seeded_flip": lambda root: photos(
        root, lambda x: image.random_flip_left_right(x[:2, :3], seed=4)
    ),
    "image_policy": lambda root: photos(root, lambda x: image.rand_augment(x)[4:6, 4:7]),
    "vocabulary": lambda root: pipeline.TextLineDataset(root / "*.txt").map(VOCABULARY.lookup),
    "map": lambda _: numbers().map(lambda x: (x * OFFSET, GRID[x] / 2)),
    "map_draws": lambda _: numbers().map(jittered).repeat(2),
    "map_python": lambda _: numbers().map(digits, 2),
    "map_python_draws": lambda _: numbers().map(jittered_in_python),
    "filter": lambda _: numbers(30).filter(lambda x: x % 3 == 1),
    "shuffle": lambda _: numbers().shuffle(5, seed=7),
    "shuffle_fixed": lambda _: numbers().shuffle(20, reshuffle_each_iteration=False),
    "global_shuffle": lambda _: numbers().global_shuffle(seed=7).repeat(2),
    "take_skip": lambda _: numbers(40).filter(lambda x: x > 3).skip(3).take(10),
    "shard": lambda _: numbers(31).global_shuffle(seed=1).shard(3, 1, remainder="drop"),
    "shard_padded": lambda _: numbers(25).shard(3, 2, remainder="pad"),
    "split": lambda _: numbers(30).split([0.6, 0.4], seed=2)[1],
    "split_stream": lambda root: pipeline.TextLineDataset(root / "*.txt").split([0.7])[0],
    "batch": lambda _: numbers(26).global_shuffle().batch(3),
    "padded_batch": lambda _: documents().repeat(2).padded_batch(2, padding_values=-1),
    "ragged_batch": lambda _: documents().ragged_batch(5).unbatch(),
    "rebatch": lambda _: numbers(24).batch(5).rebatch([1, 3]),
    "buckets": lambda _: documents().repeat(2).bucket_by_sequence_length(len, [3, 5], [3, 2, 2]),
    "pack": lambda _: documents().pack(5, eos=99),
    "pack_fit": lambda _: documents().pack(7, "fit", pad=-1),
    "window": lambda _: numbers().window(3, 1).flat_map(lambda window: window.batch(3)),
    "group_by_window": lambda _: numbers(24)
    .group_by_window(lambda x: x % 3, lambda _, window: window.batch(2), 2),
    "interleave": lambda _: numbers(5).interleave(lambda x: Dataset.range(x, 6).shuffle(3), 2, 2),
    "zip": lambda _: Dataset.zip({"n": numbers().shuffle(4), "d": documents()}).enumerate(3),
    "concatenate": lambda _: numbers(4).concatenate(Dataset.range(20, 27)),
    "sample": lambda _: Dataset.sample_from_datasets([numbers(6), Dataset.range(50, 57)], [1, 2]),
    "choose": lambda _: Dataset.choose_from_datasets(
        [numbers(6), Dataset.range(50, 57)], numbers(2).repeat()
    ),
    "scan": lambda _: numbers().scan(1, lambda total, x: (total + x, total)),
    "take_while": lambda _: numbers(30).take_while(lambda x: x < 11),
    "unique": lambda _: numbers(40).map(lambda x: x * x % 19).unique(),
    "ignore_errors": lambda _: numbers(15).map(lambda x: GRID[x]).ignore_errors(True),
    "rejection_resample": lambda _: numbers(30)
    .rejection_resample(lambda x: int(x % 3 == 0), [0.5, 0.5], seed=1),
    "assert_cardinality": lambda _: numbers().filter(lambda x: x > 1).assert_cardinality(10),
    "prefetch": lambda _: numbers().shuffle(3).prefetch(2).with_options(pipeline.Options(seed=4)),
    "memory_cache": shuffled_cache,
}  # fmt: skip

#: These are recorded with `.distribute(2)` after them, and have only an iterator state.
DISTRIBUTED = ("batch", "vocabulary")
