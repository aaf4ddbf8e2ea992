"""Draws results that `python -m bench --json` wrote."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path

from bench.compare import Row
from bench.workload import OURS


def _draw_panel(panel, workload: str, rows: list[Row]) -> None:
    rows = sorted(rows, key=lambda row: row["rate"])
    colours = ["#1f6feb" if row["name"].startswith(OURS) else "#afb8c1" for row in rows]
    bars = panel.barh([row["name"] for row in rows], [row["rate"] for row in rows], color=colours)
    panel.bar_label(bars, fmt=lambda rate: f"{float(f'{rate:.3g}'):,.0f}", padding=3)
    panel.set_title(workload, loc="left", fontweight="bold")
    panel.set(xticks=[], xmargin=0.35)
    panel.tick_params(left=False)
    panel.spines[["top", "right", "bottom"]].set_visible(False)


def draw(results: Mapping[str, list[Row]], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = {
        name: [row for row in rows if "respelled" not in row["name"]]
        for name, rows in results.items()
        if "rate" in rows[0]
    }
    if not shown:
        raise SystemExit("none of these workloads has rates to draw")
    names = list(shown)
    grid = [[*names[at : at + 2], "."][:2] for at in range(0, len(names), 2)]
    heights = [max(len(shown.get(name, ())) for name in pair) for pair in grid]
    figure = Figure(figsize=(10, 0.25 * (sum(heights) + 2 * len(grid) + 2)), layout="constrained")
    figure.suptitle("Elements per second")
    for name, panel in figure.subplot_mosaic(grid, height_ratios=heights).items():
        _draw_panel(panel, name, shown[name])
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    draw({name: results[name] for name in arguments.workloads or results}, arguments.picture)


if __name__ == "__main__":
    main()
