"""The fluent API. Each method checks its arguments and adds a node."""

from __future__ import annotations

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import checks, machine
from .._base.checks import AUTOTUNE
from .._base.stored_names import stored_as
from .._compiler.frontend.state import traceable
from .._execution.iterator import DatasetIterator
from .._execution.peeking import element_spec
from .._frameworks.keras.fit_shim import KerasFitShim
from .._io.fs import listing
from .._plan.analysis import provenance
from .._plan.analysis.typed import cardinality_of, typed
from .._plan.fingerprint import digest_value
from .._plan.logical import (
    batch,
    combine,
    filters,
    groups,
    maps,
    repeat,
    settings,
    shuffles,
    stored,
    subsets,
)
from .._plan.logical.distributed import Distributed
from .._plan.logical.files import Files
from .._plan.logical.generator import Generator
from .._plan.logical.indexable import Indexable
from .._plan.logical.node import INFINITE, UNKNOWN, Node, node_of
from .._plan.logical.pack import Pack
from .._plan.logical.padding import Padding
from .._plan.logical.random_access import Range
from .._plan.logical.randomness import Randomness
from .._plan.planner import Planner
from .._plan.rewrites import numbering
from .._plan.rewrites.copying import stacked_on, with_arrays
from .._plan.rewrites.indexing import length_of
from .._plan.rewrites.partitioning import partition
from .._runtime.core.structure import flatten
from .._runtime.core.writer import normalize_element
from .._types.options import Options
from .._types.signature import declared_spec
from .._types.spec import ONE_INT64, Spec
from . import (
    collation,
    derived,
    diagnostics,
    mixtures,
    random_access,
    sources,
    split,
    windows,
    wrapping,
)

if TYPE_CHECKING:
    from .._frameworks.common.loader import Loader
    from .._frameworks.jax.loader import JaxLoader
    from .._frameworks.keras.loader import KerasLoader
    from .._frameworks.torch.loader import TorchLoader
    from .._workers.processes.pool import ProcessPool


_LONGEST_CYCLE = 1 << 16
_LARGEST_BATCH = 1 << 40


_dataset: Callable[..., Dataset] = wrapping.dataset_of


def _executor(num_parallel_calls: Any, executor: Any) -> tuple[int | None, ProcessPool | None]:
    calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
    if checks.choice("executor", executor, ["thread", "process"]) == "thread":
        return calls, None
    from .._workers.processes.pool import ProcessPool  # which needs an extra

    return calls or AUTOTUNE, ProcessPool()


def _shuffle_seed(seed: int | None, reshuffle_each_iteration: bool | None) -> Randomness:
    each_epoch = checks.optional_flag("reshuffle_each_iteration", reshuffle_each_iteration)
    return Randomness(checks.seed(seed), each_epoch=each_epoch is not False)


def _nodes_of(datasets: Any) -> list[Node]:
    if not isinstance(datasets, list | tuple) or not datasets:
        raise ValueError(f"datasets must be a list that is not empty, got {datasets!r:.100}")
    return [node_of(dataset, "each of datasets") for dataset in datasets]


def _batching(batch_size: int, drop_remainder: bool) -> tuple[int, bool]:
    size = checks.integer("batch_size", batch_size, at_least=1, at_most=_LARGEST_BATCH)
    return size, checks.flag("drop_remainder", drop_remainder)


def _cache_key(key: Any) -> Any:
    parts = key if isinstance(key, tuple) else [key]
    if not all(part is None or isinstance(part, str | bytes | int | float) for part in parts):
        raise TypeError(f"key must be a string, a number or a tuple of those, got {key!r:.100}")
    return key


