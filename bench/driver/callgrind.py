"""Counts instructions with callgrind, which gives the same figure on a busy machine."""

import re
import tempfile
from pathlib import Path

from . import children
from .bench import Bench
from .build import BenchError
from .children import Figures, Measure
from .pools import Pool

FIGURE = "instructions"
TIME_LIMIT_S = 120.0
VALGRIND = ("valgrind", "--quiet", "--tool=callgrind", "--max-threads=1000")
# The program says when to count. It may also cut the count into parts, which go to one file.
COUNTING = ("--instr-atstart=no", "--combine-dumps=yes")
# Nor does it count the functions whose names say so.
UNCOUNTED = ("--toggle-collect=*::Uncounted*", "--collect-atstart=yes")


def libraries(bench: Bench, pool: Pool) -> list[Pool]:
    """The program and any twin of it, or nothing if they cannot be run."""
    if not bench.can_run([pool.program], ["valgrind"]):
        return []
    return [one for one in (pool, bench.twin(pool)) if one]


def measure(bench: Bench, pool: Pool, load: str, size: int) -> Measure:
    """Instructions for each job, on all threads. Of a count in parts it takes the largest part."""
    command = [bench.build.program(pool.program), load, str(size)]

    def count() -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            profile = Path(folder, "profile")
            valgrind = [*VALGRIND, *COUNTING, *UNCOUNTED, f"--callgrind-out-file={profile}"]
            output = children.run([*valgrind, *command], TIME_LIMIT_S)
            parts = re.findall(rb"^totals: (\d+)$", profile.read_bytes(), re.MULTILINE)
        if not (largest := max(map(int, parts), default=0)):
            raise BenchError(f"callgrind counted nothing in {load}")
        return {FIGURE: largest / children.parse_figures(output)["jobs"]}

    return count
