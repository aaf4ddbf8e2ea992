"""Checks pipeline's CUDA path, and measures it. It needs no network, and installs nothing.

The wheels beside it are unpacked into a temporary folder. Each part takes under 8 minutes, and the
report is written again after each. A test that is skipped counts as a failure.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
SECONDS_A_PART = 470
TESTS = ("copies", "checksums", "dataloader", "programs")
PARTS = (*TESTS, "device", "training", "cores")
NEED_CUDA = {"copies", "training"}
DESCRIBE = """
import json, os, sys, pipeline, torch
gpus = [torch.cuda.get_device_name(at) for at in range(torch.cuda.device_count())]
print(json.dumps({"file": pipeline.__file__, "build": pipeline.build_info(), "python": sys.version,
    "torch": torch.__version__, "gpus": gpus, "cores": len(os.sched_getaffinity(0))}))
"""


class Check:
    def __init__(self, device: str, scratch: Path) -> None:
        self.device, self.scratch = device, scratch
        self.packages = scratch / "packages"
        for wheel in HERE.glob("*.whl"):
            if (
                "-none-" not in wheel.name
                and "-cp{}{}-".format(*sys.version_info) not in wheel.name
            ):
                sys.exit(f"{wheel.name} is not for Python {sys.version.split()[0]}")
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(self.packages)

    def python(self, *arguments: str | Path) -> dict[str, Any]:
        paths = filter(None, [str(self.packages), str(HERE), os.environ.get("PYTHONPATH")])
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PIPELINE_TEST_DEVICE": self.device,
            "PIPELINE_TEST_PHOTOS": str(HERE / "photos"),
        }
        began = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            files = {"stdout": log, "stderr": log}
            child = subprocess.Popen(
                [sys.executable, *arguments], cwd=HERE, env=environment, process_group=0, **files
            )
            try:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(SECONDS_A_PART)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            status, seconds = child.wait(), round(time.monotonic() - began)
            log.seek(0)
            lines = log.read().splitlines()
        figures = [json.loads(line) for line in lines if line.startswith('{"')]
        outcome = {"passed": not status, "status": status, "seconds": seconds}
        return outcome | {"figures": figures[-1] if figures else None, "output": lines[-200:]}

    def tests(self, part: str) -> dict[str, Any]:
        results = self.scratch / f"{part}.xml"
        selection = ["-m", "not gpu"] * (self.device == "cpu")
        settings = ["--tb=short", "-p", "no:cacheprovider", f"--junitxml={results}", *selection]
        outcome = self.python("-m", "pytest", "-v", f"tests/gpu/test_{part}.py", *settings)
        cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
        tests = {case.get("name"): case[0].tag if len(case) else "passed" for case in cases}
        return outcome | {
            "passed": outcome["passed"] and {*tests.values()} == {"passed"},
            "tests": tests,
        }

    def run(self, part: str) -> dict[str, Any]:
        if part in TESTS:
            return self.tests(part)
        if part == "device":
            return self.python("-m", "bench.device", self.device)
        if part == "cores":
            most = ["--most", str(len(os.sched_getaffinity(0)))] * (self.device == "cpu")
            return self.python("-m", "bench.cores", "--photos", "photos", *most)
        results = self.scratch / "training.json"
        settings = ["--photos", "photos", "--repeats=1", "--json", str(results)]
        outcome = self.python("-m", "bench", "gpu", "torch_gpu", *settings)
        figures = json.loads(results.read_text()) if results.exists() else {}
        has_peers = all("DataLoader" in [row["name"] for row in rows] for rows in figures.values())
        return outcome | {"passed": outcome["passed"] and has_peers, "figures": figures}

    def machine(self) -> dict[str, Any]:
        outcome = self.python("-c", DESCRIBE)
        if not outcome["passed"]:
            sys.exit("\n".join(outcome["output"]))
        if not Path(outcome["figures"].pop("file")).is_relative_to(self.packages):
            sys.exit(
                "another copy of pipeline was imported; run this from `make gpu-bundle`'s folder"
            )
        if self.device == "cuda" and not outcome["figures"]["gpus"]:
            sys.exit("torch sees no GPU; to run what needs none, give --device cpu")
        return dict(outcome["figures"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--json", type=Path, default=Path("report.json"), help="the report")
    arguments = parser.parse_args()
    possible = [part for part in PARTS if arguments.device == "cuda" or part not in NEED_CUDA]
    if unknown := set(arguments.parts) - set(possible):
        parser.error(f"{', '.join(sorted(unknown))} is not among {', '.join(possible)}")

    parts = dict.fromkeys(arguments.parts or possible, {"passed": False})  # noqa: RUF024
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(arguments.device, Path(scratch))
        report = {"device": arguments.device, "machine": check.machine(), "parts": parts}
        for part in parts:
            parts[part] = outcome = check.run(part)
            arguments.json.write_text(json.dumps(report, indent=1) + "\n")
            print(
                f"{part}: {'passed' if outcome['passed'] else 'FAILED'} in {outcome['seconds']} s"
            )
            details = outcome["output"][-40:] if not outcome["passed"] else [outcome["figures"]]
            print(*filter(None, details), sep="\n", flush=True)
    sys.exit(not all(outcome["passed"] for outcome in parts.values()))


if __name__ == "__main__":
    main()
