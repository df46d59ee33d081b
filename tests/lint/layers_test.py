"""The layers check catches each way to include a lower row, and each gap in the table."""

import tempfile
import unittest
from pathlib import Path

import layers

README = """# The engine

| `early/` | In another table |

## Layers

| Folder | Holds |
|---|---|
| `os/` | What `api/` must not name |
| `engine/` | The state |
| `api/` | The methods |

## Words

| `late/` | In another table |
"""
HEADERS = {"os/lock.hpp": "", "engine/engine.hpp": "", "api/pool.hpp": ""}


def places(files: dict[str, str]) -> list[str]:
    """Where the check finds fault, in a src/ that has these files besides the usual ones."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"README.md": README, **HEADERS, **files}.items():
            path = Path(folder, "src", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return [message.split(": ")[0] for message in layers.check(Path(folder))]


class LayersTest(unittest.TestCase):
    def test_only_the_first_column_of_the_one_table_is_read(self) -> None:
        self.assertEqual(layers.read_layers(README), ["os", "engine", "api"])

    def test_a_lower_row_is_found_on_its_line(self) -> None:
        for code in (
            '#include "api/pool.hpp"',
            "#include <api/pool.hpp>",
            '#  include "api/pool.hpp"  // for Pool',
            '#include "../api/pool.hpp"',
            '#include "os/../api/pool.hpp"',
        ):
            with self.subTest(code):
                self.assertEqual(places({"engine/a.cpp": f"\n\n{code}\n"}), ["src/engine/a.cpp:3"])

    def test_the_same_row_higher_rows_and_other_headers_pass(self) -> None:
        for code in (
            '#include "engine/engine.hpp"',
            '#include "engine.hpp"',
            "#include <os/lock.hpp>",
            "#include <jobpool/pool.hpp>",
            "#include <vector>",
            '// #include "api/pool.hpp"',
        ):
            with self.subTest(code):
                self.assertEqual(places({"engine/a.cpp": code}), [])

    def test_a_subfolder_is_part_of_its_layer(self) -> None:
        files = {"os/linux/a.hpp": '#include "api/more/b.hpp"', "api/more/b.hpp": ""}
        self.assertEqual(places(files), ["src/os/linux/a.hpp:1"])

    def test_sources_that_the_table_does_not_place_are_an_error(self) -> None:
        self.assertEqual(places({"late/a.cpp": "", "loose.cpp": ""}), ["src/late", "src/loose.cpp"])

    def test_a_folder_with_no_sources_needs_no_row(self) -> None:
        self.assertEqual(places({"package/meson.build": ""}), [])

    def test_a_row_with_no_folder_is_an_error(self) -> None:
        stale = README.replace("| `api/` |", "| `gone/` | Nothing |\n| `api/` |")
        self.assertEqual(places({"README.md": stale}), ["src/gone"])

    def test_nothing_passes_without_the_table(self) -> None:
        self.assertEqual(places({"README.md": ""}), ["src/api", "src/engine", "src/os"])


if __name__ == "__main__":
    unittest.main()
