"""Adapts a reviewer's suggested replacement to the indentation and line ends of its file."""

from collections.abc import Sequence

from parley.core.text import split_lines
from parley.core.tracking import Span


def fit_replacement(replacement: str, quote: str, span: Span, lines: Sequence[str]) -> str:
    """Return `replacement` with the file's indent and line ends. `span` starts after the indent.

    Reviewers write it in three ways: indented as in the file, moved to the margin as a whole, or as
    in the file except for the first line.
    """
    written = [line.rstrip("\r\n") for line in split_lines(replacement.strip("\r\n").rstrip())]
    first, *rest = written or [""]
    indent = _leading_space(lines[span.line])
    if _leading_space(first) or _is_at_margin(written, quote, span.text(lines), indent):
        rest = [line and indent + line.removeprefix(_leading_space(first)) for line in rest]
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    return newline.join([first.lstrip(), *rest])


def _is_at_margin(written: Sequence[str], quote: str, code: str, indent: str) -> bool:
    """Return whether the reviewer removed the indent from every line of the replacement."""
    quoted = split_lines(quote.strip())
    actual = split_lines(code)
    if len(quoted) > 1 and len(actual) > 1:  # a reviewer indents its quote and its fix alike
        return len(_leading_space(quoted[-1])) < len(_leading_space(actual[-1]))
    depths = [len(_leading_space(line)) for line in written[1:] if line.strip()]
    if not depths:
        return False
    opens_a_block = written[0].rstrip().endswith((":", "{", "(", "["))
    return min(depths) < len(indent) or (opens_a_block and depths[0] <= len(indent))


def _leading_space(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
