#!/usr/bin/env python3
"""Draws the stream, from the file that `./dev cores curve --json` saves, as SVG on stdout."""

import math
from dataclasses import dataclass
from typing import Any

from driver import svg
from driver.simulated import CURVE_CORES, CURVE_JOB_NS, CURVE_PUSHERS, POOLS, SHARE
from driver.svg import BOLD, CENTRED, ENDING, INK, SMALL, text

WIDTH, HEADER_HEIGHT, FOOTER_HEIGHT = 840, 60, 46
PANEL_WIDTH, PANEL_HEIGHT, PLOT_WIDTH, PLOT_HEIGHT = 420, 250, 345, 170
AXIS_WIDTH, CAPTION_HEIGHT, LEGEND_STEP = 46, 28, 140

# The dashes tell the lines apart where the colours cannot.
STROKES = {
    "jobpool": f'stroke="{svg.BLUE}" stroke-width="3"',
    "Taskflow": f'stroke="{svg.ORANGE}" stroke-width="2"',
    "moodycamel": f'stroke="{svg.GREEN}" stroke-width="2" stroke-dasharray="7 4"',
    "mutex": f'stroke="{INK}" stroke-width="2" stroke-dasharray="2 3"',
}

Curves = dict[str, list[float]]  # Each pool has a share for each of CURVE_JOB_NS.


@dataclass(frozen=True)
class Plot:
    """The job's length runs across on a logarithmic scale, and the share runs up."""

    left: float
    top: float

    def x(self, job_ns: float) -> float:
        shortest, longest = CURVE_JOB_NS[0], CURVE_JOB_NS[-1]
        return self.left + PLOT_WIDTH * math.log(job_ns / shortest, longest / shortest)

    def y(self, percent: float) -> float:
        return self.top + PLOT_HEIGHT * (1 - percent / 100)


def read_curves(rows: list[dict[str, Any]], cores: int, pushers: int) -> Curves:
    found = {
        row["job_ns"]: row["medians"]
        for row in rows
        if (row["load"], row["cores"], row["pushers"]) == ("stream", cores, pushers)
    }
    if not set(CURVE_JOB_NS) <= set(found):
        raise KeyError("curve")
    points = [found[job_ns] for job_ns in CURVE_JOB_NS]
    names = [pool.name for pool in POOLS if all(pool.name in point for point in points)]
    return {name: [point[name][SHARE] for point in points] for name in names}


def draw_axes(plot: Plot) -> list[str]:
    parts = []
    for percent in range(0, 101, 25):
        y = plot.y(percent)
        parts += [
            text(plot.left - 6, y + 4, f"{percent}%", ENDING, SMALL),
            f'<path d="M{plot.left} {y:.1f}h{PLOT_WIDTH}" stroke="{INK}" '
            f'opacity="{1 if percent == 0 else 0.25}"/>',
        ]
    for job_ns in CURVE_JOB_NS:
        parts.append(text(plot.x(job_ns), plot.y(0) + 17, f"{job_ns / 1000:g}", CENTRED, SMALL))
    middle = plot.left + PLOT_WIDTH / 2
    return [*parts, text(middle, plot.y(0) + 34, "Length of a job, µs", CENTRED, SMALL)]


def draw_panel(plot: Plot, caption: str, curves: Curves) -> list[str]:
    parts = [text(plot.left, plot.top - 10, caption, BOLD), *draw_axes(plot)]
    for name, shares in reversed(curves.items()):  # jobpool comes last, and so lies on top.
        points = zip(map(plot.x, CURVE_JOB_NS), map(plot.y, shares))
        line = "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
        parts.append(f'<path d="M{line}" fill="none" {STROKES[name]}/>')
    return parts


def draw_legend(names: list[str]) -> list[str]:
    parts = []
    for index, name in enumerate(names):
        x = AXIS_WIDTH + index * LEGEND_STEP
        parts += [f'<path d="M{x} 42h30" {STROKES[name]}/>', text(x + 36, 46, name)]
    return parts


def draw(saved: dict[str, Any]) -> str:
    # Other sections may have saved a few rows at other transfer times.
    transfers = [row["transfer_ns"] for row in saved["rows"] if row["job_ns"] == CURVE_JOB_NS[-1]]
    if not transfers:
        raise KeyError("curve")
    rows = [row for row in saved["rows"] if row["transfer_ns"] == transfers[0]]

    parts: list[str] = []
    drawn: Curves = {}
    for down, pushers in enumerate(CURVE_PUSHERS):
        for across, cores in enumerate(CURVE_CORES):
            top = HEADER_HEIGHT + down * PANEL_HEIGHT + CAPTION_HEIGHT
            caption = f"{cores} simulated cores, {pushers} pusher{'s' if pushers > 1 else ''}"
            curves = read_curves(rows, cores, pushers)
            parts += draw_panel(Plot(AXIS_WIDTH + across * PANEL_WIDTH, top), caption, curves)
            drawn |= curves

    bottom = HEADER_HEIGHT + PANEL_HEIGHT * len(CURVE_PUSHERS)
    notes = [
        f"Simulated, not measured on real cores. Moving a cache line takes {transfers[0]} ns.",
        f"{saved['compiler']}; medians of {saved['rounds']}.",
    ]
    parts += [*draw_legend([*drawn]), *svg.notes(bottom + 16, notes)]
    title = "Simulated: the share of the workers' time that goes into jobs; higher is better"
    return svg.document(WIDTH, bottom + FOOTER_HEIGHT, title, parts)


if __name__ == "__main__":
    svg.main(__doc__, draw, "a run of `./dev cores curve`")
