"""Small text functions that several layers share."""

import io
import re

# Control characters, and the invisible ones that reorder text on screen.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A letter of a script that puts no spaces between words.
UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"


def split_lines(text: str) -> list[str]:
    """Split into lines, keeping their ends. As in editors, only CR and LF end a line."""
    return io.StringIO(text, newline="").readlines()


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_whitespace(text: str) -> str:
    return "".join(text.split())


def printable(text: str) -> str:
    """Replace the control characters that could steer a terminal."""
    return _CONTROLS.sub("\ufffd", with_lf(text))


def unlinked(text: str) -> str:
    """Make `text` printable, and break any "[text](target)", which could link to a command."""
    return printable(text).replace("](", "] (")


def fenced(text: str, language: str = "") -> str:
    """`text` as a Markdown code block that nothing inside it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`{3,}", text)), default=0))
    end = "" if text.endswith("\n") else "\n"
    return f"{fence}{language}\n{text}{end}{fence}"


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "2 files"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def storable(text: str) -> str:
    """Replace lone surrogates, and the NULs that PostgreSQL refuses."""
    return well_formed(text).replace("\0", "\ufffd")


def headline(text: str, width: int = 80) -> str:
    """The start of `text` on one line."""
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"
