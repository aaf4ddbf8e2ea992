"""`pipeline.torch.DataLoader` against torch's own."""

import copy
import inspect
import multiprocessing
import os
import pickle
import random
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils import data

from pipeline.torch import DataLoader
from tests.helpers import picture
from tests.integration import loader_cases as cases
from tests.integration.loader_cases import SIZE, Table, assert_same, is_native, plain

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
LOADERS = DataLoader, data.DataLoader


def train(loader):
    """Two epochs around one that is cut short. The loop draws too, as dropout would."""
    torch.manual_seed(0)
    seen = []
    for epoch, steps in enumerate((None, 1, None)):
        if hasattr(loader.sampler, "set_epoch"):
            loader.sampler.set_epoch(epoch)
        seen += [(batch, torch.rand(())) for batch in islice(loader, steps)]
    return [seen, torch.get_rng_state(), loader.generator and loader.generator.get_state()]


def combinations(count):
    draw = random.Random(0)
    samplings = draw.sample(list(cases.SAMPLING) * count, count)
    for dataset, sampling in zip(list(cases.DATASETS) * count, samplings):
        options = {"collate_fn": list} if draw.random() < 0.2 and sampling != "unbatched" else {}
        if draw.random() < 0.4:
            options |= {"num_workers": draw.choice([1, 2]), "prefetch_factor": draw.choice([1, 2])}
            options["persistent_workers"] = draw.random() < 0.7
        yield pytest.param(dataset, sampling, options, id=f"{dataset}-{sampling}-{len(options)}")


@pytest.mark.parametrize(
    ("name", "sampling", "options"), list(combinations(int(os.environ.get("LOADER_CASES", 65))))
)
def test_batches_and_generators_are_torchs(name, sampling, options):
    make, compiles = cases.DATASETS[name]
    ours, theirs = (kind(make(), **cases.SAMPLING[sampling](), **options) for kind in LOADERS)
    is_collated = sampling != "unbatched" and "collate_fn" not in options
    assert is_native(ours) == compiles or not is_collated, ours.explain()
    assert_same(train(ours), train(theirs))


@pytest.mark.parametrize("workers", [0, 2])
def test_an_iterable_dataset_sees_its_workers(workers):
    assert_same(*(train(kind(cases.Stream(), 4, num_workers=workers)) for kind in LOADERS))


def test_collate_fn_gets_the_samples_own_types():
    ours, theirs = (kind(Table(cases.ragged), 4, collate_fn=tuple) for kind in LOADERS)
    assert is_native(ours)
    assert_same(list(ours), list(theirs))


def test_types_added_to_default_collate_are_obeyed(monkeypatch):
    table = data._utils.collate.default_collate_fn_map
    monkeypatch.setitem(table, int, lambda batch, collate_fn_map: sum(batch))
    assert_same(*(list(kind(Table(plain), 4)) for kind in LOADERS))


def test_it_has_torchs_arguments_and_attributes():
    ours, theirs = (inspect.signature(kind).parameters.values() for kind in LOADERS)
    described = [[(p.name, p.kind, p.default) for p in each] for each in (ours, theirs)]
    assert described[0][:-2] == described[1]
    loader = DataLoader(Table(plain), 4)
    assert vars(loader).keys() >= vars(data.DataLoader(Table(plain), 4)).keys()
    assert len(loader) == len(iter(loader)) == 6
    assert isinstance(loader, data.DataLoader)
    with pytest.raises(ValueError, match="should not be set"):
        loader.batch_size = 2


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 0},
        {"num_workers": -1},
        {"shuffle": True, "sampler": [0]},
        {"batch_sampler": [[0]], "drop_last": True},
        {"persistent_workers": True},
        {"prefetch_factor": 2},
        {"timeout": 1},
        {"batch_sampler": [[]]},
        {"sampler": ["a"]},
        {"sampler": [2**70]},
    ],
)
def test_wrong_arguments_are_refused_as_torch_refuses_them(arguments):
    errors = []
    for kind in LOADERS:
        with pytest.raises((ValueError, AssertionError, IndexError, OverflowError)) as caught:
            list(kind(Table(plain), **arguments))
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


