import importlib
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from pipeline import Dataset
from tests.helpers import configured, pull, resumed, run_example, wait_until


def split_over(*shape):
    names = ("data", "model")[: len(shape)]
    return NamedSharding(Mesh(np.reshape(jax.devices(), shape), names), PartitionSpec(*names))


def pairs(count=24):
    return Dataset.range(count).map(lambda i: (np.full(4096, i, np.float32), i.astype(np.int32)))


@pytest.mark.parametrize("dtype", [None, jnp.bfloat16])
def test_arrays_are_over_the_pipelines_own_memory(addresses, dtype):
    batches = list(pairs().batch(8).as_jax(dtype=dtype))
    assert [leaf.unsafe_buffer_pointer() for batch in batches for leaf in batch] == addresses
    assert [x[:, 0].tolist() for x, _ in batches] == np.arange(24).reshape(3, 8).tolist()
    assert batches[0][0].dtype == (dtype or jnp.float32)


def test_each_device_has_its_rows_where_they_were_written(addresses):
    x, _ = next(iter(pairs().batch(8).as_jax(split_over(4))))
    shards = [shard.data for shard in x.addressable_shards]
    assert [shard[:, 0].tolist() for shard in shards] == [[0, 1], [2, 3], [4, 5], [6, 7]]
    starts = [shard.unsafe_buffer_pointer() - addresses[0] for shard in shards]
    assert starts == [row * 4096 * 4 for row in (0, 2, 4, 6)]


def test_a_model_trains_on_every_element_of_each_epoch_across_devices():
    @jax.jit
    def step(weight, x, y):
        return weight - 0.002 * jax.grad(lambda w: jnp.mean((w * x.mean(1) - 2 * y) ** 2))(weight)

    shardings = split_over(2, 2), NamedSharding(split_over(2, 2).mesh, PartitionSpec("data"))
    loader, weight, epochs = pairs().global_shuffle().batch(8).as_jax(shardings), 0.0, []
    for _ in range(3):
        epochs.append([])
        for x, y in loader:
            assert (x.sharding, y.sharding) == shardings
            weight = step(weight, x, y)
            epochs[-1] += y.tolist()
    assert all(sorted(epoch) == list(range(24)) for epoch in epochs)
    assert (len(loader), len(set(map(tuple, epochs)))) == (3, 3)
    assert weight == pytest.approx(2, abs=0.01)


def test_prefetch_to_device_takes_a_device():
    device = jax.devices()[2]
    batches = Dataset.from_generator(lambda: range(4)).batch(2).prefetch_to_device(device)
    assert [(x.tolist(), x.device) for x in batches] == [([0, 1], device), ([2, 3], device)]


def test_threads_may_share_an_iterator_that_places_ahead():
    elements = iter(Dataset.range(3000).as_jax())
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: list(map(int, elements)), range(4)))
    assert sorted(x for part in parts for x in part) == list(range(3000))


def test_placing_ahead_moves_neither_an_error_nor_a_state():
    table = np.arange(6)
    dataset = Dataset.from_tensor_slices([0, 1, 99, 3]).map(lambda i: table[i])
    dataset = configured(dataset, chunk_rows=1)  # or work this quick might be left to the consumer
    elements = iter(dataset.as_jax())
    next(elements)
    wait_until(lambda: elements._prefetched or elements._position.elements._is_ready)
    assert next(elements) == 1
    again = resumed(dataset.as_jax(), elements.state_dict())
    assert pull(elements) == pull(again) == ["IndexError", 3]


@pytest.mark.parametrize(
    ("loader", "error", "message"),
    [
        (
            lambda: Dataset.from_tensors({"s": "a"}).as_jax(),
            TypeError,
            r"\['s'\], which is strings",
        ),
        (lambda: Dataset.from_tensors((0, [2**40])).as_jax(), OverflowError, r"element\[1\] does"),
        (lambda: pairs(6).batch(4).as_jax(split_over(4)), ValueError, r"\[0\].*drop_remainder"),
        (lambda: pairs().as_jax("gpu"), TypeError, "must be a Sharding or a Device"),
    ],
)
def test_what_jax_cannot_take_is_named(loader, error, message):
    with pytest.raises(error, match=message):
        list(loader())


def test_the_example_learns(data):
    assert run_example("train_jax.py", data / "classification/sign_digits", "--epochs", "8") > 40


def test_worker_processes_survive_a_module_that_starts_jax(tmp_path, monkeypatch):
    (tmp_path / "starts_jax.py").write_text(
        "import jax.numpy as jnp\nTABLE = jnp.ones((300, 300))\n"
        "def scaled(i): return float((TABLE @ TABLE)[0, 0] * int(i))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    scaled = importlib.import_module("starts_jax").scaled
    assert list(Dataset.range(3).map(scaled, 2, executor="process")) == [0, 300, 600]
