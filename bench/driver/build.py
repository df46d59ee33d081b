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
    """Where Taskflow and folly are installed, or "". meson.build applies the same rule."""
    return os.environ.get("JOBPOOL_PEERS_PREFIX") or os.environ.get("CONDA_PREFIX") or ""


class Build:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / "build.ninja").exists():
            raise BenchError(f"{folder} is not a Meson build folder")
        self.source = Path(self._introspect("meson-info")["directories"]["source"])
        self._run("ninja", "--quiet", "build.ninja")
        self._follow_peers_prefix()
        self._targets = {
            target["name"]: target
            for target in self._introspect("intro-targets")
            if target["type"] in ("executable", "custom")
        }
        self._built: set[str] = set()
        if not self.has("bench_jobpool"):
            raise BenchError(f"{folder} has no benchmark: configure it with -Dbenchmarks=enabled")

    def has(self, name: str) -> bool:
        return name in self._targets

    def program(self, name: str) -> str:
        """The path of a program, which is brought up to date the first time it is asked for."""
        path = Path(self._targets[name]["filename"][0])
        if name not in self._built:
            self._run("ninja", str(path.relative_to(self.folder)))
            self._built.add(name)
        return str(path)

    def compiler(self) -> list[str]:
        return list(self._targets["bench_jobpool"]["target_sources"][0]["compiler"])

    def describe(self) -> str:
        version = subprocess.check_output([*self.compiler(), "--version"], text=True)
        options = {item["name"]: item["value"] for item in self._introspect("intro-buildoptions")}
        return f"{version.splitlines()[0]}, {options['buildtype']} build"

    def _follow_peers_prefix(self) -> None:
        """Meson does not notice a changed environment by itself."""
        stamp = self.folder / "bench/peers_prefix"
        if stamp.exists() and stamp.read_text() != peers_prefix():
            self._run("meson", "setup", "--reconfigure", str(self.folder), str(self.source))

    def _introspect(self, name: str) -> Any:
        return json.loads((self.folder / "meson-info" / f"{name}.json").read_text())

    def _run(self, *command: str) -> None:
        if subprocess.run(command, cwd=self.folder, stdout=sys.stderr).returncode != 0:
            raise BenchError(f"`{' '.join(command)}` failed in {self.folder}")
