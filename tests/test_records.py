import gzip
import random
import threading
import zlib
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

from bench.tfrecords import delimited, example, frame, varint, write
from pipeline import DataError, Dataset, Options, TFRecordDataset
from pipeline.io import FixedLenFeature, VarLenFeature, parse_single_example
from tests.helpers import assert_same, configured, is_native, pull, resumed, rows_of

RECORDS = [random.Random(size).randbytes(size) for size in (0, 1, 7, 300, 40_000, 9, 200_000, 2)]
PLAIN = b"".join(map(frame, RECORDS))


@pytest.mark.parametrize(
    "stored",
    [
        PLAIN,
        gzip.compress(PLAIN),
        zlib.compress(PLAIN),
        gzip.compress(PLAIN[:50_000]) + gzip.compress(PLAIN[50_000:]) + bytes(512),
    ],
    ids=["plain", "gzip", "zlib", "gzip members, padded"],
)
def test_compression_is_found_from_the_content(tmp_path, stored, cpu_variant):
    (tmp_path / "data").write_bytes(stored)
    assert list(TFRecordDataset(tmp_path / "data")) == RECORDS
    assert list(TFRecordDataset(tmp_path / "data", "GZIP")) == RECORDS


def test_the_frame_is_tensorflows():
    assert frame(b"abc").hex() == "0300000000000000b099490e6162636e57f121"


@pytest.mark.parametrize("length", [0x9C78, 0x088B1F])
def test_a_length_that_looks_like_a_compressed_header(tmp_path, length):
    assert list(TFRecordDataset(write(tmp_path / "data", [bytes(length)]))) == [bytes(length)]


def test_any_flipped_or_missing_byte_is_one_error_and_the_next_file_is_read(tmp_path):
    good = write(tmp_path / "good", [b"next"])
    whole = frame(b"first") + frame(b"second")
    first_size = len(frame(b"first"))
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for damaged in [flipped] + [whole[:at]] * (at not in (0, first_size)):
            (tmp_path / "bad").write_bytes(damaged)
            rows = rows_of(TFRecordDataset([tmp_path / "bad", good]))
            assert rows == [b"first"] * (at >= first_size) + ["DataError", b"next"]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (PLAIN[:-1], "ends inside the record.*record 7 of"),
        (PLAIN[:30] + b"\xff" + PLAIN[31:], "fails its checksum.*record 1 of"),
        (b"name,label\nalpha,1\n", "not a TFRecord file"),
        (gzip.compress(PLAIN)[:-4], "decompress.*truncated"),
    ],
    ids=["cut", "flipped", "csv", "cut gzip"],
)
def test_errors_name_the_file_and_record_after_shuffle_and_batch(tmp_path, stored, message):
    (tmp_path / "shard-3").write_bytes(stored)
    with pytest.raises(DataError, match=message + ".*shard-3"):
        list(TFRecordDataset(tmp_path / "shard-3").shuffle(4).batch(3))


def test_the_record_limit_is_adjustable(tmp_path):
    path = write(tmp_path / "data", [bytes(100)])
    with pytest.raises(DataError, match="100 bytes is over max_record_bytes=99"):
        list(TFRecordDataset(path, max_record_bytes=99))


# Enough of these in a row are read on several threads.
PHOTOS = [random.Random(n).randbytes(900 if n % 9 == 4 else 40_000 + 999 * n) for n in range(90)]


@pytest.mark.parametrize("damaged", [1, 2, 17, 33, 88, 89])
@pytest.mark.parametrize("place", [0, 9, 500, -1])
def test_damage_among_large_records_is_found_at_its_place(tmp_path, damaged, place, no_leaks):
    before, after = (b"".join(map(frame, part)) for part in (PHOTOS[:damaged], PHOTOS[damaged:]))
    at = place % len(frame(PHOTOS[damaged]))
    for rest in after[:at] + bytes([after[at] ^ 1]) + after[at + 1 :], after[: at + 1][:500]:
        (tmp_path / "data").write_bytes(before + rest)
        assert rows_of(TFRecordDataset(tmp_path / "data")) == [*PHOTOS[:damaged], "DataError"]


def test_records_may_change_from_large_to_small_and_back(tmp_path, no_leaks):
    records = [*PHOTOS * 4, *(b"%d" % number for number in range(700)), *PHOTOS]
    assert list(TFRecordDataset(write(tmp_path / "data", records))) == records


