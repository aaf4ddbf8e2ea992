"""The data adapter that Keras's `fit`, `evaluate` and `predict` read, on any backend."""

import sys
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np

from ..._plan.analysis.typed import typed
from ..._plan.logical.batch import PaddedBatch
from ..._plan.logical.groups import Buckets
from ..._runtime.core.structure import flatten
from ..._types.spec import shape_fits
from ..common import ranks
from ..common.converting import Converter, ConvertingIterator, Path
from ..common.loader import DatasetLike, Loader
from ..jax.loader import as_host_array, check_narrowing
from ..torch.loader import converter_for
from . import fit_shim


def _checked_weights(class_weight: Any) -> dict[int, float] | None:
    if class_weight is None:
        return None
    try:
        return {int(label): float(weight) for label, weight in class_weight.items()}
    except (AttributeError, TypeError, ValueError):
        raise TypeError(
            f"class_weight must be a dict of weights by class number, got {class_weight!r:.200}"
        ) from None


def _weighted(element: Any, weights: Mapping[int, float]) -> Any:
    if not (
        isinstance(element, tuple) and len(element) == 2 and isinstance(element[1], np.ndarray)
    ):
        raise ValueError(
            "class_weight needs elements of (inputs, labels), with one array of labels"
        )
    labels = as_host_array(element[1], lambda: "the labels", "Keras")
    if labels.ndim > 1:
        labels = labels.argmax(-1) if labels.shape[-1] > 1 else labels[..., 0]
    classes, places = np.unique(np.round(labels).astype(np.int64), return_inverse=True)
    table = np.array([weights.get(label, 1.0) for label in classes.tolist()], np.float32)
    return *element, table[places].reshape(labels.shape)


class _ToBackend(Converter):
    def __init__(self, weights: Mapping[int, float] | None, backend: str) -> None:
        self._weights, self._backend = weights, backend
        self._to_device = Converter()
        if backend == "torch":
            self._to_device = converter_for(sys.modules["keras"].ops.zeros(()).device)
        self.is_asynchronous = self._to_device.is_asynchronous
        self.takes_pinned_memory = self._to_device.takes_pinned_memory

    def leaf(self, value: Any, path: Path) -> Any:
        if isinstance(value, np.generic | bytes):
            raise ValueError(f"Keras takes batches, but {path()} is one value; call batch first")
        if self._backend == "tensorflow" and getattr(value, "dtype", None) == np.dtype(object):
            return value
        array = as_host_array(value, path, f"Keras on {self._backend}")
        if self._backend == "jax":
            check_narrowing(sys.modules["jax"], array, path)
        return array

    def begin(self, element: Any) -> Any:
        weighted = element if self._weights is None else _weighted(element, self._weights)
        return self._to_device.begin(super().begin(weighted))

    def finish(self, begun: Any) -> Any:
        return self._to_device.finish(begun)

    def close(self) -> None:
        self._to_device.close()


def _checking_shapes(elements: Iterator[Any], shapes: list[Any]) -> Iterator[Any]:
    for element in elements:
        structure, leaves = flatten(element)
        for index, (leaf, shape) in enumerate(zip(leaves, shapes)):
            if not shape_fits(leaf.shape, shape and (None, *shape[1:])):
                raise ValueError(
                    f"element{structure.paths()[index]} has shape {leaf.shape}, but TensorFlow was "
                    f"told {shape}, from the first two batches; use padded_batch, or give the "
                    f"generator an output_signature"
                )
        yield element


def _tf_signature(tf: Any, structure: Any, types: list[tuple[Any, Any]]) -> Any:
    return structure.pack(
        tf.TensorSpec(shape and (None, *shape[1:]), tf.string if dtype.hasobject else dtype)
        for shape, dtype in types
    )


@cache
def _subclass_of(adapter: type) -> Any:
    return type("KerasLoader", (KerasLoader, adapter), {})


