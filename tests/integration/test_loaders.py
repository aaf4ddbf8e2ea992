"""What all the adapters share, through `as_torch`: shares, casts, epochs and checkpoints."""

import json
import pickle
import threading
from itertools import islice

import cloudpickle
import ml_dtypes
import numpy as np
import pytest
import torch

from pipeline import AUTOTUNE, Dataset, Options, random, read_csv
from pipeline._api.dataset import _dataset
from tests.helpers import ROOT, as_python, counting_python, run_script

RANKS, COUNT = 3, 20


def numbers():
    return Dataset.range(COUNT)


def stream():
    return Dataset.from_generator(lambda: range(COUNT))


def flat(loader):
    return [number for batch in loader for number in batch.flatten().tolist()]


def shares(build, **settings):
    return [list(build().as_torch(shard=(rank, RANKS), **settings)) for rank in range(RANKS)]


@pytest.mark.parametrize(
    "build",
    [
        lambda decode: numbers().global_shuffle(0).map(decode).batch(2),
        lambda decode: numbers().map(decode).global_shuffle(0).batch(2),
        lambda decode: numbers().shuffle(9, 0).map(decode, AUTOTUNE).batch(2).prefetch(2),
        lambda decode: numbers().map(decode).skip(1).batch(2).map(lambda x: x + 0),
        lambda decode: numbers().map(decode).cache().shuffle(9, 0).batch(2),
        lambda decode: numbers().map(decode).repeat().batch(2).take(3),
        lambda decode: stream().map(decode).shuffle(9, 0).padded_batch(2),
        lambda decode: stream().filter(lambda x: x != 3).map(decode).batch(2),
        lambda decode: stream().map(decode),
    ],
)
def test_ranks_get_equal_shares_and_decode_only_their_own(build):
    decoded = []
    parts = shares(lambda: build(lambda x: decoded.append(int(x)) or x))
    seen = [number for part in parts for number in flat(part)]
    assert len({len(part) for part in parts}) == 1
    assert len(set(seen)) == len(seen) == 18
    assert sorted(decoded) == sorted(seen)


def test_the_ranks_batches_together_are_the_global_batch():
    def build(size):
        return numbers().shuffle(COUNT, 0).map(lambda x: 100 * x + x).batch(size, True)

    steps = zip(*shares(lambda: build(2)))
    assert [torch.stack(step, 1).flatten().tolist() for step in steps] == [
        batch.tolist() for batch in build(2 * RANKS)
    ]


def test_an_earlier_batch_or_window_keeps_its_neighbours():
    for part in shares(lambda: numbers().batch(2).map(lambda x: x * 1).batch(2)):
        assert all(second == first + 1 for batch in part for first, second in batch.tolist())


def test_take_and_skip_of_batches_split_the_data_as_in_one_process():
    batches = numbers().map(abs).batch(2)
    with pytest.warns(UserWarning, match="comes after the batches are made"):
        parts = [shares(lambda cut=cut: cut(3)) for cut in (batches.take, batches.skip)]
    assert [sorted(n for share in part for n in flat(share)) for part in parts] == [
        [*range(6)],
        [*range(6, 18)],
    ]


def test_a_share_of_an_unseeded_shuffle_raises_where_ranks_cannot_agree():
    with pytest.raises(ValueError, match="shards would overlap; give it seed="):
        flat(numbers().shuffle(9).batch(2).as_torch(shard=(0, 2)))


def test_shares_in_one_process_divide_every_epoch():
    rows = numbers().global_shuffle(seed=0).batch(5)
    loaders = [rows.as_torch(shard=(index, 2)) for index in range(2)]
    epochs = [flat(loaders[0]) + flat(loaders[1]) for _ in range(2)]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == list(range(COUNT))


@pytest.mark.parametrize("rows", [numbers, stream, lambda: numbers().global_shuffle(seed=0)])
def test_evaluation_drops_no_row_and_gives_every_rank_as_many(rows):
    with torch.no_grad():
        shares = [flat(rows().batch(4).as_torch(shard=(rank, RANKS))) for rank in range(RANKS)]
    assert [len(share) for share in shares] == [7] * RANKS
    assert {number for share in shares for number in share} == set(range(COUNT))


