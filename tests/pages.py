"""The README and the docs."""

import re

from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())
