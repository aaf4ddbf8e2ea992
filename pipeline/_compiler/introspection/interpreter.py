"""Follows values through a function's bytecode, without running the function.

A value is a real object, where it is safe to work out, and otherwise UNKNOWN. Both sides of a
condition on the data are followed, and the body of a loop once. Subclasses use the hooks.
"""

import dis
from types import CodeType
from typing import Any

from ..ir import Location
from .evaluator import UNKNOWN, Closure, Evaluator, Method, is_inert, is_known, try_call
from .references import MISSING, field_of, has_type, instructions_of

NULL: Any = object()
_MOST_STEPS = 20_000
_NO_EFFECT = {"PRECALL", "RESUME", "NOP", "NOT_TAKEN", "EXTENDED_ARG", "CACHE", "TO_BOOL"}
_NO_EFFECT |= {"MAKE_CELL", "COPY_FREE_VARS", "GET_ITER", "LIST_TO_TUPLE"}
_EXTENDING = ("LIST_EXTEND", "SET_UPDATE", "DICT_MERGE")
_ENDINGS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_BACKWARD")


class Frame:
    def __init__(self, closure: Closure) -> None:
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


class Interpreter(Evaluator):
    deepest = 8
    #: Handlers too, and both sides of a condition whose value is known.
    follows_every_path = False
    _depth = _steps = 0

    def attribute(self, owner: Any, name: str) -> Any:
        found = MISSING if owner is UNKNOWN else field_of(owner, name)
        return Method(owner, name) if found is MISSING else found

    def _merged(self, values: list[Any]) -> Any:
        """The value where branches join. Any two `bytes` count as equal: only the type matters."""
        first = values[0] if values else UNKNOWN
        is_same = all(each is first or type(each) is type(first) is bytes for each in values)
        return first if is_same else UNKNOWN

    def _take_step(self) -> bool:
        self._steps += 1
        return self._steps <= _MOST_STEPS

    def _run(self, closure: Closure) -> Any:
        if self._depth >= self.deepest:
            return self._opaque_call(list(closure.variables.values()))
        frame, is_reached, outer = Frame(closure), True, self.location
        self._depth += 1
        for step in instructions_of(frame.code):
            is_reached |= self.follows_every_path and step.opname == "PUSH_EXC_INFO"
            arrivals = frame.arrivals.pop(step.offset, [])
            if arrivals:
                arrivals += [(frame.stack, frame.variables)] * is_reached
                stacks, scopes = zip(*arrivals)
                frame.stack = [self._merged(list(values)) for values in zip(*stacks)]
                names = set().union(*scopes)
                frame.variables = {
                    n: self._merged([s.get(n, UNKNOWN) for s in scopes]) for n in names
                }
            if (is_reached or arrivals) and self._take_step():
                self.location = Location(
                    frame.code.co_filename, step.positions and step.positions.lineno
                )
                is_reached = self._branch(frame, step)
                frame.previous = step.opname
        self._depth, self.location = self._depth - 1, outer
        return self._merged(frame.results)

    def _branch(self, frame: Frame, step: dis.Instruction) -> bool:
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
        tested = UNKNOWN if self.follows_every_path else top
        if name.endswith(("_IF_TRUE", "_IF_FALSE")) and type(tested) is bool:
            jumps = tested == name.endswith("TRUE")
        elif name.endswith("_NONE") and tested is not UNKNOWN:
            jumps = (tested is None) != name.endswith("NOT_NONE")
        if jumps is not False:
            frame.jump(step)
        effect = dis.stack_effect(step.opcode, step.arg, jump=False)
        frame.pop(max(0, -effect))
        frame.stack += [self.first_item(top) if name == "FOR_ITER" else UNKNOWN] * effect
        return jumps is not True

    def _step(self, frame: Frame, step: dis.Instruction) -> None:
        name = step.opname
        if name == "STORE_DEREF" and step.argval in frame.code.co_freevars:
            self.on_store(None, step.argval)
        if name in _NO_EFFECT or self._move(frame, step):
            return
        effect = dis.stack_effect(step.opcode, step.arg)
        if name in ("CALL", "CALL_KW"):
            frame.stack.append(self._call_from_stack(frame, step))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            (owner,) = frame.pop()
            frame.stack += [self.attribute(owner, step.argval)] + [NULL] * effect
        elif name == "UNPACK_SEQUENCE":
            (whole,), count = frame.pop(), step.argval
            fits = has_type(whole, tuple | list) and len(whole) == count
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
                self.on_store(taken[1], None)
            elif name in ("STORE_ATTR", "STORE_GLOBAL"):
                self.on_store(taken[1] if name == "STORE_ATTR" else None, step.argval)
            elif name.startswith(("LIST_", "SET_", "MAP_", "DICT_")):
                self._extend(frame, step, taken)
        else:
            operands = frame.pop(max(0, 1 - effect))
            frame.stack += [UNKNOWN] * (effect - 1) + [self._result(frame, step, operands)]

    def _extend(self, frame: Frame, step: dis.Instruction, taken: list[Any]) -> None:
        """A display of several constants is built as an empty one, and then extended."""
        if 0 < (depth := step.arg or 0) <= len(frame.stack):
            built, is_whole = frame.stack[-depth], step.opname in _EXTENDING
            is_empty = type(built) in (list, set, dict) and not built
            frame.stack[-depth] = taken[0] if is_whole and is_empty else UNKNOWN

    def _move(self, frame: Frame, step: dis.Instruction) -> bool:
        """Runs an instruction that only moves values. Returns False for any other."""
        name, value = step.opname, step.argval
        if name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            frame.stack.append(value)
        elif name == "LOAD_GLOBAL":
            frame.stack += [NULL] * (dis.stack_effect(step.opcode, step.arg) - 1)
            frame.stack.append(frame.namespace.get(value, UNKNOWN))
        elif name.startswith(("LOAD_FAST", "STORE_FAST", "LOAD_DEREF", "STORE_DEREF")):
            verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            for verb, variable in zip(verbs, value if type(value) is tuple else [value]):
                if verb == "LOAD":
                    frame.stack.append(frame.variables.get(variable, UNKNOWN))
                else:
                    (frame.variables[variable],) = frame.pop()
        elif name in ("LOAD_ASSERTION_ERROR", "PUSH_NULL", "RETURN_GENERATOR"):
            frame.stack.append(AssertionError if name.startswith("LOAD") else NULL)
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

    def _call_from_stack(self, frame: Frame, step: dis.Instruction) -> Any:
        names = frame.pop()[0] if step.opname == "CALL_KW" else frame.keywords
        frame.keywords, names = (), names if type(names) is tuple else ()
        operands = [each for each in frame.pop(step.argval + 2) if each is not NULL] or [UNKNOWN]
        split = len(operands) - len(names)
        return self.call(operands[0], operands[1:split], dict(zip(names, operands[split:])))

    def _result(self, frame: Frame, step: dis.Instruction, operands: list[Any]) -> Any:
        name = step.opname
        operator = step.argrepr.removeprefix("bool(").removesuffix(")")
        if name == "MAKE_FUNCTION" and isinstance(operands[-1], CodeType):
            return Closure(operands[-1], frame.namespace, frame.variables)
        if name in ("BUILD_TUPLE", "BUILD_LIST", "BUILD_SET"):
            return tuple(operands) if name == "BUILD_TUPLE" else operands
        if name == "BUILD_SLICE":
            return slice(*operands) if is_known(operands) else UNKNOWN
        if name in ("BUILD_CONST_KEY_MAP", "BUILD_MAP"):
            is_keyed = name == "BUILD_CONST_KEY_MAP"
            keys, values = (operands[-1], operands) if is_keyed else (operands[::2], operands[1::2])
            return try_call(lambda: dict(zip(keys, values))) if is_inert(keys) else UNKNOWN
        if name == "CALL_FUNCTION_EX":
            given: list[Any] = [*(each for each in operands if each is not NULL), {}, {}]
            callee, arguments, keywords = given[:3]
            is_plain = (type(arguments), type(keywords)) == (tuple, dict)
            return self.call(callee, list(arguments), keywords) if is_plain else UNKNOWN
        if name == "BINARY_SLICE":
            return self._item(operands[0], slice(*operands[1:])) if is_known(operands) else UNKNOWN
        if name == "BINARY_SUBSCR" or (name, operator) == ("BINARY_OP", "[]"):
            self.on_lookup(*operands)
            return self._item(*operands)
        if name == "COMPARE_OP" and operator in ("==", "!="):
            self.on_comparison(*operands)
        elif name == "CONTAINS_OP":
            self.on_lookup(operands[1], operands[0])
        elif name == "BINARY_OP" and operator in ("&", "-"):
            self._intersect(*operands)
        elif name == "IS_OP" and all(has_type(each, type) for each in operands):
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
            if type(operands[1]) is dict:
                values = [each for key, each in operands[1].items() if f"%({key})s" in operands[0]]
            return self.on_text(list(values), formats="%r" not in operands[0])
        if (name, operator[:1]) == ("BINARY_OP", "+") and type(operands[0]) is bytes:
            return operands[0]
        if name == "BUILD_STRING" or (name, operator[:1]) == ("BINARY_OP", "+"):
            return self.on_text(operands, formats=False)
        return MISSING
