"""torchvision's subclasses of `Tensor`, which tell its transforms what each tensor is."""

import sys
from functools import cache, partial
from typing import Any

from ..._compiler.frontend.allowlist import ABSENT, class_attribute
from ..._compiler.frontend.errors import genuine
from ..._compiler.frontend.language.classes import ClassProxy
from ..._compiler.frontend.proxies import MISSING, Proxy, ValueProxy
from ..._compiler.frontend.state import Untraceable, assume
from ..._compiler.frontend.translations import adapter
from ..libraries import is_known
from ..torch.dtypes import torch
from ..torch.tensors import TensorProxy, array_of, method, tensor_of

_PACKAGE = "torchvision.tv_tensors"
_CLASSES = ("BoundingBoxes", "Image", "KeyPoints", "Mask", "Video")
#: Other methods give plain tensors.
_KEEPING_CLASS = ("clone", "detach", "requires_grad_", "to")


def _is_tv_class(kind: Any) -> bool:
    package = sys.modules.get(_PACKAGE)
    return any(kind is getattr(package, name, ABSENT) for name in _CLASSES)


@cache
def _example(kind: type) -> Any:
    return torch().empty(0, device="cpu").as_subclass(kind)


def _returns_plain_tensors() -> bool:
    return not sys.modules[f"{_PACKAGE}._torch_function_helpers"]._must_return_subclass()


class TVTensorProxy(TensorProxy):
    """Its state is an array, and its attributes, such as the `canvas_size` of boxes."""

    __slots__ = ()

    def __init__(self, kind: type, array: Any, fields: dict[str, Any]) -> None:
        if not assume(_returns_plain_tensors):
            raise Untraceable("`tv_tensors.set_return_type`")
        ValueProxy.__init__(self, _example(kind), f"tv_tensors.{kind.__name__}", (array, fields))

    def _traced_array(self) -> Any:
        return self._traced_holds[0][0]

    def _traced_attributes(self) -> dict[str, Any]:
        return self._traced_holds[0][1]  # type: ignore[no-any-return]

    def _traced_plain(self) -> TensorProxy:
        return TensorProxy(self._traced_array())

    def _traced_set(self, attribute: str, value: Any) -> None:
        if value is MISSING or hasattr(type(self._traced_real), attribute):
            self._traced_refuse()
        self._traced_attributes()[attribute] = value

    def _traced_get(self, name: str) -> Any:
        kind, fields = type(self._traced_real), self._traced_attributes()
        if name in fields:
            return fields[name]
        if (found := assume(partial(class_attribute, kind, name))) is ABSENT:
            raise genuine(AttributeError(f"'{kind.__name__}' object has no attribute '{name}'"))
        is_inherited = found is class_attribute(torch().Tensor, name)
        if not is_inherited and name not in ("device", "dtype", "ndim", "shape"):
            raise Untraceable(f"`{self._traced_name}.{name}` has no native form")
        plain = self._traced_plain()._traced_get(name)
        if name not in _KEEPING_CLASS:
            return plain
        return Proxy(found, name, call=partial(_keeping_class, self, plain), holds=(self,))


def _keeping_class(like: TVTensorProxy, call: Any, /, *args: Any, **kwargs: Any) -> TVTensorProxy:
    kind = type(like._traced_real)
    is_annotation = kind.__name__ in ("BoundingBoxes", "KeyPoints")
    array, own = array_of(call(*args, **kwargs)), like._traced_attributes()
    if own and not is_annotation:
        raise Untraceable(f"copying a `{like._traced_name}` that has attributes")
    return TVTensorProxy(kind, array, dict(own))


@method("as_subclass")
def _as_subclass(tensor: Any, cls: Any) -> TensorProxy:
    kind = cls._traced_real if type(cls) is ClassProxy else None
    if kind is torch().Tensor:
        return tensor_of(array_of(tensor))
    if not _is_tv_class(kind):
        raise Untraceable("a subclass of `Tensor` other than torchvision's")
    return TVTensorProxy(kind, array_of(tensor), {})  # type: ignore[arg-type]


@adapter
def _class(sandbox: Any, kind: Any) -> ClassProxy | None:
    """Each is made by its `__new__`, which is traced through."""
    if not _is_tv_class(kind) or not is_known("torchvision"):
        return None

    def new(*args: Any, **kwargs: Any) -> Any:
        return proxy._traced_get("__new__")(proxy, *args, **kwargs)

    proxy = sandbox.class_proxy(kind, new)
    return proxy  # type: ignore[no-any-return]
