"""Runs pipeline and every installed peer on each workload, each in a fresh process."""

import argparse
import json
import sys
from pathlib import Path

from bench import chart, report, workloads
from bench.compare import compare

_PEERS_PYTHON = Path(__file__).parent.parent / ".venv-peers/bin/python"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=", ".join(workloads.names())
    )
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are drawn")
    parser.add_argument(
        "--peers", type=Path, default=_PEERS_PYTHON, help="a Python that has the peers"
    )
    parser.add_argument(
        "--only", action="append", default=[], metavar="PEER", help="leave the rest out"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--chart", type=Path, help="draw them here; needs Matplotlib")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(workloads.names()):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if arguments.repeats < 1:
        parser.error(f"--repeats must be at least 1, got {arguments.repeats}")

    peers = [str(arguments.peers.absolute())] if arguments.peers.exists() else []
    results = {}
    for name in arguments.workloads or workloads.without_gpu():
        workload = workloads.load(name)
        rows = compare(workload, arguments.photos, peers, arguments.repeats, arguments.only)
        results[name] = rows
        print((report.times if workload.times_itself else report.table)(name, rows))
        sys.stdout.flush()
        if arguments.json:  # after each, since a whole run is long
            arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    if arguments.chart:
        chart.draw(results, arguments.chart)


if __name__ == "__main__":
    main()
