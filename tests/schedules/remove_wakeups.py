#!/usr/bin/env python3
"""Removes each wake-up in src/, one at a time, and reports whether a test catches it.

It builds one copy of the tree in which each wake-up is skipped when an environment variable names
it. The scheduler's scenarios judge those of the engine. The scheduler replaces src/os/, so the
wake-ups there are judged by the tests on real threads, where a missing one is a hang.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HANG_SECONDS = 20

# Whatever wakes a thread, or decides whether to.
WAKERS = (
    r"Wake\w*|Notify|CallWorker\w*|Note(?:Progress|Idle|Refusals)|GrantRoom|GrantNewest|GrantRoom"
    r"|Dismiss\w+|SendSearch\w*|FireTokens|wait_group\.Close"
)
CALL = re.compile(rf"(?<![\w:.>])(?<!void )(?:\w+\.)*(?:{WAKERS})\([^;{{]*\)(?=;)")
SWITCH = """#pragma once
#include <cstdlib>
inline bool WakeUpRemoved(int site) {
  static const int removed = std::atoi(std::getenv("REMOVED_WAKE_UP"));
  return site == removed;
}
"""


@dataclass(frozen=True)
class Site:
    file: Path
    line: int
    call: str


def add_switches(tree: Path) -> list[Site]:
    """Makes each wake-up under `tree`/src conditional. Site N of the result is number N + 1."""
    sites: list[Site] = []
    (tree / "src/removed.hpp").write_text(SWITCH)
    for path in sorted((tree / "src").rglob("*.?pp")):
        text = path.read_text()

        def switch(call: re.Match[str]) -> str:
            line = text.count("\n", 0, call.start()) + 1
            sites.append(Site(path.relative_to(tree), line, call[0]))
            return f"(WakeUpRemoved({len(sites)}) ? void() : {call[0]})"

        if CALL.search(text):
            path.write_text("#include <removed.hpp>\n" + CALL.sub(switch, text))
    return sites


def failure(command: list[str | Path], number: int, timeout: int | None) -> str | None:
    """How `command` fails without that wake-up; None if it passes."""
    environment = {**os.environ, "REMOVED_WAKE_UP": str(number)}
    try:
        run = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return "a hang on real threads"
    if run.returncode == 0:
        return None
    found = re.search(r"^FAILED (.*)", run.stderr, re.MULTILINE)
    return found[1] if found else f"exit code {run.returncode}"


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        tree, build = Path(folder, "tree"), Path(folder, "build")
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".git", "build*"))
        sites = add_switches(tree)
        scheduler, seam = "tests/schedules/schedules", "tests/schedules/seam_test"
        for step in (
            ["meson", "setup", "-Dsamples=disabled", "-Dbenchmarks=disabled", str(build), str(tree)],
            ["ninja", "-C", str(build), scheduler, seam],
        ):
            subprocess.run(step, check=True, stdout=sys.stderr)

        def judge(number: int, real_threads: bool) -> str | None:
            if real_threads:
                return failure([build / seam], number, HANG_SECONDS)
            quick = failure([build / scheduler, "--no-exhaustive", "--random", "50"], number, None)
            return quick or failure([build / scheduler], number, None)

        if problem := judge(0, False) or judge(0, True):
            sys.exit(f"the tests fail with nothing removed: {problem}")
        missed = 0
        for number, site in enumerate(sites, 1):
            caught = judge(number, site.file.parent.name == "os")
            missed += caught is None
            print(f"{site.file}:{site.line}: {site.call}\n    {caught or 'NOT CAUGHT'}", flush=True)
    print(f"{len(sites) - missed} of {len(sites)} removed wake-ups were caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
