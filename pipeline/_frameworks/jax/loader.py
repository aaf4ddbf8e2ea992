"""Elements as JAX arrays, placed on their devices a step ahead."""

from typing import Any

import numpy as np

from ..._base.optional import require
from ..._ops.casting import BFLOAT16
from ..common import ranks
from ..common.converting import Converter, Path
from ..common.loader import DatasetLike, Loader


def as_host_array(value: Any, path: Path, framework: str) -> Any:
    """Returns `value` as a numeric NumPy array, without a copy if it is one."""
    array = np.asarray(value) if hasattr(value, "__array__") else None
    if array is not None and array.dtype == BFLOAT16:
        return array.view(require("ml_dtypes", "bfloat16").bfloat16)
    if array is None or not (array.dtype.kind in "biufc" or "float" in array.dtype.name):
        kind = type(value).__name__ if array is None else array.dtype
        kind = "strings" if kind in ("bytes", np.dtype(object)) else kind
        raise TypeError(f"{framework} cannot hold {path()}, which is {kind}")
    return array


def check_narrowing(jax: Any, array: Any, path: Path) -> None:
    """Raises for 64-bit integers that JAX would silently wrap to 32 bits."""
    if array.dtype.kind in "iu" and array.dtype.itemsize == 8 and array.size:
        limits = np.iinfo(jax.dtypes.canonicalize_dtype(array.dtype))
        if (
            limits.bits < 64
            and not limits.min <= int(array.min()) <= int(array.max()) <= limits.max
        ):
            raise OverflowError(f"{path()} does not fit JAX's {limits.dtype}; set jax_enable_x64")


def _is_local(sharding: Any) -> bool:
    return bool(getattr(sharding, "is_fully_addressable", True))


def _row_groups(jax: Any, sharding: Any) -> tuple[int, int]:
    """Groups the processes by which rows their devices hold. Returns our group and the count."""
    if _is_local(sharding):
        return 0, 1
    by_rows = jax.sharding.NamedSharding(
        sharding.mesh, jax.sharding.PartitionSpec(*sharding.spec[:1])
    )
    starts: dict[int, set[int]] = {}
    for device, (rows,) in by_rows.devices_indices_map((sharding.mesh.size,)).items():
        starts.setdefault(device.process_index, set()).add(rows.start or 0)
    groups = sorted({tuple(sorted(own)) for own in starts.values()})
    return groups.index(tuple(sorted(starts[jax.process_index()]))), len(groups)


class _ToDevices(Converter):
    is_asynchronous = True

    def __init__(self, jax: Any, sharding: Any) -> None:
        self._jax, self._sharding = jax, sharding
        self._groups = {own: _row_groups(jax, own)[1] for own in jax.tree.leaves(sharding)}

    def leaf(self, value: Any, path: Path) -> Any:
        array = as_host_array(value, path, "JAX")
        check_narrowing(self._jax, array, path)
        return array

    def _place(self, sharding: Any, keys: Any, array: Any) -> Any:
        try:
            if _is_local(sharding):
                return self._jax.device_put(array, sharding)
            shape = tuple(size * self._groups[sharding] for size in array.shape[:1])
            return self._jax.make_array_from_process_local_data(
                sharding, array, shape + array.shape[1:]
            )
        except ValueError as error:
            hint = "; for a short last batch, use drop_remainder=True" if array.ndim else ""
            raise ValueError(
                f"element{self._jax.tree_util.keystr(keys)}, of shape {array.shape}, does not fit "
                f"its sharding{hint}. {error}"
            ) from None

    def begin(self, element: Any) -> Any:
        map_with_path = self._jax.tree_util.tree_map_with_path

        def place_part(outer: Any, sharding: Any, part: Any) -> Any:
            return map_with_path(lambda keys, leaf: self._place(sharding, outer + keys, leaf), part)

        arrays = super().begin(element)
        return map_with_path(place_part, self._sharding, arrays, is_leaf=lambda part: part is None)


class JaxLoader(Loader):
    """What `as_jax` returns: a loader of JAX arrays. Iterate over it once for each epoch.

    A leaf that JAX cannot hold, such as a string, raises `TypeError`. An integer that does not fit
    32 bits raises `OverflowError`, unless `jax_enable_x64` is set.
    """

    def __init__(self, dataset: DatasetLike, sharding: Any, *settings: Any) -> None:
        super().__init__(dataset, *settings)
        jax = require("jax", "as_jax")
        for part in jax.tree.leaves(sharding):
            if not isinstance(part, jax.Device | jax.sharding.Sharding):
                raise TypeError(
                    f"sharding must be a Sharding or a Device, or a nest of them, got {part!r}"
                )
        self._sharding = sharding

    def _ranks(self) -> ranks.Ranks | None:
        return ranks.of_jax(require("jax", "as_jax"), self._store)

    def _usual_share(self, ranks: ranks.Ranks) -> tuple[int, int]:
        jax = require("jax", "as_jax")
        spread = (part for part in jax.tree.leaves(self._sharding) if not _is_local(part))
        shares = {_row_groups(jax, sharding) for sharding in spread}
        if len(shares) > 1:
            raise ValueError("every leaf's sharding must divide the rows among the same processes")
        return shares.pop() if shares else super()._usual_share(ranks)

    def _converter(self) -> Converter:
        return _ToDevices(require("jax", "as_jax"), self._sharding)
