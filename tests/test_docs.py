"""tests/integration/test_docs.py runs the rest of the docs' code."""

import re
import runpy
import shutil
import sys

import pytest

from tests.helpers import ROOT
from tests.pages import PAGES, check_examples, docstrings, prose, python_blocks
from tools import api_page

DOCSTRINGS = docstrings(with_frameworks=False)


def test_the_example_runs(photo_folder, tmp_path, monkeypatch, capsys):
    shutil.copytree(photo_folder, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    exec(python_blocks(ROOT / "README.md")[1], {})
    printed = capsys.readouterr().out
    assert "Python" not in printed
    assert printed.endswith("(24, 3, 224, 224) (24,)\n")


def test_the_pictures_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["before_and_after.py", str(tmp_path / "timelines.png")])
    runpy.run_path(str(ROOT / "examples/before_and_after.py"), run_name="__main__")
    assert "Give map(prepare) num_parallel_calls=AUTOTUNE" in capsys.readouterr().out
    assert (tmp_path / "timelines.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore:ignore_errors")
@pytest.mark.parametrize("name", DOCSTRINGS)
def test_each_public_name_has_an_example_that_holds(name, samples):
    check_examples(DOCSTRINGS[name], name)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    text = re.sub("`[^`]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = re.findall(r"\| \[.*?\]\(docs/(.*?)\)", prose(ROOT / "README.md"))
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_api_page_is_up_to_date():
    assert (ROOT / "docs/api.md").read_text() == api_page.page(), "run `make api`"
