"""Functions that use torch's tensors compile, and give what torch gives."""

import numpy as np
import pytest
import torch

from pipeline import Dataset
from tests.helpers import assert_same, counting_python, is_native, natively, resumed, rows_of

RNG = np.random.default_rng(0)
FLOATS = torch.from_numpy(RNG.normal(size=(6, 3, 4, 5)).astype(np.float32))
BYTES = torch.from_numpy(RNG.integers(1, 256, (6, 3, 4, 5), np.uint8))
LABELS = torch.tensor([2, 0, 1, 1, 2, 0])
NAMES = ["a", "b", "c"]


def writes_through_views(i):
    x = FLOATS[i].clone()
    plane, array = x[1], x.numpy()
    plane[1:, ::2] = 3
    x[0] += 1
    x[2].mul_(2).sub_(x.amax(0))
    x[x < 0] = 0.5
    array[0, 0] = 7
    return x


def joins_and_loops(i):
    x = FLOATS[i]
    for k in range(8):
        if x[0, 0, k % 5] > 0:
            x = x.flip(-1) * 2
    for _ in range(int(LABELS[i])):
        x = x + 1
    return x


def reflects(i):
    x = FLOATS[i]
    facts = [isinstance(x, torch.Tensor), torch.is_tensor(x), type(x) is torch.Tensor]
    facts += [isinstance(x.shape, torch.Size), x.shape == (3, 4, 5), x.dtype == torch.float32]
    return torch.tensor([*facts, hasattr(x, "mode"), hasattr(x, "width"), len(x) == 3])


EXACT = [
    lambda i: BYTES[i].clone().to(dtype=torch.float32, memory_format=torch.contiguous_format),
    lambda i: torch.from_numpy(np.full(FLOATS[i].shape, i) + np.zeros(shape=BYTES[i].shape)),
    writes_through_views,
    joins_and_loops,
    reflects,
    lambda i: FLOATS[i],
    lambda i: LABELS[i],
    lambda i: FLOATS[LABELS[i], -1, None, 1:3],
    lambda i: FLOATS[i, :, [0, 2]],
    lambda i: FLOATS[i][0, :, LABELS],
    lambda i: FLOATS[i][FLOATS[i] > 0],
    lambda i: torch.tensor(len(NAMES[LABELS[i]])),
    lambda i: torch.tensor([int(i), 2.5]),
    lambda i: torch.tensor([i, 1]),
    lambda i: torch.tensor(i * 0.1),
    lambda i: torch.as_tensor(np.arange(3) * i, dtype=torch.float32),
    lambda i: torch.LongTensor([i, 3]),
    lambda i: torch.Tensor(np.ones(3) * i),
    lambda i: BYTES[i] / 255,
    lambda i: BYTES[i].float().div(255).sub_(0.45).div_(0.225),
    lambda i: BYTES[i] * 2 + 100,
    lambda i: BYTES[i] * 0.3 - LABELS[i],
    lambda i: BYTES[i] + LABELS[i],
    lambda i: BYTES[i] + LABELS[:5],
    lambda i: BYTES[i] // 7 % 5 & 3,
    lambda i: FLOATS[i] * torch.tensor(0.1, dtype=torch.float64),
    lambda i: FLOATS[i] * LABELS[:5],
    lambda i: 3 / FLOATS[i] + float(i) * FLOATS[i] - np.float64(0.1) * FLOATS[i],
    lambda i: (1 - FLOATS[i]) ** 3,
    lambda i: FLOATS[i].add(FLOATS[0], alpha=0.3),
    lambda i: FLOATS[i].mul(9).round().clamp(-4, 4.5).to(torch.int8).abs(),
    lambda i: torch.where(FLOATS[i] > 0, BYTES[i], 0.5),
    lambda i: FLOATS[i].masked_fill(~(BYTES[i] >= 99), -1),
    lambda i: FLOATS[i].permute(1, 2, 0).contiguous().view(-1, 3).T,
    lambda i: FLOATS[i].flatten(1).unsqueeze(0).expand(2, -1, -1).transpose(0, 2),
    lambda i: FLOATS[i, :1].squeeze(0).repeat(2, 1, 2).roll(int(i), -1).rot90(1, (1, 2)),
    lambda i: torch.cat([FLOATS[i], BYTES[i]], -1),
    lambda i: torch.stack(FLOATS[i].unbind(1)[::-1], dim=2),
    lambda i: torch.zeros(FLOATS.shape[-2:]) + torch.full((i + 1, 1, 1), 2),
    lambda i: torch.ones_like(BYTES[i]).cumsum(1).tril(),
    lambda i: torch.arange(i + 1) + torch.linspace(0, 1, 3)[1],
    lambda i: BYTES[i].sum((1, 2)) + BYTES[i].any(),
    lambda i: FLOATS[i].max(1).values + FLOATS[i].min(dim=1)[1] + FLOATS[i].argmax(),
    lambda i: (BYTES[i] > 128).nonzero(),
    lambda i: torch.from_numpy(np.asarray(FLOATS[i]) * FLOATS[i].sum().gt(0).item()),
]
WITHIN_ROUNDING = [
    lambda i: torch.addcmul(FLOATS[i], FLOATS[0], FLOATS[i, 1], value=0.3),
    lambda i: FLOATS[i].clone().addcdiv_(FLOATS[0], FLOATS[i].abs() + 1),
    lambda i: (FLOATS[i] - FLOATS[i].mean()) / FLOATS[i].std((1, 2), keepdim=True),
    lambda i: FLOATS[i].exp().log1p().sigmoid().pow(1.7).softmax(-1),
    lambda i: FLOATS[i] @ FLOATS[0, 0].T + BYTES[i, ..., :4].sqrt(),
]


