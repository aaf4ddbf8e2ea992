"""Indexed files and tables."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import AUTOTUNE
from ..._io.formats.record_files import RecordFiles
from ..._io.formats.segments import Segments
from ..._io.fs.opening import Opener
from ..._plan.logical.readers import Rows
from ..._plan.logical.segmented import IndexedFiles, SegmentedSource
from ..._plan.physical.operators import Read
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.run import LINES_OF, Run
from ..._runtime.core.segments import Segment
from ..._runtime.iterators import fetch, locate
from ..iteration import Context
from ..segment_cache import load_and_keep
from .registry import Inputs, builds


def _tags(node: IndexedFiles, segments: Segments, run: Run) -> NDArray[np.uint64]:
    prefix = LINES_OF if node.reader.counts_lines else ""
    origins = [run.add_source(prefix + path) for path in node.names.files.paths]
    by_file = np.array([node.first_ids, origins], np.uint64).T
    return np.ascontiguousarray(by_file[segments.files])


def _load(
    segments: Segments, opener: Opener, threads: int, numbers: Sequence[int]
) -> list[Segment]:
    try:
        return segments.load(numbers, opener, threads)
    finally:
        opener.close()


def _locate(node: SegmentedSource, operator: Read, indices: Iterator, context: Context) -> Iterator:
    iteration, segments = context.iteration, operator.segments
    opener = Opener(segments.access, iteration.downloads)
    load = partial(_load, segments, opener, iteration.limits.budget.threads)
    keeps = operator.fits or not segments.sizes.any()
    return locate.Locate(
        context.run,
        operator.info.label,
        indices,
        segments.starts,
        partial(load_and_keep if keeps else iteration.segment_cache.load, segments, load),
        keeps,
        _tags(node, segments, context.run) if isinstance(node, IndexedFiles) else None,
        segments.selection,
    )


@builds(Read)
def _read(node: SegmentedSource, operator: Read, inputs: Inputs, context: Context) -> Iterator:
    places, limits = _locate(node, operator, inputs[0], context), context.iteration.limits
    fewest = operator.segments.fewest_rows
    bounds = limits.for_parsing(node) if fewest > 1 else limits.for_native_map(AUTOTUNE, node)
    given = context.run, operator.info.label, places, bounds, node.element.layout(), fewest
    iterator: Iterator
    if isinstance(node, IndexedFiles) and isinstance(node.data, RecordFiles):
        parse = node.reader.table.parse_lines if isinstance(node.reader, Rows) else None
        iterator = fetch.FetchRecords(*given, node.data.form.framing(), parse)
    else:
        iterator = fetch.FetchColumns(*given, [leaf.shape for leaf in node.element.leaves])
    iterator.infos = (operator.info,)
    return iterator
