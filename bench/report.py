"""Results as a table and as a chart."""

from collections.abc import Mapping
from pathlib import Path

from .compare import Row
from .workload import OURS


def times(workload: str, rows: list[Row]) -> str:
    columns = {row["name"]: row["seconds"] for row in rows}
    ours = columns[OURS]
    columns["limit"] = next(row["limits"] for row in rows if row["name"] == OURS)
    headings = "".join(f"{name:>12}" for name in [*columns, "ours/limit"])
    lines = [f"{workload + ', in ms':<32}{headings}"]
    for key, seconds in ours.items():
        cells = "".join(f"{1e3 * column[key]:>12.5g}" for column in columns.values())
        lines.append(f"  {key:<30}{cells}{seconds / columns['limit'][key]:>12.3f}")
    return "\n".join(lines)


def table(workload: str, rows: list[Row]) -> str:
    ours = next(row for row in rows if row["name"] == OURS)
    lines = [
        f"{workload:<32}{'elements/s':>13}{'spread':>8}{'CPU µs':>11}{'peak MB':>9}{'ours/it':>9}"
    ]
    for row in sorted(rows, key=lambda row: -row["rate"]):
        lines.append(
            f"  {row['name']:<30}{row['rate']:>13,.0f}{row['spread']:>8.0%}"
            f"{row['cpu_per_element'] * 1e6:>11.4g}{row['peak_bytes'] / 1e6:>9.0f}"
            f"{ours['rate'] / row['rate']:>9.2f}"
        )
    if peers := [row for row in rows if not row["name"].startswith(OURS)]:
        best = max(peers, key=lambda row: row["rate"])
        lines.append(f"  {ours['rate'] / best['rate']:.2f}x the fastest peer, {best['name']}")
    return "\n".join(lines)


def chart(results: Mapping[str, list[Row]], path: Path) -> None:
    from matplotlib.figure import Figure

    results = {name: rows for name, rows in results.items() if "rate" in rows[0]}
    heights = [len(rows) + 2 for rows in results.values()]
    figure = Figure(figsize=(7, 0.3 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(results), squeeze=False, height_ratios=heights)[:, 0]
    for panel, (workload, rows) in zip(panels, results.items()):
        rows = sorted(rows, key=lambda row: row["rate"])
        colours = ["#1f6feb" if row["name"].startswith(OURS) else "#afb8c1" for row in rows]
        bars = panel.barh(
            [row["name"] for row in rows], [row["rate"] for row in rows], color=colours
        )
        panel.bar_label(bars, fmt="{:,.0f}", padding=3)
        panel.set(title=f"{workload}: elements per second", xticks=[], xmargin=0.2)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path)
