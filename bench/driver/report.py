"""Markdown tables, and the targets that figures are held against.

A figure that was not measured is NaN, and a time past the limit is infinite, so that both pass
through ratios without special cases.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .children import TIME_LIMIT_S


def number(value: float, unit: str = "") -> str:
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return f"over {TIME_LIMIT_S:.0f} s" if unit != "×" else "∞"
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits + (unit if unit in ("", "×") else f" {unit}")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    if len(lines) == 1:
        return
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
    print(flush=True)


def paragraph(text: str) -> None:
    print(text, end="\n\n", flush=True)


@dataclass(frozen=True)
class Target:
    """`floor`, where there is one, is the least that is acceptable short of the goal."""

    goal: float
    at_least: bool
    unit: str = "×"
    floor: float | None = None

    def __str__(self) -> str:
        text = f"{'≥' if self.at_least else '≤'} {number(self.goal, self.unit)}"
        return text if self.floor is None else f"{text} (floor {number(self.floor, self.unit)})"

    def verdict(self, value: float) -> str:
        sign = 1 if self.at_least else -1
        if sign * value >= sign * self.goal:
            return "yes"
        if self.floor is not None and sign * value >= sign * self.floor:
            return "NO (floor met)"
        return "NO"


def speedup(goal: float, floor: float | None = None) -> Target:
    """For the other's time over jobpool's."""
    return Target(goal, at_least=True, floor=floor)


def at_most(goal: float, unit: str = "×", floor: float | None = None) -> Target:
    return Target(goal, at_least=False, unit=unit, floor=floor)


class Scorecard:
    """Collects a section's figures and prints them beside their targets."""

    HEADER = ("Figure", "Measured", "Ratio", "Target", "Met")

    def __init__(self) -> None:
        self.rows: list[tuple[str, ...]] = []
        self._printed = 0

    def value(self, label: str, value: float, target: Target) -> None:
        shown = number(value, target.unit)
        if value != target.goal and shown == number(target.goal, target.unit):
            shown = f"{value:.7g} {target.unit}"  # rounding must not hide a miss
        self._add(label, shown, "", target, value)

    def ratio(
        self, label: str, ours: float, other: float, unit: str, target: Target | None = None
    ) -> None:
        """Adds no row unless both sides were measured."""
        self._compare(label, ours, other, unit, target, bool(target and target.at_least))

    def speed(self, label: str, ours: float, other: float, unit: str, goal: float | None) -> None:
        """Like ratio, but it gives the other's time over ours even with no target."""
        self._compare(label, ours, other, unit, speedup(goal) if goal else None, True)

    def mean_ratio(self, label: str, ratio: float, target: Target) -> None:
        if not math.isnan(ratio):
            self._add(label, "", number(ratio, "×"), target, ratio)

    def failure(self, label: str, reason: str, target: Target | None) -> None:
        """For a figure that could not be had, which misses its target."""
        self.rows.append((label, reason, "", *((str(target), "NO") if target else ("", ""))))

    def remark(self, label: str, measured: str) -> None:
        self.rows.append((label, measured, "", "", ""))

    def print_new_rows(self) -> None:
        table(self.HEADER, self.rows[self._printed :])
        self._printed = len(self.rows)

    def print_summary(self) -> None:
        judged = [row for row in self.rows if row[-1]]
        missed = [row for row in judged if row[-1] != "yes"]
        paragraph(f"Targets met: {len(judged) - len(missed)} of {len(judged)}.")
        table(self.HEADER, missed)

    def _compare(
        self, label: str, ours: float, other: float, unit: str, target: Target | None, speed: bool
    ) -> None:
        over, under = (other, ours) if speed else (ours, other)
        if not math.isnan(ours) and not math.isnan(other):
            measured = f"{number(ours, unit)} against {number(other, unit)}"
            ratio = over / under if under else math.inf
            self._add(label, measured, number(ratio, "×"), target, ratio)

    def _add(
        self, label: str, measured: str, ratio: str, target: Target | None, value: float
    ) -> None:
        judgement = (str(target), target.verdict(value)) if target else ("", "")
        self.rows.append((label, measured, ratio, *judgement))
