"""Streams on many ranks: each does its own share, and the global batches never depend on them."""

import gzip
import json
import random
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline import AUTOTUNE, Dataset
from pipeline._frameworks.common.converting import Converter
from pipeline._frameworks.common.loader import Loader
from pipeline._runtime.core.structure import flatten

GLOBAL_BATCH, DOCUMENTS = 24, 1200
tokenised = []


class ArrayLoader(Loader):
    def __init__(self, dataset, shard, remainder=None):
        super().__init__(dataset, None, shard, remainder, None)

    def _ranks(self):
        return None

    def _converter(self):
        return Converter()


def write_corpus(root):
    def rows(first, count=DOCUMENTS):
        return [{"id": i, "text": "w " * (3 + i * 7 % 23)} for i in range(first, first + count)]

    def lines(some):
        return "".join(json.dumps(row) + "\n" for row in some).encode()

    (root / "one.jsonl").write_bytes(lines(rows(1)))
    (root / "tiny.jsonl").write_bytes(lines(rows(90_000, 3)))
    (root / "one.jsonl.gz").write_bytes(gzip.compress(lines(rows(1)), mtime=0))
    for part in range(8):
        packed = gzip.compress(lines(rows(1000 + 230 * part, 230)), 0, mtime=0)
        (root / f"part-{part}.jsonl.gz").write_bytes(packed)
    table = pa.Table.from_pylist(rows(10_000))
    pq.write_table(table, root / "groups.parquet", row_group_size=25)
    pq.write_table(table, root / "one.parquet")
    return root


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


def encode(batch):
    tokenised.extend(batch["id"].tolist())
    pairs = zip(batch["id"], batch["text"])
    return {"ids": [np.full(len(text.split()), i, np.int32) for i, text in pairs]}


def tokens(rows, calls=None):
    return rows.batch(16).map(encode, calls).unbatch().map(lambda row: row["ids"])


def mixture(root, **settings):
    blocks = np.arange(50_000, 50_400, dtype=np.int32).repeat(9).reshape(-1, 9)
    sources = [
        tokens(pipeline.read_jsonl(root / "one.jsonl").repeat().shuffle(64, seed=1)),
        tokens(pipeline.read_parquet(root / "groups.parquet").repeat()),
        Dataset.from_tensor_slices(blocks).global_shuffle(seed=2).repeat(),
    ]
    return Dataset.sample_from_datasets(sources, [0.5, 0.3, 0.2], seed=3, **settings)


def noisy(row):
    return row["tokens"] + pipeline.random.uniform()


def read(root, name, **settings):
    reader = pipeline.read_parquet if name.endswith("parquet") else pipeline.read_jsonl
    return reader(root / name, **settings)


def ids(rows):
    return rows.map(lambda row: row["id"])


#: Each gives the same global batches, on whatever number of ranks it starts.
PACKED = {
    "mixture": lambda root, b: mixture(root).pack(64, eos=0).batch(b),
    "by size, best fit": lambda root, b: mixture(root, size_func=len).pack(64, "best_fit").batch(b),
    "repeat and take after the batch": lambda root, b: (
        tokens(read(root, "one.jsonl")).pack(64).map(noisy).batch(b).repeat().take(500)
    ),
    "threads": lambda root, b: (
        tokens(read(root, "one.jsonl").global_shuffle(seed=0).repeat(), AUTOTUNE)
        .pack(64)
        .batch(b)
        .prefetch(2)
    ),
    "shuffled files": lambda root, b: (
        tokens(read(root, "part-*.jsonl.gz", shuffle_files=True).repeat()).pack(64).batch(b)
    ),
    "one row group": lambda root, b: (
        tokens(read(root, "one.parquet")).repeat().pack(64).shuffle(40, seed=0).batch(b)
    ),
    "a part of a split": lambda root, b: (
        tokens(read(root, "one.jsonl").split([0.5])[0].repeat()).pack(64).batch(b)
    ),
}
#: These go on from a state as they would have, though another start gives other batches.
STREAMS = {
    "one compressed file": lambda root, b: (
        tokens(read(root, "one.jsonl.gz").repeat()).pack(64).batch(b)
    ),
    "a tiny source": lambda root, b: (
        Dataset.sample_from_datasets(
            [tokens(read(root, name)).repeat() for name in ("one.jsonl", "tiny.jsonl")], [50, 1], 0
        )
        .pack(64)
        .batch(b)
    ),
    "shuffle, then map": lambda root, b: ids(read(root, "one.jsonl").shuffle(50, seed=0)).batch(b),
    "map, then shuffle": lambda root, b: ids(read(root, "one.jsonl")).shuffle(50, seed=0).batch(b),
    "map, then repeat": lambda root, b: ids(read(root, "one.jsonl.gz").take(77)).repeat().batch(b),
    "finite and packed": lambda root, b: (
        read(root, "one.parquet").map(lambda row: np.full(40, row["id"])).pack(64).batch(b, True)
    ),
    "a generator": lambda root, b: Dataset.from_generator(lambda: range(960)).batch(b),
}


