"""Checks the layer order of the C includes and Cython imports, which import-linter cannot read."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

#: A folder may use itself and the lines below it, but no other folder on its own line.
LAYERS = [
    ["pipeline/_runtime"],
    ["pipeline/_runtime/iterators"],
    ["pipeline/_runtime/core"],
    ["pipeline/_base"],
    ["csrc/kernels/foreign"],
    [f"csrc/kernels/{name}" for name in ("array", "audio", "image", "random", "records", "text")],
    ["csrc/program"],
    ["csrc/formats"],
    ["csrc/codecs/jpeg", "csrc/codecs/png", "csrc/codecs/webp"],
    ["csrc/codecs"],
    ["csrc/scheduler"],
    ["csrc/data"],
    ["csrc/base"],
]
DEPTHS = {Path(folder): depth for depth, line in enumerate(LAYERS) for folder in line}

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])(.+?)[">]', re.M)
IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?c?import +(\([^)]*\)|.*)", re.M)


def module_of(file: Path) -> Path:
    """A header, its source and their SIMD variants are one module; so are a .pyx and its .pxd."""
    return file.with_name(re.sub("_(avx2|neon)$", "", file.stem))


def includes(root: Path, file: Path) -> Iterator[Path]:
    for bracket, name in INCLUDE.findall((root / file).read_text()):
        if bracket == '"' or (root / "csrc" / name).exists():
            yield module_of(Path("csrc", name))


def imports(root: Path, file: Path) -> Iterator[Path]:
    for source, names in IMPORT.findall(re.sub("#.*", "", (root / file).read_text())):
        dots = len(source) - len(source.lstrip("."))
        parent = (file.parents[dots - 1] if dots else Path()).joinpath(*source.split("."))
        for name in re.findall(r"([\w.]+|\*)(?: +as +\w+)?", names):
            module = parent if source and not (root / parent).is_dir() else parent / name
            if (module := Path(str(module).replace(".", "/"))).parts[0] == "pipeline":
                yield module


def problems(root: Path) -> Iterator[str]:
    graph: dict[Path, set[Path]] = {}
    found = [*root.glob("csrc/**/*.[ch]"), *root.glob("pipeline/_runtime/**/*.p[xy]*")]
    for file in sorted(path.relative_to(root) for path in found if path.suffix != ".pyc"):
        if file.parent not in DEPTHS:
            yield f"{file} is in no layer; add its folder to LAYERS"
            continue
        module = module_of(file)
        used = set((includes if file.suffix in (".c", ".h") else imports)(root, file)) - {module}
        graph.setdefault(module, set()).update(used)
        for other in sorted(used):
            if other.parent != file.parent and DEPTHS.get(other.parent, -1) <= DEPTHS[file.parent]:
                yield f"{file} uses {other}, which is not in a lower layer"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as cycle:
        yield "cycle: " + " -> ".join(map(str, reversed(cycle.args[1])))


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(__file__).parent.parent)) or None)
