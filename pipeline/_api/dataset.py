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
from numpy.typing import NDArray

from .._base import checks, machine
from .._base.checks import AUTOTUNE
from .._base.checks import INFINITE_CARDINALITY as INFINITE
from .._base.checks import UNKNOWN_CARDINALITY as UNKNOWN
from .._base.lazy import LazyModule
from .._base.stored_names import stored_as
from .._compiler.frontend.state import traceable
from .._frameworks.keras.fit_shim import KerasFitShim
from .._types.options import Options
from . import wrapping

if TYPE_CHECKING:
    from .._frameworks.common.loader import Loader
    from .._frameworks.jax.loader import JaxLoader
    from .._frameworks.keras.loader import KerasLoader
    from .._frameworks.torch.loader import TorchLoader
    from .._plan.logical.node import Node
    from .._workers.processes.pool import ProcessPool
    from . import impl
else:
    impl = LazyModule(".impl", __package__)

_LONGEST_CYCLE = 1 << 16
_LARGEST_BATCH = 1 << 40
_LARGEST_PREVIEW = 256


_dataset: Callable[..., Dataset] = wrapping.dataset_of


def _executor(num_parallel_calls: Any, executor: Any) -> tuple[int | None, ProcessPool | None]:
    calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
    if checks.choice("executor", executor, ["thread", "process"]) == "thread":
        return calls, None
    from .._workers.processes.pool import ProcessPool  # which needs an extra

    return calls or AUTOTUNE, ProcessPool()


def _shuffle_seed(seed: int | None, reshuffle_each_iteration: bool | None) -> impl.Randomness:
    each_epoch = checks.optional_flag("reshuffle_each_iteration", reshuffle_each_iteration)
    return impl.Randomness(checks.seed(seed), each_epoch=each_epoch is not False)