def rows_for(function):
    ours = natively(Dataset.range(6).map(lambda i: function(i).numpy()))
    return ours, [function(i).numpy()[()] for i in np.arange(6)]


@pytest.mark.parametrize("function", EXACT)
def test_an_operation_gives_torchs_bits(function):
    assert_same(*rows_for(function))


@pytest.mark.parametrize("function", WITHIN_ROUNDING)
def test_an_operation_is_within_rounding(function):
    for ours, theirs in zip(*rows_for(function)):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda i: BYTES[i].clone().div_(2),
        lambda i: BYTES[i] // (i - 3),
        lambda i: BYTES[i].mean(),
        lambda i: FLOATS[i][::-1],
        lambda i: FLOATS[i].permute(2, 1, 0).view(-1),
        lambda i: torch.from_numpy(FLOATS[i].numpy()[::-1]),
        lambda i: torch.full((2,), i * 100, dtype=torch.uint8),
        lambda i: LABELS[i + 3],
    ],
)
def test_what_torch_refuses_is_raised(function):
    with pytest.raises((RuntimeError, ValueError, IndexError)) as theirs:
        function(np.int64(3))
    with pytest.raises(theirs.type):
        list(Dataset.range(3, 4).map(lambda i: function(i).numpy()))


def test_a_map_that_returns_tensors_is_native_and_gives_tensors():
    dataset = Dataset.range(6).map(lambda i: {"x": FLOATS[i] * 2, "y": LABELS[i], "i": i})
    with counting_python() as calls:
        (batch,) = dataset.batch(6)
    assert calls == []
    assert torch.equal(batch["x"], FLOATS * 2) and torch.equal(batch["y"], LABELS)
    assert type(batch["i"]) is np.ndarray


