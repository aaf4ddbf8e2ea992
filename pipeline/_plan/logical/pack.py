from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.errors import locate
from ..._runtime.core import leaves
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.structure import Layout, Structure, flatten
from ..._runtime.core.writer import Constant
from ..._runtime.iterators import pack
from ..._types.spec import Spec, TensorSpec
from ..._types.stacking import leaves_as_in
from ..analysis.fingerprint import digest_value
from ..piece import Mode, Piece
from ..planner import Planner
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
            checks.integer("length", size, at_least=1, at_most=_LONGEST)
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

    def _recipe(self, layout: Layout) -> LayoutPlan:
        try:
            spec, constants, numbers = self._plan(layout)
        except (TypeError, ValueError) as error:
            return LayoutPlan(refusal=locate(error, self.label, None).with_traceback(None))
        return LayoutPlan(spec.layout(), None, list(map(Constant, constants)), numbers)

    def _common_dtype(self, key: Any, arrays: list[Any]) -> Any:
        """An empty sequence has no say, since an empty list has no dtype of its own."""
        dtypes = {array.dtype for array in arrays if array.size}
        marks = [_for_key(setting, key) for setting in (self.eos, self.pad)]
        dtypes = dtypes or {array.dtype for array in arrays} - {np.dtype(float)}
        dtypes = dtypes or {np.dtype(float if float in map(type, marks) else np.int64)}
        common = np.result_type(*dtypes)
        are_integers = all(dtype.kind in "biu" for dtype in dtypes)
        return np.dtype(np.int64) if are_integers and common.kind == "f" else common

    def _unified(self, sequences: list[Any]) -> list[Any] | None:
        """With the structure of the last, which is already held."""
        structure = flatten(sequences[-1])[0]
        rows = [leaves_as_in(structure, sequence) for sequence in sequences]
        if not all(row and all(type(leaf) is np.ndarray for leaf in row) for row in rows):
            return None
        columns, keys = list(map(list, zip(*filter(None, rows)))), structure.keys or ["tokens"]
        if any(len({a.dtype.hasobject for a in column if a.size}) > 1 for column in columns):
            return None
        dtypes = list(map(self._common_dtype, keys, columns))
        if len(dtypes) != structure.width:
            return None
        cast = ([a.astype(dtype) for a in column] for column, dtype in zip(columns, dtypes))
        return list(map(structure.pack, zip(*cast)))

    def spec(self) -> Spec:
        return self._plan(self.source.spec().layout())[0]

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish(piece)
        plan.line(self.label)
        layout = None if piece.spec is None else piece.spec.layout()
        recipes = LayoutPlans(plan.run, self._recipe, None if layout is None else [layout])
        unify = self._unified if layout is None else None
        packed = pack.Pack(
            plan.run, self.label, rows, recipes, self.splits, mode is Mode.RUNS_PYTHON, unify
        )
        return Piece(packed, None if layout is None else self._plan(layout)[0], mode)