def test_large_records_keep_their_limit_and_resume_anywhere(tmp_path, no_leaks):
    path = write(tmp_path / "data", PHOTOS)
    limited = TFRecordDataset(path, max_record_bytes=len(PHOTOS[50]))
    assert rows_of(limited) == [*PHOTOS[:51], "DataError"]
    dataset = TFRecordDataset([path, path])
    with iter(dataset) as records:
        for done in range(7, 180, 7):
            assert pull(records, 7) == (PHOTOS * 2)[done - 7 : done]
            assert pull(resumed(dataset, records.state_dict())) == (PHOTOS * 2)[done:]


FEATURES = {
    "box": FixedLenFeature([2, 2], np.float32),
    "id": FixedLenFeature([], np.int64, default_value=-1),
    "name": FixedLenFeature([], bytes, default_value="none"),
    "tags": VarLenFeature(bytes),
    "counts": VarLenFeature(np.int64),
}


def parsed(records, features=FEATURES):
    dataset = Dataset.from_tensor_slices(records).map(lambda r: parse_single_example(r, features))
    assert is_native(dataset)
    return dataset


def test_examples_parse_with_defaults_natively_and_eagerly():
    box = [0.5, 1.0, 2.0, 3.0]
    records = [
        example(
            {"box": box, "id": [-(2**63)], "name": [b"a\0"], "tags": [b"x", b""], "other": [1]}
        ),
        example({"counts": [1, 2**63 - 1], "box": box}),
    ]
    square, none = np.float32(box).reshape(2, 2), np.empty(0, np.int64)
    expected = [
        {
            "box": square,
            "id": -(2**63),
            "name": b"a\0",
            "tags": np.array([b"x", b""], object),
            "counts": none,
        },
        {
            "box": square,
            "id": -1,
            "name": b"none",
            "tags": none.astype(object),
            "counts": [1, 2**63 - 1],
        },
    ]
    assert_same(parsed(records), expected)
    assert_same([parse_single_example(record, FEATURES) for record in records], expected)


def test_every_valid_encoding_of_an_example():
    unpacked = delimited(3, b"\x08" + varint(5) + b"\x08" + varint(-6))
    value_first = delimited(1, delimited(1, delimited(2, unpacked) + delimited(1, b"n")))
    records = [
        value_first,
        example({"n": [1, 2]}) + example({"n": [5, -6]}),
        b"\x10\x01" + value_first,
    ]
    assert_same(parsed(records, {"n": FixedLenFeature([2], np.int64)}), [{"n": [5, -6]}] * 3)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (example({"id": [1]}), "'box' is missing"),
        (example({"box": [1.0]}), "'box' has 1 values, but its shape takes 4"),
        (example({"box": [1, 2, 3, 4]}), "'box' holds int64, not float32"),
        (example({"box": [1.0] * 4, "id": []}), "'id' has 0 values"),
        (example({"box": [1.0] * 4})[:-1], "not a serialized Example"),
    ],
)
def test_a_bad_example_names_the_feature_and_record(tmp_path, record, message):
    dataset = TFRecordDataset(write(tmp_path / "data", [example({"box": [0.0] * 4}), record]))
    with pytest.raises(DataError, match=message + r".*record 1 of .*data"):
        list(dataset.map(lambda r: parse_single_example(r, FEATURES)).batch(2))


def test_mutated_examples_are_parsed_or_refused():
    generator = random.Random(0)
    whole = example({"box": [1.0] * 4, "id": [300], "tags": [b"ab", b"c"], "counts": [1, -2]})
    records = [
        bytes(b if generator.random() > 0.03 else generator.randrange(256) for b in whole)
        for _ in range(2000)
    ]
    outcomes = {
        type(row).__name__ if row != "DataError" else "refused" for row in rows_of(parsed(records))
    }
    assert outcomes == {"dict", "refused"}


