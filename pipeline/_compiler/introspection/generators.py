"""The random generators that a function uses: Python's, NumPy's and torch's, and ours."""

import inspect
import os
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from types import FunctionType
from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._runtime.core import draws
from .evaluator import Method
from .interpreter import Interpreter
from .origins import Origin, is_users, origin_of
from .reachable import Reachable
from .references import MISSING, has_type

_OUR_DRAWS = "pipeline._ops.random"
_SEEDING = {"seed", "manual_seed", "set_seed", "seed_everything", "set_random_seed"}
_SEEDING |= {"setstate", "set_state", "set_rng_state"}
_SHUFFLING = {"shuffle", "permutation", "permuted", "randperm"}
_TORCH_DRAWS = {"rand", "randn", "randint", "randperm", "multinomial", "bernoulli", "normal"}
_TORCH_DRAWS |= {"rand_like", "randn_like", "randint_like", "uniform_", "normal_", "bernoulli_"}
_OTHER_DRAWS = {"uniform", "integers", "gauss", "randrange", "standard_normal", "beta", "choice"}
_GENERATOR_FACTORIES = {"default_rng", "RandomState", "Random", "SystemRandom"}
_RANDOM_TRANSFORMS = ("Random", "Augment", "Jitter")
#: Lazy initialisation, as of a layer, may draw once. An augmentation draws on every call.
_CALLS_TO_CONFIRM = 2


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _global_generators() -> list[Any]:
    found = [random.random.__self__, np.random.rand.__self__, _torch_generator()]  # type: ignore[attr-defined]
    return [generator for generator in found if generator is not None]


def _is_torch_generator(value: Any) -> bool:
    return (default := _torch_generator()) is not None and type(value) is type(default)


def is_generator(value: Any) -> bool:
    kind = type(value)
    is_pythons = issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom)
    is_numpys = issubclass(kind, np.random.Generator | np.random.RandomState)
    return is_pythons or is_numpys or _is_torch_generator(value)


def own_generators(reachable: Reachable) -> list[Any]:
    shared = set(map(id, _global_generators()))
    return [value for value in reachable.values if is_generator(value) and id(value) not in shared]


def _is_random_transform(value: Any) -> bool:
    """Whether it is, by its name, an installed package's random transform or the class of one."""
    kind = value if has_type(value, type) else type(value)
    is_named_so = any(word in kind.__name__ for word in _RANDOM_TRANSFORMS)
    is_package = is_named_so and origin_of(kind) is Origin.PACKAGE
    return is_package and callable(value) and kind.__name__ not in _GENERATOR_FACTORIES


def _named_generators(reachable: Reachable) -> list[Any]:
    found = list(filter(is_generator, reachable.values))
    names_torchs = _torch_generator() is not None and reachable.names & _TORCH_DRAWS
    return [*found, _torch_generator()] if names_torchs else found


def state_of(generator: Any) -> bytes:
    import pickle

    if _is_torch_generator(generator):
        return bytes(generator.get_state().numpy())
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    is_pythons = isinstance(generator, random.Random)
    return pickle.dumps(generator.getstate() if is_pythons else generator.get_state(legacy=False))


def draw_key(generator: Any) -> int:
    if _is_torch_generator(generator):
        torch = sys.modules["torch"]
        return int(torch.randint(2**53, (), generator=generator, device=generator.device))
    return int(generator.random() * 2**53)


def reseed(generator: Any, seed: int) -> None:
    """Each kind of generator gets a different stream from one 64-bit seed."""
    if _is_torch_generator(generator):
        generator.manual_seed(seed)
    elif isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif type(bits := generator._bit_generator) is np.random.MT19937:
        generator.seed([seed >> 32, seed & 0xFFFFFFFF, 1])
    else:  # which a RandomState refuses to seed
        generator.set_state(type(bits)(seed).state)


def reseed_global_generators(seed: int) -> None:
    for generator in _global_generators():
        reseed(generator, seed)


def _name_of(value: Any) -> str | None:
    """The name of a function or a class. Asking any other object could run its code."""
    has_name = inspect.isroutine(value) or has_type(value, type)
    return getattr(value, "__name__", None) if has_name else None


def seeding_call(reachable: Reachable) -> str | None:
    """The text of a call that seeds a global or captured generator, if there is one."""
    for reference in reachable.references:
        value = reference.value
        if is_generator(value) and reference.attribute in _SEEDING:
            return f"{reference.path}.{reference.attribute}"
        if reference.path.rpartition(".")[2] in _SEEDING and _name_of(value) in _SEEDING:
            is_wrapper = type(value) is FunctionType and is_users(value)  # followed by itself
            if not is_wrapper and getattr(value, "__module__", None) != _OUR_DRAWS:
                return reference.path
    return None


def _unseeded_generator(reachable: Reachable) -> str | None:
    made = (each for each in reachable.references if each.is_called_bare)
    return next((each.path for each in made if _name_of(each.value) in _GENERATOR_FACTORIES), None)


