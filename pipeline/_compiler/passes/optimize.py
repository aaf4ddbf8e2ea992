"""The list of passes."""

from collections.abc import Callable

from ..ir import Graph, Op, Region, nodes_of, ops
from ..ir.graph import CONSTANT
from ..ir.verifier import verify
from ..report import Report
from .channels import merge_channel_arithmetic
from .checks import drop_needless_checks
from .combine import combine_arithmetic
from .crops import decode_only_crops, pad_only_crops, resize_only_crops, slices_to_crops
from .features import prune_features
from .fills import fill_constants
from .padded_crops import fuse_into_padded_crops
from .point_ops import clip_as_it_casts, fold_point_ops
from .regions import fill_only_crops
from .resizes import fuse_into_resizes
from .unused_results import drop_unused_results
from .views_first import views_first

#: In order. A pass is skipped unless the traced graph has the op beside it.
PASSES: list[tuple[Callable[[Region, Report], Region], Op]] = [
    (drop_unused_results, ops.SWITCH),  # first, so that no other pass counts those uses
    (drop_unused_results, ops.WHILE),
    (prune_features, ops.PARSE_EXAMPLE),
    (resize_only_crops, ops.RESAMPLE_BYTES),  # this and the next make crops for the decoder
    (slices_to_crops, ops.DECODE_IMAGE),
    (decode_only_crops, ops.DECODE_IMAGE),
    (fill_only_crops, ops.FILL_REGION),
    (merge_channel_arithmetic, ops.ASSIGN),
    (views_first, ops.ELEMENTWISE),  # which brings a slice next to the padding that it cuts
    (pad_only_crops, ops.ASSIGN),
    (fill_constants, CONSTANT),
    (fold_point_ops, ops.ELEMENTWISE),
    (clip_as_it_casts, ops.ELEMENTWISE),
    (fuse_into_resizes, ops.RESIZE_BILINEAR),
    (drop_needless_checks, ops.EVALUATED),  # after all the passes that may leave a node out
    (combine_arithmetic, ops.ELEMENTWISE),  # late, when the chains of arithmetic are longest
    (fuse_into_padded_crops, ops.ASSIGN),
]


def optimize(graph: Graph, report: Report) -> Graph:
    present = {node.op for node in nodes_of(graph.body)}
    for run, needed in PASSES:
        if needed in present:
            graph = verify(Graph(graph.inputs, run(graph.body, report)), run.__name__, graph)
    return graph
