#!/usr/bin/env python3
"""Draws the real work, from the file that `run.py --json` saves, as SVG on stdout."""

import argparse
import json
import math
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from driver.bench import Outcome
from driver.real_loads import REAL_LOADS, RealLoad

# Mid-tones on no background, which read on light and dark pages alike.
INK, AHEAD, BEHIND = "#737d89", "#2f81f7", "#c9700f"
WIDTH, ROW_HEIGHT, HEADER_HEIGHT, FOOTER_HEIGHT = 840, 21, 64, 60
CAPTIONS_END, PLOT_START, PLOT_END, SPEEDS_END, PEERS_START = 205, 225, 625, 700, 714
CENTRED, ENDING, BOLD = 'text-anchor="middle"', 'text-anchor="end"', 'font-weight="600"'


@dataclass(frozen=True)
class Row:
    caption: str
    peer: str
    speeds: list[float]  # for each way in which jobpool ran the load; the headline is last


class Axis:
    """A logarithmic scale, so that twice as fast and half as fast are bars of one length."""

    def __init__(self, speeds: list[float]) -> None:
        self._low = min(-1, math.floor(math.log2(min(speeds))))
        self._high = max(1, math.ceil(math.log2(max(speeds))))

    def ticks(self) -> list[float]:
        return [2.0**power for power in range(self._low, self._high + 1)]

    def x(self, speed: float) -> float:
        share = (math.log2(speed) - self._low) / (self._high - self._low)
        return PLOT_START + share * (PLOT_END - PLOT_START)


def read_row(load: RealLoad, saved: dict[str, Any]) -> Row:
    outcome = Outcome(saved["contests"][load.name]["medians"], set())
    peer, best = outcome.best(load.peers)
    speeds = [best / outcome.of(pool) for pool in load.ours]
    if not all(0 < speed < math.inf for speed in speeds):
        raise ValueError(f"{load.name} needs times for jobpool and for a peer")
    return Row(load.caption, peer, speeds)


def text(x: float, y: float, content: str, *attributes: str) -> str:
    opening = " ".join([f'<text x="{x:.0f}" y="{y:.0f}"', *attributes])
    return f"{opening}>{escape(content)}</text>"


def draw_grid(axis: Axis, bottom: float) -> list[str]:
    parts = []
    for tick in axis.ticks():
        label = f"{tick:.0f}×" if tick >= 1 else f"1/{1 / tick:.0f}"
        parts += [
            text(axis.x(tick), HEADER_HEIGHT - 12, label, CENTRED, 'font-size="12"'),
            f'<path d="M{axis.x(tick):.1f} {HEADER_HEIGHT - 6}V{bottom}" stroke="{INK}" '
            f'opacity="{1 if tick == 1 else 0.25}"/>',
        ]
    return parts


def draw_row(row: Row, axis: Axis, y: float) -> list[str]:
    *others, speed = row.speeds
    colour = AHEAD if round(speed, 2) >= 1 else BEHIND
    left, right = sorted((axis.x(1), axis.x(speed)))
    return [
        text(CAPTIONS_END, y + 12, row.caption, ENDING),
        f'<rect x="{left:.1f}" y="{y}" width="{max(1, right - left):.1f}" height="15" '
        f'fill="{colour}"/>',
        *(
            f'<circle cx="{axis.x(other):.1f}" cy="{y + 7.5}" r="4" fill="#fff" stroke="{INK}" '
            'stroke-width="1.5"/>'
            for other in others
        ),
        text(SPEEDS_END, y + 12, f"{speed:.2f}×", ENDING, BOLD, f'fill="{colour}"'),
        text(PEERS_START, y + 12, row.peer),
    ]


def draw(saved: dict[str, Any]) -> str:
    rows = [read_row(load, saved) for load in REAL_LOADS]
    axis = Axis([speed for row in rows for speed in row.speeds])
    bottom = HEADER_HEIGHT + ROW_HEIGHT * len(rows)
    height = bottom + FOOTER_HEIGHT
    title = "jobpool's speed against the best peer on each load; right is better"
    method = "a quick run" if saved["quick"] else f"medians of {saved['rounds']}"
    notes = [f"{saved['machine']}; {method}."]
    if any(len(row.speeds) > 1 for row in rows):
        notes.insert(0, "Where there is a dot, the bar is with callers_help and the dot without.")

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="13" '
        f'fill="{INK}">',
        f"<title>{title}</title>",
        text(0, 18, title, 'font-size="16"', BOLD),
        text(SPEEDS_END, HEADER_HEIGHT - 12, "Speed", ENDING, BOLD),
        text(PEERS_START, HEADER_HEIGHT - 12, "Best peer", BOLD),
        *draw_grid(axis, bottom),
    ]
    for index, row in enumerate(rows):
        parts += draw_row(row, axis, HEADER_HEIGHT + index * ROW_HEIGHT)
    for index, note in enumerate(notes):
        parts.append(text(0, bottom + 24 + 18 * index, note, 'font-size="12"'))
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="the saved file")
    path = parser.parse_args().figures
    try:
        print(draw(json.loads(path.read_text())))
    except KeyError as error:
        sys.exit(f"chart: {path} has no {error}: save a run that includes all the real work")
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"chart: cannot draw {path}: {error}")


if __name__ == "__main__":
    main()
