from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _checks
from .._errors import locate
from .._plan.piece import Mode, Piece
from .._plan.planner import Planner
from .._runtime import leaves, pack
from .._runtime.recipes import Recipe, Recipes
from .._runtime.structure import Layout, Structure
from .._runtime.writer import Constant
from .._spec import Spec, TensorSpec
from .fingerprint import digest_value
from .node import Node, Unary
from .padding import scalar_of

_LONGEST = 2**31 - 1


def _keys(structure: Structure) -> list[Any]:
    if structure.container is None:
        return ["tokens"]
    flat = structure.keys and all(child.container is None for child in structure.children)
    if not flat or structure.width > pack.MOST_PACKED_KEYS:
        raise TypeError(
            f"pack takes an array or a dict of at most {pack.MOST_PACKED_KEYS}, got {structure}"
        )
    return list(structure.keys or ())


def _for_key(setting: Any, key: Any) -> Any:
    return setting.get(key) if isinstance(setting, Mapping) else setting


class Pack(Unary):
    def __init__(self, source: Node, length: Any, splits: bool, eos: Any, pad: Any) -> None:
        super().__init__(source)
        for size in length.values() if isinstance(length, Mapping) else [length]:
            _checks.integer("length", size, at_least=1, at_most=_LONGEST)
        if splits and isinstance(length, Mapping) and len(set(length.values())) > 1:
            raise ValueError(f"mode='concat' needs one length for every key, got {length!r}")
        self.length, self.splits, self.eos, self.pad = length, splits, eos, pad
        if spec := source.known_spec():
            self._plan(spec.layout())
            if any(len(leaf.shape or ()) != 1 for leaf in spec.leaves):
                raise ValueError(f"pack takes 1-D arrays, got {spec.nested()}")

    def describe(self) -> str:
        return f"pack({self.length}, mode={'concat' if self.splits else 'fit'!r})"

    def contents(self) -> object:
        return digest_value([self.eos, self.pad])

    def _plan(self, layout: Layout) -> tuple[Spec, list[Any], list[int]]:
        """The packed spec, and a recipe's constants and numbers."""
        keys, packed, constants, numbers = _keys(layout.structure), {}, [], []
        for name, setting in (("length", self.length), ("eos", self.eos), ("pad", self.pad)):
            if isinstance(setting, Mapping) and (unknown := setting.keys() - keys):
                raise ValueError(f"{name} names {sorted(unknown)}, but the keys are {keys}")
        for key, dtype, kind in zip(keys, layout.dtypes, layout.kinds):
            length, eos = _for_key(self.length, key), _for_key(self.eos, key)
            if length is None or kind == leaves.OBJECT:
                raise ValueError(f"pack needs an array and a length for {key!r}")
            prefix = "" if layout.structure.container is None else f"{key}_"
            packed[key] = TensorSpec([length], dtype)
            packed[f"{prefix}segment_ids"] = packed[f"{prefix}positions"] = TensorSpec(
                [length], np.int32
            )
            constants += [
                scalar_of(dtype, _for_key(self.pad, key), "pad"),
                scalar_of(dtype, eos, "eos"),
            ]
            numbers += [length, eos is not None]
        if len(packed) != 3 * len(keys):
            raise ValueError(f"pack would overwrite one of the keys {keys}")
        return Spec.from_signature(packed), constants, numbers

    def _recipe(self, layout: Layout) -> Recipe:
        try:
            spec, constants, numbers = self._plan(layout)
        except (TypeError, ValueError) as error:
            return Recipe(refusal=locate(error, self.label, None).with_traceback(None))
        return Recipe(spec.layout(), None, list(map(Constant, constants)), numbers)

    def spec(self) -> Spec:
        return self._plan(self.source.spec().layout())[0]

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish(piece)
        plan.line(self.label)
        layout = None if piece.spec is None else piece.spec.layout()
        recipes = Recipes(plan.run, self._recipe, None if layout is None else [layout])
        packed = pack.Pack(
            plan.run, self.label, rows, recipes, self.splits, mode is Mode.RUNS_PYTHON
        )
        return Piece(packed, None if layout is None else self._plan(layout)[0], mode)