@pytest.mark.parametrize(
    "batched",
    [
        lambda rows: rows.pack(16).batch(2),
        lambda rows: rows.filter(lambda ids: len(ids) > 1).padded_batch(2),
        lambda rows: rows.bucket_by_sequence_length(len, [4], [2, 2]),
        lambda rows: rows.ignore_errors().shuffle(4, seed=0).padded_batch(2).prefetch(1),
    ],
)
@pytest.mark.filterwarnings("ignore:.*move repeat")
def test_take_of_endless_batches_counts_each_ranks_steps(batched):
    steps = batched(numbers().map(lambda n: np.ones(1 + n % 7, int)).repeat()).take(24)
    assert [len(list(steps.as_torch(shard=(rank, 8)))) for rank in (0, 7)] == [24, 24]


def test_a_state_between_epochs_has_the_epoch_that_was_set():
    saving, loader = (numbers().global_shuffle().batch(4).as_torch() for _ in range(2))
    flat(saving), saving.set_epoch(5)
    loader.load_state_dict(saving.state_dict())
    assert flat(loader) == flat(saving)


def test_work_before_a_filter_is_repeated_with_a_warning_unless_steps_cannot_differ():
    decoded = []
    kept = stream().map(lambda x: decoded.append(x) or x).filter(lambda x: x % 3 != 1)
    with pytest.warns(UserWarning, match="every rank runs map.*after filter"):
        assert [len(part) for part in shares(lambda: kept.batch(2))] == [2, 2, 2]
    decoded.clear()
    assert (
        flat(kept.repeat().batch(2).take(2).as_torch(shard=(2, RANKS))) == decoded == [2, 5, 8, 11]
    )


@pytest.mark.parametrize("source", [numbers, stream])
def test_padding_marks_the_rows_that_are_repeats(source):
    parts = shares(lambda: source().batch(4).map(lambda x: -x).cache(), remainder="pad")
    assert [[len(x) for x, _ in part] for part in parts] == [[4, 3]] * RANKS
    assert sorted(flat(-x[valid] for part in parts for x, valid in part)) == list(range(COUNT))
    with pytest.raises(ValueError, match=r"cannot mark the rows that come out of take\(2\)"):
        iter(source().batch(4).take(2).as_torch(remainder="pad"))
    ((x, valid),) = source().batch(COUNT).as_torch(remainder="pad")
    assert (x.tolist(), valid.all()) == (list(range(COUNT)), True)


def test_a_ranks_cache_outlasts_an_adapter_that_is_made_for_each_epoch():
    decoded = []
    dataset = numbers().map(lambda x: decoded.append(x) or x).cache()
    assert [flat(dataset.batch(2).as_torch(shard=(0, 2))) for _ in range(2)] == [decoded] * 2
    assert flat(dataset.as_torch()) == list(range(COUNT))


def test_adapters_count_their_own_epochs():
    plain, dataset = (numbers().global_shuffle(0).batch(4) for _ in range(2))
    expected = [flat(plain) for _ in range(3)]
    next(iter(dataset))
    loader = dataset.as_torch()
    iter(loader)
    assert [flat(loader), flat(dataset.as_torch()), flat(loader)] == expected
    loader.sampler.set_epoch(1)
    assert flat(pickle.loads(pickle.dumps(loader))) == flat(loader) == expected[1]


@pytest.mark.parametrize("wrap", [lambda f: f, as_python], ids=["native", "after Python"])
def test_bfloat16_has_the_bits_that_torch_and_ml_dtypes_give(wrap, cpu_variant):
    ties = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | np.uint32(
        [0, 0x7FFF, 0x8000, 0x8001]
    )
    values = ties.view(np.float32).reshape(4, -1)
    (x,) = (
        Dataset.from_tensor_slices(values)
        .map(wrap(lambda x: x))
        .batch(4)
        .as_torch(dtype="bfloat16")
    )
    numeric = ~np.isnan(values)
    assert torch.equal(x.isnan(), torch.from_numpy(~numeric))
    assert torch.equal(
        x[numeric].view(torch.int16), torch.tensor(values[numeric]).bfloat16().view(torch.int16)
    )
    assert np.array_equal(
        x[numeric].view(torch.int16), values[numeric].astype(ml_dtypes.bfloat16).view(np.int16)
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, np.float32, "float64"])
def test_only_floating_leaves_are_cast_and_without_python(dtype):
    rows = Dataset.range(4).map(
        lambda i: {"x": np.ones(3) * i, "y": i / 2, "n": i.astype("u2"), "s": "a"}
    )
    loader = rows.batch(4).prefetch(2).as_torch(dtype=dtype)
    with counting_python() as calls:
        (batch,) = loader
    wanted = dtype if isinstance(dtype, torch.dtype) else getattr(torch, np.dtype(dtype).name)
    assert [batch[key].dtype for key in "xyn"] == [wanted, wanted, torch.uint16]
    assert (batch["y"].tolist(), batch["s"].tolist(), calls) == ([0, 0.5, 1, 1.5], [b"a"] * 4, [])
    assert (
        "writes into the batch" in _dataset(loader._current_plan().node).explain().splitlines()[2]
    )