def loaders(build, root, ranks):
    options = pipeline.Options(seed=5)
    made = (build(root, GLOBAL_BATCH // ranks).with_options(options) for _ in range(ranks))
    return [ArrayLoader(dataset, (rank, ranks)) for rank, dataset in enumerate(made)]


def global_batches(iterators, steps):
    """Each in the order of its rows, which go to the ranks in turn."""
    found = []
    for parts in islice(zip(*iterators), steps):
        leaves = [flatten(part)[1][0] for part in parts]
        found.append(np.stack(leaves, 1).reshape(-1, *leaves[0].shape[1:]).tolist())
    return found


def run(build, root, ranks, steps):
    return global_batches(list(map(iter, loaders(build, root, ranks))), steps)


def saved(group):
    return json.loads(json.dumps([loader.state_dict() for loader in group]))


def resume(build, root, ranks, states):
    group = loaders(build, root, ranks)
    for loader in group:
        loader.load_state_dict(states)
    return group


@pytest.mark.filterwarnings("error")
@pytest.mark.timeout(1200)
def test_a_packed_mixture_that_is_stopped_50_times_goes_on_as_one_that_never_is(corpus):
    build, choose = PACKED["mixture"], random.Random(0)
    group, found = loaders(build, corpus, 4), []
    for _ in range(50):
        iterators = list(map(iter, group))
        found += global_batches(iterators, choose.randrange(6))
        group = resume(build, corpus, choose.choice([1, 2, 4, 8]), saved(group))
    assert len(found) > 100 and found == run(build, corpus, 2, len(found))


@pytest.mark.parametrize("name", PACKED)
def test_the_global_batches_are_the_same_on_1_2_and_8_ranks(name, corpus):
    wanted = run(PACKED[name], corpus, 8, 25)
    assert run(PACKED[name], corpus, 1, 25) == run(PACKED[name], corpus, 2, 25) == wanted


@pytest.mark.filterwarnings("ignore:every rank")
@pytest.mark.parametrize("name", PACKED | STREAMS)
@pytest.mark.parametrize(("counts", "has_all"), [((4, 2, 3, 4), True), ((2, 6, 1, 2), False)])
def test_a_stream_resumes_on_any_number_of_ranks(name, counts, has_all, corpus):
    build = (PACKED | STREAMS)[name]
    group, found = loaders(build, corpus, counts[0]), []
    for ranks in counts[1:]:
        iterators = list(map(iter, group))
        found += global_batches(iterators, 7)
        group = resume(build, corpus, ranks, saved(group) if has_all else saved(group)[-1])
    found += global_batches(list(map(iter, group)), 7)
    assert len(found) == 28 and found == run(build, corpus, counts[0], 28)


@pytest.mark.parametrize("name", ["shuffle, then map", "map, then shuffle"])
@pytest.mark.parametrize("steps", [0, 49, 50])
@pytest.mark.parametrize("ranks", [1, 3])
def test_a_finite_stream_ends_as_it_would_have_and_has_a_next_epoch(name, steps, ranks, corpus):
    group = loaders(STREAMS[name], corpus, 4)
    iterators = list(map(iter, group))
    found = global_batches(iterators, steps)
    group = resume(STREAMS[name], corpus, ranks, saved(group))
    found += global_batches(list(map(list, group)), 99)
    assert found == run(STREAMS[name], corpus, 4, 99)
    later = global_batches(list(map(iter, group)), 99)
    assert later != found and sorted(np.ravel(later)) == list(range(1, DOCUMENTS + 1))


@pytest.mark.parametrize("name", ["one.jsonl", "part-*.jsonl.gz", "groups.parquet", "one.parquet"])
@pytest.mark.parametrize("shuffles", [False, True])
def test_the_ranks_tokenise_every_text_once_and_alike_often(name, shuffles, corpus):
    def build(root, size):
        rows = read(root, name).shuffle(32, seed=0) if shuffles else read(root, name)
        return tokens(rows).pack(64).batch(size).repeat()

    tokenised.clear()
    used = np.count_nonzero(np.diff(np.ravel(run(build, corpus, 8, 6))))
    assert len(set(tokenised)) == len(tokenised) < used + 8 * 3 * 16
    tokenised.clear()
    run(build, corpus, 8, 100)
    counts = Counter(tokenised)
    assert counts.keys() == set(ids(read(corpus, name)))
    assert max(counts.values()) - min(counts.values()) <= 2


def test_resuming_from_all_the_states_replays_little(corpus):
    group = loaders(PACKED["mixture"], corpus, 2)
    iterators = list(map(iter, group))
    global_batches(iterators, 200)
    states = saved(group)
    tokenised.clear()
    global_batches(list(map(iter, resume(PACKED["mixture"], corpus, 4, states))), 1)
    assert len(tokenised) <= 8 * 2 * 3 * 16


def test_neighbours_that_a_map_joins_stay_together():
    def build(root, size):
        lines = Dataset.range(4000).batch(20).map(lambda x: x[: len(x) // 5 * 5].reshape(-1, 5))
        return lines.unbatch().repeat().batch(size)

    rows = np.reshape(run(build, None, 4, 33), (-1, 5))
    assert (np.diff(rows) == 1).all() and len(np.unique(rows)) == rows.size


def test_the_shards_of_a_mixture_draw_apart(corpus):
    def build(root, size):
        sources = [Dataset.range(800).repeat().map(lambda x, n=n: x * 0 + n) for n in range(2)]
        return Dataset.sample_from_datasets(sources, seed=0).batch(size)

    rounds = np.reshape(run(build, None, 2, 50), (-1, 8))
    assert np.mean(rounds.min(axis=1) == rounds.max(axis=1)) < 0.1


def test_a_run_that_was_not_divided_keeps_its_order_on_ranks(corpus):
    build = PACKED["mixture"]
    whole = ArrayLoader(build(corpus, GLOBAL_BATCH).with_options(pipeline.Options(seed=5)), None)
    batches = iter(whole)
    global_batches([batches], 9)
    with pytest.warns(UserWarning, match="every rank computes the whole stream"):
        group = resume(build, corpus, 2, whole.state_dict())
        iterators = list(map(iter, group))
        found = global_batches(iterators, 4)
        group = resume(build, corpus, 3, saved(group))
    assert found + global_batches(list(map(iter, group)), 4) == global_batches([batches], 8)


def test_states_that_do_not_fit_are_refused(corpus):
    build = PACKED["mixture"]
    group = loaders(build, corpus, 2)
    iterators = list(map(iter, group))
    global_batches(iterators, 2)
    states = saved(group)
    with pytest.raises(ValueError, match="global batch of 24"):
        ArrayLoader(build(corpus, 5), (0, 4)).load_state_dict(states)
    with pytest.raises(ValueError, match="another pipeline"):
        resume(PACKED["threads"], corpus, 4, states)
    next(iterators[0])
    with pytest.raises(ValueError, match="different steps, 2 and 3"):
        resume(build, corpus, 4, saved(group))


@pytest.mark.parametrize("name", ["virtual-shards", "packed-on-ranks"])
@pytest.mark.parametrize("ranks", [2, 4])
def test_stored_states_of_two_ranks_resume(name, ranks, corpus):
    """The second is from a release in which every rank packed the whole stream."""
    stored = json.loads((Path(__file__).parent / "formats" / f"loader-1-{name}.json").read_text())
    with warnings.catch_warnings(action="ignore"):
        group = resume(STORED, corpus, ranks, stored["states"])
        assert global_batches(list(map(iter, group)), 2) == stored["next"]


def STORED(root, size):
    return tokens(read(root, "one.jsonl").repeat().shuffle(8, seed=0)).pack(8).batch(size)
