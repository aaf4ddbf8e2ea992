"""A DataLoader's `state_dict` resumes exactly."""

import io
import json
from itertools import islice

import numpy as np
import pytest
import torch

from pipeline.torch import DataLoader
from tests.helpers import ROOT
from tests.integration import loader_cases as cases
from tests.integration.loader_cases import Table, assert_same, plain

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
WORKERS = {"num_workers": 2}
PERSISTENT = WORKERS | {"persistent_workers": True}


def noisy(self, i):
    return i, np.random.rand()


def epoch_of(loader, epoch):
    if hasattr(loader.sampler, "set_epoch"):
        loader.sampler.set_epoch(epoch)
    return loader


def check_resumes(make, stride=1):
    """From each step of the second epoch, and from its end, to the end of the third."""
    torch.manual_seed(0)
    loader, batches, saved = make(), [], []

    def save(epoch):
        generators = torch.get_rng_state(), np.random.get_state()
        saved.append((len(batches), epoch, json.dumps(loader.state_dict()), generators))

    list(loader)
    for batch in epoch_of(loader, 1):
        batches.append(batch)
        save(1)
    save(2)
    batches += epoch_of(loader, 2)
    for done, epoch, state, generators in saved[::-stride]:
        loader = make()
        loader.load_state_dict(json.loads(state))
        assert json.dumps(loader.state_dict()) == state
        torch.set_rng_state(generators[0])
        np.random.set_state(generators[1])
        rest = [batch for number in range(epoch, 3) for batch in epoch_of(loader, number)]
        assert_same(rest, batches[done:])


@pytest.mark.parametrize("options", [{}, WORKERS, PERSISTENT], ids=["alone", "new", "persistent"])
@pytest.mark.parametrize("name", ["dropping", "generator", "replacing", "distributed", "eager"])
def test_a_compiled_dataset_resumes_with_its_draws(name, options):
    check_resumes(lambda: DataLoader(Table(noisy), **cases.SAMPLING[name](), **options))


@pytest.mark.parametrize("options", [{}, PERSISTENT], ids=["alone", "persistent"])
def test_python_resumes(options):
    sampling = cases.SAMPLING["generator"]
    check_resumes(lambda: DataLoader(Table(cases.impure), **sampling(), **options), stride=2)


@pytest.mark.parametrize("options", [{}, WORKERS], ids=["alone", "workers"])
def test_an_iterable_dataset_resumes(options):
    check_resumes(lambda: DataLoader(cases.Stream(), 6, **options), stride=2)


def shuffled(item=plain, size=cases.SIZE, **options):
    return DataLoader(Table(item, size), 4, shuffle=True, **options)


def after(loader, steps):
    batches = iter(loader)
    list(islice(batches, steps))
    return loader.state_dict(), list(batches)


def test_the_epoch_needs_neither_the_same_seed_nor_the_same_workers():
    state, rest = after(shuffled(**WORKERS), 2)
    torch.save(state, file := io.BytesIO())
    loader = shuffled(compile=False)
    loader.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    iter(loader)  # as Lightning does, and never reads
    assert_same([next(batches := iter(loader))], rest[:1])
    again = shuffled()
    again.load_state_dict(loader.state_dict())
    assert_same([list(again), list(batches)], [rest[1:]] * 2)
    assert len(list(loader)) == 6


def test_a_sampler_that_cannot_repeat_its_order_is_refused():
    loader = DataLoader(Table(plain), batch_sampler=cases.Uneven())
    torch.manual_seed(0)
    for _ in islice(loader, 3):
        torch.rand(())
    loader.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="another order"):
        next(iter(loader))


def test_a_state_that_does_not_fit_is_refused():
    state, _ = after(shuffled(), 2)
    for wrong, message in [
        ({}, "not the state"),
        (state | {"version": 2}, "upgrade"),
        (state | {"seed": "1"}, "damaged"),
        (state | {"progress": state["progress"] | {"delivered": 9}}, "damaged"),
        (state | {"progress": state["progress"] | {"generators": ["AAAA"] * 3}}, "damaged"),
        (after(shuffled(generator=torch.Generator()), 1)[0], "other generators"),
        (after(shuffled(size=30), 1)[0], "30 samples in 8 batches"),
    ]:
        loader = shuffled()
        with pytest.raises(ValueError, match=message):
            loader.load_state_dict(wrong)
        assert len(list(loader)) == 6


def test_batches_out_of_order_have_no_state():
    loader = shuffled(compile=False, in_order=False, **WORKERS)
    next(iter(loader))
    with pytest.raises(RuntimeError, match="in_order=False"):
        loader.state_dict()


def test_a_state_of_version_1_resumes():
    stored = json.loads((ROOT / "tests/golden/dataloader_1.json").read_text())
    loader = shuffled(noisy, generator=torch.Generator(), **WORKERS)
    loader.load_state_dict(stored["state"])
    assert [[part.tolist() for part in batch] for batch in loader] == stored["rest"]