def test_tensors_that_python_gives_are_cast_batched_or_not():
    items = Dataset.from_indexable([(torch.ones(2), object())] * 2)
    for dataset in (items, items.batch(2)):
        assert next(iter(dataset.as_torch(dtype=torch.bfloat16)))[0].dtype == torch.bfloat16


def resumable(source, rank=0):
    return source().shuffle(7, 3).map(lambda x: x + 0).batch(2).as_torch(shard=(rank, 2))


@pytest.mark.parametrize(
    "source", [numbers, stream, lambda: numbers().filter(lambda x: x > 1).map(abs)]
)
@pytest.mark.parametrize("rank", [0, 1])
def test_any_rank_resumes_from_a_loaders_state_at_any_step(source, rank):
    unbroken = resumable(source, rank)
    first, second = flat(unbroken), flat(unbroken)
    saving = resumable(source)
    states = [saving.state_dict(), *(saving.state_dict() for _ in saving), saving.state_dict()]
    for step, state in enumerate(states):
        loader = resumable(source, rank)
        loader.load_state_dict(json.loads(json.dumps(state)))
        expected = [first[2 * step :], second] if state is not states[-1] else [second]
        assert [flat(loader) for _ in expected] == expected
    assert flat(saving) and states[-1] != saving.state_dict()