@traceable
@wrapping.wraps_nodes
class Dataset(KerasFitShim):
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
        return _dataset(sources.integer_range(args, output_type), name)

    @staticmethod
    @traceable
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of an array, or of a tuple or dict of arrays. They are borrowed, not copied."""
        return _dataset(sources.slices("from_tensor_slices", tensors, one_element=False), name)

    @staticmethod
    @traceable
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element."""
        return _dataset(sources.slices("from_tensors", tensors, one_element=True), name)

    @staticmethod
    def from_table(
        table: Any,
        columns: Sequence[str] | None = None,
        *,
        dtypes: Mapping[str, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """A dict for each row of a `datasets.Dataset`, an Arrow table, or a pandas or Polars frame.

        It borrows the table's memory, and has random access. The rows are those that
        `read_parquet` would give for it, and the other arguments are as there. It needs PyArrow.
        """
        return _dataset(sources.table(table, columns, dtypes, defaults), name)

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
        given = normalize_element(() if args is None else tuple(args))
        return _dataset(Generator(generator, given, declared), name)

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """The paths or URLs that match glob patterns, as `bytes`; shuffled by default."""
        patterns = checks.paths("file_pattern", file_pattern)
        if not patterns:
            raise ValueError("file_pattern is empty")
        found = listing.matching(patterns, checks.storage_options(storage_options))
        paths = sorted(found.paths, key=os.fsencode)
        files = _dataset(Files(f"list_files({patterns[0]!r})", found.only(paths)), name)
        wanted = checks.optional_flag("shuffle", shuffle) is not False
        return files.shuffle(len(paths), seed) if wanted else files

    @staticmethod
    def from_indexable(
        obj: Any,
        num_parallel_calls: int | None = None,
        name: str | None = None,
        *,
        executor: str = "thread",
    ) -> Dataset:
        """`obj[0]` to `obj[len(obj) - 1]`, as of a PyTorch dataset, read only when wanted.

        `num_parallel_calls` and `executor` are as for `map`.
        """
        if not (hasattr(type(obj), "__len__") and hasattr(type(obj), "__getitem__")):
            raise TypeError(f"obj must have __len__ and __getitem__, got {obj!r:.100}")
        return _dataset(Indexable(obj, *_executor(num_parallel_calls, executor)), name)

    @staticmethod
    @traceable
    def counter(
        start: int = 0, step: int = 1, dtype: Any = np.int64, name: str | None = None
    ) -> Dataset:
        """Counts from `start` for ever."""
        start, step = checks.integer("start", start), checks.integer("step", step)
        return _dataset(Range(start, step, INFINITE, sources.number_dtype("dtype", dtype)), name)

    @staticmethod
    def random(
        seed: int | None = None,
        rerandomize_each_iteration: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Endless int64 values below 2**32. They differ each epoch, unless told not to."""
        return _dataset(
            shuffles.RandomNumbers(_shuffle_seed(seed, rerandomize_each_iteration)), name
        )

    @staticmethod
    def load(
        path: Any,
        element_spec: Any = None,
        compression: str | None = None,
        reader_func: Callable[[Dataset], Dataset] | None = None,
        wait: bool = False,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """What `save` wrote, with random access. `wait` waits for it to exist."""
        declared = None if element_spec is None else Spec.from_signature(element_spec)
        while True:
            try:
                saved = stored.Load(checks.path("path", path), declared, storage_options)
                return _dataset(saved)._read_by(reader_func)
            except FileNotFoundError:
                if not wait:
                    raise
            time.sleep(0.1)

    def _read_by(self, reader_func: Callable[[Dataset], Dataset] | None) -> Dataset:
        """tf.data's `reader_func` is given a dataset of shards. There is only one."""
        return self if reader_func is None else reader_func(Dataset.from_indexable([self]))

    # Combining

    @staticmethod
    @traceable
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """One element from each dataset, nested as they were given. It ends with the shortest."""
        if bool(args) == (datasets is not None):
            raise TypeError("give zip some datasets, either as arguments or as `datasets`")
        structure, found = flatten(datasets if not args else args[0] if len(args) == 1 else args)
        if not found:
            raise TypeError("give zip at least one dataset")
        nodes = [node_of(dataset, "each part of a zip, in a tuple or dict,") for dataset in found]
        diagnostics.check_zip(nodes)
        return _dataset(combine.Zip(structure, nodes), name)

    @traceable
    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, and then those of `dataset`, which has the same structure and dtypes."""
        nodes = self._traced_node, node_of(dataset, "dataset")
        return _dataset(mixtures.checked(combine.Concatenate(*nodes), nodes), name)

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
        *,
        size_func: Callable[..., Any] | None = None,
    ) -> Dataset:
        """Takes each element from a dataset drawn by `weights`: a list, or a dataset of lists.

        With `size_func`, such as `len`, the weights are shares of the total size, as in tokens.
        Nothing is drawn then: each element comes from the dataset furthest below its share.
        """
        nodes, randomness = _nodes_of(datasets), _shuffle_seed(seed, rerandomize_each_iteration)
        chooser: Any
        if isinstance(weights, Dataset):
            chooser = derived.choices_by(weights._traced_node, randomness)
        else:
            chooser = checks.shares("weights", [1] * len(nodes) if weights is None else weights)
            if len(chooser) != len(nodes):
                raise ValueError(f"there are {len(nodes)} datasets, but weights is {weights!r}")
        stops = checks.flag("stop_on_empty_dataset", stop_on_empty_dataset)
        if size_func is not None:
            if isinstance(weights, Dataset):
                raise TypeError("with size_func, weights must be a list")
            size_of = checks.function("size_func", size_func)
            return _dataset(derived.mixed_by_size(nodes, chooser, size_of, stops))
        own = Randomness() if isinstance(weights, Dataset) else randomness
        mixture = combine.Choose(nodes, chooser, stops, own, "sample_from_datasets")
        return _dataset(mixtures.checked(mixture, nodes))

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """Takes each element from the dataset whose number `choice_dataset` gives."""
        choices = node_of(choice_dataset, "choice_dataset")
        spec = typed(choices).spec
        if spec and (
            spec.structure != ONE_INT64.structure
            or spec.leaves[0].shape
            or spec.leaves[0].dtype.kind not in "iu"
        ):
            raise TypeError(f"choice_dataset must give single integers, got {spec.nested()}")
        checked = maps.Map(choices, partial(derived.as_int64, what="a choice"), part_of="choice")
        stops = checks.flag("stop_on_empty_dataset", stop_on_empty_dataset)
        nodes = _nodes_of(datasets)
        mixture = combine.Choose(nodes, checked, stops, Randomness(), "choose_from_datasets")
        return _dataset(mixtures.checked(mixture, nodes))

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
        *,
        executor: str = "thread",
    ) -> Dataset:
        """Applies a function to each element. A tuple is unpacked into its arguments.

        A function that is provably pure runs as native code, in parallel. Any other runs as
        Python: on the caller's thread, or on `num_parallel_calls` threads, which AUTOTUNE
        chooses as it runs. See `explain`. With `executor="process"`, Python runs in that many
        worker processes, or by default in one for each core.
        """
        checks.optional_flag("deterministic", deterministic)
        calls, processes = _executor(num_parallel_calls, executor)
        if checks.optional_flag("synchronous", synchronous) and calls is not None:
            asked = "executor='process'" if processes else f"num_parallel_calls={calls}"
            raise ValueError(f"a synchronous map cannot have {asked}")
        function = checks.function("map_func", map_func)
        return _dataset(maps.Map(self._traced_node, function, calls, processes), name)

    @traceable
    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keeps the elements for which `predicate` returns True."""
        function = checks.function("predicate", predicate)
        diagnostics.check_filter(self._traced_node, function)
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
        size = checks.integer("buffer_size", buffer_size)
        if size < 1 and size != UNKNOWN:
            raise ValueError(f"buffer_size must be positive or UNKNOWN_CARDINALITY, got {size}")
        if size == UNKNOWN and typed(self._traced_node).is_endless:
            raise ValueError("cannot shuffle all of an infinite dataset")
        diagnostics.check_shuffle(self._traced_node, size)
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
        """Shuffles the whole dataset, with no buffer. It needs random access to its input.

        Arrays, tables, folders, Parquet and uncompressed files of records have that, also through
        `map`, `zip`, `concatenate` and `split`.
        """
        randomness = _shuffle_seed(seed, reshuffle_each_iteration)
        return _dataset(random_access.global_shuffle(self._traced_node, randomness), name)

    @traceable
    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
        *,
        collate: Callable[[list[Any]], Any] | None = None,
    ) -> Dataset:
        """Stacks consecutive elements along a new first axis.

        With `collate`, a batch is what that function makes of the list of elements, as in a
        DataLoader. It runs as Python, on `num_parallel_calls` threads. A collator from transformers
        is given lists and `str`, as it is by `datasets`.
        """
        size, drop = _batching(batch_size, drop_remainder)
        calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
        checks.optional_flag("deterministic", deterministic)
        if collate is None:
            return _dataset(batch.Batch(self._traced_node, size, drop), name)
        lists = batch.ListBatch(self._traced_node, size, drop)
        return _dataset(collation.collated(lists, checks.function("collate", collate), calls), name)

    @traceable
    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        """Goes through the dataset `count` times, or for ever. Each time is a new epoch."""
        times = checks.optional_integer("count", count)
        endless = times is None or times < 0
        return _dataset(repeat.Repeat(self._traced_node, INFINITE if endless else times or 0), name)

    @traceable
    def take(self, count: int, name: str | None = None) -> Dataset:
        """The first `count` elements, or all of them if it is negative."""
        diagnostics.check_cut(
            cut := subsets.Take(self._traced_node, checks.integer("count", count))
        )
        return _dataset(cut, name)

    @traceable
    def skip(self, count: int, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none if it is negative."""
        diagnostics.check_cut(
            cut := subsets.Skip(self._traced_node, checks.integer("count", count))
        )
        return _dataset(cut, name)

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
        """Maps each element to a dataset, and interleaves the results.

        It keeps `cycle_length` datasets open, and reads `block_length` elements from each in turn.
        The defaults are 16 datasets and 1 element, on every machine.
        """
        calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
        cycle = checks.optional_integer("cycle_length", cycle_length, at_most=_LONGEST_CYCLE)
        if cycle is None or cycle == AUTOTUNE:
            cycle = maps.DEFAULT_CYCLE_LENGTH
            calls = calls and min(calls, cycle)
        if cycle < 1:
            raise ValueError(f"cycle_length must be positive or AUTOTUNE, got {cycle}")
        if calls is not None and calls > cycle:
            raise ValueError(f"num_parallel_calls={calls} is more than cycle_length={cycle}")
        block = checks.optional_integer("block_length", block_length, at_least=1) or 1
        checks.optional_flag("deterministic", deterministic)
        function = checks.function("map_func", map_func)
        node = windows.expanding(
            self._traced_node, function, cycle, block, calls, method="interleave"
        )
        return _dataset(node, name)

    @traceable
    def prefetch(self, buffer_size: int | None, name: str | None = None) -> Dataset:
        """Lets everything before it, Python too, run ahead by `buffer_size` elements.

        Native stages run ahead without it.
        """
        size = checks.optional_integer("buffer_size", buffer_size, at_least=AUTOTUNE)
        return _dataset(
            settings.Prefetch(self._traced_node, AUTOTUNE if size is None else size), name
        )

    @traceable
    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """All the elements of the dataset that `map_func` gives for each element."""
        function = checks.function("map_func", map_func)
        return _dataset(
            windows.expanding(self._traced_node, function, 1, 1, None, method="flat_map"), name
        )

    @traceable
    def enumerate(self, start: int = 0, name: str | None = None) -> Dataset:
        """`(index, element)` for each element."""
        return _dataset(
            numbering.enumerated(self._traced_node, checks.integer("start", start)), name
        )

    @traceable
    def shard(
        self, num_shards: int, index: int, name: str | None = None, *, remainder: str = "keep"
    ) -> Dataset:
        """Every `num_shards`-th element, from `index` on.

        `remainder` is for the last elements, too few for every shard. "keep" lets shards differ
        in length. "drop" leaves them out. "pad" repeats one, and gives `(element, valid)`.
        A shuffle before it needs a seed, so that every process has the same order.
        """
        count = checks.integer("num_shards", num_shards, at_least=1, at_most=_LARGEST_BATCH)
        own = checks.integer("index", index, at_least=0, at_most=count - 1)
        checks.choice("remainder", remainder, ["keep", "drop", "pad"])
        if remainder == "pad":
            return _dataset(numbering.padded_shard(self._traced_node, count, own), name)
        return _dataset(subsets.Shard(self._traced_node, count, own, remainder), name)

    def split(
        self, fractions: Sequence[float], seed: int = 0, *, key: Callable[..., Any] | None = None
    ) -> tuple[Dataset, ...]:
        """Random parts that never overlap, and are the same in every epoch, process and run.

        Indexable data is cut exactly, and comes in a fixed random order. Any other, and data that
        is cached, keeps its order, and each element is assigned by chance. The fractions add up to
        at most 1. An input whose order is not fixed needs `key`, which gives an element's integer
        or text id. Elements with the same id go to the same part.
        """
        shares = checks.shares("fractions", fractions)
        if sum(shares) > 1 + 1e-9:
            raise ValueError(f"fractions must add up to at most 1, got {fractions!r}")
        key_of = None if key is None else checks.function("key", key)
        found = split.split(self._traced_node, shares, checks.integer("seed", seed), key_of)
        return tuple(map(_dataset, found))

    @traceable
    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` returns False."""
        function = checks.function("predicate", predicate)
        return _dataset(derived.take_while(self._traced_node, function), name)

    @traceable
    def unique(self, name: str | None = None) -> Dataset:
        """The first of each value, for elements that are one integer or string."""
        return _dataset(filters.Unique(self._traced_node), name)

    @traceable
    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops the elements that raise. It logs each, or else warns once with their count.

        It raises for a lack of memory or descriptors, and if a repeated epoch gives only errors.
        """
        logs = checks.flag("log_warning", log_warning)
        return _dataset(filters.IgnoreErrors(self._traced_node, logs), name)

    def scan(
        self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> Dataset:
        """A map with a state: `scan_func(state, element)` returns `(state, output)`."""
        function = checks.function("scan_func", scan_func)
        return _dataset(
            maps.Scan(self._traced_node, normalize_element(initial_state), function), name
        )

    def rejection_resample(
        self,
        class_func: Callable[..., Any],
        target_dist: Sequence[float],
        initial_dist: Sequence[float] | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> Dataset:
        """`(class, element)`, dropping elements at random until classes follow `target_dist`.

        Without `initial_dist`, the classes' own shares are estimated along the way.
        """
        function = checks.function("class_func", class_func)
        target = np.array(checks.shares("target_dist", target_dist))
        initial = (
            None if initial_dist is None else np.array(checks.shares("initial_dist", initial_dist))
        )
        if initial is not None and len(initial) != len(target):
            raise ValueError(
                f"target_dist has {len(target)} classes, but initial_dist is {initial_dist!r}"
            )
        return _dataset(
            derived.resample(self._traced_node, function, target, initial, checks.seed(seed)), name
        )

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, to keep a chain of calls going."""
        result = checks.function("transformation_func", transformation_func)(self)
        node_of(result, "the result of transformation_func")
        return result  # type: ignore[no-any-return]

    # Batches and windows

    @traceable
    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Pads each element at its end, to `padded_shapes` or the longest, and then stacks them.

        `padding_values` is one value, or is nested as the elements are. It is 0 or `b""` for any
        key that a dict leaves out.
        """
        size, drop = _batching(batch_size, drop_remainder)
        padding = Padding(padded_shapes, padding_values)
        return _dataset(batch.PaddedBatch(self._traced_node, size, drop, padding), name)

    def ragged_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        row_splits_dtype: Any = np.int64,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, but a leaf whose shape may vary becomes an object array of arrays.

        After a Python stage, that is every leaf but the scalars.
        """
        return _dataset(
            batch.RaggedBatch(self._traced_node, *_batching(batch_size, drop_remainder)), name
        )

    @traceable
    def unbatch(self, name: str | None = None) -> Dataset:
        """Splits each element along its first axis. A list of arrays is split too."""
        return _dataset(batch.Unbatch(self._traced_node), name)

    def rebatch(
        self, batch_size: int | Sequence[int], drop_remainder: bool = False, name: str | None = None
    ) -> Dataset:
        """Batches of another size, or of several sizes in turn."""
        given: Any = batch_size if np.iterable(batch_size) else [batch_size]
        sizes = checks.integers("batch_size", given, at_least=1, at_most=_LARGEST_BATCH)
        if not sizes:
            raise ValueError("batch_size is empty")
        drop = checks.flag("drop_remainder", drop_remainder)
        return _dataset(derived.rebatch(self._traced_node, sizes, drop), name)

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Padded batches of elements with similar lengths. A bucket is `[boundary, next one)`."""
        function = checks.function("element_length_func", element_length_func)
        boundaries = checks.integers("bucket_boundaries", bucket_boundaries, at_least=0)
        sizes = checks.integers("bucket_batch_sizes", bucket_batch_sizes, at_least=1)
        if len(sizes) != len(boundaries) + 1:
            raise ValueError(f"{len(boundaries)} boundaries need one more batch size, got {sizes}")
        if any(low > high for low, high in pairwise(boundaries)):
            raise ValueError(f"bucket_boundaries must ascend, got {boundaries}")
        padding = (
            None
            if checks.flag("no_padding", no_padding)
            else Padding(padded_shapes, padding_values)
        )
        to_boundary = checks.flag("pad_to_bucket_boundary", pad_to_bucket_boundary)
        drop = checks.flag("drop_remainder", drop_remainder)
        node = derived.buckets(
            self._traced_node, function, boundaries, sizes, padding, to_boundary, drop
        )
        return _dataset(node, name)

    def batch_by_size(
        self,
        size_func: Callable[..., Any],
        budget: float,
        padded_shapes: Any = None,
        padding_values: Any = None,
        name: str | None = None,
        *,
        collate: Callable[[list[Any]], Any] | None = None,
    ) -> Dataset:
        """Padded batches of consecutive elements, each as large as `budget` allows.

        `size_func` gives an element's size, such as its tokens or seconds. A batch's count times its
        largest size is at most `budget`, so padding counts too. An element over the budget raises.
        The other arguments are as in `padded_batch` and `batch`.
        """
        size_of, limit = checks.function("size_func", size_func), checks.positive("budget", budget)
        padding = Padding(padded_shapes, padding_values)
        if collate is None:
            return _dataset(derived.batch_by_size(self._traced_node, size_of, limit, padding), name)
        if padded_shapes is not None or padding_values is not None:
            raise ValueError("collate does the padding, so give no padded_shapes or padding_values")
        lists = derived.batch_by_size(self._traced_node, size_of, limit, None)
        return _dataset(collation.collated(lists, checks.function("collate", collate), None), name)

    def pack(
        self,
        length: Any,
        mode: str = "concat",
        eos: Any = None,
        pad: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Packs sequences end to end, into rows of `length`.

        An array gives a dict of "tokens", "segment_ids" (from 1; 0 is padding) and "positions"
        (from 0 in each segment). A dict of arrays gives `key`, `key_segment_ids` and
        `key_positions`; then `length`, `eos` and `pad` may be dicts too. "concat" splits a
        sequence between rows. "fit" keeps it whole, and raises if it is too long. "best_fit" does
        too, but chooses among the next 256 sequences, so that rows are fuller and the order
        changes. `eos` is appended to each sequence, and `pad` is 0 by default.
        """
        return _dataset(Pack(self._traced_node, length, mode, eos, pad), name)

    def window(
        self,
        size: int,
        shift: int | None = None,
        stride: int = 1,
        drop_remainder: bool = False,
        name: str | None = None,
        *,
        key: Callable[..., Any] | None = None,
    ) -> Dataset:
        """Windows of `size` elements `stride` apart, every `shift`. Each leaf becomes a dataset.

        To stack them, follow it with `flat_map(lambda w: w.batch(size))`; for dicts, with
        `flat_map(lambda w: Dataset.zip(w).batch(size))`. `key` gives an element's group, as an
        integer or text. Each group then has its own windows, wherever its elements stand.
        """
        given = {"size": size, "shift": size if shift is None else shift, "stride": stride}
        size, shift, stride = (
            checks.integer(k, v, at_least=1, at_most=2**31) for k, v in given.items()
        )
        drop = checks.flag("drop_remainder", drop_remainder)
        kind, source = groups.Window, self._traced_node
        if key is not None:
            kind, source = groups.KeyedWindow, derived.keyed(source, checks.function("key", key))
        return _dataset(kind(source, size, shift, stride, drop, windows.box_window), name)

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[[Any, Dataset], Dataset],
        window_size: int | None = None,
        window_size_func: Callable[[Any], Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Collects elements by key, and gives those of `reduce_func(key, window)` for each."""
        if (window_size is None) == (window_size_func is None):
            raise ValueError("give either window_size or window_size_func")
        size = checks.optional_integer("window_size", window_size, at_least=1)
        size_of = (
            stored_as("<lambda>")(lambda _: size)
            if size
            else checks.function("window_size_func", window_size_func)
        )
        key_of = checks.function("key_func", key_func)
        reduce = checks.function("reduce_func", reduce_func)
        return _dataset(windows.grouped(self._traced_node, key_of, size_of, reduce), name)

    # Storing

    def cache(
        self,
        filename: Any = "",
        name: str | None = None,
        *,
        freeze: bool = False,
        key: Any = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Keeps the elements, in memory or in `filename + ".pipeline"`, for later epochs.

        A function before it that draws at random is an error, unless `freeze` asks to keep one
        epoch's draws. A file is rebuilt when the code, values or data before it have changed.
        `key`, a string or a number, stands for those values where they cannot be followed.
        """
        source, freezes = self._traced_node, checks.flag("freeze", freeze)
        if path := checks.path("filename", filename):
            node = stored.FileCache(
                with_arrays(source), path, storage_options, freezes, _cache_key(key)
            )
            return _dataset(node, name)
        return _dataset(stored.MemoryCache(source, freezes), name)

    def snapshot(
        self,
        path: Any,
        compression: str | None = "AUTO",
        reader_func: Callable[[Dataset], Dataset] | None = None,
        shard_func: Callable[..., Any] | None = None,
        name: str | None = None,
        *,
        freeze: bool = False,
        key: Any = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """A file cache in the folder `path`, with a file for each pipeline that uses it.

        `freeze` and `key` are as for `cache`.
        """
        folder, freezes = checks.path("path", path), checks.flag("freeze", freeze)
        node = stored.FileCache(
            with_arrays(self._traced_node),
            folder,
            storage_options,
            freezes,
            _cache_key(key),
            is_snapshot=True,
        )
        return _dataset(node, name)._read_by(reader_func)

    def save(
        self,
        path: Any,
        compression: str | None = None,
        shard_func: Callable[..., Any] | None = None,
        checkpoint_args: Any = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        """Writes every element into the folder `path`, for `load`, whole or not at all."""
        if typed(self._traced_node).is_endless:
            raise ValueError("cannot save an infinite dataset")
        writing = stored.Save(
            with_arrays(self._traced_node), checks.path("path", path), storage_options
        )
        with iter(_dataset(subsets.Skip(writing, 2**62))) as nothing:
            deque(nothing, maxlen=0)

    # Settings

    def distribute(self, workers: int) -> Dataset:
        """Runs the stages so far in `workers` Ray actors, each on one core.

        Indexable data is split by index range, and comes exactly as in a local run. Files are
        split by file. It uses the cluster that Ray is connected to, or else starts a local one.
        """
        count = checks.integer("workers", workers, at_least=1, at_most=_LONGEST_CYCLE)
        parts = partition(self._traced_node)
        source = stacked_on(parts.core, parts.remote[::-1])
        node = stacked_on(Distributed(source, count, partition(source)), parts.local[::-1])
        return _dataset(node, node.name)

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same elements, under settings that hold for the whole pipeline."""
        if not isinstance(options, Options):
            raise TypeError(f"options must be an Options, got {options!r}")
        return _dataset(settings.WithOptions(self._traced_node, Options().merge(options)), name)

    # What it is

    def options(self) -> Options:
        """A copy of the settings in force."""
        return self._traced_node.options()

    @property
    def element_spec(self) -> Any:
        """A TensorSpec for each leaf, nested as the elements are.

        A Python stage is run on its first element to find out. The first pass reuses the result.
        """
        return element_spec(typed(self._traced_node)).nested()

    @property
    def class_names(self) -> list[str]:
        """The name of each label, for a dataset that began as a folder of classes, or as TFDS."""
        if (names := mixtures.class_names_of(self._traced_node)) is None:
            raise AttributeError("only a dataset read from class folders has class_names")
        return list(names)

    @traceable
    def cardinality(self) -> int:
        """How many elements there are, or INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY.

        It reads no file. `len(dataset)` also counts the records of local, uncompressed files.
        """
        return cardinality_of(self._traced_node)

    def fingerprint(self) -> np.uint64:
        """A digest of the graph, its data, and the code and values that its functions use."""
        node = self._traced_node
        digest = digest_value([provenance.identity(node), provenance.Values.of(node).digest])
        return np.uint64(int(digest[:16], 16))

    def assert_cardinality(self, n: int) -> Dataset:
        """Declares the length. A pass that finds another raises."""
        return _dataset(
            subsets.AssertCardinality(self._traced_node, checks.integer("n", n, at_least=INFINITE))
        )

    def __len__(self) -> int:
        return length_of(self._traced_node)

    def __getstate__(self) -> dict[str, Any]:
        plans = ("_planner", "_plans")
        return {name: value for name, value in vars(self).items() if name not in plans}

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Dataset {' → '.join(node.label for node in self._traced_node.walk())}>"

    def explain(self) -> str:
        """How each stage will run: natively, and what was fused; or as Python, and why."""
        return Planner(self._traced_node).explain()

    # Using it

    def __iter__(self) -> DatasetIterator:
        if machine.dataloader_worker() is not None:
            from .._frameworks.torch.workers import check_divided

            check_divided(self._traced_node)
        if "accelerate.data_loader" in sys.modules:
            from .._frameworks.torch.accelerate import check_dataset

            check_dataset(self._traced_node)
        # The plan refers to the nodes, so one of those could keep it only by making a cycle.
        if (planner := vars(self).get("_planner")) is None:
            planner = vars(self)["_planner"] = Planner(self._traced_node)
        return DatasetIterator(planner)

    def as_numpy_iterator(self) -> DatasetIterator:
        """As `iter(dataset)`, but a final `batch` of tensors gives NumPy arrays."""
        node = with_arrays(self._traced_node)
        return iter(self if node is self._traced_node else _dataset(node, node.name))

    def reduce(
        self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> Any:
        """The last state, after `state = reduce_func(state, element)` for every element."""
        initial, function = (
            normalize_element(initial_state),
            checks.function("reduce_func", reduce_func),
        )
        with iter(
            _dataset(derived.running_states(self._traced_node, initial, function), name)
        ) as states:
            last = deque(states, maxlen=1)
        return last[0] if last else initial

    def _with_tokens_counted(self) -> Dataset:
        """For `Vocabulary.build`. Its last element has the counts of the rows that it leaves out."""
        return _dataset(filters.CountTokens(self._traced_node))

    def get_single_element(self, name: str | None = None) -> Any:
        """The element of a dataset that has exactly one."""
        with iter(self) as elements:
            found = list(islice(elements, 2))
        if len(found) != 1:
            raise ValueError(
                f"the dataset has {'more than one element' if found else 'no element'}"
            )
        return found[0]

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch, for every stage up to here."""
        number = checks.integer("epoch", epoch, at_least=0)
        for node in self._traced_node.walk():
            if node.randomness is not None:
                node.randomness.set_epoch(number)

    def as_torch(
        self,
        device: Any = None,
        *,
        dtype: Any = None,
        shard: Any = None,
        remainder: str | None = None,
        store: Any = None,
    ) -> TorchLoader:
        """A loader of the same elements with tensors for arrays, for a loop or for Lightning.

        On the CPU nothing is copied. On CUDA, copies run ahead from pinned memory. `dtype` casts
        the floating leaves. Under `torch.distributed` each rank gets its share, and as many steps
        as the others, unless the pipeline shards itself. `shard` may be False or `(index, count)`
        instead. `remainder` is as in `shard`, or "repeat", which fills the shares up with repeated
        elements. By default training drops, and evaluation repeats. `store` is the key-value store
        through which the ranks agree, such as a `torch.distributed.TCPStore`; by default the job's.
        """
        from .._frameworks.torch.loader import TorchLoader

        return TorchLoader(self, device, dtype, shard, remainder, store)

    def as_jax(
        self,
        sharding: Any = None,
        *,
        dtype: Any = None,
        shard: Any = None,
        remainder: str | None = None,
        store: Any = None,
    ) -> JaxLoader:
        """A loader of JAX arrays, placed a step ahead on a Device, a Sharding, or a nest of them.

        With several processes, each reads its share, and its batches are its part of the global
        ones. The other arguments are as in `as_torch`.
        """
        from .._frameworks.jax.loader import JaxLoader

        return JaxLoader(self, sharding, dtype, shard, remainder, store)

    def as_keras(
        self,
        class_weight: Mapping[int, float] | None = None,
        *,
        dtype: Any = None,
        shard: Any = None,
        remainder: str | None = None,
        store: Any = None,
    ) -> KerasLoader:
        """What Keras's `fit`, `evaluate` and `predict` make of a dataset, with settings.

        `class_weight` is as in `fit`. The other arguments are as in `as_torch`.
        """
        from .._frameworks.keras.loader import KerasLoader

        return KerasLoader(self, class_weight, dtype, shard, remainder, store)

    def prefetch_to_device(self, device: Any, buffer_size: int | None = None) -> Loader:
        """`prefetch`, and then `as_jax` for a JAX device or sharding, or else `as_torch`."""
        ahead = self.prefetch(buffer_size)
        is_jax = any(type(part).__module__.startswith("jax") for part in flatten(device)[1])
        return ahead.as_jax(device) if is_jax else ahead.as_torch(device)
