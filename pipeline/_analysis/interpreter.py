"""Follows values through a function's bytecode, without running the function.

A value is a real object, where it is safe to work out, and otherwise UNKNOWN. Both sides of a
condition on the data are followed, and the body of a loop once. A subclass is told what it meets.
"""

import builtins
import dis
import inspect
from collections.abc import Callable, ItemsView, KeysView, Mapping, ValuesView
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from .origins import is_users
from .references import MISSING, closure_of, field_of, instructions_of

UNKNOWN: Any = object()
_NULL: Any = object()
_DEEPEST, _MOST_STEPS = 8, 20_000
_CONTAINERS = (tuple, list, dict, set, frozenset, np.ndarray, bytes)
_CHANGING = {"update", "setdefault", "add", "append", "extend", "insert"}
_NO_EFFECT = {"PRECALL", "RESUME", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "CACHE", "TO_BOOL"}
_NO_EFFECT |= {"MAKE_CELL", "COPY_FREE_VARS", "GET_ITER", "LIST_TO_TUPLE"}
_ENDINGS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_BACKWARD")
_TESTS_OF_TYPE = (isinstance, type, hasattr)
_TEXT_METHODS = {"strip", "lstrip", "rstrip", "lower", "upper", "split", "rsplit", "splitlines"}
_TEXT_METHODS |= {"partition", "rpartition", "replace", "removeprefix", "removesuffix", "decode"}
_CONTAINER_METHODS = {"get", "items", "values", "keys", "tolist", "item", "copy"}


class Method(NamedTuple):
    owner: Any
    name: str


class _Closure(NamedTuple):
    code: CodeType
    namespace: Mapping[str, Any]
    variables: dict[str, Any]


class Site(NamedTuple):
    filename: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}"


class _Frame:
    def __init__(self, closure: _Closure) -> None:
        self.code, self.namespace, self.variables = closure
        self.stack: list[Any] = []
        self.keywords: tuple[str, ...] = ()
        self.results: list[Any] = []
        self.previous = ""
        #: The stack and variables with which each later instruction is jumped to.
        self.arrivals: dict[int, list[tuple[list[Any], dict[str, Any]]]] = {}

    def pop(self, count: int = 1) -> list[Any]:
        """A jump that was not followed may have left the stack short."""
        self.stack[:0] = [UNKNOWN] * (count - len(self.stack))
        kept = len(self.stack) - count
        taken, self.stack[kept:] = self.stack[kept:], []
        return taken

    def jump(self, step: dis.Instruction) -> None:
        effect = dis.stack_effect(step.opcode, step.arg, jump=True)
        stack = self.stack[: max(0, len(self.stack) + effect)] + [UNKNOWN] * effect
        self.arrivals.setdefault(step.argval, []).append((stack, dict(self.variables)))


def _merged(values: list[Any]) -> Any:
    """Any one stands for text, since only its type matters."""
    first = values[0] if values else UNKNOWN
    is_same = all(each is first or type(each) is type(first) is bytes for each in values)
    return first if is_same else UNKNOWN


def is_known(value: Any) -> bool:
    return all(map(is_known, value)) if type(value) in (tuple, list) else value is not UNKNOWN


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:
        return UNKNOWN


