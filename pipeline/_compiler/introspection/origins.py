"""Tells the user's own code from that of Python and of installed packages."""

import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from enum import Enum
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

#: These tools keep their own types in modules that have no file.
_BINDING_GENERATORS = ("_cython_", "pybind11_", "nanobind", "swig_runtime")


class Origin(Enum):
    USER = "the user's"
    PYTHON = "the standard library's, or ours"
    PACKAGE = "an installed package's"


@cache
def _package_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = {paths["purelib"], paths["platlib"], site.getusersitepackages()}
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


@cache
def package_of_file(path: str) -> str | None:
    """The installed package that holds it: its top folder, or for a lone module its file."""
    real = os.path.realpath(path)
    markers = (os.path.join(os.sep, name, "") for name in ("site-packages", "dist-packages"))
    folder = next((each for each in (*markers, *_package_folders()) if each in real), None)
    return folder and real.rpartition(folder)[2].partition(os.sep)[0]


@cache
def origin_of_file(path: str) -> Origin:
    if package_of_file(path) is not None:
        return Origin.PACKAGE
    real = os.path.realpath(path)
    standard = os.path.join(os.path.realpath(sysconfig.get_paths()["stdlib"]), "")
    return Origin.PYTHON if real.startswith(standard) else Origin.USER


def _origin_of_namespace(namespace: Mapping[str, Any]) -> Origin:
    package = str(namespace.get("__name__")).partition(".")[0]
    if package == "pipeline" or package.startswith(_BINDING_GENERATORS):
        return Origin.PYTHON
    path = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)
    if isinstance(path, str):
        return origin_of_file(path)
    if package in sys.stdlib_module_names:
        return Origin.PYTHON
    parent = getattr(sys.modules.get(package), "__dict__", namespace)  # of a native submodule
    return Origin.USER if parent is namespace else _origin_of_namespace(parent)


def origin_of(thing: FunctionType | ModuleType | type) -> Origin:
    if isinstance(thing, FunctionType):
        return _origin_of_namespace(thing.__globals__)
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    return Origin.USER if module is None else _origin_of_namespace(vars(module))


def is_users(thing: FunctionType | ModuleType | type) -> bool:
    return origin_of(thing) is Origin.USER
