import re
import runpy
import shutil
import sys

from .helpers import ROOT


def test_the_example_runs(photo_folder, tmp_path, monkeypatch, capsys):
    shutil.copytree(photo_folder, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], {})
    printed = capsys.readouterr().out
    assert "Python" not in printed
    assert printed.endswith("(24, 3, 224, 224) (24,)\n")


def test_the_pictures_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["before_and_after.py", str(tmp_path / "timelines.png")])
    runpy.run_path(str(ROOT / "examples/before_and_after.py"), run_name="__main__")
    assert "Give map(prepare) num_parallel_calls=AUTOTUNE" in capsys.readouterr().out
    assert (tmp_path / "timelines.png").read_bytes().startswith(b"\x89PNG")
