import re
import runpy
import sys

import pytest

from tests.helpers import ROOT


def run_demo(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["demo.py", *arguments])
    runpy.run_path(str(ROOT / "examples/demo.py"), run_name="__main__")


def test_the_demo_learns_and_prints_its_plan(monkeypatch, capsys, tmp_path):
    run_demo(monkeypatch, "--epochs", "4", "--timeline", str(tmp_path / "timeline.png"))
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr().out
    assert "decodes only the crop" in printed
    assert int(re.search(r"training accuracy (\d+)%", printed)[1]) > 80


def test_the_demo_names_a_missing_folder(monkeypatch, capsys):
    with pytest.raises(SystemExit):
        run_demo(monkeypatch, "no-such-folder")
    assert "no-such-folder" in capsys.readouterr().err
