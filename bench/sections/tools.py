"""The checksum and pgzip samples, on generated files."""

import functools
import os
import random
import string
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from driver import children
from driver.bench import Bench
from driver.children import Figures
from driver.report import at_most, speedup

MB = 1_000_000
FILES_PER_FOLDER = 500


def peak_memory(command: Sequence[str], feed: Sequence[Path] = ()) -> Figures:
    """Runs the command on the files of `feed`, joined, as its input.

    GNU time starts it, because the peak that wait4 reports for a child of this process includes
    the interpreter's own memory.
    """
    with (
        tempfile.NamedTemporaryFile("r") as peak,
        children.child(["cat", os.devnull, *map(str, feed)]) as cat,
    ):
        assert cat.stdout is not None
        timed = ["time", "--format=%M", f"--output={peak.name}", *command]
        children.run(timed, limit_s=120, stdin=cat.stdout, stdout=subprocess.DEVNULL)
        return {"kib": float(peak.read())}


def write_tree(root: Path, files: int, content: bytes) -> str:
    for index in range(files):
        folder = root / str(index // FILES_PER_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(index)).write_bytes(content)
    return str(root)


def checksum(bench: Bench) -> None:
    """the checksum sample's speed-up and peak memory"""
    if not bench.can_run(targets=["checksum"], commands=["time"]):
        return
    tool = bench.build.program("checksum")
    with tempfile.TemporaryDirectory() as folder:
        large = write_tree(Path(folder, "large"), 16, random.randbytes(int(32 * MB * bench.scale)))
        few = write_tree(Path(folder, "few"), FILES_PER_FOLDER, b"small")
        count = int(100 * FILES_PER_FOLDER * bench.scale)
        many = write_tree(Path(folder, "many"), count, b"small")
        os.sync()  # so that write-back does not take a CPU from the measurement

        times = bench.contest(
            "checksum time",
            {j: functools.partial(children.wall_time, [tool, j, large]) for j in ("-j2", "-j1")},
        )
        trees = {"few": few, "many": many, "large": large}
        memory = bench.contest(
            "checksum memory",
            {name: functools.partial(peak_memory, [tool, "-j2", trees[name]]) for name in trees},
        )
    label = "checksum: speed of `-j2` against `-j1` on 16 large files"
    bench.card.ratio(label, times.of("-j2", "ms"), times.of("-j1", "ms"), "ms", speedup(1.7))
    for name, files in (("many", f"{count:,} small files"), ("large", "16 large files")):
        label = f"checksum: peak memory on {files} against {FILES_PER_FOLDER} small ones"
        peak, base = memory.of(name, "kib"), memory.of("few", "kib")
        bench.card.ratio(label, peak, base, "KiB", at_most(1.25))


def write_text(path: Path, size: int) -> None:
    """Made-up words with the frequencies of real ones. It repeats only beyond gzip's window."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    block = " ".join(rng.choices(words, weights, k=200_000)).encode()
    path.write_bytes((block * (size // len(block) + 1))[:size])


def compress(command: Sequence[str], text: Path) -> Figures:
    with text.open("rb") as source:
        return children.wall_time(command, stdin=source)


def pgzip(bench: Bench) -> None:
    """the pgzip sample against pigz, and its peak memory"""
    if not bench.can_run(targets=["pgzip"], commands=["pigz", "time"]):
        return
    tool = [bench.build.program("pgzip"), "-j2"]
    commands = {"pgzip": [*tool, "--level=6"], "pigz": ["pigz", "-p2", "-6"]}
    megabytes = round(100 * bench.scale)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text")
        write_text(text, megabytes * MB)
        os.sync()
        times = bench.contest(
            "pgzip time",
            {name: functools.partial(compress, commands[name], text) for name in commands},
        )
        # Once, and at the fastest level: the long input would take most of the run's time.
        fast = [*tool, "--level=1"]
        memory = bench.contest(
            "pgzip memory",
            {f"{n}x": functools.partial(peak_memory, fast, [text] * n) for n in (1, 10)},
            rounds=1,
        )
    card = bench.card
    label = f"pgzip: time against pigz on {megabytes} MB"
    card.ratio(label, times.of("pgzip", "ms"), times.of("pigz", "ms"), "ms", at_most(1.05))
    ours, other = (times.of(name, "output_bytes") / MB for name in commands)
    card.ratio("pgzip: output size against pigz", ours, other, "MB", at_most(1.02))
    label = "pgzip: peak memory on ten times that"
    card.ratio(label, memory.of("10x", "kib"), memory.of("1x", "kib"), "KiB", at_most(1.1))
