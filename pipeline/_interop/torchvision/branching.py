"""Transforms whose branches make too many paths to trace apart. Saying so at once saves time."""

from collections.abc import Callable
from typing import Any

from ..._compiler.frontend.state import MOST_OPERATIONS, Strategy, TooManyPaths, this_path
from ..libraries import Original, translates

_V2 = "torchvision.transforms.v2"


def joining(translation: Callable[..., Any]) -> Callable[..., Any]:
    def with_joins(original: Original, /, *args: Any, **kwargs: Any) -> Any:
        path, function = this_path(), original.function
        if path.context.strategy is not Strategy.JOIN:
            raise TooManyPaths(f"the branches of `{function.__qualname__}` cannot be joined")
        path.context.well_bound_files.add(function.__code__.co_filename)
        # They have an allowance of their own, since their size is known to be bounded.
        operations, path.operations = path.operations, -3 * MOST_OPERATIONS
        result = translation(original, *args, **kwargs)
        path.operations = operations
        return result

    return with_joins


@translates(
    "torchvision.transforms.transforms",
    *("ColorJitter.forward", "RandomErasing.get_params", "RandomResizedCrop.get_params"),
)
@translates(f"{_V2}._augment", "RandomErasing.make_params")
@translates(f"{_V2}._color", "ColorJitter.transform", "RandomPhotometricDistort.transform")
@translates(f"{_V2}._geometry", "RandomResizedCrop.make_params")
@translates("timm.data.auto_augment", "RandAugment.__call__")
@translates("timm.data.random_erasing", "RandomErasing._erase")
@translates("timm.data.transforms", "RandomResizedCropAndInterpolation.get_params")
@joining
def _with_joins(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    return original(*args, **kwargs)