class _Draws(Interpreter):
    """What a call may draw from, on the paths that its settings leave open."""

    def __init__(self, function: Any, arguments: Sequence[Any]) -> None:
        super().__init__()
        #: Whether it reads the system's entropy, as `default_rng(None)` does.
        self.takes_entropy = False
        self.may_draw = False
        self.call(function, list(arguments))

    def on_call(self, callee: Any, positional: list[Any], keywords: Mapping[str, Any]) -> Any:
        name = callee.name if type(callee) is Method else _name_of(callee)
        owner = getattr(callee, "__self__", None) if _name_of(callee) else None
        seeds = [*positional, *keywords.values()]
        is_unseeded = name in _GENERATOR_FACTORIES and all(seed is None for seed in seeds)
        is_secret = _name_of(callee) and getattr(callee, "__module__", None) == "secrets"
        is_systems = type(owner) is random.SystemRandom or callee is os.urandom
        self.takes_entropy |= bool(is_unseeded or is_secret or is_systems)
        self.may_draw |= is_generator(owner) or name in _TORCH_DRAWS or _is_random_transform(callee)
        return MISSING


def names_our_draws(reachable: Reachable) -> bool:
    modules = (getattr(value, "__module__", None) for value in reachable.values if _name_of(value))
    return _OUR_DRAWS in modules


def names_other_draws(reachable: Reachable) -> bool:
    return bool(_named_generators(reachable) or _unseeded_generator(reachable))


def names_a_shuffle(reachable: Reachable) -> bool:
    return not reachable.names.isdisjoint(_SHUFFLING | {"sample"})


def only_shuffles(reachable: Reachable) -> bool:
    other_draws = (_TORCH_DRAWS | _OTHER_DRAWS) - _SHUFFLING
    paths = (reference.path for reference in reachable.references)
    calls_random = any(path.endswith("random.random") for path in paths)
    return names_a_shuffle(reachable) and not (calls_random or reachable.names & other_draws)


def refusing_shared_shuffle(
    start: Callable[[], Iterable[Any]], reachable: Reachable, problem: str
) -> Iterator[Any]:
    """Yields `start()`'s values, or raises if they are shuffled differently in each process."""
    shared = set(map(id, _global_generators()))
    owners = (
        _torch_generator() if _name_of(each) == "randperm" else getattr(each, "__self__", None)
        for each in reachable.values
        if _name_of(each) in _SHUFFLING | {"sample"}
    )
    watched = [] if seeding_call(reachable) else [each for each in owners if id(each) in shared]
    before = list(map(state_of, watched))
    values = iter(start())
    try:
        first = list(islice(values, 1))
        is_unseeded = names_a_shuffle(reachable) and _unseeded_generator(reachable)
        if is_unseeded or list(map(state_of, watched)) != before:
            raise UsageError(problem)
        yield from chain(first, values)
    finally:
        close_generator(values)


class DrawDetector:
    """Calls a function, and raises UsageError with `problem` if that drew at random.

    Other threads move the global generators too. So unless the user's code can be seen to draw,
    they are watched only during the first calls, while the training loop waits for those.
    """

    def __init__(self, watched: Any, problem: str) -> None:
        self._watched, self._problem = watched, problem
        self._named: list[Any] | None = None
        self._candidates: list[Any] = []
        self._calls = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return DrawDetector, (self._watched, self._problem)

    def _start(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        reachable = Reachable(self._watched)
        found = _Draws(function, arguments)
        is_generators = function is next  # whose code cannot be followed from where it is
        if found.takes_entropy or (is_generators and _unseeded_generator(reachable)):
            raise UsageError(self._problem)
        if seeding_call(reachable):
            self._named = []
        elif found.may_draw:
            self._named = [*own_generators(reachable), *_global_generators()]
        else:
            self._named = (_named_generators if is_generators else own_generators)(reachable)
            self._candidates = _global_generators()
        return self._named

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        named = self._start(function, arguments) if self._named is None else self._named
        generators = [*named, *self._candidates]
        before = list(map(state_of, generators))
        result = function(*arguments)
        moved = [each for each, state in zip(generators, before) if state_of(each) != state]
        self._candidates = [each for each in self._candidates if each in moved]
        self._calls += 1
        is_sure = self._candidates and self._calls >= _CALLS_TO_CONFIRM
        if draws.has_drawn() or is_sure or any(each in named for each in moved):
            raise UsageError(self._problem)
        return result

    def iterate(self, start: Callable[[], Iterable[Any]]) -> Iterator[Any]:
        values, end = iter(start()), object()
        try:
            while (value := self.call(next, values, end)) is not end:
                yield value
        finally:
            close_generator(values)


def close_generator(values: Any) -> None:
    """Closes only a generator, since a file that the user passed in is theirs to close."""
    if hasattr(values, "throw"):
        values.close()
