"""The library as it was at another git revision, for --against."""

import json
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .build import BenchError, Build

# The revision is built with the same values of these as the working tree.
SHARED_OPTIONS = ("buildtype", "b_lto", "b_ndebug", "cpp_args")
LIBRARY_ONLY = ("-Dtests=disabled", "-Dsamples=disabled", "-Dbenchmarks=disabled")


@dataclass(frozen=True)
class Revision:
    name: str  # the abbreviated hash
    prefix: Path  # where its headers and static library are installed


def install(build: Build, revision: str) -> Revision:
    """Builds the revision by its own build files. The result is kept in the build folder."""
    git = ["git", "-C", str(build.source)]
    found = subprocess.run(
        [*git, "rev-parse", "--verify", "--quiet", "--short", f"{revision}^{{commit}}"],
        stdout=subprocess.PIPE,
        text=True,
    )
    if found.returncode != 0:
        raise BenchError(f"--against: git knows no commit {revision!r}")
    name = found.stdout.strip()
    prefix = build.folder / "revisions" / name

    compiler = shlex.join(build.compiler())
    options = [f"-D{option}={spell(build.option(option))}" for option in SHARED_OPTIONS]
    options += [*LIBRARY_ONLY, "-Ddefault_library=static", f"--prefix={prefix}", "--libdir=lib"]
    stamp, settings = prefix / "settings", shlex.join([compiler, *options])
    if not stamp.exists() or stamp.read_text() != settings:
        with tempfile.TemporaryDirectory() as folder:
            archive, source, objects = (f"{folder}/{part}" for part in ("tar", "source", "objects"))
            build.run(*git, "archive", "--prefix=source/", f"--output={archive}", name)
            build.run("tar", "-C", folder, "-xf", archive)
            build.run("env", f"CXX={compiler}", "meson", "setup", *options, objects, source)
            build.run("meson", "install", "--quiet", "-C", objects)
        stamp.write_text(settings)
    return Revision(name, prefix)


def spell(value: object) -> str:
    """An option's value as Meson's command line takes it."""
    return value if isinstance(value, str) else json.dumps(value)
