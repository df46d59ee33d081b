"""Finds includes in src/ that go against the order of its layers.

The order is that of the table under "Layers" in src/README.md, so the two cannot drift apart.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from seam import INCLUDE

SUFFIXES = (".cpp", ".hpp", ".h", ".inc")
SECTION = re.compile(r"^## Layers\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
ROW = re.compile(r"^\| *`([^`/]+)/` *\|", re.MULTILINE)
TABLE = 'the table under "Layers" in src/README.md'


def read_layers(readme: str) -> list[str]:
    """Returns the table's folders, from its top."""
    section = SECTION.search(readme)
    return ROW.findall(section[1]) if section else []


def included_folder(src: Path, source: Path, header: str) -> str | None:
    """Returns the folder of src that holds a header, or None for a header from elsewhere."""
    for base in (source.parent, src):
        path = Path(os.path.normpath(base / header))
        if path.is_file() and path.is_relative_to(src):
            return path.relative_to(src).parts[0]
    return None


def check(root: Path) -> Iterator[str]:
    """Yields one message for each breach in the library under root."""
    src = root.resolve() / "src"
    layers = read_layers((src / "README.md").read_text(encoding="utf-8"))
    sources = sorted(path for path in src.rglob("*") if path.suffix in SUFFIXES)
    # A folder with no C++, such as package/, is no layer. A source outside any folder has none.
    folders = {source.relative_to(src).parts[0] for source in sources}
    for folder in sorted(folders.difference(layers)):
        yield f"src/{folder}: missing from {TABLE}"
    for folder in sorted(set(layers) - folders):
        yield f"src/{folder}: has no sources, but is in {TABLE}"

    for source in sources:
        name = source.relative_to(src)
        if name.parts[0] not in layers:
            continue
        below = layers[layers.index(name.parts[0]) + 1 :]
        text = source.read_text(encoding="utf-8")
        for include in INCLUDE.finditer(text):
            if included_folder(src, source, include[1]) in below:
                line = text.count("\n", 0, include.start()) + 1
                yield f"src/{name}:{line}: {include[1]} is below {name.parts[0]}/ in {TABLE}"
