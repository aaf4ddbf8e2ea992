"""A profile's summary as text, and as HTML for notebooks."""

import html
import textwrap
from collections.abc import Mapping
from typing import Any

from .._base.errors import printable
from . import units

_HEADINGS = ("stage", "runs as", "elements", "CPU", "wall", "held", "tuned")
_ALIGNMENTS = "<<>>>><"
_NOTHING = "No dataset was read while the profile was on."
_LINE_WIDTH = 100

Summary = Mapping[str, Any]


def _cells(stage: Summary) -> tuple[str, ...]:
    return (
        "  " * stage["level"] + printable(stage["name"]),
        stage["runs_as"],
        f"{stage['elements']:,}",
        units.duration(stage["cpu_seconds"]),
        units.duration(stage["wall_seconds"]),
        units.size(stage["bytes_held"]) if stage["bytes_held"] else "",
        ", ".join(f"{name} {value:,}" for name, value in stage["tuned"].items()),
    )


def _findings(dataset: Summary) -> list[str]:
    seconds, waited = dataset["seconds"], dataset["wait_seconds"]
    lines = [
        f"{dataset['steps']:,} steps took {units.duration(seconds)}. The consumer waited "
        f"{units.duration(waited)} ({waited / (seconds or 1):.0%}), of which "
        f"{units.duration(dataset['start_seconds'])} for the first element of a pass.",
        f"Bottleneck: {dataset['bottleneck']['text']}.",
    ]
    for advice in dataset["advice"]:
        gain = f"{advice['gain']:.{advice['gain'] < 9.95:d}f}"
        lines.append(f"- About {gain}x as fast: {advice['text']}.")
    return list(map(printable, lines))


def _as_text(dataset: Summary) -> str:
    rows = [_HEADINGS, *map(_cells, dataset["stages"])]
    forms = [f"{align}{max(map(len, column))}" for align, column in zip(_ALIGNMENTS, zip(*rows))]
    table = ["  ".join(map(format, row, forms)).rstrip() for row in rows]
    wrapper = textwrap.TextWrapper(
        _LINE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join([*table, "", *map(wrapper.fill, _findings(dataset))])


def text(summary: Summary) -> str:
    return "\n\n".join(map(_as_text, summary["datasets"])) or _NOTHING


def _html_row(tag: str, cells: tuple[str, ...]) -> str:
    styles = (f"white-space:pre;text-align:{'left' if a == '<' else 'right'}" for a in _ALIGNMENTS)
    parts = (f'<{tag} style="{s}">{html.escape(cell)}</{tag}>' for cell, s in zip(cells, styles))
    return f"<tr>{''.join(parts)}</tr>"


def _as_html(dataset: Summary) -> str:
    rows = [_html_row("th", _HEADINGS), *(_html_row("td", _cells(s)) for s in dataset["stages"])]
    findings = "".join(f"<p>{html.escape(line)}</p>" for line in _findings(dataset))
    return f"<table>{''.join(rows)}</table>{findings}"


def notebook(summary: Summary) -> str:
    body = "".join(map(_as_html, summary["datasets"])) or f"<p>{_NOTHING}</p>"
    # Or a notebook would typeset what stands between two dollar signs in a path.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
