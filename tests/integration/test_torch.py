import io

import numpy as np
import pytest
import torch

from pipeline import Dataset
from tests.helpers import assert_same, run_example
from tests.photo_pipeline import photo_batches


def test_the_example_passes_80_percent_on_held_out_images(data):
    assert run_example("train_torch.py", data / "classification/sign_digits") > 80


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
def test_tensors_are_over_the_pipelines_own_memory(photo_folder, dtype, addresses):
    batches = list(photo_batches(photo_folder).as_torch(dtype=dtype))
    assert [leaf.data_ptr() for batch in batches for leaf in batch] == addresses


def test_they_equal_its_arrays(photo_folder):
    batches = list(photo_batches(photo_folder))
    loader = photo_batches(photo_folder).as_torch()
    assert len(loader) == len(batches)
    assert_same([(x.numpy(), y.numpy()) for x, y in loader], batches)


def test_structure_is_kept_and_strings_pass_through():
    (row,) = Dataset.from_tensors({"n": 3, "s": "text", "pair": (np.ones(2), None)}).as_torch()
    assert (row["n"].shape, row["s"], row["pair"][0].dtype, row["pair"][1]) == (
        (),
        b"text",
        torch.float64,
        None,
    )


def test_a_leaf_that_torch_cannot_hold_is_named():
    with pytest.raises(TypeError, match=r"element\['when'\], which is datetime64"):
        list(Dataset.from_tensors({"when": np.zeros(2, "M8[s]")}).as_torch())


def test_a_state_survives_a_weights_only_checkpoint(photo_folder):
    iterator = iter(photo_batches(photo_folder).as_torch())
    next(iterator)
    torch.save({"data": iterator.state_dict()}, file := io.BytesIO())
    resumed = iter(photo_batches(photo_folder).as_torch())
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True)["data"])
    assert_same([x.numpy() for x, _ in resumed], [x.numpy() for x, _ in iterator])


def test_a_torch_dataset_in_processes_gives_its_tensors_with_draws_of_their_own():
    class Noise(torch.utils.data.Dataset):
        def __len__(self):
            return 24

        def __getitem__(self, index):
            return torch.rand(200, 100).T, torch.full((3,), index, dtype=torch.bfloat16)

    items = Dataset.from_indexable(Noise(), 2, executor="process")
    first, second = list(items), list(items)
    assert [int(label[0]) for _, label in first] == list(range(24))
    assert first[0][1].dtype == torch.bfloat16
    assert len({float(x.sum()) for x, _ in first + second}) == 48
    batches = Dataset.from_indexable([x for x, _ in first], executor="process").batch(8)
    assert torch.equal(torch.cat(list(batches.as_torch())), torch.stack([x for x, _ in first]))
