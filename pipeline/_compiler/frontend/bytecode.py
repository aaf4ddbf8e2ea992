"""The instructions that can be traced as they are. A function with any other is rewritten."""

import dis
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ..ir import Location

_ALLOWED_PREFIXES = (
    *("BINARY_", "BUILD_", "JUMP", "LOAD_FAST", "POP_JUMP_", "STORE_FAST", "UNARY_", "UNPACK_"),
    "FORMAT_",  # a traced value refuses to be formatted
)
_ALLOWED = frozenset(
    """
    CACHE CALL CALL_FUNCTION_EX CALL_KW COMPARE_OP CONTAINS_OP CONVERT_VALUE COPY COPY_FREE_VARS
    DELETE_FAST DELETE_SUBSCR DICT_MERGE DICT_UPDATE END_FOR EXTENDED_ARG FOR_ITER GET_ITER IS_OP
    KW_NAMES LIST_APPEND LIST_EXTEND LIST_TO_TUPLE LOAD_ASSERTION_ERROR LOAD_ATTR LOAD_CLOSURE
    LOAD_COMMON_CONSTANT LOAD_CONST LOAD_DEREF LOAD_GLOBAL LOAD_METHOD LOAD_SMALL_INT MAKE_CELL
    MAKE_FUNCTION MAP_ADD NOP NOT_TAKEN POP_ITER POP_TOP PRECALL PUSH_NULL RAISE_VARARGS RERAISE
    RESUME RETURN_CONST RETURN_GENERATOR RETURN_VALUE SET_ADD SET_FUNCTION_ATTRIBUTE SET_UPDATE
    STORE_DEREF STORE_SLICE STORE_SUBSCR SWAP TO_BOOL YIELD_VALUE CALL_INTRINSIC_1
    """.split()  # noqa: SIM905
)
_ALLOWED_INTRINSICS = frozenset(
    {"INTRINSIC_LIST_TO_TUPLE", "INTRINSIC_STOPITERATION_ERROR", "INTRINSIC_UNARY_POSITIVE"}
)
_DESCRIPTIONS = {
    "BEFORE_WITH": "`with`",
    "LOAD_SPECIAL": "`with`",
    "DELETE_ATTR": "deleting an attribute",
    "IMPORT_NAME": "`import`",
    "LOAD_BUILD_CLASS": "`class`",
    "PUSH_EXC_INFO": "`try`",
    "STORE_ATTR": "assigning to an attribute",
    "STORE_GLOBAL": "assigning to a global",
}

# A few real objects reach traced code: constants, NumPy scalars and dtypes, and what the code
# itself makes. Through these attributes, one of those could have an effect or escape the sandbox.
_UNSAFE_PREFIXES = ("__", "_traced", "gi_", "cr_", "ag_", "tb_")
_UNSAFE_ATTRIBUTES = frozenset(
    "base ctypes dump format format_map mro now setflags today tofile utcnow".split()  # noqa: SIM905
)


def is_unsafe_attribute(name: str) -> bool:
    return name in _UNSAFE_ATTRIBUTES or name.startswith(_UNSAFE_PREFIXES)


class UnsupportedInstruction(NamedTuple):
    reason: str
    location: Location


def _compares_with_none(before: list[dis.Instruction], instruction: dis.Instruction) -> bool:
    previous = before[-1]
    is_none = previous.opname == "LOAD_CONST" and previous.argval is None
    return is_none and not instruction.is_jump_target


