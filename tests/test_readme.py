import re
import shutil

from .helpers import ROOT


def test_the_example_runs(photo_folder, tmp_path, monkeypatch, capsys):
    shutil.copytree(photo_folder, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1], {})
    printed = capsys.readouterr().out
    assert "Python" not in printed
    assert printed.endswith("(24, 3, 224, 224) (24,)\n")