def test_our_own_arguments_are_checked():
    with pytest.raises(TypeError, match="compile must be"):
        DataLoader([1], compile="no")
    with pytest.raises(RuntimeError, match="there is no device"):
        DataLoader([1], device="cuda:99")


def fails_at_six(self, i):
    if i == 6:
        raise KeyError("six")
    return i


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("compiles", [True, False])
def test_an_error_names_its_sample_and_costs_one_batch(workers, compiles):
    loader = DataLoader(Table(fails_at_six), 4, num_workers=workers, compile=compiles)
    assert is_native(loader) == compiles
    batches = iter(loader)
    next(batches)
    with pytest.raises(KeyError, match="in sample 6 of Table"):
        next(batches)
    assert torch.cat(list(batches)).tolist() == list(range(8, SIZE))


def test_shapes_that_differ_raise_torchs_error():
    loader = DataLoader(Table(lambda self, i: self.rows[: i + 1]), 2)
    assert is_native(loader)
    with pytest.raises(RuntimeError, match=r"(?s)stack expects each tensor.*samples \[0, 1\]"):
        next(iter(loader))


@pytest.mark.parametrize("workers", [0, 1])
def test_changes_between_epochs_are_obeyed(workers, monkeypatch):
    dataset = Table(plain)
    ours, theirs = (kind(dataset, 8, num_workers=workers) for kind in LOADERS)
    for change in (
        lambda: None,
        lambda: setattr(dataset, "scale", 3),
        lambda: dataset.labels.reverse(),
        lambda: dataset.rows.fill(1),
        lambda: setattr(dataset, "item", cases.nested),
        lambda: monkeypatch.setattr(Table, "__getitem__", lambda self, i: -i),
    ):
        change()
        assert_same(list(ours), list(theirs))
        assert is_native(ours)


def test_without_workers_a_change_shows_in_the_next_batch():
    def run(kind):
        dataset, seen = Table(plain), []
        for step, batch in enumerate(kind(dataset, 4)):
            seen.append(batch)
            dataset.labels[-1] = step
            dataset.scale += step == 3
        return seen

    assert_same(*map(run, LOADERS))


def test_torch_takes_over_if_python_does_many_samples():
    dataset = Table(lambda self, i: 2**40 * (2**20 + i), 100)
    ours, theirs = (kind(dataset, 8, True, num_workers=1) for kind in LOADERS)
    assert_same(train(ours), train(theirs))
    assert "samples to Python" in ours.explain()


def noisy(self, i):
    return np.random.rand() + random.random()


def seed_worker(worker_id):
    np.random.seed(torch.initial_seed() % 2**32)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 2, "worker_init_fn": seed_worker},
    ],
)
def test_draws_are_fresh_and_follow_the_usual_seeding(options):
    def run(seed):
        for seed_with in (torch.manual_seed, np.random.seed, random.seed):
            seed_with(seed)
        loader = DataLoader(Table(noisy), 4, sampler=[0] * 10, **options)
        assert is_native(loader)
        return torch.cat([*loader, *loader]).tolist()

    assert run(0) == run(0)
    assert len({*run(0), *run(1)}) == 40


def test_worker_init_fn_runs_in_each_worker_with_torchs_seed(tmp_path):
    def note(worker_id):
        with (tmp_path / f"{worker_id}").open("a") as file:
            print(torch.initial_seed(), file=file)

    for kind in LOADERS:
        torch.manual_seed(0)
        loader = kind(Table(plain), 4, num_workers=2, worker_init_fn=note)
        list(loader)
        assert kind is data.DataLoader or is_native(loader)
    seeds = [(tmp_path / name).read_text().split() for name in "01"]
    assert all(ours == theirs for ours, theirs in seeds)


OFFSET = [0]


def set_scale(worker_id):
    data.get_worker_info().dataset.scale = worker_id


