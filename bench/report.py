"""Results as a table."""

from bench.compare import Row
from bench.workload import OURS


def times(workload: str, rows: list[Row]) -> str:
    columns = {row["name"]: row["seconds"] for row in rows}
    ours = columns[OURS]
    columns["limit"] = next(row["limits"] for row in rows if row["name"] == OURS)
    headings = "".join(f"{name:>12}" for name in [*columns, "ours/limit"])
    lines = [f"{workload + ', in ms':<32}{headings}"]
    for key, seconds in ours.items():
        cells = [f"{1e3 * column[key]:>12.5g}" for column in columns.values() if key in column]
        if limit := columns["limit"].get(key):
            cells.append(f"{seconds / limit:>12.3f}")
        lines.append(f"  {key:<30}{''.join(cells)}")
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
