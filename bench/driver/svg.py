"""What the charts share: colours, text, the frame and the command line."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any

# Mid-tones on no background, which read on light and dark pages alike.
INK, BLUE, ORANGE, GREEN = "#737d89", "#2f81f7", "#c9700f", "#2a9d6f"
CENTRED, ENDING = 'text-anchor="middle"', 'text-anchor="end"'
BOLD, SMALL = 'font-weight="600"', 'font-size="12"'


def text(x: float, y: float, content: str, *attributes: str) -> str:
    opening = " ".join([f'<text x="{x:.0f}" y="{y:.0f}"', *attributes])
    return f"{opening}>{escape(content)}</text>"


def notes(top: float, lines: Iterable[str]) -> list[str]:
    return [text(0, top + 18 * index, line, SMALL) for index, line in enumerate(lines)]


def document(width: int, height: int, title: str, parts: Iterable[str]) -> str:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" font-size="13" '
        f'fill="{INK}">'
    )
    heading = text(0, 18, title, 'font-size="16"', BOLD)
    return "\n".join([opening, f"<title>{title}</title>", heading, *parts, "</svg>"])


def main(description: str, draw: Callable[[dict[str, Any]], str], needs: str) -> None:
    """Prints the chart of the file that the command line names. `needs` says what that holds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("figures", type=Path, help="the saved file")
    path = parser.parse_args().figures
    try:
        print(draw(json.loads(path.read_text())))
    except KeyError as error:
        sys.exit(f"chart: {path} has no {error}: save {needs}")
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"chart: cannot draw {path}: {error}")
