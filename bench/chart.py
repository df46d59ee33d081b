#!/usr/bin/env python3
"""Draws the flood loads, from the file that `run.py --json` saves, as SVG on stdout."""

import argparse
import json
import sys
from html import escape
from pathlib import Path
from typing import Any

from driver import pools
from driver.children import TIME_LIMIT_S, Figures

SHOWN = (pools.JOBPOOL, *pools.CPP_PEERS, pools.GRPOOL)
CAPTIONS = {
    "tiny": "2 workers, queue of 1,024",
    "narrow": "100 workers, queue of 50",
    "crowd": "1,000 workers, queue of 10,000",
    "producers": "2 workers, 4 pushing threads",
}

# Mid-tones on no background, which read on light and dark pages alike.
INK, PEER, ACCENT = "#737d89", "#8b949e", "#2f81f7"
PANEL_WIDTH, NAME_WIDTH, BAR_WIDTH = 420, 110, 240
ROW_HEIGHT, HEADER_HEIGHT = 21, 36


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def rates(medians: dict[str, Figures]) -> dict[pools.Pool, float]:
    """Millions of jobs a second; 0 for a pool that passed the time limit."""
    return {
        pool: 1e3 / medians[pool.name]["ns"] if medians[pool.name] else 0
        for pool in SHOWN
        if pool.name in medians
    }


def panel(load: str, by_pool: dict[pools.Pool, float], top_rate: float) -> list[str]:
    parts = [text(0, 14, f"{load}: {CAPTIONS[load]}", 'font-weight="600"')]
    for row, (pool, rate) in enumerate(sorted(by_pool.items(), key=lambda item: -item[1])):
        y = 24 + row * ROW_HEIGHT
        width = max(1, BAR_WIDTH * rate / top_rate)
        ours = pool is pools.JOBPOOL
        style = f'fill="{ACCENT}" font-weight="600"' if ours else ""
        name = pool.name + (" (Go)" if pool is pools.GRPOOL else "" if pool.bounded else "*")
        label = f"{rate:.2f}" if rate else f"over {TIME_LIMIT_S:.0f} s"
        parts += [
            text(NAME_WIDTH - 8, y + 12, name, f'text-anchor="end" {style}'),
            f'<rect x="{NAME_WIDTH}" y="{y}" width="{width:.1f}" height="15" rx="2" '
            f'fill="{ACCENT if ours else PEER}"/>',
            text(NAME_WIDTH + width + 6, y + 12, label, style),
        ]
    return parts


def draw(saved: dict[str, Any]) -> str:
    floods = {load: rates(saved["contests"][load]["medians"]) for load in pools.FLOODS}
    top_rate = max(rate for by_pool in floods.values() for rate in by_pool.values())
    panel_height = 42 + ROW_HEIGHT * max(map(len, floods.values()))
    width, height = 2 * PANEL_WIDTH, HEADER_HEIGHT + 2 * panel_height + 12
    title = "Millions of empty jobs a second; more is better"
    method = "a quick run" if saved["quick"] else f"medians of {saved['rounds']}"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="13" '
        f'fill="{INK}">',
        f"<title>{title}</title>",
        text(0, 18, title, 'font-size="16" font-weight="600"'),
    ]
    for index, (load, by_pool) in enumerate(floods.items()):
        x, y = index % 2 * PANEL_WIDTH, HEADER_HEIGHT + index // 2 * panel_height
        parts += [f'<g transform="translate({x} {y})">', *panel(load, by_pool, top_rate), "</g>"]
    footnote = f"* Unbounded queue. {saved['machine']}; {method}."
    return "\n".join([*parts, text(0, height - 6, footnote, 'font-size="11"'), "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="the saved file")
    path = parser.parse_args().figures
    try:
        print(draw(json.loads(path.read_text())))
    except KeyError as error:
        sys.exit(f"chart: {path} has no {error}: save a run that includes the four floods")
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"chart: cannot draw {path}: {error}")


if __name__ == "__main__":
    main()