class Interpreter:
    def __init__(self) -> None:
        self.site = Site("", None)
        self._depth = self._steps = 0
        #: By id: each container that the code changes, and the key if it is a constant.
        self._changes: dict[int, tuple[Any, list[Any]]] = {}

    def _note_change(self, container: Any, key: Any = UNKNOWN) -> None:
        self._changes.setdefault(id(container), (container, []))[1].append(key)

    def is_changed(self, container: Any, key: Any = UNKNOWN) -> bool:
        keys = self._changes.get(id(container), (None, []))[1]
        return any(UNKNOWN is each or key is UNKNOWN or each == key for each in keys)

    def first_item(self, value: Any) -> Any:
        is_plain = type(value) in _CONTAINERS and not self.is_changed(value)
        return _attempt(lambda: next(iter(value))) if is_plain else UNKNOWN

    # What a subclass is told. Those that return MISSING leave the result to this class.

    def on_comparison(self, left: Any, right: Any) -> None:
        """Of `==` or `!=`."""

    def on_lookup(self, container: Any, key: Any) -> None:
        """Of `in`, a subscript, or `get`."""

    def on_text(self, parts: list[Any], *, formats: bool) -> Any:
        """A string is being made of `parts`."""
        return MISSING

    def on_call(self, callee: Any, arguments: list[Any]) -> Any:
        return MISSING

    def follows(self, function: FunctionType) -> bool:
        return is_users(function)

    def call(self, callee: Any, arguments: list[Any], keywords: Mapping[str, Any] = {}) -> Any:
        if (result := self.on_call(callee, [*arguments, *keywords.values()])) is not MISSING:
            return result
        kind = type(callee)
        if kind is partial:
            return self.call(
                callee.func, [*callee.args, *arguments], {**callee.keywords, **keywords}
            )
        if kind is MethodType:
            return self.call(callee.__func__, [callee.__self__, *arguments], keywords)
        if kind is Method:
            return self._call_method(callee, arguments)
        if kind is _Closure:
            names = callee.code.co_varnames[: callee.code.co_argcount]
            variables = (
                callee.variables | dict.fromkeys(names, UNKNOWN) | dict(zip(names, arguments))
            )
            return self._run(callee._replace(variables=variables))
        if kind is FunctionType:
            return self._call_function(callee, arguments, keywords)
        if any(callee is each for each in _TESTS_OF_TYPE) and is_known(arguments):
            is_data = type(arguments[0]) in (bytes, str, dict, tuple, list, np.ndarray)
            return _attempt(callee, *arguments) if is_data else UNKNOWN
        if callee is list or callee is tuple or callee is sorted or callee is reversed:
            return arguments[0] if arguments and type(arguments[0]) in (list, tuple) else UNKNOWN
        if (callee is map or callee is filter) and len(arguments) > 1:
            result = self.call(arguments[0], list(map(self.first_item, arguments[1:])))
            return [result] if callee is map else arguments[1]
        if callee is zip or callee is enumerate:
            return [(*[UNKNOWN] * (callee is enumerate), *map(self.first_item, arguments))]
        for name in ("__call__", "forward"):
            method = inspect.getattr_static(kind, name, None)
            if type(method) is FunctionType and self.follows(method):
                return self.call(method, [callee, *arguments], keywords)
        return UNKNOWN if getattr(kind, "__module__", "") == "builtins" else self._lost(arguments)

    def _lost(self, arguments: list[Any]) -> Any:
        """The result of a call that is not followed, and so may change what it is given."""
        for argument in arguments:
            if type(argument) in (dict, list, set):
                self._note_change(argument)
        return UNKNOWN

    def _call_method(self, method: Method, arguments: list[Any]) -> Any:
        owner, name = method
        if name == "get" and arguments:
            self.on_lookup(owner, arguments[0])
        is_safe = (type(owner) is bytes and name in _TEXT_METHODS) or (
            type(owner) in (dict, np.ndarray) and name in _CONTAINER_METHODS
        )
        if name in _CHANGING and type(owner) in _CONTAINERS:
            return self._lost([owner])
        key = arguments[0] if name == "get" and arguments else UNKNOWN
        if is_safe and is_known(arguments) and not self.is_changed(owner, key):
            result = _attempt(getattr(owner, name, None), *arguments)  # type: ignore[arg-type]
            return list(result) if isinstance(result, ItemsView | KeysView | ValuesView) else result
        found = inspect.getattr_static(owner, name, None)
        if isinstance(found, staticmethod):
            return self.call(found.__func__, arguments)
        if type(found) is FunctionType and not isinstance(owner, type):
            return self.call(found, [owner, *arguments])
        return self._lost(arguments)

    def _call_function(
        self, function: FunctionType, arguments: list[Any], keywords: Mapping[str, Any]
    ) -> Any:
        if not self.follows(function):
            inner = vars(function).get("__wrapped__")
            return self._lost(arguments) if inner is None else self.call(inner, arguments, keywords)
        try:
            bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
        except (TypeError, ValueError):
            return self._lost(arguments)
        bound.apply_defaults()
        namespace = vars(builtins) | function.__globals__
        return self._run(
            _Closure(function.__code__, namespace, closure_of(function) | bound.arguments)
        )

    def _run(self, closure: _Closure) -> Any:
        if self._depth >= _DEEPEST:
            return self._lost(list(closure.variables.values()))
        frame, is_reached, outer = _Frame(closure), True, self.site
        self._depth += 1
        for step in instructions_of(frame.code):
            arrivals = frame.arrivals.pop(step.offset, [])
            if arrivals:
                arrivals += [(frame.stack, frame.variables)] * is_reached
                stacks, scopes = zip(*arrivals)
                frame.stack = [_merged(list(values)) for values in zip(*stacks)]
                names = set().union(*scopes)
                frame.variables = {n: _merged([s.get(n, UNKNOWN) for s in scopes]) for n in names}
            if (is_reached or arrivals) and self._steps < _MOST_STEPS:
                self._steps += 1
                self.site = Site(frame.code.co_filename, step.positions and step.positions.lineno)
                is_reached = self._branch(frame, step)
                frame.previous = step.opname
        self._depth, self.site = self._depth - 1, outer
        return _merged(frame.results)

    def _branch(self, frame: _Frame, step: dis.Instruction) -> bool:
        """Returns whether the next instruction may follow."""
        name = step.opname
        if name.startswith(_ENDINGS):
            if name.startswith("RETURN"):
                frame.results += [step.argval] if name == "RETURN_CONST" else frame.pop()
            return False
        if step.opcode not in dis.hasjrel:
            self._step(frame, step)
            return True
        top = frame.stack[-1] if frame.stack else UNKNOWN
        jumps: bool | None = True if "IF" not in name and name.startswith("JUMP") else None
        if name.endswith(("_IF_TRUE", "_IF_FALSE")) and type(top) is bool:
            jumps = top == name.endswith("TRUE")
        elif name.endswith("_NONE") and top is not UNKNOWN:
            jumps = (top is None) != name.endswith("NOT_NONE")
        if jumps is not False:
            frame.jump(step)
        effect = dis.stack_effect(step.opcode, step.arg, jump=False)
        frame.pop(max(0, -effect))
        frame.stack += [self.first_item(top) if name == "FOR_ITER" else UNKNOWN] * effect
        return jumps is not True

    def _step(self, frame: _Frame, step: dis.Instruction) -> None:
        name = step.opname
        if name in _NO_EFFECT or self._move(frame, step):
            return
        effect = dis.stack_effect(step.opcode, step.arg)
        if name in ("CALL", "CALL_KW"):
            frame.stack.append(self._call_from_stack(frame, step))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            (owner,) = frame.pop()
            found = MISSING if owner is UNKNOWN else field_of(owner, step.argval)
            frame.stack += [Method(owner, step.argval) if found is MISSING else found]
            frame.stack += [_NULL] * effect
        elif name == "UNPACK_SEQUENCE":
            (whole,), count = frame.pop(), step.argval
            fits = isinstance(whole, tuple | list) and len(whole) == count
            fits &= not self.is_changed(whole)
            frame.stack += reversed(whole) if fits else [UNKNOWN] * count
        elif name.startswith(
            ("STORE_", "DELETE_", "POP_", "END_", "LIST_", "SET_", "MAP_", "DICT_")
        ):
            taken = frame.pop(max(0, -effect))
            if name == "SET_FUNCTION_ATTRIBUTE":
                frame.stack[-1:] = taken
            elif name in ("STORE_SUBSCR", "STORE_SLICE"):
                is_constant = (name, frame.previous) == ("STORE_SUBSCR", "LOAD_CONST")
                self._note_change(taken[1], taken[2] if is_constant else UNKNOWN)
            elif name.startswith(("LIST_", "SET_", "MAP_", "DICT_")):
                self._extend(frame, step, taken)
        else:
            operands = frame.pop(max(0, 1 - effect))
            frame.stack += [UNKNOWN] * (effect - 1) + [self._result(frame, step, operands)]

    def _extend(self, frame: _Frame, step: dis.Instruction, taken: list[Any]) -> None:
        """A display of several constants is built as an empty one, and then extended."""
        if 0 < (depth := step.arg or 0) <= len(frame.stack):
            built, is_whole = frame.stack[-depth], step.opname in ("LIST_EXTEND", "SET_UPDATE")
            is_empty = type(built) in (list, set) and not built
            frame.stack[-depth] = taken[0] if is_whole and is_empty else UNKNOWN

    def _move(self, frame: _Frame, step: dis.Instruction) -> bool:
        """For an instruction that only moves values."""
        name, value = step.opname, step.argval
        if name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            frame.stack.append(value)
        elif name == "LOAD_GLOBAL":
            frame.stack += [_NULL] * (dis.stack_effect(step.opcode, step.arg) - 1)
            frame.stack.append(frame.namespace.get(value, UNKNOWN))
        elif name.startswith(("LOAD_FAST", "STORE_FAST", "LOAD_DEREF", "STORE_DEREF")):
            verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            for verb, variable in zip(verbs, value if type(value) is tuple else [value]):
                if verb == "LOAD":
                    frame.stack.append(frame.variables.get(variable, UNKNOWN))
                else:
                    (frame.variables[variable],) = frame.pop()
        elif name in ("LOAD_ASSERTION_ERROR", "PUSH_NULL", "RETURN_GENERATOR"):
            frame.stack.append(AssertionError if name.startswith("LOAD") else _NULL)
        elif name == "LOAD_COMMON_CONSTANT":
            frame.stack.append(frame.namespace.get(step.argrepr, UNKNOWN))
        elif name in ("COPY", "SWAP"):
            items = frame.pop(value)
            swapped = [items[-1], *items[1:-1], items[0]]
            frame.stack += [*items, items[0]] if name == "COPY" else swapped
        elif name == "KW_NAMES":
            frame.keywords = frame.code.co_consts[step.arg or 0]
        else:
            return False
        return True

    def _call_from_stack(self, frame: _Frame, step: dis.Instruction) -> Any:
        names = frame.pop()[0] if step.opname == "CALL_KW" else frame.keywords
        frame.keywords, names = (), names if type(names) is tuple else ()
        operands = [each for each in frame.pop(step.argval + 2) if each is not _NULL] or [UNKNOWN]
        split = len(operands) - len(names)
        return self.call(operands[0], operands[1:split], dict(zip(names, operands[split:])))

    def _result(self, frame: _Frame, step: dis.Instruction, operands: list[Any]) -> Any:
        name = step.opname
        operator = step.argrepr.removeprefix("bool(").removesuffix(")")
        if name == "MAKE_FUNCTION" and isinstance(operands[-1], CodeType):
            return _Closure(operands[-1], frame.namespace, frame.variables)
        if name in ("BUILD_TUPLE", "BUILD_LIST", "BUILD_SET"):
            return tuple(operands) if name == "BUILD_TUPLE" else operands
        if name == "BUILD_SLICE":
            return slice(*operands) if is_known(operands) else UNKNOWN
        if name in ("BUILD_CONST_KEY_MAP", "BUILD_MAP"):
            is_keyed = name == "BUILD_CONST_KEY_MAP"
            keys, values = (operands[-1], operands) if is_keyed else (operands[::2], operands[1::2])
            return _attempt(lambda: dict(zip(keys, values))) if is_known(keys) else UNKNOWN
        if name == "CALL_FUNCTION_EX":
            callee, arguments, *_ = [each for each in operands if each is not _NULL]
            return self.call(callee, list(arguments)) if type(arguments) is tuple else UNKNOWN
        if name == "BINARY_SLICE":
            return self._item(operands[0], slice(*operands[1:])) if is_known(operands) else UNKNOWN
        if name == "BINARY_SUBSCR" or (name, operator) == ("BINARY_OP", "[]"):
            self.on_lookup(*operands)
            return self._item(*operands)
        if name == "COMPARE_OP" and operator in ("==", "!="):
            self.on_comparison(*operands)
        elif name == "CONTAINS_OP":
            self.on_lookup(operands[1], operands[0])
        elif name == "IS_OP" and all(isinstance(each, type) for each in operands):
            return (operands[0] is operands[1]) != bool(step.arg)
        elif name == "UNARY_NOT" and type(operands[0]) is bool:
            return not operands[0]
        elif (text := self._text(step, operator, operands)) is not MISSING:
            return text
        return UNKNOWN

    def _text(self, step: dis.Instruction, operator: str, operands: list[Any]) -> Any:
        name = step.opname
        if name.startswith("FORMAT_") or name == "CONVERT_VALUE":
            converter = step.argval[0] if name == "FORMAT_VALUE" else step.argval
            return self.on_text(operands[:1], formats=converter not in (repr, ascii))
        if (name, operator) == ("BINARY_OP", "%") and type(operands[0]) is str:
            values = operands[1] if type(operands[1]) is tuple else operands[1:]
            return self.on_text(list(values), formats="%r" not in operands[0])
        if (name, operator[:1]) == ("BINARY_OP", "+") and type(operands[0]) is bytes:
            return operands[0]
        if name == "BUILD_STRING" or (name, operator[:1]) == ("BINARY_OP", "+"):
            return self.on_text(operands, formats=False)
        return MISSING

    def _item(self, container: Any, key: Any) -> Any:
        is_plain = type(container) in _CONTAINERS or isinstance(container, tuple)
        if (
            is_plain
            and type(key) in (int, str, bytes, slice)
            and not self.is_changed(container, key)
        ):
            return _attempt(lambda: container[key])
        return UNKNOWN
