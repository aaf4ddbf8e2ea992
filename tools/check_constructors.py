"""Checks the stubs' constructors against the .pyx files, since stubtest cannot see those."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

CLASS = re.compile(r"^(?:cdef )?class (\w+).*\n((?:(?: .*)?\n)*)", re.M)
CONSTRUCTOR = re.compile(
    r"def __(?:init|cinit|new)__\(\s*(?:self|cls)(?!, \*args|\))(.*?)\)( -> \w+)?:", re.S
)


def constructors(file: Path) -> dict[str, list[str]]:
    """Maps each class to its parameters, as `name`, `name=` if it has a default, or `*`."""
    found = {}
    for name, body in CLASS.findall(file.read_text()):
        if (match := CONSTRUCTOR.search(body)) and (text := match[1]):
            while (flat := re.sub(r"\[[^][]*\]|\([^()]*\)", "", text)) != text:
                text = flat
            found[name] = [
                re.findall(r"\w+|\*", re.split("[:=]| not None", part)[0])[-1] + "=" * ("=" in part)
                for part in text.split(",")
                if part.strip()
            ]
    return found


def problems(folder: Path) -> Iterator[str]:
    for stub in sorted(folder.rglob("*.pyi")):
        declared, defined = constructors(stub), constructors(stub.with_suffix(".pyx"))
        for name in sorted(declared.keys() | defined.keys()):
            if (said := declared.get(name)) != (real := defined.get(name)):
                yield f"{stub}: {name} takes {real}, but its stub says {said}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(__file__).parent.parent / "pipeline/_runtime")) or None)
