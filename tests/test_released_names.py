"""A call that worked in a release must still mean the same. New names go into the list."""

import ast

import pytest

from tests.helpers import ROOT
from tools.api_page import sections, signature_of

LINES = (ROOT / "tests/formats/released-names.txt").read_text().splitlines()
RELEASED = {line.partition("(")[0]: line[len(line.partition("(")[0]) :] for line in LINES}
NOW = {name: signature_of(thing) for *_, names in sections() for name, thing in names.items()}


def parameters(signature):
    """Those that go by position, in order; and the default of each, or None."""
    arguments = ast.parse(f"def f{signature or '()'}: pass").body[0].args
    positional = [argument.arg for argument in arguments.posonlyargs + arguments.args]
    defaults = dict.fromkeys(positional) | dict(zip(positional[::-1], arguments.defaults[::-1]))
    defaults |= {key.arg: value for key, value in zip(arguments.kwonlyargs, arguments.kw_defaults)}
    shown = {name: value and ast.unparse(value) for name, value in defaults.items()}
    return positional + ["*"] * bool(arguments.vararg), shown


def keeps_calls_working(released, now):
    (old_order, old_defaults), (order, defaults) = parameters(released), parameters(now)
    kept = all(k in defaults and v in (None, defaults[k]) for k, v in old_defaults.items())
    optional = all(defaults[name] for name in defaults.keys() - old_defaults.keys())
    return order[: len(old_order)] == old_order and kept and optional


def test_every_public_name_is_listed_and_none_has_gone():
    assert NOW.keys() == RELEASED.keys(), "for a new name, run `make api`"


def test_arguments_keep_their_names_places_and_defaults():
    assert [name for name in RELEASED if not keeps_calls_working(RELEASED[name], NOW[name])] == []


@pytest.mark.parametrize("now", ["(a)", "(b, a=1)", "(a, b=2)", "(a, *, b=1)", "(a, b=1, *, c)"])
def test_a_break_would_be_noticed(now):
    assert keeps_calls_working("(a, b=1)", "(a, b=1, c=None)")
    assert not keeps_calls_working("(a, b=1)", now)
