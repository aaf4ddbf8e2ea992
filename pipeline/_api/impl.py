"""What the methods of `Dataset` use. It is imported at their first call, since it is large."""

from .._base.progress import Progress
from .._execution.iterator import DatasetIterator
from .._execution.peeking import element_spec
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
from .._plan.logical.node import node_of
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
from .._types.signature import declared_spec
from .._types.spec import ONE_INT64, Spec
from . import (
    collation,
    derived,
    diagnostics,
    labels,
    mixtures,
    random_access,
    sources,
    split,
    summary,
    windows,
)

__all__ = [
    "ONE_INT64",
    "DatasetIterator",
    "Distributed",
    "Files",
    "Generator",
    "Indexable",
    "Pack",
    "Padding",
    "Planner",
    "Progress",
    "Randomness",
    "Range",
    "Spec",
    "batch",
    "cardinality_of",
    "collation",
    "combine",
    "declared_spec",
    "derived",
    "diagnostics",
    "digest_value",
    "element_spec",
    "filters",
    "flatten",
    "groups",
    "labels",
    "length_of",
    "listing",
    "maps",
    "mixtures",
    "node_of",
    "normalize_element",
    "numbering",
    "partition",
    "provenance",
    "random_access",
    "repeat",
    "settings",
    "shuffles",
    "sources",
    "split",
    "stacked_on",
    "stored",
    "subsets",
    "summary",
    "typed",
    "windows",
    "with_arrays",
]
