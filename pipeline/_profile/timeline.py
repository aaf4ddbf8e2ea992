"""A profile's spans, as a picture and as a trace for Perfetto."""

import heapq
import json
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.errors import printable
from .._base.optional import require
from .stages import SECOND, TRAIN, Measurements

#: A stage with less than this share of the busiest one's time gets no row.
_VISIBLE_SHARE = 0.01
_MOST_LANES, _LONGEST_NAME = 16, 44
#: Gaps narrower than this share of the picture would not show.
_RESOLUTION = 1 / 4000
_COLOURS = ("#0072b2", "#56b4e9", "#e69f00", "#cc79a7", "#d55e00", "#8c6d31")
_TRAIN_COLOUR = "#009e73"

Spans = NDArray[np.int64]


def _rows(measured: Measurements) -> dict[str, Spans]:
    """By name, from the source to the training loop."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, (name, _) in sorted(enumerate(measured.names), key=lambda pair: pair[1][1]):
        numbers[name].append(number)
    rows = {n: measured.spans[np.isin(measured.spans[:, 3], own)] for n, own in numbers.items()}
    busy = {name: (spans[:, 1] - spans[:, 0]).sum() for name, spans in rows.items()}
    least = _VISIBLE_SHARE * max((t for name, t in busy.items() if name != TRAIN), default=0)
    return {name: spans for name, spans in rows.items() if busy[name] > least or name == TRAIN}


def _lanes(spans: Spans, gap: float) -> list[list[list[int]]]:
    """Spans that overlap go one above another. Short ones that nearly touch are joined."""
    lanes: list[list[list[int]]] = []
    free: list[int] = []
    taken: list[tuple[int, int]] = []
    for began, ended in spans[np.argsort(spans[:, 0]), :2].tolist():
        while taken and (taken[0][0] <= began or (not free and len(lanes) == _MOST_LANES)):
            heapq.heappush(free, heapq.heappop(taken)[1])
        lane = heapq.heappop(free) if free else len(lanes)
        if lane == len(lanes):
            lanes.append([])
        if lanes[lane] and began - lanes[lane][-1][1] < gap and ended - began < 20 * gap:
            lanes[lane][-1][1] = max(lanes[lane][-1][1], ended)
        else:
            lanes[lane].append([began, ended])
        heapq.heappush(taken, (ended, lane))
    return lanes


def _shortened(name: str) -> str:
    name, half = printable(name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def draw(measured: Measurements, axes: Any) -> None:
    rows = _rows(measured)
    first = int(measured.spans[:, 0].min()) if len(measured.spans) else 0
    length = int(measured.spans[:, 1].max(initial=first + 1)) - first
    for row, (name, spans) in enumerate(rows.items()):
        lanes = _lanes(spans, length * _RESOLUTION)
        colour = _TRAIN_COLOUR if name == TRAIN else _COLOURS[row % len(_COLOURS)]
        for number, lane in enumerate(lanes):
            bars = [((began - first) / SECOND, (ended - began) / SECOND) for began, ended in lane]
            height = 0.8 / len(lanes)
            # An edge parts neighbours, but would hide a narrow bar.
            edges = [0.6 * (width * SECOND > 20 * _RESOLUTION * length) for _, width in bars]
            extent = (row - 0.4 + number * height, height)
            style = {"facecolor": colour, "edgecolor": "white", "linewidth": edges}
            axes.broken_barh(bars, extent, snap=False, **style)
    axes.set_yticks(range(len(rows)), list(map(_shortened, rows)), parse_math=False, usetex=False)
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    axes.set_xlabel("seconds" + " (the timeline filled up here)" * measured.is_cut_short)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)


def plot(measured: Measurements, path: Any) -> None:
    height = 0.9 + 0.42 * len(_rows(measured))
    figure = require("matplotlib.figure", "plot").Figure((11, height), layout="constrained")
    axes = figure.subplots()
    draw(measured, axes)
    axes.set_xlim(left=0)
    figure.savefig(path, dpi=130)


def save_trace(measured: Measurements, path: str) -> None:
    """In the Trace Event format, whose times are microseconds."""
    names = [json.dumps(printable(name)) for name, _ in measured.names]
    training = [number for number, (name, _) in enumerate(measured.names) if name == TRAIN]
    consumers = set(measured.spans[np.isin(measured.spans[:, 3], training), 2].tolist())
    events = [
        f'{{"ph":"M","pid":1,"tid":{thread},"name":"thread_name",'
        f'"args":{{"name":"{"consumer" if thread in consumers else "worker"}"}}}}'
        for thread in np.unique(measured.spans[:, 2]).tolist()
    ]
    events += (
        f'{{"ph":"X","pid":1,"tid":{thread},"name":{names[number]},'
        f'"ts":{began / 1e3},"dur":{(ended - began) / 1e3}}}'
        for began, ended, thread, number in measured.spans.tolist()
    )
    with open(path, "w", encoding="ascii") as file:
        file.write('{"displayTimeUnit":"ms","traceEvents":[\n' + ",\n".join(events) + "\n]}\n")
