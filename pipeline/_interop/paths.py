"""`os.path.join` and `pathlib`, on text that may be traced."""

import os
import sys
from functools import partial, reduce
from typing import Any

from .._compiler.frontend.arguments import checked
from .._compiler.frontend.proxies import Proxy, ValueProxy
from .._compiler.frontend.rules.strings import is_str, is_text
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Tracer
from .._compiler.frontend.translations import Translation, adapter, translator
from .libraries import Original, translates


def _path_class() -> Any:
    return getattr(sys.modules.get("pathlib"), "PosixPath", None)


class PathProxy(ValueProxy):
    """Its state is what `str` gives."""

    __slots__ = ()

    def __init__(self, text: Any) -> None:
        super().__init__(_path_class()(), "pathlib.Path", text)

    def _traced_formatted(self) -> Any:
        return self._traced_holds[0]

    def _traced_get(self, name: str) -> Any:
        text = self._traced_formatted()
        if name in PATH_METHODS:
            return Proxy(
                None, f"Path.{name}", call=partial(PATH_METHODS[name], self), holds=(self,)
            )
        if name not in ("name", "stem", "suffix", "parent"):
            raise Untraceable(f"`Path.{name}` has no native form")
        if type(text) is str:
            found = getattr(_path_class()(text), name)
            return PathProxy(str(found)) if name == "parent" else found
        folder, _, file = text.rpartition("/")
        if name == "parent":
            return PathProxy(checked(folder, (folder != "") & (folder != "/"), "it is a root"))
        file = checked(file, file != ".", "it has no name")
        if name == "name":
            return file
        stem, dot, suffix = file.rpartition(".")
        is_plain = (stem.lstrip(".") != "") & (suffix != "")
        return checked(stem if name == "stem" else dot + suffix, is_plain, "it has no suffix")

    def __truediv__(self, other: Any) -> "PathProxy":
        return _new_path(self, other)

    def __rtruediv__(self, other: Any) -> "PathProxy":
        return _new_path(other, self)

    __itruediv__ = __truediv__


def text_of(path: Any, /) -> Any:
    """`os.fspath`."""
    text = path._traced_formatted() if isinstance(path, PathProxy) else path
    if not is_text(text):
        raise Untraceable("a path that is neither text nor a `pathlib.Path`")
    return text


def _joined(first: Any, second: Any) -> Any:
    """Rows in which a traced part is empty, or has a slash where they meet, are left to Python."""
    slash: Any = "/" if is_str(first) else b"/"
    if not isinstance(second, Tracer):
        if second.startswith(slash):
            return second
    else:
        second = checked(second, second.startswith(slash) ^ True, "it is absolute")
    if not isinstance(first, Tracer):
        return first + second if not first or first.endswith(slash) else first + slash + second
    is_plain = (first != slash[:0]) & (first.endswith(slash) ^ True)
    return checked(first, is_plain, "it ends with a slash") + slash + second


@translates("posixpath", "join")
def _join(original: Original, a: Any, *p: Any) -> Any:
    return reduce(_joined, map(text_of, (a, *p)))


def _normal(part: Any) -> Any:
    """As `pathlib` writes it. Rows that it would rewrite are left to Python."""
    if not is_str(text := text_of(part)):
        raise TypeError("a `Path` is made of `str`")
    if isinstance(part, PathProxy):
        return text
    if type(text) is str:
        return str(_path_class()(text))
    probe = "/" + text.removeprefix("/") + "/"
    return checked(text, (probe.find("//") < 0) & (probe.find("/./") < 0), "it is not normal")


def _new_path(*parts: Any) -> PathProxy:
    texts = [text for text in map(_normal, parts) if type(text) is not str or text != "."]
    if len(texts) > 1:
        texts = [checked(text, text != ".", "it is the current folder") for text in texts]
    return PathProxy(reduce(_joined, texts) if texts else ".")


def _with_suffix(path: PathProxy, suffix: Any) -> PathProxy:
    _path_class()("a").with_suffix(suffix)  # which checks it
    if type(text := text_of(path)) is str:
        return PathProxy(str(_path_class()(text).with_suffix(suffix)))
    return PathProxy(text.removesuffix(path.suffix) + suffix)


#: files.py adds those that read.
PATH_METHODS: dict[str, Translation] = {
    "as_posix": text_of,
    "joinpath": _new_path,
    "with_suffix": _with_suffix,
}


@adapter
def _captured(sandbox: Any, value: Any) -> PathProxy | None:
    return PathProxy(str(value)) if type(value) is _path_class() else None


@translator
def _find(function: Any) -> Translation | None:
    if function is os.fspath:
        return text_of
    if (kind := _path_class()) is None:
        return None
    return _new_path if function is kind or function is kind.__base__ else None
