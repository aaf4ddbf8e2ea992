"""What rewritten code calls. rewriting.py says where."""

import importlib.util
import operator
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

from ..control import joins, loops, sequences
from ..control.containers import contains
from ..control.snapshot import Snapshot
from ..errors import as_python, genuine, is_genuine
from ..proxies import MISSING, UNKNOWN, FunctionProxy, Proxy
from ..state import Impure, PathRaises, Retrace, TooLarge, Untraceable, this_path
from ..tracer import Tracer
from . import attributes, handlers, messages, reflection
from .collecting import comprehension, display
from .objects import Admitter


class _Subscripted:
    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, key: Any) -> Any:
        return attributes.item(self._container, key)


class _Attributes:
    """Makes an assignment to an attribute one to an item, so that it needs no temporary."""

    def __init__(self, sandbox: Admitter, owner: Any) -> None:
        self._sandbox, self._owner = sandbox, owner

    def __getitem__(self, name: str) -> Any:
        return attributes.get(self._sandbox, self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        attributes.assign(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        attributes.assign(self._owner, name, MISSING)


def _negation(value: Any) -> Any:
    return operator.xor(loops.truth(value), True)


def _is_in(item: Any, container: Any) -> Any:
    if messages.is_concrete(item) and not isinstance(container, Tracer | Proxy):
        return as_python(operator.contains, container, item)
    return contains(container, item)


def _is_absent(package: str) -> bool:
    return sys.modules.get(package) is None and importlib.util.find_spec(package) is None


class Hooks:
    BREAK, CONTINUE, UNKNOWN = loops.BREAK, loops.CONTINUE, UNKNOWN
    decided = bool
    Returned, Protected, Entered = loops.Returned, handlers.Protected, handlers.Entered
    join = staticmethod(joins.join)
    for_loop, while_loop = staticmethod(loops.for_loop), staticmethod(loops.while_loop)
    iterated_call = staticmethod(sequences.iterated_call)
    as_iterator = staticmethod(sequences.as_iterator)
    comprehension, display = staticmethod(comprehension), staticmethod(display)
    caught, error_part = staticmethod(handlers.caught), staticmethod(handlers.error_part)
    f_string, modulo = staticmethod(messages.f_string), staticmethod(messages.modulo)
    truth, negation = staticmethod(loops.truth), staticmethod(_negation)
    is_same, is_in = staticmethod(reflection.is_same), staticmethod(_is_in)

    def __init__(
        self, sandbox: Admitter, package: str | None, call_local: Callable[..., Any]
    ) -> None:
        self._sandbox, self._package, self._call_local = sandbox, package, call_local
        self.attribute = partial(attributes.get, sandbox)
        self.attributes = partial(_Attributes, sandbox)

    def is_other(self, left: Any, right: Any) -> Any:
        return _negation(reflection.is_same(left, right))

    def is_not_in(self, item: Any, container: Any) -> Any:
        return _negation(_is_in(item, container))

    def append_new(self, owner: Any, items: Any) -> Any:
        """`owner.append([...])`. Nothing else has that list, so a traced one may hold it."""
        is_row = isinstance(owner, Tracer) and type(items) is list
        return self.attribute(owner, "append")(tuple(items) if is_row else items)

    def refuse(self, reason: str) -> NoReturn:
        raise Impure(reason)

    def subscripted(self, container: Any) -> Any:
        is_real = isinstance(container, list | tuple | dict | str | bytes)
        return _Subscripted(container) if is_real else container

    def local_function(self, function: FunctionType) -> FunctionProxy:
        call = partial(self._call_local, function)
        return FunctionProxy(function, function.__name__, call=call, holds=(function,))

    def local_variables(self, function: Any, variables: dict[str, Any]) -> Any:
        """`function()`, where that is spelled `locals()`."""
        is_builtin = isinstance(function, Proxy) and function._traced_real is locals
        return variables if is_builtin else function()

    def module(self, name: str, level: int, gives_package: bool) -> Any:
        full = importlib.util.resolve_name("." * level + name, self._package)
        if self._sandbox.assume(partial(sys.modules.get, full)) is None:
            if self._sandbox.assume(partial(_is_absent, package := sys.intern(full.split(".")[0]))):
                raise genuine(ModuleNotFoundError(f"No module named {package!r}", name=package))
            raise Impure(f"importing `{full}` for the first time; import it outside the function")
        return self._sandbox.admit(sys.modules[full.partition(".")[0] if gives_package else full])

    def imported(self, module: Any, name: str) -> Any:
        try:
            return self.attribute(module, name)
        except AttributeError:
            raise Impure(f"importing `{name}` for the first time") from None

    def blocked(self, reader: FunctionType) -> Any:
        """What to catch around a statement, while looking for all that cannot be traced.

        `reader` closes over the variables that the statement reads.
        """
        error, path = sys.exception(), this_path()
        if isinstance(error, PathRaises | Retrace | TooLarge) or is_genuine(error):
            return ()
        is_own = isinstance(error, Impure)
        is_consequence = (
            str(error) == UNKNOWN._traced_name or id(UNKNOWN) in Snapshot([reader]).reached
        )
        if path.context.blockers is not None and (is_own or not is_consequence):
            path.context.blockers.append(path.refusal or error)  # type: ignore[arg-type]
        path.refusal = None
        return Untraceable, Exception
