"""MkDocs hooks that add the README, the changelog and the examples to the site.

The pages link to those by their places in the repository, so that they can be read there too.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
#: A whole program would fill the list of results.
_UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n"
_LINKS = {
    r"\]\((?:\.\./|docs/)": "](",
    r"\]\(README\.md": "](index.md",
    r"\]\(CHANGELOG\.md": "](changelog.md",
    r"\]\((examples/[\w/]+)\.py\)": r"](\1.md)",
    r"\]\((examples/jobs)\)": r"](\1/index.md)",
}


def _pages() -> Iterator[tuple[str, str]]:
    yield "index.md", (ROOT / "README.md").read_text()
    yield "changelog.md", (ROOT / "CHANGELOG.md").read_text()
    for path in sorted(ROOT.glob("examples/**/*.py")):
        name = path.relative_to(ROOT).with_suffix(".md")
        yield str(name), f"{_UNSEARCHED}# {path.name}\n\n```python\n{path.read_text()}```\n"
    jobs = (
        f"- [{path.name}]({path.stem}.md)\n" for path in sorted(ROOT.glob("examples/jobs/*.py"))
    )
    yield "examples/jobs/index.md", "# Whole jobs\n\n" + "".join(jobs)


def on_files(files: Files, config: Any) -> None:
    for name, text in _pages():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: Any) -> str:
    for pattern, replacement in _LINKS.items():
        markdown = re.sub(pattern, replacement, markdown)
    return markdown