@pytest.mark.parametrize("remainder", ["drop", "keep", "pad"])
@pytest.mark.parametrize(("then", "now"), [(4, 2), (1, 3), (2, 1)])
def test_another_number_of_ranks_goes_on_with_the_same_global_batches(then, now, remainder):
    def loaders(ranks):
        return [
            Dataset.range(60)
            .global_shuffle(0)
            .map(lambda x: x + random.uniform())
            .batch(12 // ranks)
            .with_options(Options(seed=1))
            .as_torch(shard=(rank, ranks), remainder=remainder)
            for rank in range(ranks)
        ]

    def epoch(loaders):
        steps = zip(*loaders)
        return [sorted(flat(x[0] if remainder == "pad" else x for x in step)) for step in steps]

    unbroken, saving, resumed = loaders(then), loaders(then)[0], loaders(now)
    list(islice(saving, 2))
    for loader in resumed:
        loader.load_state_dict(saving.state_dict())
    assert [epoch(resumed), epoch(resumed)] == [epoch(unbroken)[2:], epoch(unbroken)]


def test_ranks_that_seed_numpy_alike_draw_apart_and_resume_on_another_number():
    def loader(rank, ranks, seed):
        generator = np.random.default_rng(seed)
        rows = Dataset.range(24).global_shuffle(0).map(lambda x: generator.random())
        return rows.batch(12 // ranks).as_torch(shard=(rank, ranks))

    def epoch(loaders):
        return [sorted(flat(step)) for step in zip(*loaders)]

    unbroken, saving = [loader(rank, 2, 0) for rank in range(2)], loader(0, 2, 0)
    first, second = epoch(unbroken), epoch(unbroken)
    assert len(np.unique([first, second])) == 48
    next(iter(saving))
    resumed = [loader(rank, 3, 9) for rank in range(3)]
    for each in resumed:
        each.load_state_dict(saving.state_dict())
    assert [epoch(resumed), epoch(resumed)] == [first[1:], second]


def test_a_stream_resumes_on_another_number_of_ranks():
    ranks = [stream().batch(2).as_torch(shard=(rank, 2), remainder="keep") for rank in range(2)]
    before = [number for loader in ranks for number in flat(islice(loader, 3))]
    (one := stream().batch(4).as_torch(remainder="keep")).load_state_dict(
        [loader.state_dict() for loader in ranks]
    )
    assert sorted(before) + flat(one) == list(range(COUNT))


def test_another_ranks_state_replays_no_step_of_endless_data():
    decoded = []
    dataset = numbers().global_shuffle(0).map(lambda x: decoded.append(x) or x).repeat().batch(2)
    saving, unbroken = (
        pickle.loads(cloudpickle.dumps(dataset)).as_torch(shard=(rank, RANKS)) for rank in (0, 2)
    )
    list(islice(saving, 25))
    (loader := dataset.as_torch(shard=(2, RANKS))).load_state_dict(saving.state_dict())
    assert flat(islice(loader, 3)) == flat(islice(unbroken, 25, 28)) == decoded


def test_a_rank_with_files_of_its_own_loads_another_ranks_state(tmp_path):
    for file in range(3):
        (tmp_path / f"{file}.csv").write_text("n\n" + f"{file}\n{file + 10}\n{file + 20}\n")
    saving, loader = (read_csv(tmp_path, shard=(rank, 2)).batch(2).as_torch() for rank in (0, 1))
    next(iter(saving))
    loader.load_state_dict(saving.state_dict())
    assert [batch["n"].tolist() for batch in loader] == [[21]]


def test_a_state_can_follow_a_break_which_stops_the_threads():
    threads = set(threading.enumerate())
    saving, loader = (stream().prefetch(2).batch(3).as_torch() for _ in range(2))
    for _ in saving:
        break
    assert set(threading.enumerate()) <= threads
    loader.load_state_dict(saving.state_dict())
    iter(loader)
    assert [flat(loader), flat(loader)] == [list(range(3, COUNT)), list(range(COUNT))]


def test_a_live_loader_and_a_live_profile_let_the_program_exit_in_silence():
    assert run_script("""
        import time, pipeline
        rows = pipeline.Dataset.counter().map(lambda x: time.sleep(0.01) or x, pipeline.AUTOTUNE)
        pipeline.profile().__enter__()
        batches = iter(rows.batch(50).as_torch())
        next(batches), next(batches)
    """) == (0, "", "")


def test_the_first_version_of_a_loaders_state_loads():
    loader = numbers().global_shuffle().batch(4).as_torch()
    loader.load_state_dict(json.loads((ROOT / "tests/formats/loader-1.json").read_text()))
    assert flat(loader) == flat(numbers().global_shuffle(5).batch(4))[8:]


def test_any_device_is_accepted():
    assert next(iter(numbers().batch(2).as_torch("meta"))).is_meta


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"device": "cuda:99"}, RuntimeError, "there is no device 'cuda:99'"),
        ({"device": "xla"}, RuntimeError, "there is no device 'xla'"),
        ({"device": "gpu"}, RuntimeError, "there is no device 'gpu'"),
        ({"dtype": torch.int8}, ValueError, "dtype must be one of .*got torch.int8"),
        ({"shard": 2}, TypeError, r"False or \(index, count\), got 2"),
        ({"shard": (2, 2)}, ValueError, "index must be at most 1, got 2"),
        ({"remainder": "wrap"}, ValueError, "got 'wrap'"),
    ],
)
def test_a_wrong_argument_is_quoted(settings, error, message):
    with pytest.raises(error, match=message):
        numbers().as_torch(**settings)


def test_a_missing_framework_is_named_and_none_is_imported_unasked():
    code, out, err = run_script("""
        import sys, pipeline
        pipeline.Dataset.range(1).as_keras()
        assert not {"torch", "jax", "keras", "tensorflow"} & set(sys.modules)
        sys.modules.update(torch=None, jax=None)
        for adapter in (pipeline.Dataset.as_torch, pipeline.Dataset.as_jax):
            try:
                adapter(pipeline.Dataset.range(1))
            except ImportError as error:
                print(error)
    """)
    assert (code, err) == (0, "")
    assert out == "as_torch needs torch: pip install torch\nas_jax needs jax: pip install jax\n"
