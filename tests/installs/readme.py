"""Runs the README's examples. The one for torch needs a folder of packages that has it."""

import re
import sys
from pathlib import Path

with_torch, plain = re.findall(r"(?ms)^```python\n(.*?)^```", Path("README.md").read_text())
exec(plain, {})
if sys.argv[1:]:
    sys.path.append(sys.argv[1])
    from tests.integration import beside_torch  # noqa: F401

    exec(with_torch, {"__name__": "readme"})
