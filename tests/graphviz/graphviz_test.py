"""Has Graphviz draw what Graph::Dot writes, and reads the picture.

Usage: graphviz_test.py PRINT_DOT DOT
"""

import random
import subprocess
import sys
import unicodedata
import unittest
from xml.etree import ElementTree

PRINT_DOT, DOT = sys.argv[1:3]
SVG = {"": "http://www.w3.org/2000/svg"}


def draw(labels: list[bytes]) -> list[ElementTree.Element]:
    """The nodes of a chain with these labels. A warning from Graphviz fails the test."""
    lines = "".join(f"{label.hex()}\n" for label in labels).encode()
    source = subprocess.run([PRINT_DOT], input=lines, capture_output=True, check=True).stdout
    drawn = subprocess.run([DOT, "-Tsvg"], input=source, capture_output=True)
    assert (drawn.returncode, drawn.stderr) == (0, b""), drawn.stderr[:1000]
    picture = ElementTree.fromstring(drawn.stdout)
    assert len(picture.findall(".//g[@class='edge']", SVG)) == max(len(labels) - 1, 0)
    nodes = picture.findall(".//g[@class='node']", SVG)
    return sorted(nodes, key=lambda node: int(node.findtext("title", "", SVG)[1:]))


def lines_of(node: ElementTree.Element) -> list[str]:
    # Graphviz keeps a run of spaces by making all but the first unbreakable.
    return [(text.text or "").replace("\xa0", " ") for text in node.findall("text", SVG)]


def as_text(label: bytes) -> list[str]:
    """The lines that a reader should see."""

    def shown(character: str) -> str:
        if unicodedata.category(character) not in ("Cc", "Cs") and character not in "\ufffe\uffff":
            return character.replace("\xa0", " ")
        return "".join(f"\\x{byte:02X}" for byte in character.encode(errors="surrogateescape"))

    lines = label.decode(errors="surrogateescape").split("\n")
    return ["".join(map(shown, line)) for line in lines if line]


class Pictures(unittest.TestCase):
    def assert_stay_text(self, labels: list[bytes]) -> None:
        for label, node in zip(labels, draw(labels), strict=True):
            self.assertEqual(lines_of(node), as_text(label), label)

    def test_an_empty_graph(self) -> None:
        self.assertEqual(draw([]), [])

    def test_outcomes_have_colours_and_a_step_with_no_label_has_its_number(self) -> None:
        nodes = draw([b"", b"", b""])
        fills = [shape.get("fill") for node in nodes for shape in node.findall("polygon", SVG)]
        self.assertEqual(fills, ["palegreen", "lightcoral", "lightgrey"])
        self.assertEqual([lines_of(node) for node in nodes], [["#0"], ["#1"], ["#2"]])

    def test_what_means_something_to_graphviz_stays_text(self) -> None:
        self.assert_stay_text(
            [
                b'"]; s0 -> s0; x [label="',
                b"ends with \\",
                b'\\" \\\\" \\N \\G \\E \\L \\l \\r \\n \\\\N',
                b"two\nlines\\\nand\r\nmore",
                b"<b>bold</b> <<table>> {a|b}",
                b"&amp; &lt; &#65; &#x41; &#0; &nbsp; &alpha; &unknown; & &;",
                b"// no /* comment */\n# either",
                b"same",
                b"same",
            ]
        )

    def test_any_bytes_stay_text(self) -> None:
        labels = [b"a%cz" % byte for byte in range(256)]
        labels += ["żółć 日本語 😀 \x85\ufffe\uffff".encode(), b"\xed\xa0\x80 \xc0\x80 \xe2\x82"]
        self.assert_stay_text(labels)

    def test_seeded_mixtures_stay_text(self) -> None:
        dice = random.Random(1)
        alphabet = b'\\\\""&&;#<>Nnlx41amp\n\0\xc3\xa9\xff'
        self.assert_stay_text([bytes(dice.choices(alphabet, k=12)) for _ in range(300)])

    def test_long_labels_are_whole(self) -> None:
        labels = [part * 40_000 for part in (b"W", b"&", b'"', b"\\", b"\xff", "😀".encode())]
        labels.append(b"line\n" * 20_000)
        for label, node in zip(labels, draw(labels), strict=True):
            self.assertTrue("".join(lines_of(node)) == "".join(as_text(label)), label[:8])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