def _nodes_of(datasets: Any) -> list[Node]:
    if not isinstance(datasets, list | tuple) or not datasets:
        raise ValueError(f"datasets must be a list that is not empty, got {datasets!r:.100}")
    return [impl.node_of(dataset, "each of datasets") for dataset in datasets]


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
        """The integers of Python's `range(stop)` or `range(start, stop[, step])`.

        >>> print(*Dataset.range(2, 10, 3))
        2 5 8
        """
        return _dataset(impl.sources.integer_range(args, output_type), name)

    @staticmethod
    @traceable
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of an array, or of a tuple or dict of arrays. They are borrowed, not copied.

        >>> Dataset.from_tensor_slices({"x": [[1, 2], [3, 4]], "y": [0, 1]}).preview()
        x      y
        [1 2]  0
        [3 4]  1
        """
        return _dataset(impl.sources.slices("from_tensor_slices", tensors, one_element=False), name)

    @staticmethod
    @traceable
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element.

        >>> print(*Dataset.from_tensors([1, 2, 3]))
        [1 2 3]
        """
        return _dataset(impl.sources.slices("from_tensors", tensors, one_element=True), name)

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

        >>> import pyarrow as pa
        >>> Dataset.from_table(pa.table({"id": [1, 2], "tokens": [[7], [8, 9]]})).preview()
        id  tokens
        1   [7]
        2   [8 9]
        """
        return _dataset(impl.sources.table(table, columns, dtypes, defaults), name)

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

        >>> def letters():
        ...     yield from "abc"
        >>> print(*Dataset.from_generator(letters))
        b'a' b'b' b'c'
        """
        if not callable(generator):
            raise TypeError(
                f"generator must be a function that returns an iterable, got {generator!r}"
            )
        declared = impl.declared_spec(output_signature, output_types, output_shapes)
        given = impl.normalize_element(() if args is None else tuple(args))
        return _dataset(impl.Generator(generator, given, declared), name)

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """The paths or URLs that match glob patterns, as `bytes`; shuffled by default.

        >>> print(*Dataset.list_files("sales.*", shuffle=False))
        b'sales.csv' b'sales.parquet'
        """
        patterns = checks.paths("file_pattern", file_pattern)
        if not patterns:
            raise ValueError("file_pattern is empty")
        found = impl.listing.matching(patterns, checks.storage_options(storage_options))
        paths = sorted(found.paths, key=os.fsencode)
        files = _dataset(impl.Files(f"list_files({patterns[0]!r})", found.only(paths)), name)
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

        >>> print(*Dataset.from_indexable([10, 20, 30]).batch(2))
        [10 20] [30]
        """
        if not (hasattr(type(obj), "__len__") and hasattr(type(obj), "__getitem__")):
            raise TypeError(f"obj must have __len__ and __getitem__, got {obj!r:.100}")
        return _dataset(impl.Indexable(obj, *_executor(num_parallel_calls, executor)), name)

    @staticmethod
    @traceable
    def counter(
        start: int = 0, step: int = 1, dtype: Any = np.int64, name: str | None = None
    ) -> Dataset:
        """Counts from `start` for ever.

        >>> print(*Dataset.counter(10, 5).take(3))
        10 15 20
        """
        start, step = checks.integer("start", start), checks.integer("step", step)
        return _dataset(
            impl.Range(start, step, INFINITE, impl.sources.number_dtype("dtype", dtype)), name
        )

    @staticmethod
    def random(
        seed: int | None = None,
        rerandomize_each_iteration: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Endless int64 values below 2**32. They differ each epoch, unless told not to.

        >>> print(*Dataset.random(seed=1).take(2))
        2870909127 3455438759
        """
        return _dataset(
            impl.shuffles.RandomNumbers(_shuffle_seed(seed, rerandomize_each_iteration)), name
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
        """What `save` wrote, with random access. `wait` waits for it to exist.

        >>> Dataset.range(4).save("four")
        >>> print(*Dataset.load("four"))
        0 1 2 3
        """
        declared = None if element_spec is None else impl.Spec.from_signature(element_spec)
        while True:
            try:
                saved = impl.stored.Load(checks.path("path", path), declared, storage_options)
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
        """One element from each dataset, nested as they were given. It ends with the shortest.

        >>> words = Dataset.from_tensor_slices(["a", "b"])
        >>> Dataset.zip({"n": Dataset.counter(), "word": words}).preview()
        n  word
        0  a
        1  b
        """
        if bool(args) == (datasets is not None):
            raise TypeError("give zip some datasets, either as arguments or as `datasets`")
        structure, found = impl.flatten(
            datasets if not args else args[0] if len(args) == 1 else args
        )
        if not found:
            raise TypeError("give zip at least one dataset")
        nodes = [
            impl.node_of(dataset, "each part of a zip, in a tuple or dict,") for dataset in found
        ]
        impl.diagnostics.check_zip(nodes)
        return _dataset(impl.combine.Zip(structure, nodes), name)

    @traceable
    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """These elements, and then those of `dataset`, which has the same structure and dtypes.

        >>> print(*Dataset.range(2).concatenate(Dataset.range(10, 12)))
        0 1 10 11
        """
        nodes = self._traced_node, impl.node_of(dataset, "dataset")
        return _dataset(impl.mixtures.checked(impl.combine.Concatenate(*nodes), nodes), name)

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

        >>> zeros, ones = Dataset.from_tensors(0).repeat(), Dataset.from_tensors(1).repeat()
        >>> print(*Dataset.sample_from_datasets([zeros, ones], [0.8, 0.2], seed=0).take(10))
        1 0 0 0 0 0 0 0 0 0
        """
        nodes, randomness = _nodes_of(datasets), _shuffle_seed(seed, rerandomize_each_iteration)
        chooser: Any
        if isinstance(weights, Dataset):
            chooser = impl.derived.choices_by(weights._traced_node, randomness)
        else:
            chooser = checks.shares("weights", [1] * len(nodes) if weights is None else weights)
            if len(chooser) != len(nodes):
                raise ValueError(f"there are {len(nodes)} datasets, but weights is {weights!r}")
        stops = checks.flag("stop_on_empty_dataset", stop_on_empty_dataset)
        if size_func is not None:
            if isinstance(weights, Dataset):
                raise TypeError("with size_func, weights must be a list")
            size_of = checks.function("size_func", size_func)
            return _dataset(impl.derived.mixed_by_size(nodes, chooser, size_of, stops))
        own = impl.Randomness() if isinstance(weights, Dataset) else randomness
        mixture = impl.combine.Choose(nodes, chooser, stops, own, "sample_from_datasets")
        return _dataset(impl.mixtures.checked(mixture, nodes))

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """Takes each element from the dataset whose number `choice_dataset` gives.

        >>> sources = [Dataset.range(0, 3), Dataset.range(10, 13)]
        >>> print(*Dataset.choose_from_datasets(sources, Dataset.from_tensor_slices([1, 0, 0, 1])))
        10 0 1 11
        """
        choices = impl.node_of(choice_dataset, "choice_dataset")
        spec = impl.typed(choices).spec
        if spec and (
            spec.structure != impl.ONE_INT64.structure
            or spec.leaves[0].shape
            or spec.leaves[0].dtype.kind not in "iu"
        ):
            raise TypeError(f"choice_dataset must give single integers, got {spec.nested()}")
        checked = impl.maps.Map(
            choices, partial(impl.derived.as_int64, what="a choice"), part_of="choice"
        )
        stops = checks.flag("stop_on_empty_dataset", stop_on_empty_dataset)
        nodes = _nodes_of(datasets)
        mixture = impl.combine.Choose(
            nodes, checked, stops, impl.Randomness(), "choose_from_datasets"
        )
        return _dataset(impl.mixtures.checked(mixture, nodes))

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

        >>> pairs = Dataset.from_tensor_slices(([1, 2, 3], [10, 20, 30]))
        >>> print(*pairs.map(lambda x, y: x + y))
        11 22 33
        """
        checks.optional_flag("deterministic", deterministic)
        calls, processes = _executor(num_parallel_calls, executor)
        if checks.optional_flag("synchronous", synchronous) and calls is not None:
            asked = "executor='process'" if processes else f"num_parallel_calls={calls}"
            raise ValueError(f"a synchronous map cannot have {asked}")
        function = checks.function("map_func", map_func)
        impl.diagnostics.check_decoder(self._traced_node, function)
        return _dataset(impl.maps.Map(self._traced_node, function, calls, processes), name)

    @traceable
    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keeps the elements for which `predicate` returns True.

        >>> print(*Dataset.range(7).filter(lambda x: x % 3 == 0))
        0 3 6
        """
        function = checks.function("predicate", predicate)
        impl.diagnostics.check_filter(self._traced_node, function)
        return _dataset(impl.maps.Filter(self._traced_node, function), name)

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

        >>> print(*Dataset.range(8).shuffle(3, seed=0))
        0 2 3 5 1 4 7 6
        """
        size = checks.integer("buffer_size", buffer_size)
        if size < 1 and size != UNKNOWN:
            raise ValueError(f"buffer_size must be positive or UNKNOWN_CARDINALITY, got {size}")
        if size == UNKNOWN and impl.typed(self._traced_node).is_endless:
            raise ValueError("cannot shuffle all of an infinite dataset")
        impl.diagnostics.check_shuffle(self._traced_node, size)
        randomness = _shuffle_seed(seed, reshuffle_each_iteration)
        held = None if size == UNKNOWN else min(size, 2**62)
        return _dataset(impl.shuffles.Shuffle(self._traced_node, held, randomness), name)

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

        >>> print(*Dataset.range(8).global_shuffle(seed=0))
        5 0 4 1 7 2 3 6
        """
        randomness = _shuffle_seed(seed, reshuffle_each_iteration)
        return _dataset(impl.random_access.global_shuffle(self._traced_node, randomness), name)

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

        >>> print(*Dataset.range(7).batch(3))
        [0 1 2] [3 4 5] [6]
        """
        size, drop = _batching(batch_size, drop_remainder)
        calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
        checks.optional_flag("deterministic", deterministic)
        if collate is None:
            return _dataset(impl.batch.Batch(self._traced_node, size, drop), name)
        lists = impl.batch.ListBatch(self._traced_node, size, drop)
        return _dataset(
            impl.collation.collated(lists, checks.function("collate", collate), calls), name
        )

    @traceable
    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        """Goes through the dataset `count` times, or for ever. Each time is a new epoch.

        >>> print(*Dataset.range(3).repeat(2))
        0 1 2 0 1 2
        """
        times = checks.optional_integer("count", count)
        endless = times is None or times < 0
        return _dataset(
            impl.repeat.Repeat(self._traced_node, INFINITE if endless else times or 0), name
        )

    @traceable
    def take(self, count: int, name: str | None = None) -> Dataset:
        """The first `count` elements, or all of them if it is negative.

        >>> print(*Dataset.range(100).take(3))
        0 1 2
        """
        impl.diagnostics.check_cut(
            cut := impl.subsets.Take(self._traced_node, checks.integer("count", count))
        )
        return _dataset(cut, name)

    @traceable
    def skip(self, count: int, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none if it is negative.

        >>> print(*Dataset.range(5).skip(3))
        3 4
        """
        impl.diagnostics.check_cut(
            cut := impl.subsets.Skip(self._traced_node, checks.integer("count", count))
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

        >>> starts = Dataset.from_tensor_slices([10, 20, 30])
        >>> print(*starts.interleave(lambda n: Dataset.range(n, n + 2), cycle_length=2))
        10 20 11 21 30 31
        """
        calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
        cycle = checks.optional_integer("cycle_length", cycle_length, at_most=_LONGEST_CYCLE)
        if cycle is None or cycle == AUTOTUNE:
            cycle = impl.maps.DEFAULT_CYCLE_LENGTH
            calls = calls and min(calls, cycle)
        if cycle < 1:
            raise ValueError(f"cycle_length must be positive or AUTOTUNE, got {cycle}")
        if calls is not None and calls > cycle:
            raise ValueError(f"num_parallel_calls={calls} is more than cycle_length={cycle}")
        block = checks.optional_integer("block_length", block_length, at_least=1) or 1
        checks.optional_flag("deterministic", deterministic)
        function = checks.function("map_func", map_func)
        node = impl.windows.expanding(
            self._traced_node, function, cycle, block, calls, method="interleave"
        )
        return _dataset(node, name)

    @traceable
    def prefetch(self, buffer_size: int | None, name: str | None = None) -> Dataset:
        """Lets everything before it, Python too, run ahead by `buffer_size` elements.

        Native stages run ahead without it.

        >>> print(*Dataset.range(4).batch(2).prefetch(pipeline.AUTOTUNE))
        [0 1] [2 3]
        """
        size = checks.optional_integer("buffer_size", buffer_size, at_least=AUTOTUNE)
        return _dataset(
            impl.settings.Prefetch(self._traced_node, AUTOTUNE if size is None else size), name
        )

    @traceable
    def flat_map(self, map_func: Callable[..., Dataset], name: str | None = None) -> Dataset:
        """All the elements of the dataset that `map_func` gives for each element.

        >>> print(*Dataset.range(1, 4).flat_map(Dataset.range))
        0 0 1 0 1 2
        """
        function = checks.function("map_func", map_func)
        return _dataset(
            impl.windows.expanding(self._traced_node, function, 1, 1, None, method="flat_map"), name
        )

    @traceable
    def enumerate(self, start: int = 0, name: str | None = None) -> Dataset:
        """`(index, element)` for each element.

        >>> Dataset.from_tensor_slices(["a", "b"]).enumerate(1).preview()
        1  a
        2  b
        """
        return _dataset(
            impl.numbering.enumerated(self._traced_node, checks.integer("start", start)), name
        )

    @traceable
    def shard(
        self, num_shards: int, index: int, name: str | None = None, *, remainder: str = "keep"
    ) -> Dataset:
        """Every `num_shards`-th element, from `index` on.

        `remainder` is for the last elements, too few for every shard. "keep" lets shards differ
        in length. "drop" leaves them out. "pad" repeats one, and gives `(element, valid)`.
        A shuffle before it needs a seed, so that every process has the same order.

        >>> print(*Dataset.range(10).shard(num_shards=3, index=1))
        1 4 7
        """
        count = checks.integer("num_shards", num_shards, at_least=1, at_most=_LARGEST_BATCH)
        own = checks.integer("index", index, at_least=0, at_most=count - 1)
        checks.choice("remainder", remainder, ["keep", "drop", "pad"])
        if remainder == "pad":
            return _dataset(impl.numbering.padded_shard(self._traced_node, count, own), name)
        return _dataset(impl.subsets.Shard(self._traced_node, count, own, remainder), name)

    def split(
        self,
        fractions: Sequence[float],
        seed: int = 0,
        *,
        key: Callable[..., Any] | None = None,
        stratify: bool = False,
    ) -> tuple[Dataset, ...]:
        """Random parts that never overlap, and are the same in every epoch, process and run.

        Indexable data is cut exactly, and comes in a fixed random order. Any other, and data that
        is cached, keeps its order, and each element is assigned by chance. The fractions add up to
        at most 1. An input whose order is not fixed needs `key`, which gives an element's integer
        or text id. Elements with the same id go to the same part.

        For a folder of classes, `stratify=True` gives each part its share of every class, to within
        one file.

        >>> train, test = pipeline.image_folder("photos").split([0.8, 0.2], stratify=True)
        >>> train.class_counts, test.class_counts
        (array([24, 24]), array([6, 6]))
        """
        shares = checks.shares("fractions", fractions)
        if sum(shares) > 1 + 1e-9:
            raise ValueError(f"fractions must add up to at most 1, got {fractions!r}")
        key_of = None if key is None else checks.function("key", key)
        source, seed = self._traced_node, checks.integer("seed", seed)
        if not checks.flag("stratify", stratify):
            found = impl.split.split(source, shares, seed, key_of)
        elif key_of is None:
            found = impl.labels.stratified_split(source, shares, seed)
        else:
            raise ValueError("give split either key or stratify")
        return tuple(map(_dataset, found))

    @traceable
    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` returns False.

        >>> print(*Dataset.counter().take_while(lambda x: x * x < 10))
        0 1 2 3
        """
        function = checks.function("predicate", predicate)
        return _dataset(impl.derived.take_while(self._traced_node, function), name)

    @traceable
    def unique(self, name: str | None = None) -> Dataset:
        """The first of each value, for elements that are one integer or string.

        >>> print(*Dataset.from_tensor_slices([3, 1, 3, 2, 1]).unique())
        3 1 2
        """
        return _dataset(impl.filters.Unique(self._traced_node), name)

    @traceable
    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops the elements that raise. It logs each, or else warns once with their count.

        It raises for a lack of memory or descriptors, and if a repeated epoch gives only errors.

        >>> numbers = Dataset.from_tensor_slices(["1", "two", "3"]).map(strings.to_number)
        >>> print(*numbers.ignore_errors())
        1.0 3.0
        """
        logs = checks.flag("log_warning", log_warning)
        return _dataset(impl.filters.IgnoreErrors(self._traced_node, logs), name)

    def scan(
        self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> Dataset:
        """A map with a state: `scan_func(state, element)` returns `(state, output)`.

        >>> print(*Dataset.range(5).scan(0, lambda total, x: (total + x, total + x)))
        0 1 3 6 10
        """
        function = checks.function("scan_func", scan_func)
        return _dataset(
            impl.maps.Scan(self._traced_node, impl.normalize_element(initial_state), function), name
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

        >>> labels = Dataset.range(10_000).map(lambda x: int(x % 10 == 0))
        >>> even = labels.rejection_resample(lambda y: y, [0.5, 0.5], [0.9, 0.1], seed=0)
        >>> print(np.mean([label for label, _ in even]).round(1))
        0.5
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
            impl.derived.resample(self._traced_node, function, target, initial, checks.seed(seed)),
            name,
        )

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`, to keep a chain of calls going.

        >>> print(*Dataset.range(4).apply(lambda dataset: dataset.batch(2)))
        [0 1] [2 3]
        """
        result = checks.function("transformation_func", transformation_func)(self)
        impl.node_of(result, "the result of transformation_func")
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

        >>> print(*Dataset.from_tensor_slices([[1], [2, 3, 4]]).padded_batch(2, padding_values=-1))
        [[ 1 -1 -1]
         [ 2  3  4]]
        """
        size, drop = _batching(batch_size, drop_remainder)
        padding = impl.Padding(padded_shapes, padding_values)
        return _dataset(impl.batch.PaddedBatch(self._traced_node, size, drop, padding), name)

    def ragged_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        row_splits_dtype: Any = np.int64,
        name: str | None = None,
    ) -> Dataset:
        """As `batch`, but a leaf whose shape may vary becomes an object array of arrays.

        After a Python stage, that is every leaf but the scalars.

        >>> print(*Dataset.from_tensor_slices([[1], [2, 3]]).ragged_batch(2))
        [array([1]) array([2, 3])]
        """
        return _dataset(
            impl.batch.RaggedBatch(self._traced_node, *_batching(batch_size, drop_remainder)), name
        )

    @traceable
    def unbatch(self, name: str | None = None) -> Dataset:
        """Splits each element along its first axis. A list of arrays is split too.

        >>> print(*Dataset.from_tensors([[1, 2], [3, 4]]).unbatch())
        [1 2] [3 4]
        """
        return _dataset(impl.batch.Unbatch(self._traced_node), name)

    def rebatch(
        self, batch_size: int | Sequence[int], drop_remainder: bool = False, name: str | None = None
    ) -> Dataset:
        """Batches of another size, or of several sizes in turn.

        >>> print(*Dataset.range(6).batch(2).rebatch(3))
        [0 1 2] [3 4 5]
        """
        given: Any = batch_size if np.iterable(batch_size) else [batch_size]
        sizes = checks.integers("batch_size", given, at_least=1, at_most=_LARGEST_BATCH)
        if not sizes:
            raise ValueError("batch_size is empty")
        drop = checks.flag("drop_remainder", drop_remainder)
        return _dataset(impl.derived.rebatch(self._traced_node, sizes, drop), name)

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
        """Padded batches of elements with similar lengths. A bucket is `[boundary, next one)`.

        >>> sequences = Dataset.from_tensor_slices([[1], [2, 2, 2], [3, 3], [4, 4, 4, 4]])
        >>> [batch.tolist() for batch in sequences.bucket_by_sequence_length(len, [3], [2, 2])]
        [[[1, 0], [3, 3]], [[2, 2, 2, 0], [4, 4, 4, 4]]]
        """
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
            else impl.Padding(padded_shapes, padding_values)
        )
        to_boundary = checks.flag("pad_to_bucket_boundary", pad_to_bucket_boundary)
        drop = checks.flag("drop_remainder", drop_remainder)
        node = impl.derived.buckets(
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

        `size_func` gives an element's size, such as its tokens or seconds. A batch's count times
        its largest size is at most `budget`, so padding counts too. A larger element raises.
        The other arguments are as in `padded_batch` and `batch`.

        >>> sequences = Dataset.from_tensor_slices([[1], [2, 2], [3, 3, 3], [4]])
        >>> [batch.tolist() for batch in sequences.batch_by_size(len, 6)]
        [[[1, 0], [2, 2]], [[3, 3, 3], [4, 0, 0]]]
        """
        size_of, limit = checks.function("size_func", size_func), checks.positive("budget", budget)
        padding = impl.Padding(padded_shapes, padding_values)
        if collate is None:
            return _dataset(
                impl.derived.batch_by_size(self._traced_node, size_of, limit, padding), name
            )
        if padded_shapes is not None or padding_values is not None:
            raise ValueError("collate does the padding, so give no padded_shapes or padding_values")
        lists = impl.derived.batch_by_size(self._traced_node, size_of, limit, None)
        return _dataset(
            impl.collation.collated(lists, checks.function("collate", collate), None), name
        )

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

        >>> Dataset.from_tensor_slices([[1, 1], [2, 2, 2], [3, 3]]).pack(4).preview()
        tokens     segment_ids  positions
        [1 1 2 2]  [1 1 2 2]    [0 1 0 1]
        [2 3 3 0]  [1 2 2 0]    [0 0 1 0]
        """
        return _dataset(impl.Pack(self._traced_node, length, mode, eos, pad), name)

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

        >>> windows = Dataset.range(5).window(3, shift=1, drop_remainder=True)
        >>> print(*windows.flat_map(lambda w: w.batch(3)))
        [0 1 2] [1 2 3] [2 3 4]
        """
        given = {"size": size, "shift": size if shift is None else shift, "stride": stride}
        size, shift, stride = (
            checks.integer(k, v, at_least=1, at_most=2**31) for k, v in given.items()
        )
        drop = checks.flag("drop_remainder", drop_remainder)
        kind, source = impl.groups.Window, self._traced_node
        if key is not None:
            kind, source = (
                impl.groups.KeyedWindow,
                impl.derived.keyed(source, checks.function("key", key)),
            )
        return _dataset(kind(source, size, shift, stride, drop, impl.windows.box_window), name)

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[[Any, Dataset], Dataset],
        window_size: int | None = None,
        window_size_func: Callable[[Any], Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Collects elements by key, and gives those of `reduce_func(key, window)` for each.

        >>> numbers = Dataset.range(6)
        >>> print(*numbers.group_by_window(lambda x: x % 2, lambda _, rows: rows.batch(3), 3))
        [0 2 4] [1 3 5]
        """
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
        return _dataset(impl.windows.grouped(self._traced_node, key_of, size_of, reduce), name)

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

        >>> cached = Dataset.range(2).map(lambda x: print("computing", x) or x).cache()
        >>> print(*cached, *cached)
        computing 0
        computing 1
        0 1 0 1
        """
        source, freezes = self._traced_node, checks.flag("freeze", freeze)
        if path := checks.path("filename", filename):
            node = impl.stored.FileCache(
                impl.with_arrays(source), path, storage_options, freezes, _cache_key(key)
            )
            return _dataset(node, name)
        return _dataset(impl.stored.MemoryCache(source, freezes), name)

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

        >>> print(*Dataset.range(3).map(lambda x: x + 1).snapshot("snapshots"))
        1 2 3
        """
        folder, freezes = checks.path("path", path), checks.flag("freeze", freeze)
        node = impl.stored.FileCache(
            impl.with_arrays(self._traced_node),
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
        """Writes every element into the folder `path`, for `load`, whole or not at all.

        >>> Dataset.range(3).map(lambda x: x * x).save("squares")
        >>> print(*Dataset.load("squares"))
        0 1 4
        """
        if impl.typed(self._traced_node).is_endless:
            raise ValueError("cannot save an infinite dataset")
        writing = impl.stored.Save(
            impl.with_arrays(self._traced_node), checks.path("path", path), storage_options
        )
        count = self.cardinality()
        with impl.Progress("Saving", None if count < 0 else count, " elements") as progress:
            # With no bar to count for, the elements need not come out to Python.
            node = writing if progress.may_show else impl.subsets.Skip(writing, 2**62)
            with iter(_dataset(node)) as elements:
                deque(progress.over(elements), maxlen=0)

    # Settings

    def distribute(self, workers: int) -> Dataset:
        """Runs the stages so far in `workers` Ray actors, each on one core.

        Indexable data is split by index range, and comes exactly as in a local run. Files are
        split by file. It uses the cluster that Ray is connected to, or else starts a local one.

        >>> print(*Dataset.range(4).map(lambda x: x * x).distribute(2))
        0 1 4 9
        """
        count = checks.integer("workers", workers, at_least=1, at_most=_LONGEST_CYCLE)
        parts = impl.partition(self._traced_node)
        source = impl.stacked_on(parts.core, parts.remote[::-1])
        node = impl.stacked_on(
            impl.Distributed(source, count, impl.partition(source)), parts.local[::-1]
        )
        return _dataset(node, node.name)

    def with_options(self, options: Options, name: str | None = None) -> Dataset:
        """The same elements, under settings that hold for the whole pipeline.

        >>> print(*Dataset.range(3).with_options(pipeline.Options(threads=1)))
        0 1 2
        """
        if not isinstance(options, Options):
            raise TypeError(f"options must be an Options, got {options!r}")
        return _dataset(
            impl.settings.WithOptions(self._traced_node, Options().merge(options)), name
        )

    # What it is

    def options(self) -> Options:
        """A copy of the settings in force.

        >>> Dataset.range(3).with_options(pipeline.Options(threads=2)).options().threads
        2
        """
        return self._traced_node.options()

    @property
    def element_spec(self) -> Any:
        """A TensorSpec for each leaf, nested as the elements are.

        A Python stage is run on its first element to find out. The first pass reuses the result.

        >>> Dataset.from_tensor_slices(np.zeros((10, 3))).batch(4).element_spec
        TensorSpec(shape=(None, 3), dtype=float64)
        """
        return impl.element_spec(impl.typed(self._traced_node)).nested()

    @property
    def class_names(self) -> list[str]:
        """The name of each label, for a dataset that began as a folder of classes, or as TFDS.

        >>> pipeline.image_folder("photos").batch(8).class_names
        ['circle', 'square']
        """
        if (names := impl.mixtures.class_names_of(self._traced_node)) is None:
            raise AttributeError("only a dataset read from class folders has class_names")
        return list(names)

    @property
    def file_paths(self) -> list[str]:
        """For a dataset that began as a folder: its files, in its order, which must be fixed.

        >>> pipeline.image_folder("photos").file_paths[:2]
        ['photos/circle/00.jpg', 'photos/circle/01.jpg']
        """
        return impl.labels.paths_of(self._traced_node)

    @property
    def class_counts(self) -> NDArray[np.int64]:
        """For a dataset that began as a folder: how many files each of `class_names` has.

        >>> pipeline.image_folder("photos").take(40).class_counts
        array([30, 10])
        """
        return impl.labels.listing_of(self._traced_node, "class_counts").counts

    @property
    def class_weights(self) -> dict[int, float]:
        """For each label, the loss weight that makes its class count as much as any other.

        It is the mean count over the class's own, or 0 for a class with no file.

        >>> pipeline.image_folder("photos").take(40).class_weights
        {0: 0.6666666666666666, 1: 2.0}
        """
        return impl.labels.balanced_weights(
            impl.labels.listing_of(self._traced_node, "class_weights").counts
        )

    @traceable
    def cardinality(self) -> int:
        """How many elements there are, or INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY.

        It reads no file. `len(dataset)` also counts the records of local, uncompressed files.

        >>> Dataset.range(10).batch(4).cardinality()
        3
        """
        return impl.cardinality_of(self._traced_node)

    def fingerprint(self) -> np.uint64:
        """A digest of the graph, its data, and the code and values that its functions use.

        >>> print(Dataset.range(3).fingerprint() == Dataset.range(4).fingerprint())
        False
        """
        node = self._traced_node
        digest = impl.digest_value(
            [impl.provenance.identity(node), impl.provenance.Values.of(node).digest]
        )
        return np.uint64(int(digest[:16], 16))

    def assert_cardinality(self, n: int) -> Dataset:
        """Declares the length. A pass that finds another raises.

        >>> len(Dataset.range(10).filter(lambda x: x % 2 == 0).assert_cardinality(5))
        5
        """
        return _dataset(
            impl.subsets.AssertCardinality(
                self._traced_node, checks.integer("n", n, at_least=INFINITE)
            )
        )

    def __len__(self) -> int:
        return impl.length_of(self._traced_node)

    def __getstate__(self) -> dict[str, Any]:
        plans = ("_planner", "_plans")
        return {name: value for name, value in vars(self).items() if name not in plans}

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return impl.summary.summary_of(self._traced_node)

    def __getitem__(self, index: int | slice) -> Any:
        """`dataset[i]` is the element that the next epoch has there. A slice is a dataset.

        It needs random access, as `global_shuffle` does, and computes no other element. Each call
        plans a small pipeline, so iterate when you want many.

        >>> squares = Dataset.range(10).map(lambda x: x * x)
        >>> print(squares[3], *squares[-2:])
        9 64 81
        """
        if isinstance(index, slice):
            return _dataset(impl.random_access.sliced(self._traced_node, index))
        return impl.random_access.element_at(self._traced_node, index)

    def preview(self, n: int = 16, path: Any = None, *, box_format: str | None = None) -> None:
        """Shows the next epoch's first `n` examples, and does not use that epoch up.

        Pictures are drawn with their labels, boxes and masks, and so are sounds, spectrograms and
        clips. They may be batched, normalised, channels-first or not yet decoded. The figure goes
        to `path`, or into a notebook, and needs Matplotlib. Other data is printed as a table.

        `box_format` is "xyxy", "yxyx", "xywh" or "cxcywh". By default boxes in pixels are "xyxy",
        as torchvision's are, and those in fractions of the picture are "yxyx", as TensorFlow's are.

        >>> pipeline.image_folder("photos").global_shuffle().preview(8, "photos.png")
        >>> pipeline.read_csv("sales.csv").preview(2)
        city  day  amount
        Oslo  1    2.5
        Lima  1    4
        """
        from .._preview import figure, preview

        preview.preview(
            self._traced_node,
            checks.integer("n", n, at_least=1, at_most=_LARGEST_PREVIEW),
            None if path is None else checks.path("path", path),
            impl.mixtures.class_names_of(self._traced_node) or (),
            checks.choice("box_format", box_format, [None, *figure.BOX_FORMATS]),
        )

    def explain(self) -> str:
        """How each stage will run: natively, and what was fused; or as Python, and why.

        >>> print(Dataset.range(8).map(np.square).batch(4).explain())
        range(8)     native
        map(square)  native  writes into the batch
        batch(4)     native
        """
        return impl.Planner(self._traced_node).explain()

    # Using it

    def __iter__(self) -> impl.DatasetIterator:
        if machine.dataloader_worker() is not None:
            from .._frameworks.torch.workers import check_divided

            check_divided(self._traced_node)
        if "accelerate.data_loader" in sys.modules:
            from .._frameworks.torch.accelerate import check_dataset

            check_dataset(self._traced_node)
        # The plan refers to the nodes, so one of those could keep it only by making a cycle.
        if (planner := vars(self).get("_planner")) is None:
            planner = vars(self)["_planner"] = impl.Planner(self._traced_node)
        return impl.DatasetIterator(planner)

    def as_numpy_iterator(self) -> impl.DatasetIterator:
        """As `iter(dataset)`, but a final `batch` of tensors gives NumPy arrays.

        >>> next(Dataset.range(4).batch(2).as_numpy_iterator())
        array([0, 1])
        """
        node = impl.with_arrays(self._traced_node)
        return iter(self if node is self._traced_node else _dataset(node, node.name))

    def reduce(
        self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> Any:
        """The last state, after `state = reduce_func(state, element)` for every element.

        >>> print(Dataset.range(5).reduce(0, lambda total, x: total + x))
        10
        """
        initial, function = (
            impl.normalize_element(initial_state),
            checks.function("reduce_func", reduce_func),
        )
        with iter(
            _dataset(impl.derived.running_states(self._traced_node, initial, function), name)
        ) as states:
            last = deque(states, maxlen=1)
        return last[0] if last else initial

    def _with_tokens_counted(self) -> Dataset:
        """For `Vocabulary.build`. Its last element counts the rows that it leaves out."""
        return _dataset(impl.filters.CountTokens(self._traced_node))

    def get_single_element(self, name: str | None = None) -> Any:
        """The element of a dataset that has exactly one.

        >>> Dataset.range(3).batch(3).get_single_element()
        array([0, 1, 2])
        """
        with iter(self) as elements:
            found = list(islice(elements, 2))
        if len(found) != 1:
            raise ValueError(
                f"the dataset has {'more than one element' if found else 'no element'}"
            )
        return found[0]

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this epoch, for every stage up to here.

        >>> shuffled = Dataset.range(5).global_shuffle(seed=0)
        >>> print(*shuffled)
        2 0 4 1 3
        >>> shuffled.set_epoch(0)
        >>> print(*shuffled)
        2 0 4 1 3
        """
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

        >>> list(Dataset.range(4).batch(2).as_torch())
        [tensor([0, 1]), tensor([2, 3])]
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

        >>> next(iter(Dataset.range(4).batch(2).as_jax()))
        Array([0, 1], dtype=int32)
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

        >>> pairs = Dataset.from_tensor_slices(([0.5, 0.1, 0.9], [0, 1, 1]))
        >>> len(pairs.batch(2).as_keras(class_weight={0: 2, 1: 1}))
        2
        """
        from .._frameworks.keras.loader import KerasLoader

        return KerasLoader(self, class_weight, dtype, shard, remainder, store)

    def prefetch_to_device(self, device: Any, buffer_size: int | None = None) -> Loader:
        """`prefetch`, and then `as_jax` for a JAX device or sharding, or else `as_torch`.

        >>> list(Dataset.range(4).batch(2).prefetch_to_device("cpu"))
        [tensor([0, 1]), tensor([2, 3])]
        """
        ahead = self.prefetch(buffer_size)
        is_jax = any(type(part).__module__.startswith("jax") for part in impl.flatten(device)[1])
        return ahead.as_jax(device) if is_jax else ahead.as_torch(device)
