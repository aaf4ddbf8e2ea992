"""Walks any tree whose members have `inputs`, with no recursion, since chains may be long."""

from typing import Any, TypeVar

T = TypeVar("T")


def post_order(root: T) -> list[T]:
    """Inputs first, in their order. A member that is used twice comes twice."""
    order: list[Any] = []
    stack: list[Any] = [root]
    while stack:
        order.append(member := stack.pop())
        stack += member.inputs
    return order[::-1]