class KerasLoader(Loader, fit_shim.KerasFitShim):
    """What `as_keras` returns: a loader to give to `fit`, `evaluate` or `predict`.

    Iterating over it gives NumPy batches. Beside a loader's methods it has those of Keras's
    `DataAdapter`, which are for Keras to call.
    """

    batch_size = has_partial_batch = partial_batch_size = None
    #: If True, Keras would not place JAX's batches a step ahead.
    builtin_prefetch = False

    def __new__(cls, *arguments: Any) -> "KerasLoader":
        """A real `DataAdapter` if Keras is imported. Importing it here would fix its backend."""
        module = sys.modules.get(f"{fit_shim.ADAPTERS}.data_adapter")
        return super().__new__(_subclass_of(module.DataAdapter) if module else cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return KerasLoader.__new__, (KerasLoader,), self.__getstate__()

    def __init__(self, dataset: DatasetLike, class_weight: Any, *settings: Any) -> None:
        super().__init__(dataset, *settings)
        self._weights = _checked_weights(class_weight)
        if self._remainder == "pad":
            raise ValueError("Keras has no place for the mask of remainder='pad'; use 'keep'")

    def _ranks(self) -> ranks.Ranks | None:
        return ranks.of_torch(self._store)

    def _converter(self) -> Converter:
        return _ToBackend(self._weights, "numpy")

    def _batches(self, backend: str) -> ConvertingIterator:
        return self._iterate(_ToBackend(self._weights, backend))

    @property
    def num_batches(self) -> int | None:
        """The steps of one epoch on this rank, or None if unknown or infinite."""
        fit_shim.check_fit_arguments(is_sharded=self._shard is not True)  # Keras reads this first
        count = typed(self._current_plan().node).cardinality
        return count if count >= 0 else None

    def get_numpy_iterator(self) -> Iterator[Any]:
        """One epoch, as NumPy arrays."""
        return self._batches("numpy")

    def get_torch_dataloader(self) -> Iterator[Any]:
        """One epoch, as tensors on Keras's device."""
        return self._batches("torch")

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        """One epoch, as NumPy arrays that JAX can take, in stacks of `super_batch` if given."""
        if not super_batch:
            return self._batches("jax")
        helpers = sys.modules[f"{fit_shim.ADAPTERS}.data_adapter_utils"]
        return helpers.super_batch_iterator(self._batches("jax"), super_batch, stack_fn=np.stack)

    def get_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` that gives an epoch each time that it is read."""
        # TensorFlow needs shapes up front, so the first epoch is started here and reused below.
        tf, begun = sys.modules["tensorflow"], self._batches("tensorflow")
        seen = list(islice(begun, 2))
        if not seen:
            raise ValueError("the dataset is empty")
        structure, node = flatten(seen[0])[0], self._current_plan().node
        columns = list(zip(*(flatten(element)[1] for element in seen)))
        shapes = [
            tuple(a if a == b else None for a, b in zip(c[0].shape, c[-1].shape)) for c in columns
        ]
        if (spec := typed(node).spec) is not None:
            shapes[: len(spec.leaves)] = (leaf.shape for leaf in spec.leaves)  # type: ignore[misc]
        elif any(isinstance(member, PaddedBatch | Buckets) for member in node.walk()):
            shapes = [(None, None, *shape[2:])[: len(shape)] for shape in shapes]
        signature = _tf_signature(tf, structure, [(s, c[0].dtype) for s, c in zip(shapes, columns)])
        waiting = [chain(seen, begun)]
        dataset = tf.data.Dataset.from_generator(
            lambda: _checking_shapes(
                waiting.pop() if waiting else self._batches("tensorflow"), shapes
            ),
            output_signature=signature,
        )
        # Keras makes iterators that it never reads, and those must not start an epoch.
        options = tf.data.Options()
        options.experimental_warm_start = options.experimental_optimization.inject_prefetch = False
        return dataset.with_options(options)

    def on_epoch_begin(self) -> None:
        """Lets epochs of unknown length differ in length."""
        if self.num_batches is None:
            fit_shim.forget_epoch_length()

    def on_epoch_end(self) -> None:
        """Does nothing."""
