"""The files and labels of a dataset that began as a folder, found without reading any file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._execution.uncounted import UncountedIterator
from .._plan.logical.batch import Batch
from .._plan.logical.files import LabelledFiles
from .._plan.logical.maps import Map
from .._plan.logical.node import Node
from .._plan.logical.random_access import Range
from .._plan.logical.readers import FileShard
from .._plan.logical.repeat import Repeat
from .._plan.logical.settings import Prefetch, WithOptions
from .._plan.logical.shuffles import GlobalShuffle, Shuffle
from .._plan.logical.stored import Stored
from .._plan.logical.subsets import Subset
from .._plan.rewrites.copying import stacked_on, with_inputs
from .._runtime.core import draws
from .split import has_fixed_order, spans_of

_SELECTING = Subset | Shuffle | GlobalShuffle
_PASSING = Map | Prefetch | WithOptions
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Listing(NamedTuple):
    folder: LabelledFiles
    #: The places in `folder` of the next epoch's files.
    rows: NDArray[np.int64]

    @property
    def counts(self) -> NDArray[Any]:
        if self.folder.class_names is None:
            raise AttributeError("the folder was read with labels=False, so it has no classes")
        return np.bincount(self.folder.labels[self.rows], minlength=len(self.folder.class_names))


def _same(row: Any) -> Any:
    return row


def _stages_over_folder(root: Node, what: str) -> tuple[LabelledFiles, list[Node]]:
    """The stages run from the last backwards."""
    stages, node = [], root
    while not isinstance(node, LabelledFiles):
        if len(node.inputs) != 1:
            raise AttributeError(f"{what} is only for a dataset that was read from one folder")
        stages.append(node)
        node = node.inputs[0]
    return node, stages


def listing_of(root: Node, what: str) -> Listing:
    folder, stages = _stages_over_folder(root, what)
    rows: Node = Range(0, 1, folder.count, np.dtype(np.int64))
    regrouping = None
    for stage in reversed(stages):
        if isinstance(stage, Map):  # it keeps its place, by which later stages get their seeds
            rows = Map(rows, _same, randomness=stage.randomness)
        elif isinstance(stage, Batch | Repeat):
            regrouping = stage
        elif isinstance(stage, Stored) and has_fixed_order(stage, has_seed=True):
            continue
        elif isinstance(stage, _PASSING) or (
            isinstance(stage, _SELECTING | FileShard) and regrouping is None
        ):
            rows = with_inputs(stage, [rows])
        else:
            raise AttributeError(f"{what} is not known after {stage.label}; ask for it earlier")
    with UncountedIterator(Batch(rows, max(1, folder.count), False)) as batches:
        return Listing(folder, next(batches, np.zeros(0, np.int64)))


def paths_of(root: Node) -> list[str]:
    """Each loader counts its own epochs, so no one changing order would line up with them all."""
    listing = listing_of(root, "file_paths")
    if not has_fixed_order(root, has_seed=True):
        raise AttributeError("the order changes each epoch; ask for file_paths before the shuffle")
    return [listing.folder.files.paths[row] for row in listing.rows]


def balanced_weights(counts: NDArray[Any]) -> dict[int, float]:
    mean = counts.sum() / max(1, np.count_nonzero(counts))
    return {label: float(mean / count) if count else 0.0 for label, count in enumerate(counts)}


def _shuffled(rows: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """By our own hash, since NumPy's generators may change between its versions."""
    keys = np.array([draws.derive(seed, row) for row in rows.tolist()], np.uint64)
    return rows[np.argsort(keys, kind="stable")]


def stratified_split(root: Node, fractions: Sequence[float], seed: int) -> list[Node]:
    try:
        folder, stages = _stages_over_folder(root, "stratify")
    except AttributeError:
        raise ValueError(
            "stratify is only for one folder of classes; for arrays or a table, choose each part's "
            "rows before you make its dataset, as with scikit-learn's train_test_split"
        ) from None
    if folder.class_names is None:
        raise ValueError("stratify needs classes, but the folder was read with labels=False")
    for stage in stages:
        if not isinstance(stage, _PASSING | _SELECTING) or not has_fixed_order(stage, False):
            raise ValueError(f"a stratified split must come before {stage.label}")
    rows = _shuffled(listing_of(root, "stratify").rows, seed % 2**64)
    labels = folder.labels[rows]
    counts = np.bincount(labels, minlength=1)
    ranks = np.argsort(np.argsort(labels, kind="stable")) - (counts.cumsum() - counts)[labels]
    # Each class rounds at another point, so that small classes do not all round the same way.
    places = (ranks + (0.5 + labels * _GOLDEN_RATIO) % 1) / counts[labels]
    later = [stage for stage in stages if isinstance(stage, _PASSING)]
    parts = (rows[(low <= places) & (places < high)] for low, high in spans_of(fractions))
    return [stacked_on(folder.only(_shuffled(part, ~seed % 2**64)), later) for part in parts]
