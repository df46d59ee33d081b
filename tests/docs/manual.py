"""The manual's rules: its C++ is real, as is that in the headers' comments, and its links work."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*([^\s`]*).*\n((?:.*\n)*?)[ \t]*\1[ \t]*$", re.M)
CODE_SPAN = re.compile(r"(`+)(?:(?!\n\n).)+?\1", re.DOTALL)
LINK = re.compile(r"""\]\(<?([^)\s>]+)|^\[[^\]]+\]:\s*(\S+)|\b(?:src|href)="([^"]+)""", re.M)
# In a header's comment, an example is a run of lines that are indented by two spaces or more.
COMMENT_EXAMPLE = re.compile(r"(?:^ *// {3,}\S.*\n)+", re.M)
CPP_LANGUAGES = {"cpp", "c++", "cxx", "cc", "hpp", "c"}
RUN_SECONDS = 60


def pages(root: Path) -> list[Path]:
    patterns = ("*.md", "docs/*.md", "samples/README.md", "src/README.md")
    return [page for pattern in patterns for page in sorted(root.glob(pattern))]


def place(page: Path, match: re.Match[str]) -> str:
    line = match.string.count("\n", 0, match.start()) + 1
    return f"{page}:{line}"


def blank(pattern: re.Pattern[str], text: str) -> str:
    """Removes the matches, and keeps line numbers."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


def without_indentation(code: str) -> str:
    return "".join(f"\n{line.strip()}" for line in code.strip().splitlines()) + "\n"


def program_failure(code: str, compiler: list[str], libraries: list[str]) -> str:
    """Compiles and runs a program; returns what went wrong, or nothing."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "example.cpp").write_text(code, encoding="utf-8")
        steps = {
            "compile": [*compiler, "example.cpp", "-o", "example", *libraries],
            "run": ["timeout", "--verbose", "--kill-after=5", str(RUN_SECONDS), "./example"],
        }
        for step, command in steps.items():
            done = subprocess.run(
                command, cwd=folder, input="", capture_output=True, errors="replace"
            )
            if done.returncode != 0:
                return f"the program does not {step} (exit {done.returncode}):\n{done.stderr}"
    return ""


def built_sources(root: Path) -> list[str]:
    return [
        without_indentation(path.read_text(encoding="utf-8"))
        for folder in ("samples", "tests")
        for path in (root / folder).rglob("*.[ch]pp")
    ]


def header_problems(root: Path) -> Iterator[str]:
    """Each example in a public header's comments must be lines of a sample or test."""
    built = built_sources(root)
    for header in sorted(root.glob("include/jobpool/*.hpp")):
        for example in COMMENT_EXAMPLE.finditer(header.read_text(encoding="utf-8")):
            excerpt = without_indentation(re.sub(r"^ *//", "", example[0], flags=re.M))
            if not any(excerpt in source for source in built):
                yield f"{place(header, example)}: the example is not lines of samples/ or tests/"


def code_problems(root: Path, compiler: list[str], libraries: list[str]) -> Iterator[str]:
    """Each C++ block must be lines of a sample or test, or else a whole program that succeeds."""
    built = built_sources(root)
    for page in pages(root):
        for block in FENCE.finditer(page.read_text(encoding="utf-8")):
            language, code = block[2].lower(), block[3]
            if not language and re.search(r"#include|jobpool::\w+.*;", code):
                yield f"{place(page, block)}: mark this block as cpp, or as text"
            if language not in CPP_LANGUAGES:
                continue
            excerpt = without_indentation(code)
            if any(excerpt in source for source in built):
                continue
            if not re.search(r"\bint main\b", code):
                yield f"{place(page, block)}: neither a program nor lines of samples/ or tests/"
            elif failure := program_failure(code, compiler, libraries):
                yield f"{place(page, block)}: {failure}"


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives a page's headings."""
    names: set[str] = set()
    text = blank(FENCE, page.read_text(encoding="utf-8"))
    for heading in re.findall(r"^#+ +(.*?) *$", text, re.M):
        name = base = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while name in names:
            repeats += 1
            name = f"{base}-{repeats}"
        names.add(name)
    return names


def link_problems(root: Path) -> Iterator[str]:
    for page in pages(root):
        prose = blank(CODE_SPAN, blank(FENCE, page.read_text(encoding="utf-8")))
        for link in LINK.finditer(prose):
            address = link[1] or link[2] or link[3]
            if re.match(r"[a-z]+:", address):
                continue
            path, _, anchor = unquote(address).partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or not target.is_relative_to(root):
                yield f"{place(page, link)}: no file {path} in the repository"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                yield f"{place(page, link)}: no heading #{anchor} in {target.name}"
