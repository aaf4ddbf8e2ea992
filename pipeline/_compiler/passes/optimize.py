"""Rewrites that save work and change no bit of the result."""

from itertools import islice

from ..._runtime.core.program import HAS_STEP
from .. import ir
from ..ir import SIZE, Node, Tree, Value
from .combine import combine_arithmetic
from .views_first import views_first

_CROP_PADDED = ir.Op("crop_padded")
_LARGEST_SCANNED = 16 << 20
_SLICE_BOUNDS = ir.Op("slice_bounds")


def optimize(tree: Tree, notes: list[str]) -> Tree:
    """Appends to `notes` what a person would want to know was done."""
    tree = _decode_only_crops(_slices_as_crops(_parse_only_what_is_read(tree, notes)), notes)
    return combine_arithmetic(_pad_only_crops(views_first(tree), notes))


def _slices_as_crops(tree: Tree) -> Tree:
    """For a slice of a decoded image's rows and columns, so that the decoder can take it over."""

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        if node.op is not ir.INDEX or inputs[0].node.op is not ir.DECODE_IMAGE:
            return None
        if not _only_cuts(node) or node.params[-1]:
            return None
        given, spans = iter(inputs[1:]), []
        for axis, code in enumerate(node.params[1:3]):
            size = Value(ir.make(ir.DIMENSION, inputs[:1], [axis], [SIZE]))
            bounds = islice(given, code.bit_count())
            spans.append(ir.make(_SLICE_BOUNDS, [size, *bounds], [code], [SIZE] * 2).results())
        (top, height), (left, width) = spans
        return ir.make(ir.CROP, [inputs[0], top, left, height, width], [], node.forms).results()

    return ir.rewrite(tree, rule)


def _decodes_needed_whole(tree: Tree) -> set[Node]:
    whole: set[Node] = set()
    for path in ir.paths(tree):
        whole.update(value.node for value in path)
        cropped: set[Node] = set()
        for node in ir.in_order(path):
            for value in node.inputs if node.op is not ir.DIMENSION else ():
                # Two crops would each pay for the entropy decoding.
                if node.op is not ir.CROP or value.node in cropped:
                    whole.add(value.node)
                cropped.add(value.node)
    return whole


def _decode_only_crops(tree: Tree, notes: list[str]) -> Tree:
    whole = _decodes_needed_whole(tree)

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        if node.op not in (ir.CROP, ir.DIMENSION) or node.inputs[0].node in whole:
            return None
        decode = inputs[0].node
        if decode.op is not ir.DECODE_IMAGE or len(decode.inputs) > 1:
            return None
        if node.op is ir.DIMENSION:
            size = ir.make(ir.IMAGE_SIZE, decode.inputs, decode.params, [SIZE] * 3)
            return [Value(size, node.params[0])]
        if "decodes only the crop" not in notes:
            notes.append("decodes only the crop")
        return ir.make(decode.op, decode.inputs + inputs[1:], decode.params, node.forms).results()

    return ir.rewrite(tree, rule)


def _parse_only_what_is_read(tree: Tree, notes: list[str]) -> Tree:
    read = {value for path in ir.paths(tree) for value in path}
    read.update(value for node in ir.nodes_of(tree) for value in node.inputs)

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        kept = [value.slot for value in node.results() if value in read]
        if node.op is not ir.PARSE_EXAMPLE or len(kept) == len(node.forms):
            return None
        width = len(node.params) // len(node.forms)
        params = [word for slot in kept for word in node.params[slot * width : (slot + 1) * width]]
        parse = ir.make(node.op, inputs, params, [node.forms[slot] for slot in kept])
        notes.append(f"parses {len(kept)} of {len(node.forms)} features")
        slots = range(len(node.forms))
        return [Value(parse, kept.index(slot) if slot in kept else 0) for slot in slots]

    return ir.rewrite(tree, rule)


def _is_one_number(value: Value) -> bool:
    if (array := value.array) is None:
        stretched = value.node.op is ir.BROADCAST and not value.node.inputs[0].form.shape
        return stretched and not value.form.dtype.hasobject
    raw = b"" if array.dtype.hasobject or array.nbytes > _LARGEST_SCANNED else array.tobytes()
    return bool(raw) and raw == raw[: array.itemsize] * array.size


def _only_cuts(node: Node) -> bool:
    return all(code < HAS_STEP for code in node.params[1:])


def _pad_only_crops(tree: Tree, notes: list[str]) -> Tree:
    uses = ir.count_uses(tree)

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        if node.op is not ir.INDEX or not _only_cuts(node) or uses[node.inputs[0].node] > 1:
            return None
        padded = inputs[0].node
        if padded.op is ir.ASSIGN and _only_cuts(padded) and _is_one_number(padded.inputs[0]):
            params = (1, *padded.params[1:], *node.params[1:])
        elif padded.op is _CROP_PADDED:
            params = (padded.params[0] + 1, *padded.params[1:], *node.params[1:])
        else:
            return None
        if "pads only the crop" not in notes:
            notes.append("pads only the crop")
        return ir.make(_CROP_PADDED, padded.inputs + inputs[1:], params, node.forms).results()

    return ir.rewrite(tree, rule)
