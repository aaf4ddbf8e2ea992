"""The README and the docs."""

import doctest
import re

from tests.helpers import ROOT
from tools.api_page import IMPORTS, docstring_of, sections

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def sessions(page):
    """Its interactive examples, as one text."""
    return "\n".join(re.findall(r"(?ms)^```pycon\n(.*?)^```", page.read_text()))


def docstrings(*, with_frameworks):
    found = {n: docstring_of(n, t) for *_, entries in sections() for n, t in entries.items()}
    needs = r"as_(torch|jax|keras)\(|\.(prefetch_to_device|distribute|read_tfds)\("
    examples = {name: text.partition(">>>")[2] for name, text in found.items()}
    return {n: found[n] for n in found if bool(re.search(needs, examples[n])) == with_frameworks}


class AsInAScript(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return super().check_output(want, re.sub("<doctest .*?>", "train.py", got), optionflags)


def check_examples(text, name, *, imports=IMPORTS):
    exec(imports, names := {})
    test, report = doctest.DocTestParser().get_doctest(text, names, name, name, 0), []
    runner = doctest.DocTestRunner(AsInAScript(), optionflags=doctest.ELLIPSIS)
    outcome = runner.run(test, out=report.append)
    assert not outcome.failed, "".join(report)
    assert any(example.want for example in test.examples), f"{name} shows no result"