class Noisy(torch.utils.data.Dataset):
    scale = 1

    def __len__(self):
        return len(LABELS)

    def __getitem__(self, i):
        # In the last row this int is too large for native code.
        return FLOATS[i] * self.scale + torch.rand(1), (i // 5 * 2**40) ** 2 > 0


def test_from_indexable_compiles_a_torch_dataset():
    items = Noisy()
    dataset = Dataset.from_indexable(items)
    assert dataset.explain().split()[1] == "native"
    for items.scale in (1, 100):
        torch.manual_seed(0)
        with counting_python() as calls:
            noise = torch.stack([x for x, _ in dataset]) - FLOATS * items.scale
        assert ((noise > -1e-4) & (noise < 1)).all() and len(noise.mean((1, 2, 3)).unique()) == 6
        assert len(calls) <= 1


def test_from_indexable_sees_a_change_between_repeats():
    items = Noisy()
    rows = iter(Dataset.from_indexable(items).repeat())
    for items.scale in (1, 100, 1):
        for expected in FLOATS * items.scale:
            assert (next(rows)[0] - expected).abs().max() <= 1


def test_from_indexable_resumes_its_draws():
    dataset = Dataset.from_indexable(Noisy()).shuffle(6, seed=1)
    assert dataset.element_spec is not None
    rows = iter(dataset)
    next(rows)
    state, rest = rows.state_dict(), [x for x, _ in rows]
    assert torch.equal(torch.stack([x for x, _ in resumed(dataset, state)]), torch.stack(rest))


def test_a_captured_tensor_is_read_as_it_is_now():
    table = torch.arange(4.0)
    dataset = Dataset.range(2).map(lambda i: table[i].sum().item())
    assert natively(dataset) == [0, 1]
    table += 1
    assert natively(dataset) == [1, 2]
    table.data = torch.ones(2, 5)
    assert natively(dataset) == [5, 5]


def test_a_write_to_a_captured_tensor_happens_in_python():
    table = torch.zeros(3)
    assert rows_of(Dataset.range(3).map(lambda i: table.add_(1)[i].item())) == [1, 2, 3]


def test_a_subclass_or_a_patched_method_is_obeyed(monkeypatch):
    class Doubling(torch.Tensor):
        def item(self):
            return 2 * super().item()

    table = LABELS.as_subclass(Doubling)
    assert rows_of(Dataset.range(2).map(lambda i: table[i].item())) == [4, 0]
    dataset = Dataset.range(2).map(lambda i: LABELS[i].item())
    assert is_native(dataset)
    monkeypatch.setattr(torch.Tensor, "item", lambda self: 9, raising=False)
    assert rows_of(dataset) == [9, 9]


DRAWS = [
    lambda: torch.rand(2, 3),
    lambda: torch.randn((4,), dtype=torch.float64),
    lambda: torch.randint(2, 9, size=(3,)),
    lambda: torch.randperm(5),
    lambda: torch.empty(2).uniform_(-1, LABELS[0]),
    lambda: torch.zeros(3).normal_(1, 0.5) + torch.rand_like(FLOATS[0, 0, 0, :3]),
    lambda: torch.normal(FLOATS[0, 0, 0], 2.0) * torch.randn_like(FLOATS[0, 0, 0]),
    lambda: torch.bernoulli(torch.tensor([0.1, 0.7])) + torch.empty(2).bernoulli_(0.3),
    lambda: torch.multinomial(torch.tensor([1.0, 0.0, 5.0, 2.0]), 2),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_draw_has_torchs_distribution(draw):
    from scipy.stats import ks_2samp

    torch.manual_seed(0)
    ours = np.stack(natively(Dataset.range(2000).map(lambda i: draw().numpy())))
    theirs = np.stack([draw().numpy() for _ in range(2000)])
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert (ks_2samp(ours, theirs, method="asymp").pvalue > 1e-4).all()


@pytest.mark.parametrize("draw", DRAWS)
def test_seeding_repeats_draws_even_in_rows_that_python_runs(draw):
    def epochs(factor):  # a Python int this large leaves its row to Python
        dataset = Dataset.range(4).map(lambda i: (draw().numpy(), int(i) * factor * factor > -1))
        torch.manual_seed(3)
        assert is_native(dataset)
        return [[row.tolist() for row, _ in dataset] for _ in range(2)]

    first, second = epochs(1)
    assert first != second
    assert epochs(2**40) == [first, second]
