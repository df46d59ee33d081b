"""The Meson build that holds the programs."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any


class BenchError(Exception):
    """Ends the run, with a message for the user."""


def peers_prefix() -> str:
    """Where oneTBB, Taskflow and folly are installed, or "". meson.build applies the same rule."""
    return os.environ.get("JOBPOOL_PEERS_PREFIX") or os.environ.get("CONDA_PREFIX") or ""


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / "build.ninja").exists():
            raise BenchError(f"{folder} is not a Meson build folder")
        self.source = Path(self._introspect("meson-info")["directories"]["source"])
        self.run("ninja", "--quiet", "build.ninja")
        self._targets: dict[str, Any] = {}
        self._follow("peers_prefix", peers_prefix())
        self._built: set[str] = set()
        if not self.has("bench_jobpool"):
            raise BenchError(f"{folder} has no benchmark: configure it with -Dbenchmarks=enabled")

    def add_revision(self, prefix: Path) -> None:
        """Adds a twin of each timed jobpool program, on the library that is installed there."""
        os.environ["JOBPOOL_REVISION_PREFIX"] = str(prefix)
        self._follow("revision_prefix", str(prefix))

    def has(self, name: str) -> bool:
        return name in self._targets

    def program(self, name: str) -> str:
        """The path of a program, which is brought up to date the first time it is asked for."""
        path = Path(self._targets[name]["filename"][0])
        if name not in self._built:
            self.run("ninja", str(path.relative_to(self.folder)))
            self._built.add(name)
        return str(path)

    def compiler(self) -> list[str]:
        return list(self._targets["bench_jobpool"]["target_sources"][0]["compiler"])

    def describe(self) -> str:
        version = subprocess.check_output([*self.compiler(), "--version"], text=True)
        return f"{version.splitlines()[0]}, {self.option('buildtype')} build"

    def tbb_version(self) -> tuple[int, ...]:
        """The year and release of the oneTBB that was found. It is empty if none was."""
        if not self.has("bench_tbb"):
            return ()
        return tuple(map(int, (self.folder / "bench" / "tbb_version").read_text().split(".")))

    def option(self, name: str) -> object:
        options = self._introspect("intro-buildoptions")
        return next(option["value"] for option in options if option["name"] == name)

    def run(self, *command: str) -> None:
        """Runs a build tool, whose output is progress and so goes to stderr."""
        if subprocess.run(command, cwd=self.folder, stdout=sys.stderr).returncode != 0:
            raise BenchError(f"`{' '.join(command)}` failed in {self.folder}")

    def _follow(self, setting: str, value: str) -> None:
        """Lists the targets for this value. Meson does not notice a changed environment itself."""
        stamp = self.folder / "bench" / setting
        if stamp.exists() and stamp.read_text() != value:
            self.run("meson", "setup", "--reconfigure", str(self.folder), str(self.source))
        self._targets = {
            target["name"]: target
            for target in self._introspect("intro-targets")
            if target["type"] in ("executable", "custom")
        }

    def _introspect(self, name: str) -> Any:
        return json.loads((self.folder / "meson-info" / f"{name}.json").read_text())
