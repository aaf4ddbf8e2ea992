"""What a pass holds besides its read-ahead: compiled functions' blocks, layouts and mixtures."""

import gc
import itertools
import os
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline import Dataset
from pipeline._io.fs import streams
from pipeline._runtime.iterators import blocks
from tests.helpers import as_python, assert_same, configured, natively, pull, resumed, run_script


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="it reads Linux's counters")
@pytest.mark.parametrize(
    "function",
    [
        "np.cumsum(np.arange(n)).max()",
        "np.sort(np.arange(n) % 7)[-1] if n % 2 else np.cumsum(np.arange(n))[-1]",
        "len(pipeline.io.read_file(paths[np.minimum(n // 9, 1)]))",
    ],
)
def test_a_run_of_large_rows_is_computed_a_few_at_a_time(function, tmp_path):
    (tmp_path / "small").write_bytes(b"x")
    (tmp_path / "large").write_bytes(bytes(8 << 20))
    script = f"""
        import re, sys, numpy as np, pipeline
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
        paths = np.array([path.encode() for path in sys.argv[1:]], object)
        sizes = np.full(9000, 4)
        sizes[8000:8064] = 1_000_000 + np.arange(64)
        function = lambda n: {function}
        dataset = pipeline.Dataset.from_tensor_slices(sizes).map(function)
        assert "Python" not in dataset.explain(), dataset.explain()
        before = peak()
        got = list(dataset.with_options(pipeline.Options(ram_budget=16 << 20, threads=1)))
        print(peak() - before)
        assert got == list(map(function, sizes))
    """
    code, out, err = run_script(script, tmp_path / "small", tmp_path / "large")
    assert (code, err) == (0, "")
    assert int(out) < 200  # the large rows together need at least 512 MB


def test_a_block_that_is_run_again_gives_each_row_once(no_leaks):
    def describe(size, word):
        if size < 9:
            return pipeline.strings.upper(word), pipeline.random.uniform()
        return pipeline.strings.lower(word), np.cumsum(np.arange(size))[-1] + 0.5

    sizes = np.full(3000, 4)
    sizes[2000:2040:2] = 900_000
    words = [b"Word %d" % number for number in range(len(sizes))]
    datasets = (Dataset.from_tensor_slices((sizes, words)).map(describe) for _ in range(2))
    together, singly = (configured(d, seed=0, chunk_rows=n) for d, n in zip(datasets, (3000, 1)))
    assert_same(natively(together), natively(singly))


class Key(str):
    """A key whose death can be seen."""


def test_the_keys_of_dicts_that_have_gone_are_not_kept():
    alive = weakref.WeakSet()

    def counts():
        for number in itertools.count():
            alive.add(key := Key(number))
            yield {key: number}

    with iter(Dataset.from_generator(counts).map(lambda row: sum(row.values()))) as totals:
        assert pull(totals, 9000) == list(range(9000))
        gc.collect()
        assert len(alive) < 3000


def test_dicts_with_keys_of_their_own_outlast_every_buffer(no_leaks, tmp_path):
    expected = [{f"key{number}": np.int64(number)} for number in range(2000)]
    pairs = Dataset.range(2000).map(as_python(lambda n: {f"key{n}": np.array([n])}))
    dataset = pairs.unbatch().prefetch(50).shuffle(500, seed=0)
    for stored in (dataset, dataset.cache(), dataset.cache(tmp_path / "rows")):
        for _ in range(2):
            gc.collect()
            assert sorted(stored, key=lambda row: min(row.values())) == expected
    pull(rows := iter(dataset), 900)
    assert_same(resumed(dataset, rows.state_dict()), list(rows))


def write_table(path, texts):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), path)
    elif path.suffix == ".csv":
        path.write_text("\n".join(["text", *texts]))
    else:
        path.write_text("".join(f'{{"text": "{text}"}}\n' for text in texts))


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_the_sources_of_a_mixture_share_the_budget(form, tmp_path, monkeypatch):
    texts = [f"row {number:0200}" for number in range(9000)]
    write_table(path := tmp_path / f"task.{form}", texts)
    table, sizes, real = getattr(pipeline, f"read_{form}")(path), [], blocks.Blocks

    def measuring(*arguments):
        def cut(*where):
            for block, *after in arguments[-1](*where):
                sizes.append(block.size)
                yield block, *after

        return real(*arguments[:-1], cut)

    monkeypatch.setattr(blocks, "Blocks", measuring)
    mixture = Dataset.choose_from_datasets([table] * 32, Dataset.range(32).repeat(600))
    got = [row["text"].decode() for row in configured(mixture, ram_budget=16 << 20)]
    assert got == [text for text in texts[:600] for _ in range(32)]
    assert 32 * max(sizes) < 8 << 20 < 32 * streams.PIECE_BYTES
