"""Checks that the datasets of a mixture agree: in their specs, and in their labels' classes."""

from collections.abc import Iterator, Sequence

from .._compiler import ir
from .._plan.analysis.typed import typed
from .._plan.fingerprint import digest_code, digest_value
from .._plan.logical.combine import Mixture, common_spec
from .._plan.logical.maps import Map
from .._plan.logical.node import Node
from .._types.spec import Spec

_MOST_SHOWN = 200


def class_names_of(root: Node) -> Sequence[str] | None:
    """The longest list of class names, among those that agree with the first."""
    found = [node.class_names for node in root.walk() if node.class_names is not None]
    return max((names for names in found if _agree(found[0], names)), key=len, default=None)


def _agree(first: Sequence[str], second: Sequence[str]) -> bool:
    return all(a == b for a, b in zip(first, second))


def _integer_leaves(spec: Spec) -> set[int]:
    is_label = (leaf.shape == () and leaf.dtype.kind in "iu" for leaf in spec.leaves)
    return {at for at, found in enumerate(is_label) if found}


def _relabellings(root: Node) -> Iterator[str | None]:
    """A digest of each compiled map that changes the labels, or None if it drops them."""
    for member in typed(root).walk():
        node = member.node
        if not isinstance(node, Map) or (traced := member.compiled) is None:
            continue
        if member.trace is None or not (labels := _integer_leaves(member.trace.input_spec)):
            continue
        arguments, body = traced.graph
        inputs = {arguments[at].node for at in labels}.intersection(ir.nodes_of(body))
        results = {value.node for leaf in ir.returns(body) for value in leaf.values}
        if not inputs:
            yield None
        elif inputs.isdisjoint(results):
            captured = [value for _, _, value in traced.guard.bindings]
            yield digest_value([digest_code([node.function]), captured])


def _check_classes(datasets: Sequence[Node], method: str) -> None:
    named = [(node, names) for node in datasets if (names := class_names_of(node)) is not None]
    longest, reference = max(named, key=lambda pair: len(pair[1]), default=(None, ()))
    for node, names in named:
        if longest is None or _agree(reference, names):
            continue
        own, other = list(_relabellings(node)), list(_relabellings(longest))
        if own == other and None not in own:
            raise ValueError(
                f"{method} joins datasets whose classes differ, so a label would have two "
                f"meanings: {list(reference)!s:.{_MOST_SHOWN}} and {list(names)!s:.{_MOST_SHOWN}}; "
                f"give each the same classes=, which may name classes that a folder lacks"
            )


def checked(mixture: Mixture, datasets: Sequence[Node]) -> Mixture:
    """`datasets` are as the user gave them."""
    _check_classes(datasets, mixture.method)
    specs = (n.checked_spec if isinstance(n, Mixture) else typed(n).spec for n in datasets)
    if known := list(filter(None, specs)):
        mixture.checked_spec = common_spec(known, mixture.method)
    return mixture
