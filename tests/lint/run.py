"""Runs the static checks of ./dev lint: all of them, or those named."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import layers
import seam
import tidy

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = ["dev", ".ci/run", ".ci/setup.sh", "tests/cross/targets.sh", "tests/cross/zig-c++"]


def sources(*suffixes: str) -> list[Path]:
    return sorted(
        path
        for folder in ("include", "src", "samples", "tests", "bench", "docs")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in suffixes
    )


def passes(*command: str | Path) -> bool:
    """Runs a tool, and shows its output in one piece if it fails."""
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def check_format(build: Path) -> bool:
    return passes("clang-format", "--dry-run", "--Werror", *sources(".cpp", ".hpp"))


def finds_nothing(findings: Iterable[str], own_test: str) -> bool:
    """Shows what one of the project's own checks found, and runs the test of that check."""
    messages = list(findings)
    for message in messages:
        print(message)
    return passes(sys.executable, own_test) and not messages


def check_seam(build: Path) -> bool:
    return finds_nothing(seam.check(ROOT), "tests/lint/seam_test.py")


def check_layers(build: Path) -> bool:
    return finds_nothing(layers.check(ROOT), "tests/lint/layers_test.py")


def check_shell(build: Path) -> bool:
    return passes("shellcheck", "--external-sources", *SCRIPTS)


def check_python(build: Path) -> bool:
    mypy = ("mypy", "--strict", f"--cache-dir={build / 'mypy'}")
    # A folder at a time, as the scripts run: two folders may each have a run.py.
    scripts = [ROOT / "conanfile.py", *sources(".py")]
    results = []
    for folder in sorted({script.parent for script in scripts}):
        # The lint does not install Conan, so the types of its base class are unknown.
        is_recipe = (folder / "conanfile.py").exists()
        leave = ("--ignore-missing-imports", "--allow-subclassing-any") if is_recipe else ()
        results.append(passes(*mypy, *leave, *(each for each in scripts if each.parent == folder)))
    return all(results)


def is_for_windows(source: Path) -> bool:
    return "windows" in source.relative_to(ROOT).with_suffix("").parts


def check_tidy(build: Path) -> bool:
    flags = tidy.compile_flags(build)
    # Programs that tests compile by themselves are in no Meson target.
    default_flags = (*flags[ROOT / "src/api/pool.cpp"], f"-I{ROOT / 'tests'}")
    joinable: dict[Path, tidy.Flags] = {}
    alone: list[tidy.Unit] = []
    for source in sources(".cpp"):
        if is_for_windows(source):
            continue
        if not source.is_relative_to(ROOT / "bench"):
            if source in flags:
                joinable[source] = flags[source]
            elif source.parent == ROOT / "src/os/portable":
                joinable[source] = (*default_flags, "-DJOBPOOL_PORTABLE_POSIX")
            else:
                alone.append(tidy.Unit([source], default_flags))
        elif source in flags:
            # Nothing else in CI shows that each of these compiles by itself.
            alone.append(tidy.Unit([source], flags[source]))
        else:
            print(f"left out, as its peer is not installed: {source.relative_to(ROOT)}")
    return finds_nothing(tidy.check(tidy.grouped(joinable) + alone), "tests/lint/tidy_test.py")


CHECKS: dict[str, Callable[[Path], bool]] = {
    "format": check_format,
    "seam": check_seam,
    "layers": check_layers,
    "shell": check_shell,
    "python": check_python,
    "tidy": check_tidy,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", usage="%(prog)s [CHECK...]")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    arguments = parser.parse_args()
    names = arguments.checks or list(CHECKS)
    for name in names:
        if name not in CHECKS:
            parser.error(f"there is no check '{name}'; choose from {', '.join(CHECKS)}")

    failed = 0
    for name in names:
        started = time.monotonic()
        ok = CHECKS[name](arguments.build.resolve())
        failed += not ok
        print(f"{name:8}{'OK' if ok else 'FAIL':6}{time.monotonic() - started:6.1f}s", flush=True)
    # In the form of Meson's test summary, which .ci/run adds up.
    print(f"\nOk: {len(names) - failed}\nFail: {failed}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
