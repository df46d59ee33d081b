"""Types of command-line arguments, for argparse."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


def names_from(
    known: Sequence[str], shorthands: Mapping[str, Sequence[str]] | None = None
) -> Callable[[str], list[str]]:
    """A list of names with commas between them. A shorthand stands for several."""

    def parse(text: str) -> list[str]:
        words = text.lower().replace(",", " ").split()
        names = [name for word in words for name in (shorthands or {}).get(word, [word])]
        if not names or not set(names) <= set(known):
            raise argparse.ArgumentTypeError(f"{text!r}: choose from {', '.join(known)}")
        return names

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def output_file(text: str) -> Path:
    """A file that can be written, which is best known before a long run."""
    path = Path(text)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {path}")
    return path