def _why_unsupported(
    code: CodeType, before: list[dis.Instruction], instruction: dis.Instruction
) -> str | None:
    name = instruction.opname
    if name not in _ALLOWED and not name.startswith(_ALLOWED_PREFIXES):
        return (
            "`match`"
            if name.startswith("MATCH_")
            else _DESCRIPTIONS.get(name, f"instruction {name}")
        )
    if name == "CALL_INTRINSIC_1" and instruction.argrepr not in _ALLOWED_INTRINSICS:
        return f"instruction {instruction.argrepr}"
    if name == "STORE_DEREF" and instruction.argval in code.co_freevars:
        return f"assigning to the outer variable `{instruction.argval}`"
    if name == "LOAD_GLOBAL" and instruction.argval in ("locals", "super"):
        return f"`{instruction.argval}`"
    if name == "IS_OP" and not _compares_with_none(before, instruction):
        return "`is` against something other than None"
    if name in ("LOAD_ATTR", "LOAD_METHOD") and is_unsafe_attribute(instruction.argval):
        return f"the attribute `{instruction.argval}`"
    return None


def find_unsupported(code: CodeType) -> UnsupportedInstruction | None:
    """The first instruction, in this code or any nested in it, that may not be traced."""
    # Code objects from different files can be equal, so the cache is keyed by the file too.
    return _find_unsupported(code, code.co_filename)


@lru_cache(maxsize=1024)
def _find_unsupported(code: CodeType, filename: str) -> UnsupportedInstruction | None:
    before: list[dis.Instruction] = []
    line = code.co_firstlineno
    for instruction in dis.get_instructions(code):
        line = (instruction.positions and instruction.positions.lineno) or line
        if reason := _why_unsupported(code, before, instruction):
            return UnsupportedInstruction(reason, Location(filename, line))
        before.append(instruction)
    nested = (find_unsupported(const) for const in code.co_consts if isinstance(const, CodeType))
    return next(filter(None, nested), None)


@lru_cache(maxsize=1024)
def global_names(code: CodeType) -> frozenset[str]:
    names = {i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"}
    nested = (global_names(const) for const in code.co_consts if isinstance(const, CodeType))
    return frozenset(names.union(*nested))


@lru_cache(maxsize=1024)
def assigned_outer_names(code: CodeType) -> frozenset[str]:
    """The free variables that the code, or any nested in it, assigns to or deletes."""
    changes = ("STORE_DEREF", "DELETE_DEREF")
    names = {i.argval for i in dis.get_instructions(code) if i.opname in changes}
    nested = (assigned_outer_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(names.union(*nested).intersection(code.co_freevars))


def is_raise(code: CodeType, offset: int) -> bool:
    return dis.opname[code.co_code[offset]] == "RAISE_VARARGS"


def is_call(code: CodeType, offset: int) -> bool:
    """Whether the instruction may have run a function in C, as advancing a `map` does too."""
    name = dis.opname[code.co_code[offset]]
    return "CALL" in name or name in ("CACHE", "FOR_ITER", "LIST_EXTEND")


def is_subscript(code: CodeType, offset: int) -> bool:
    return offset in _subscripts(code)


@lru_cache(maxsize=1024)
def _subscripts(code: CodeType) -> frozenset[int]:
    """Python 3.14 made the subscript one of BINARY_OP's operators."""
    instructions = dis.get_instructions(code)
    return frozenset(
        i.offset
        for i in instructions
        if i.opname.endswith("_SUBSCR") or (i.opname, i.argrepr) == ("BINARY_OP", "[]")
    )


@lru_cache(maxsize=1024)
def _instructions(code: CodeType) -> dict[int, dis.Instruction]:
    return {instruction.offset: instruction for instruction in dis.get_instructions(code)}


def unpacked_count(code: CodeType, offset: int) -> int | None:
    """The number of names, if the instruction at `offset` is an assignment such as `a, b = c`."""
    found = _instructions(code).get(offset)
    return found.argval if found and found.opname == "UNPACK_SEQUENCE" else None


def is_plain_operator(code: CodeType, offset: int) -> bool:
    """Whether the instruction at `offset` is an operator such as `+`, and not one in place."""
    found = _instructions(code).get(offset)
    return found is not None and found.opname == "BINARY_OP" and not found.argrepr.endswith("=")