@pytest.mark.parametrize("rarity", [3, 40])
@pytest.mark.parametrize("last", ["y", "a_name_that_is_longer_than_a_vector"])
def test_rows_of_a_table_parse_alike_in_any_chunk(last, rarity, cpu_variant):
    generator = random.Random(0)

    def row():
        number = generator.getrandbits(generator.randint(1, 64)) - generator.choice([0, 2**63])
        return {"n": [max(-(2**63), min(number, 2**63 - 1))], "weight": [0.25], last: [7]}

    def spoiled(values):
        whole, at = example(values), generator.randrange(45)
        return generator.choice(
            [
                whole[:at] + generator.randbytes(1) + whole[at + 1 :],
                whole[:at],
                whole + example({"n": [5]}),
                example(dict(reversed(values.items()))),
                example({**values, "other": [1]}),
                example({**values, "n": [1, 2]}),
                example({**values, "weight": [0.5, 0.5]}),
                example({"n": [1], "weight": [1.0]}),
            ]
        )

    rows = [row() for _ in range(3000)]
    records = [example(r) if generator.randrange(rarity) else spoiled(r) for r in rows]
    features = {name: FixedLenFeature([], np.int64, -1) for name in (last, "n")}
    dataset = parsed(records, {**features, "weight": FixedLenFeature([], np.float32)})
    found = rows_of(configured(dataset, chunk_rows=64))
    assert_same(found, rows_of(configured(dataset, chunk_rows=1)))
    intact = (at for at, values in enumerate(rows) if records[at] == example(values))
    assert all(found[at]["n"] == rows[at]["n"][0] and found[at][last] == 7 for at in intact)


def test_checksums_of_every_size(tmp_path, cpu_variant):
    records = [random.Random(size).randbytes(size) for size in range(420)]
    (tmp_path / "a").write_bytes(b"".join(map(frame, records)))
    assert list(TFRecordDataset(tmp_path / "a")) == records


@pytest.fixture
def gzipped(tmp_path):
    """Files and their records. The first takes long enough for the reader to start on others."""
    letters = np.random.default_rng(0).integers(97, 123, (440, 100_000), np.uint8)
    files = [list(map(bytes, rows)) for rows in np.split(letters, [220, *range(320, 440, 20)])]
    paths = [tmp_path / f"{number}.gz" for number in range(len(files))]
    for path, records in zip(paths, files):
        path.write_bytes(gzip.compress(b"".join(map(frame, records)), 1))
    return paths, files


def open_files(paths):
    return {path.resolve() for path in Path("/proc/self/fd").iterdir()} & set(paths)


def test_compressed_files_are_inflated_ahead_and_resume_anywhere(gzipped, no_leaks):
    paths, files = gzipped
    dataset, expected = TFRecordDataset(paths), list(chain(*files))
    with iter(dataset) as records:
        assert pull(records, 210) == expected[:210]
        assert len(open_files(paths)) > 1
        for done in (265, 320, 375):
            assert pull(records, 55) == expected[done - 55 : done]
            assert pull(resumed(dataset, records.state_dict())) == expected[done:]
    assert not open_files(paths)


@pytest.mark.parametrize("budget", [None, 1 << 20, 40 << 20])
def test_files_that_are_inflated_ahead_fail_in_their_turn(gzipped, budget, no_leaks):
    paths, _ = gzipped
    paths[4].write_bytes(paths[4].read_bytes()[:700_000])
    paths[5].write_bytes(gzip.decompress(paths[5].read_bytes()))
    paths[6].write_bytes(gzip.compress(b"not records, but long enough"))
    alone = [row for path in paths for row in rows_of(TFRecordDataset(path))]
    assert alone.count("DataError") == 2
    assert rows_of(TFRecordDataset(paths).with_options(Options(ram_budget=budget))) == alone


def test_a_file_that_is_replaced_before_its_turn_is_read_afresh(gzipped):
    paths, files = gzipped
    with iter(TFRecordDataset(paths).with_options(Options(optimize=False))) as records:
        pull(records, 210)
        assert paths[1] in open_files(paths)
        paths[7].replace(paths[1])
        assert pull(records, 30) == files[0][210:] + files[7]


def test_no_name_is_awaited_in_the_middle_of_a_compressed_file(gzipped):
    paths, files = gzipped
    is_consumed, waits = threading.Event(), []

    def names():
        yield str(paths[0])
        waits.append(is_consumed.wait(20))
        yield str(paths[1])

    with iter(TFRecordDataset(Dataset.from_generator(names).prefetch(1))) as records:
        assert pull(records, len(files[0])) == files[0]
        is_consumed.set()
        assert pull(records) == files[1] and waits == [True]
