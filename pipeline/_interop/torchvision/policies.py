"""AutoAugment, RandAugment and TrivialAugmentWide, as one switch for each op that they draw.

Their own code picks a name and looks it up, so each op would be traced once for every name. The
draws here are theirs, in their order, and their tables and methods are read from the transform.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._compiler.frontend.control.joins import switch
from ..._compiler.frontend.rules.integers import as_index
from ..._compiler.frontend.state import Untraceable
from ..libraries import Original, translates
from ..torch.creation import numpy_call
from ..torch.tensors import FUNCTIONS, TensorProxy, array_of, number_in
from .branching import joining

_V1, _V2 = "torchvision.transforms.autoaugment", "torchvision.transforms.v2._auto_augment"
#: AutoAugment's number of magnitudes.
_BINS = 10


class _Policy(NamedTuple):
    """What differs between the two versions of the transforms."""

    #: By name: a tensor of magnitudes or None, and whether those may be negated.
    space: dict[str, tuple[Any, bool]]
    #: Takes an image, an op's name and a magnitude.
    apply: Callable[[Any, str, Any], Any]
    is_negated: Callable[[], Any]


def _below(count: int) -> Any:
    return number_in(FUNCTIONS["randint"](count, ()))


def _chance(limit: Any) -> Any:
    return number_in(FUNCTIONS["rand"](()) <= limit)


def _apply_named(policy: _Policy, name: str | None, level: Any, image: Any) -> Any:
    """With no `level`, it draws one."""
    if name is None:
        return image
    (magnitudes, is_signed), magnitude = policy.space[name], 0.0
    if magnitudes is not None:
        level = _below(len(magnitudes)) if level is None else level
        magnitude = number_in(magnitudes[level]) * 1.0
    return policy.apply(
        image, name, magnitude * (1 - 2 * policy.is_negated()) if is_signed else magnitude
    )


def _apply_one(policy: _Policy, names: list[Any], index: Any, level: Any, image: Any) -> Any:
    cases = [partial(_apply_named, policy, name, level) for name in names]
    return switch(as_index(index), cases, image)


def _apply_drawn(policy: _Policy, count: int, level: Any, image: Any) -> Any:
    for _ in range(count):
        image = _apply_one(policy, list(policy.space), _below(len(policy.space)), level, image)
    return image


def _apply_step(policy: _Policy, steps: list[Any], chosen: Any, passes: Any, image: Any) -> Any:
    """`steps` has one step of each sub-policy: a name, a probability and a magnitude's number."""
    names = [None, *dict.fromkeys(name for name, _, _ in steps)]
    if any(level is None and policy.space[name][0] is not None for name, _, level in steps):
        raise Untraceable("a step of the policy has no magnitude")
    columns = zip(*((names.index(name), chance, level or 0) for name, chance, level in steps))
    index, chance, level = (numpy_call(np.array, each)[chosen].item() for each in columns)
    return _apply_one(policy, names, index * passes(chance), level, image)


def _steps_of(policies: Any) -> list[list[Any]]:
    return [list(map(tuple, steps)) for steps in zip(*policies, strict=True)]


def _first_version(original: Original, transform: Any, image: Any, *space: Any) -> _Policy:
    fill, channels = transform.fill, original.read_global("F").get_dimensions(image)[0]
    if isinstance(image, TensorProxy) and fill is not None:
        fill = [float(fill)] * channels if type(fill) in (int, float) else list(map(float, fill))
    apply = partial(
        original.read_global("_apply_op"), interpolation=transform.interpolation, fill=fill
    )
    ops = {
        name: (magnitudes if array_of(magnitudes).ndim else None, is_signed)
        for name, (magnitudes, is_signed) in transform._augmentation_space(*space).items()
    }
    return _Policy(ops, apply, partial(_below, 2))


def _size_of(original: Original, image: Any) -> tuple[Any, ...]:
    return tuple(original.read_global("F").get_dimensions(image)[1:])


@translates(_V1, "RandAugment.forward")
@joining
def _random(original: Original, transform: Any, img: Any) -> Any:
    space = transform.num_magnitude_bins, _size_of(original, img)
    policy = _first_version(original, transform, img, *space)
    return _apply_drawn(policy, transform.num_ops, transform.magnitude, img)


@translates(_V1, "TrivialAugmentWide.forward")
@joining
def _trivial(original: Original, transform: Any, img: Any) -> Any:
    policy = _first_version(original, transform, img, transform.num_magnitude_bins)
    return _apply_drawn(policy, 1, None, img)


@translates(_V1, "AutoAugment.forward")
@joining
def _learnt(original: Original, transform: Any, img: Any) -> Any:
    policy = _first_version(original, transform, img, _BINS, _size_of(original, img))
    chosen, chances, signs = transform.get_params(len(transform.policies))
    for at, steps in enumerate(_steps_of(transform.policies)):
        signed = policy._replace(is_negated=partial(number_in, signs[at] == 0))
        img = _apply_step(signed, steps, chosen, lambda p, at=at: number_in(chances[at] <= p), img)
    return img


def _is_stock(method: Any, original: Original) -> bool:
    return getattr(method._traced_real, "__globals__", None) is original.function.__globals__


@translates(_V2, "AutoAugment.forward", "RandAugment.forward", "TrivialAugmentWide.forward")
@joining
def _second_version(original: Original, transform: Any, *inputs: Any) -> Any:
    kind = original.function.__code__.co_qualname.partition(".")[0]
    others, image = transform._flatten_and_extract_image_or_video(inputs)
    bins = _BINS if kind == "AutoAugment" else transform.num_magnitude_bins
    size = original.read_global("get_size")(image)
    ops = {
        name: (magnitudes(bins, *size), is_signed)
        for name, (magnitudes, is_signed) in transform._AUGMENTATION_SPACE.items()
    }
    settings = {"interpolation": transform.interpolation, "fill": transform._fill}
    apply = partial(transform._apply_image_or_video_transform, **settings)
    policy = _Policy(ops, apply, partial(_chance, 0.5))
    if kind == "AutoAugment":
        chosen = _below(len(transform._policies))
        for steps in _steps_of(transform._policies):
            image = _apply_step(policy, steps, chosen, _chance, image)
    elif _is_stock(transform._get_random_item, original):
        is_trivial = kind == "TrivialAugmentWide"
        count, level = (1, None) if is_trivial else (transform.num_ops, transform.magnitude)
        image = _apply_drawn(policy, count, level, image)
    else:
        return original(transform, *inputs)
    return transform._unflatten_and_insert_image_or_video(others, image)