@pytest.mark.parametrize(
    ("item", "init"),
    [
        (plain, set_scale),
        (lambda self, i: i + OFFSET[0], lambda worker_id: OFFSET.insert(0, worker_id + 1)),
        (lambda self, i: data.get_worker_info() is None, None),
    ],
)
def test_what_differs_in_a_worker_runs_there(item, init):
    ours, theirs = (kind(Table(item), 4, num_workers=2, worker_init_fn=init) for kind in LOADERS)
    assert_same(list(ours), list(theirs))
    assert not is_native(ours)


@pytest.mark.parametrize("compiles", [True, False])
def test_device_takes_every_tensor(compiles):
    batch = next(iter(DataLoader(Table(cases.nested), 4, device="meta", compile=compiles)))
    assert batch["x"].is_meta
    assert all(tensor.is_meta for tensor in batch["numbers"])
    assert batch["name"][1] == "näme 1"


def test_another_default_device_leaves_the_batches_to_torch():
    loader = DataLoader(Table(plain), 4)
    assert is_native(loader)
    with torch.device("meta"):
        assert "default device" in loader.explain()


def test_pin_memory_warns_as_torch_does():
    if torch.accelerator.is_available():
        assert next(iter(DataLoader(Table(plain), 4, pin_memory=True)))[0].is_pinned()
        return
    with pytest.warns(UserWarning, match="no accelerator is found"):
        assert len(list(DataLoader(Table(plain), 4, pin_memory=True))) == 6


def test_batches_belong_to_the_caller():
    dataset = cases.tensors()
    for features, _ in DataLoader(dataset, 4):
        features.zero_()
    assert_same(dataset.tensors, cases.tensors().tensors)


def test_a_used_loader_can_be_copied():
    loader = DataLoader(Table(plain), 4)
    batches = list(loader)
    assert_same(list(pickle.loads(pickle.dumps(loader))), batches)
    assert_same(list(copy.deepcopy(loader)), batches)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_interrupt_loses_no_batch(workers):
    def item(self, i):
        if flags[i]:
            raise KeyboardInterrupt
        return i

    flags, seen = np.arange(2**21) == 6, []  # so large that the program reads it in place
    batches = iter(loader := DataLoader(Table(item), 4, num_workers=workers))
    assert is_native(loader)
    with pytest.raises(KeyboardInterrupt):
        seen.extend(batches)
    flags[6] = False
    assert torch.cat([*seen, *batches]).tolist() == list(range(SIZE))


@pytest.fixture
def pictures(tmp_path):
    """Python has to decode the one that is a BMP."""
    paths = [tmp_path / f"{number}.image" for number in range(SIZE)]
    for number, path in enumerate(paths):
        Image.fromarray(picture(8, 8, number)).save(path, "BMP" if number == 9 else "PNG")
    dataset = Table(lambda self, i: (np.array(Image.open(self.paths[i]).convert("RGB")), i))
    dataset.paths = paths
    return dataset


def beside_its_worker(batch):
    return data.default_collate(batch), data.get_worker_info().id


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"collate_fn": list},
        {"collate_fn": beside_its_worker},
        {"collate_fn": beside_its_worker, "persistent_workers": True},
        {"collate_fn": beside_its_worker, "worker_init_fn": seed_worker},
        {"collate_fn": beside_its_worker, "shuffle": False, "sampler": np.arange(SIZE)},
        {"collate_fn": lambda sample: np.flip(sample[0]).copy(), "batch_size": None},
    ],
)
def test_images_are_decoded_natively_beside_any_collate_fn(pictures, options):
    options = {"batch_size": 4, "shuffle": True, "num_workers": 2} | options
    ours, theirs = (kind(pictures, **options) for kind in LOADERS)
    assert_same(train(ours), train(theirs))
    assert is_native(ours)
    pictures.paths[0].unlink()
    with pytest.raises(FileNotFoundError, match="in sample 0 of Table"):
        list(ours)


