"""Prints docs/api.md, from the docstrings. `make api` runs it."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pipeline
from pipeline._execution.iterator import DatasetIterator
from pipeline._frameworks.common.loader import Loader
from pipeline._profile.profile import Profile

MODULES = (
    pipeline.image,
    pipeline.io,
    pipeline.strings,
    pipeline.audio,
    pipeline.video,
    pipeline.random,
)
#: What the API returns, and users never build: heading -> class.
RETURNED = {"iterator": DatasetIterator, "loader": Loader, "profile": Profile}
CONSTANTS = {
    "AUTOTUNE": """Lets the library choose a `num_parallel_calls` or a buffer's size as it runs.

>>> print(*Dataset.range(3).map(abs, num_parallel_calls=pipeline.AUTOTUNE))
0 1 2""",
    "INFINITE_CARDINALITY": """The `cardinality()` of a dataset that never ends.

>>> Dataset.range(3).repeat().cardinality() == pipeline.INFINITE_CARDINALITY
True""",
    "UNKNOWN_CARDINALITY": """The `cardinality()` of a dataset whose length only a pass can tell.

>>> Dataset.range(3).filter(lambda x: x > 0).cardinality() == pipeline.UNKNOWN_CARDINALITY
True""",
}
IMPORTS = """\
import numpy as np
import pipeline
from pipeline import Dataset, audio, image, io, random, strings, video
"""
INTRODUCTION = f"""\
# API

Every public name, from its docstring; `make api` writes this page. Later releases keep these names,
their arguments and their results. Any other name may change, except `pipeline.torch.DataLoader`,
which has [a page of its own](dataloader.md).

The examples, here and on the other pages, read the files that
[sample_data.py](../examples/sample_data.py) writes, and assume these imports:

```python
{IMPORTS}```

`name=` labels a stage in errors, `explain()` and profiles. Some arguments are there only so that
tf.data's code runs as it is; [Porting](porting.md) lists those.
"""


class _Shown(str):
    __repr__ = str.__str__


def _shown(default: object) -> object:
    if isinstance(default, type) and issubclass(default, np.generic):
        return _Shown(f"np.{default.__name__}")
    if isinstance(default, float) and not np.isfinite(default):
        return _Shown(f"float('{default}')")
    return _Shown(default.__name__) if inspect.isfunction(default) or default is bytes else default


def signature_of(thing: object) -> str:
    """Without annotations, which the stubs give, and without `self`."""
    if not callable(thing) or thing in (pipeline.Dataset, pipeline.DataError):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty, default=_shown(parameter.default))
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _members(prefix: str, kind: type) -> Iterator[tuple[str, object]]:
    """Of a class of ours, with those that it inherits, unless Dataset's are listed already."""
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        is_new = owner is kind or not issubclass(pipeline.Dataset, owner)
        member = getattr(kind, name)
        is_method = inspect.isroutine(member) or isinstance(member, property)
        is_public = name[0] != "_" or (name == "__getitem__" and kind is pipeline.Dataset)
        if is_new and is_method and is_public and owner.__module__.startswith("pipeline"):
            yield f"{prefix}.{name}", member


def _with_members(name: str, thing: object) -> Iterator[tuple[str, object]]:
    yield name, thing
    if isinstance(thing, type):
        yield from _members(name, thing)


def sections() -> Iterator[tuple[str, object, dict[str, object]]]:
    """A heading, what its text comes from, and its names."""
    names = (name for name in pipeline.__all__ if name != "Dataset")
    top = {name: getattr(pipeline, name) for name in names}
    listed = (item for item in top.items() if not inspect.ismodule(item[1]))
    yield "`pipeline`", pipeline, dict(e for item in listed for e in _with_members(*item))
    yield "`Dataset`", pipeline.Dataset, dict(_members("Dataset", pipeline.Dataset))
    for name, kind in RETURNED.items():
        yield f"{name.capitalize()}s", kind, dict(_members(name, kind))
    for module in MODULES:
        short = module.__name__.removeprefix("pipeline.")
        listed = ((f"{short}.{name}", getattr(module, name)) for name in module.__all__)
        yield f"`{module.__name__}`", module, dict(e for i in listed for e in _with_members(*i))


def docstring_of(name: str, thing: object) -> str:
    if text := CONSTANTS.get(name) or inspect.getdoc(thing):
        return text
    raise ValueError(f"{name} has no docstring")


def _text(name: str, thing: object) -> str:
    text = re.sub(r"(?ms)^>>> .*", r"```pycon\n\g<0>\n```", docstring_of(name, thing))
    text = re.sub(r"(?m)^ {4}(\w+): ", r"- `\1`: ", text)
    return re.sub(r"(?m)^(Args|Attributes):\n", "", text)


def page() -> str:
    found = list(sections())
    links = (f"[{title}](#{re.sub('[`.]', '', title).lower()})" for title, _, _ in found)
    parts = [INTRODUCTION, " · ".join(links) + "\n"]
    for title, source, entries in found:
        parts += [f"## {title}\n", _text(title, source) + "\n"]
        for name, thing in entries.items():
            call = signature_of(thing) and f"**`{name}{signature_of(thing)}`**\n\n"
            parts += [f"### `{name}`\n", f"{call}{_text(name, thing)}\n"]
    return "\n".join(parts)


def add_new_names(listing: Path) -> None:
    """A name that is listed keeps the signature that it was released with."""
    lines = listing.read_text().splitlines()
    known = {line.partition("(")[0] for line in lines}
    named = (pair for *_, entries in sections() for pair in entries.items())
    lines += [name + signature_of(thing) for name, thing in named if name not in known]
    listing.write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--new-names"]:
        add_new_names(Path(sys.argv[2]))
    else:
        print(page(), end="")
