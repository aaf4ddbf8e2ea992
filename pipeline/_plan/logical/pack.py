"""`pack`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._base import checks
from ..._runtime.core import leaves
from ..._runtime.core.structure import Layout, Structure
from ..._runtime.iterators import pack
from ..._types.spec import Spec, TensorSpec
from ..fingerprint import digest_value
from .node import Inputs, Node, Unary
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


def for_key(setting: Any, key: Any) -> Any:
    return setting.get(key) if isinstance(setting, Mapping) else setting


class Pack(Unary):
    def __init__(self, source: Node, length: Any, mode: str, eos: Any, pad: Any) -> None:
        super().__init__(source)
        self.mode = checks.choice("mode", mode, ["concat", "fit", "best_fit"])
        for size in length.values() if isinstance(length, Mapping) else [length]:
            checks.integer("length", size, at_least=1, at_most=_LONGEST)
        if mode == "concat" and isinstance(length, Mapping) and len(set(length.values())) > 1:
            raise ValueError(f"mode='concat' needs one length for every key, got {length!r}")
        self.length, self.eos, self.pad = length, eos, pad

    def check(self, inputs: Inputs) -> None:
        if spec := inputs[0].spec:
            self.packing(spec.layout())
            if any(len(leaf.shape or ()) != 1 for leaf in spec.leaves):
                raise ValueError(f"pack takes 1-D arrays, got {spec.nested()}")

    def signature(self) -> str:
        return f"pack({self.length}, mode={self.mode!r})"

    def contents(self) -> object:
        return digest_value([self.eos, self.pad])

    def packing(self, layout: Layout) -> tuple[Spec, list[Any], list[int]]:
        """The packed spec, and the constants and numbers of the iterator's LayoutPlan."""
        keys, packed, constants, numbers = _keys(layout.structure), {}, [], []
        for name, setting in (("length", self.length), ("eos", self.eos), ("pad", self.pad)):
            if isinstance(setting, Mapping) and (unknown := setting.keys() - keys):
                raise ValueError(f"{name} names {sorted(unknown)}, but the keys are {keys}")
        for key, dtype, kind in zip(keys, layout.dtypes, layout.kinds):
            length, eos = for_key(self.length, key), for_key(self.eos, key)
            if length is None or kind == leaves.OBJECT:
                raise ValueError(f"pack needs an array and a length for {key!r}")
            prefix = "" if layout.structure.container is None else f"{key}_"
            packed[key] = TensorSpec([length], dtype)
            packed[f"{prefix}segment_ids"] = packed[f"{prefix}positions"] = TensorSpec(
                [length], np.int32
            )
            constants += [
                scalar_of(dtype, for_key(self.pad, key), "pad"),
                scalar_of(dtype, eos, "eos"),
            ]
            numbers += [length, eos is not None]
        if len(packed) != 3 * len(keys):
            raise ValueError(f"pack would overwrite one of the keys {keys}")
        return Spec.from_signature(packed), constants, numbers

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return self.packing(specs[0].layout())[0]
