"""The fluent API. Each method checks its arguments and adds a node."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _files
from ._checks import AUTOTUNE
from ._graph import batch, building, interleave, maps, passive, repeat, shuffles, subsets
from ._graph.generator import Generator
from ._graph.node import INFINITE, UNKNOWN, Node
from ._graph.signature import declared_spec
from ._graph.tables import Files
from ._iterator import DatasetIterator, lower
from ._plan import report
from ._plan.seeds import Ledger, Randomness
from ._runtime.writer import settle
from ._trace.state import traceable
from .options import Options

if TYPE_CHECKING:
    from ._feed.torch import TorchLoader

__all__ = ["Dataset"]

_DEFAULT_CYCLE_LENGTH = 16
_LONGEST_CYCLE = 1 << 16
_LARGEST_BATCH = 1 << 40


def _dataset(node: Node, name: str | None = None) -> Dataset:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be a string, got {name!r}")
    node.name = name
    dataset = object.__new__(Dataset)
    dataset._traced_node = node
    return dataset


def _shuffle_seed(seed: int | None, reshuffle_each_iteration: bool | None) -> Randomness:
    each_epoch = _checks.optional_flag("reshuffle_each_iteration", reshuffle_each_iteration)
    return Randomness(_checks.seed(seed), each_epoch=each_epoch is not False)


@traceable
class Dataset:
    """A sequence of elements that can be iterated again and again, one epoch each time.

    Start from a source, such as `Dataset.from_tensor_slices` or `pipeline.image_folder`, and
    chain transformations. An element is an array, a scalar or `bytes`, or tuples, dicts and
    namedtuples of them.
    """

    __module__ = "pipeline"

    _traced_node: Node

    def __init__(self) -> None:
        raise TypeError("start from a source, such as Dataset.from_tensor_slices(arrays)")

    # Sources

    @staticmethod
    @traceable
    def range(*args: int, output_type: Any = np.int64, name: str | None = None) -> Dataset:
        """The integers of Python's `range(stop)` or `range(start, stop[, step])`."""
        return _dataset(building.integer_range(args, output_type), name)

    @staticmethod
    @traceable
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of an array, or of a tuple or dict of arrays. They are borrowed, not copied."""
        return _dataset(building.slices("from_tensor_slices", tensors, one_element=False), name)

    @staticmethod
    @traceable
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element."""
        return _dataset(building.slices("from_tensors", tensors, one_element=True), name)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """What `generator(*args)` yields. It is called afresh for each pass.

        `output_signature`, a nest of TensorSpec, fixes the structure and casts the values.
        `output_types` and `output_shapes` are its older form. All three may be left out.
        """
        if not callable(generator):
            raise TypeError(
                f"generator must be a function that returns an iterable, got {generator!r}"
            )
        declared = declared_spec(output_signature, output_types, output_shapes)
        given = settle(() if args is None else tuple(args))
        return _dataset(Generator(generator, given, declared), name)

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> Dataset:
        """The paths that match one or more glob patterns, as `bytes`; shuffled by default."""
        patterns = _checks.paths("file_pattern", file_pattern)
        if not patterns:
            raise ValueError("file_pattern is empty")
        paths = sorted(_files.matching(patterns), key=os.fsencode)
        files = _dataset(Files(f"list_files({patterns[0]!r})", paths), name)
        wanted = _checks.optional_flag("shuffle", shuffle) is not False
        return files.shuffle(len(paths), seed) if wanted else files

    # Transformations

    @traceable
    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Applies a function to each element. A tuple is unpacked into its arguments.

        A function that is provably pure runs as native code, in parallel. Any other runs as
        Python: on the caller's thread, or on `num_parallel_calls` threads. See `explain`.
        """
        _checks.optional_flag("deterministic", deterministic)
        calls = _checks.parallelism("num_parallel_calls", num_parallel_calls)
        if _checks.optional_flag("synchronous", synchronous) and calls is not None:
            raise ValueError(f"a synchronous map cannot have num_parallel_calls={calls}")
        function = _checks.function("map_func", map_func)
        return _dataset(maps.Map(self._traced_node, function, calls), name)

    @traceable
    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keeps the elements for which `predicate` returns True."""
        function = _checks.function("predicate", predicate)
        return _dataset(maps.Filter(self._traced_node, function), name)

    @traceable
    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Draws each element from a buffer of the next `buffer_size`, in tf.data's order.

        A `buffer_size` of UNKNOWN_CARDINALITY holds everything.
        """
        size = _checks.integer("buffer_size", buffer_size)
        if size < 1 and size != UNKNOWN:
            raise ValueError(f"buffer_size must be positive or UNKNOWN_CARDINALITY, got {size}")
        if size == UNKNOWN and self.cardinality() == INFINITE:
            raise ValueError("cannot shuffle all of an infinite dataset")
        randomness = _shuffle_seed(seed, reshuffle_each_iteration)
        held = None if size == UNKNOWN else min(size, 2**62)
        return _dataset(shuffles.Shuffle(self._traced_node, held, randomness), name)

    @traceable
    def global_shuffle(
        self,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Shuffles the whole dataset in constant memory. It needs random access to its input."""
        randomness = _shuffle_seed(seed, reshuffle_each_iteration)
        return _dataset(shuffles.GlobalShuffle(self._traced_node, randomness), name)

    @traceable
    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks consecutive elements along a new first axis."""
        size = _checks.integer("batch_size", batch_size, at_least=1, at_most=_LARGEST_BATCH)
        drop = _checks.flag("drop_remainder", drop_remainder)
        _checks.parallelism("num_parallel_calls", num_parallel_calls)
        _checks.optional_flag("deterministic", deterministic)
        return _dataset(batch.Batch(self._traced_node, size, drop), name)

    @traceable
    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        """Goes through the dataset `count` times, or for ever. Each time is a new epoch."""
        times = _checks.optional_integer("count", count)
        endless = times is None or times < 0
        return _dataset(repeat.Repeat(self._traced_node, INFINITE if endless else times or 0), name)

    @traceable
    def take(self, count: int, name: str | None = None) -> Dataset:
        """The first `count` elements, or all of them if it is negative."""
        return _dataset(subsets.Take(self._traced_node, _checks.integer("count", count)), name)

    @traceable
    def skip(self, count: int, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none if it is negative."""
        return _dataset(subsets.Skip(self._traced_node, _checks.integer("count", count)), name)

    @traceable
    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Opens a dataset for each element, and takes `block_length` from each of `cycle_length`.

        The defaults are 16 datasets and 1 element, on every machine.
        """
        calls = _checks.parallelism("num_parallel_calls", num_parallel_calls)
        cycle = _checks.optional_integer("cycle_length", cycle_length, at_most=_LONGEST_CYCLE)
        if cycle is None or cycle == AUTOTUNE:
            cycle = _DEFAULT_CYCLE_LENGTH
            calls = calls and min(calls, cycle)
        if cycle < 1:
            raise ValueError(f"cycle_length must be positive or AUTOTUNE, got {cycle}")
        if calls is not None and calls > cycle:
            raise ValueError(f"num_parallel_calls={calls} is more than cycle_length={cycle}")
        block = _checks.optional_integer("block_length", block_length, at_least=1) or 1
        _checks.optional_flag("deterministic", deterministic)
        function = _checks.function("map_func", map_func)
        return _dataset(
            interleave.Interleave(self._traced_node, function, cycle, block, calls), name
        )

    @traceable
    def prefetch(self, buffer_size: int | None, name: str | None = None) -> Dataset:
        """Lets everything before it, Python too, run ahead by `buffer_size` elements.

        Native stages run ahead without it.
        """
        size = _checks.optional_integer("buffer_size", buffer_size, at_least=AUTOTUNE)
        return _dataset(
            passive.Prefetch(self._traced_node, AUTOTUNE if size is None else size), name
        )

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same elements, under settings that hold for the whole pipeline."""
        if not isinstance(options, Options):
            raise TypeError(f"options must be an Options, got {options!r}")
        return _dataset(passive.WithOptions(self._traced_node, Options().merge(options)), name)

    # What it is

    def options(self) -> Options:
        """A copy of the settings in force."""
        return self._traced_node.options()

    @property
    def element_spec(self) -> Any:
        """A TensorSpec for each leaf, nested as the elements are.

        A Python stage is run on its first element to find out. The first pass reuses the result.
        """
        return self._traced_node.spec().nested()

    @property
    def class_names(self) -> list[str]:
        """The name of each label, for a dataset that began as a folder of classes."""
        for node in self._traced_node.walk():
            if isinstance(node, Files) and node.class_names is not None:
                return list(node.class_names)
        raise AttributeError("only a dataset read from class folders has class_names")

    @traceable
    def cardinality(self) -> int:
        """How many elements there are, or INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY."""
        return self._traced_node.cardinality()

    def __len__(self) -> int:
        count = self.cardinality()
        if count < 0:
            raise TypeError(
                f"the dataset is {'infinite' if count == INFINITE else 'of unknown length'}"
            )
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Dataset {' → '.join(node.label for node in self._traced_node.walk())}>"

    def explain(self) -> str:
        """How each stage will run: natively, and what was fused; or as Python, and why."""
        node = self._traced_node
        return report.render(lower(node, Ledger(node.options().seed))[0].lines)

    # Using it

    def __iter__(self) -> DatasetIterator:
        return DatasetIterator(self._traced_node)

    def as_numpy_iterator(self) -> DatasetIterator:
        """The same as `iter(dataset)`."""
        return iter(self)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch, for every stage up to here."""
        number = _checks.integer("epoch", epoch, at_least=0)
        for node in self._traced_node.walk():
            if node.randomness is not None:
                node.randomness.epoch = number

    def as_torch(self, device: Any = None) -> TorchLoader:
        """The same elements with tensors for arrays. On the CPU, nothing is copied."""
        from ._feed.torch import TorchLoader

        return TorchLoader(self, device)
