"""Calling an `nn.Module`, and the rest of torch's machinery that transforms pass through."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..._compiler.frontend.control.containers import CapturedDict, CapturedList
from ..._compiler.frontend.language.objects import LocalObject, ObjectProxy
from ..._compiler.frontend.language.reflection import type_of
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.state import Impure, Untraceable, assume
from ..libraries import Original, translates
from .dtypes import torch

_MODULES = "torch.nn.modules.module"
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_CONTAINERS: dict[type, type] = {
    **{kind: kind for kind in (tuple, list, dict)},
    **{CapturedList: list, CapturedDict: dict},
}


def _only_calls_forward(module: Any) -> bool:
    own, shared = vars(module), vars(sys.modules[_MODULES])
    has_hooks = any(own.get(name) or shared[f"_global{name}"] for name in _HOOKS)
    is_stock = getattr(module._call_impl, "__globals__", None) is shared
    return is_stock and not has_hooks and module._compiled_call_impl is None


@translates(_MODULES, "Module._wrapped_call_impl")
def _call_module(original: Original, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_plain = partial(_only_calls_forward, module._traced_real)
    if not isinstance(module, ObjectProxy) or not original.sandbox.bind("hooks", is_plain):
        raise Untraceable(f"`{module._traced_name}` has hooks, or is compiled by torch")
    return module._traced_get("forward")(*args, **kwargs)


@translates(_MODULES, "Module.__setattr__")
def _assign(original: Original, module: Any, name: str, value: Any) -> None:
    """A module that the function makes keeps its submodules as plain fields."""
    if type(module) is not LocalObject:
        raise Impure(f"assigning to `.{name}` of a module from outside the function")
    module._traced_plain_set(name, value)


@translates(_MODULES, "Module.__init__")
def _initialize(original: Original, module: Any) -> None:
    _assign(original, module, "training", True)
    for name in vars(torch().nn.Module()).keys() - {"training"}:
        _assign(original, module, name, Proxy(None, f"Module.{name}"))


@translates("torch.jit._trace", "is_tracing")
def _is_tracing(original: Original) -> bool:
    return assume(torch()._C._is_tracing)  # type: ignore[no-any-return]


@translates("torch._dynamo.eval_frame", "DisableContext.__call__.<locals>._fn")
def _call_uncompiled(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    return original.sandbox.admit(vars(original.function)["__wrapped__"])(*args, **kwargs)


class _Nesting(Proxy):
    """Stands for a `TreeSpec`. It holds the tree, with None for each leaf."""

    __slots__ = ()
    _traced_is_real = False


def _is_node(kind: type) -> bool:
    return issubclass(kind, tuple) or kind in sys.modules["torch.utils._pytree"].SUPPORTED_NODES


def _nesting(tree: Any, leaves: list[Any]) -> Any:
    if (kind := _CONTAINERS.get(type(tree))) is None:
        if assume(partial(_is_node, type_of(tree))):
            raise Untraceable(f"transforming a {type_of(tree).__name__} of values")
        leaves.append(tree)
        return None
    keys, items = (tuple(tree), tree.values()) if kind is dict else (None, tree)
    return kind, keys, tuple(_nesting(item, leaves) for item in items)


def _filled(nesting: Any, leaves: Iterator[Any]) -> Any:
    if nesting is None:
        return next(leaves)
    kind, keys, children = nesting
    items = [_filled(child, leaves) for child in children]
    return kind(items if keys is None else zip(keys, items))


@translates("torch.utils._pytree", "tree_flatten")
def _flatten(original: Original, tree: Any) -> tuple[list[Any], _Nesting]:
    leaves: list[Any] = []
    nesting = _nesting(tree, leaves)
    return leaves, _Nesting(None, "TreeSpec", holds=(nesting, len(leaves)))


@translates("torch.utils._pytree", "tree_unflatten")
def _unflatten(original: Original, leaves: Any, treespec: Any) -> Any:
    items = list(leaves)
    if type(treespec) is not _Nesting or len(items) != treespec._traced_holds[1]:
        raise Untraceable("`tree_unflatten` with these arguments")
    return _filled(treespec._traced_holds[0], iter(items))