def test_with_workers_collate_fn_leaves_the_loops_generator_alone(pictures):
    options = {"num_workers": 1, "collate_fn": lambda batch: float(torch.rand(()))}
    loaders = [kind(pictures, 4, **options) for kind in LOADERS]
    ours, theirs = map(train, loaders)
    assert is_native(loaders[0])
    assert_same(ours[1], theirs[1])
    assert len({drawn for drawn, _ in ours[0]}) == len(ours[0])


def cropped_at_random(self, i):
    return np.array(Image.open(self.paths[i]).convert("RGB"))[
        np.random.randint(8)
    ], np.random.rand()


def stacked_with_a_draw(batch):
    return *data.default_collate(batch), random.random()


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_that_collate_draw_what_the_main_process_would(pictures, context):
    pictures.item = cropped_at_random

    def epochs(**options):
        torch.manual_seed(0)
        loader = DataLoader(pictures, 4, num_workers=2, persistent_workers=True, **options)
        assert ("worker processes" in loader.explain()) == bool(options)
        return [batch[:2] for batch in (*loader, *loader)]

    in_workers = epochs(collate_fn=stacked_with_a_draw, multiprocessing_context=context)
    assert_same(list(map(list, in_workers)), epochs())


def test_workers_that_collate_resume_their_draws_and_its(pictures):
    pictures.item = cropped_at_random
    first, second = (
        DataLoader(pictures, 4, True, num_workers=2, collate_fn=stacked_with_a_draw) for _ in "ab"
    )
    batches = iter(first)
    next(batches)
    second.load_state_dict(first.state_dict())
    assert_same(list(second), list(batches))


def drawn_by(loader, epochs=3):
    return [drawn for _ in range(epochs) for batch in loader for drawn in batch[1].tolist()]


@pytest.mark.parametrize("collate_fn", [None, stacked_with_a_draw])
@pytest.mark.parametrize(
    "options",
    [{"sampler": torch.arange(SIZE)}, {"worker_init_fn": lambda _: OFFSET.insert(0, 7)}],
    ids=["tensor indices", "a worker changes it"],
)
def test_epochs_differ_when_persistent_workers_run_python(pictures, collate_fn, options):
    pictures.item = lambda self, i: cropped_at_random(self, i + 0 * OFFSET[0])
    settings = {"num_workers": 2, "persistent_workers": True, "collate_fn": collate_fn}
    loader = DataLoader(pictures, 4, **settings, **options)
    assert len(set(drawn_by(loader))) == 3 * SIZE
    assert not is_native(loader)


def test_collate_fns_draws_follow_worker_init_fn(pictures):
    def draws(rank):
        torch.manual_seed(0)
        settings = {
            "collate_fn": stacked_with_a_draw,
            "worker_init_fn": lambda _: random.seed(rank),
        }
        return [batch[2] for batch in DataLoader(pictures, 4, num_workers=2, **settings)]

    assert draws(0) == draws(0) and not set(draws(0)) & set(draws(1))


def test_collate_fn_may_change_the_dataset_and_keep_a_state(pictures):
    def collate(batch):
        pictures.scale += 1
        return data.default_collate(batch)

    def run(kind):
        pictures.scale = 0
        loader = kind(pictures, 4, num_workers=2, persistent_workers=True, collate_fn=collate)
        first = list(loader)
        pictures.scale = 99
        return [first, list(loader)]

    pictures.item = lambda self, i: (np.array(Image.open(self.paths[i]).convert("RGB")), self.scale)
    assert is_native(DataLoader(pictures, 4, num_workers=2, collate_fn=collate))
    assert_same(*map(run, LOADERS))


def test_a_collate_fn_that_only_regroups_starts_no_worker(pictures):
    loader = DataLoader(pictures, 4, num_workers=2, collate_fn=lambda batch: tuple(zip(*batch)))
    before = set(multiprocessing.active_children())
    for _ in loader:
        assert set(multiprocessing.active_children()) <= before


def test_a_long_list_of_paths_compiles(pictures):
    pictures.paths *= 500
    loader = DataLoader(pictures, 4)
    assert is_native(loader)
    assert_same(list(loader), list(data.DataLoader(pictures, 4)))
