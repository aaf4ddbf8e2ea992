"""What holds for all readers alike."""

import pickle
import shutil
from functools import partial

import pytest

import pipeline
from pipeline._io.formats import text_blocks
from pipeline._plan.rewrites.sharding import lengths_of_own_shards, own_shards
from tests.every_reader import READERS, write_files
from tests.helpers import (
    assert_same,
    configured,
    in_any_order,
    is_native,
    pull,
    resumed,
    rows_of,
    run_script,
)

every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("readers"))


@every_reader
def test_it_is_native_leaks_nothing_and_can_be_pickled(read, files, no_leaks):
    dataset = read(files)
    assert is_native(dataset)
    rows = list(dataset)
    assert len(rows) >= 6
    assert dataset.cardinality() in (len(rows), pipeline.UNKNOWN_CARDINALITY)
    assert_same(pull(iter(dataset), 2), rows[:2])
    assert_same(pickle.loads(pickle.dumps(dataset)).repeat(2), rows * 2)


@every_reader
def test_shards_add_up_to_the_whole_and_adapters_see_them(read, files):
    shares = [read(files, shard=(index, 2)) for index in range(2)]
    assert in_any_order(row for share in shares for row in share) == in_any_order(read(files))
    assert own_shards(shares[0].batch(2)._traced_node)
    assert lengths_of_own_shards(shares[1]._traced_node) == tuple(s.cardinality() for s in shares)


@every_reader
@pytest.mark.parametrize("block_bytes", [1, 1 << 20])
def test_it_resumes_anywhere_after_the_data_has_moved(
    read, block_bytes, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", block_bytes)
    expected, saving = rows_of(read(files)), iter(configured(read(files), chunk_rows=1))
    moved = read(shutil.copytree(files, tmp_path / "moved"))
    for position in range(len(expected) + 1):
        assert_same(resumed(moved, saving.state_dict()), expected[position:])
        pull(saving, 1)


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "tar"])
def test_files_can_be_shuffled_for_each_epoch(name, files):
    pipeline.random.set_seed(0)
    dataset = READERS[name](files, shuffle_files=True)
    epochs = [list(dataset) for _ in range(6)]
    assert len({repr(epoch) for epoch in epochs}) > 1
    assert all(in_any_order(epoch) == in_any_order(READERS[name](files)) for epoch in epochs)


@every_reader
def test_a_profile_counts_its_rows(read, files):
    with pipeline.profile() as profile:
        count = len(list(dataset := read(files)))
    assert dataset._traced_node.label[:10] in str(profile) and count


@pytest.mark.parametrize("reads", [None, 2])
def test_a_file_cache_notices_a_readers_settings(reads, files, tmp_path):
    read = partial(pipeline.read_csv, files, ["id"], num_parallel_reads=reads)
    list(read().cache(tmp_path / "cache"))
    with pytest.warns(UserWarning, match="rebuilt"):
        rows = list(read(dtypes={"id": str}).cache(tmp_path / "cache"))
    assert rows[0] == {"id": b"0"}


def test_extras_are_imported_only_when_used_and_a_missing_one_is_named(files):
    script = """
        import sys, pipeline
        print(sorted({"pyarrow", "fsspec", "asyncio"} & set(sys.modules)))
        sys.modules.update(pyarrow=None, fsspec=None)
        for use in (
            lambda: pipeline.read_csv(sys.argv[1]),
            lambda: list(pipeline.TextLineDataset(sys.argv[1] + "/2.csv")),
            lambda: pipeline.strings.regex_replace("a", "a", ""),
            lambda: pipeline.read_tar("s3://bucket/key"),
        ):
            try:
                use()
            except ModuleNotFoundError as error:
                print(str(error).rpartition(": ")[2])
    """
    expected = "[]\n" + "pip install pyarrow\n" * 3 + "pip install fsspec\n"
    assert run_script(script, str(files)) == (0, expected, "")


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "lines"])
def test_exit_is_silent_while_it_reads(name, files):
    script = """
        import sys
        from tests.every_reader import READERS
        rows = iter(READERS[sys.argv[2]](sys.argv[1]).repeat().prefetch(999))
        next(rows)
    """
    assert run_script(script, str(files), name) == (0, "", "")


@pytest.mark.parametrize("shard", [None, (0, 2)])
@pytest.mark.parametrize("name", ["tuples", "csv", "jsonl", "parquet", "tar"])
def test_files_can_be_read_in_parallel(name, shard, files, no_leaks):
    plain = READERS[name](files, shard=shard)
    dataset = READERS[name](files, shard=shard, num_parallel_reads=3)
    assert is_native(dataset)
    assert (dataset.element_spec, dataset.cardinality()) == (
        plain.element_spec,
        plain.cardinality(),
    )
    rows, in_order = list(dataset), list(plain)
    assert in_any_order(rows) == in_any_order(in_order)
    assert shard or rows == in_order[::3] + in_order[1::3] + in_order[2::3]
    pull(iterator := iter(pickle.loads(pickle.dumps(dataset))), 2)
    assert_same(resumed(dataset, iterator.state_dict()), rows[2:])
