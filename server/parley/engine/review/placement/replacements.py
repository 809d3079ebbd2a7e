"""Adapts a reviewer's suggested replacement to the indentation and line ends of its file."""

import re
from collections.abc import Sequence

from parley.core.text import split_lines
from parley.core.tracking import Span

# A call, an assignment or a way out, with no comment and no operator at its end.
_STATEMENT = re.compile(
    r"(?!(if|for|foreach|while)\()([\w.]+(\(| = )|return |raise )((?!#|//).)*[\w)\];'\"]"
)


def fit_replacement(replacement: str, quote: str, span: Span, lines: Sequence[str]) -> str | None:
    """Return `replacement` with the file's indent and line ends, or None if it does not fit.

    Reviewers write it in three ways: indented as in the file, moved sideways as a whole, or as in
    the file except for the first line. `span` starts after the indent, so a replacement that
    takes some of that indent away does not fit.
    """
    written = [line.rstrip("\r\n") for line in split_lines(replacement.strip("\r\n").rstrip())]
    first, *rest = written or [""]
    indent = _leading_space(lines[span.line])
    lead = _leading_space(first)
    first = first.lstrip()
    quoted_indent = _leading_space(quote.lstrip("\r\n"))
    is_mid_line = span.column > len(indent)
    if not lead or (is_mid_line and len(lead) == 1):  # one space there only separates two words
        if _is_at_margin(written, quote, span.text(lines), indent):
            rest = [_shifted(line, "", indent) for line in rest]
    elif is_mid_line or quoted_indent != indent or lead == f"{indent} ":  # or a diff's extra space
        rest = [_shifted(line, lead, indent) for line in rest]
    elif lead.startswith(indent):  # the quote is indented as in the file, so the fix is too
        first = lead.removeprefix(indent) + first
    else:
        return None
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    return newline.join([first, *rest])


def _shifted(line: str, old: str, new: str) -> str:
    """Move a line sideways by as much as takes the indent `old` to `new`."""
    if line.startswith(old):
        return line and new + line.removeprefix(old)
    depth = len(new) - len(old) + len(_leading_space(line))
    return line and new[: max(0, depth)] + line.lstrip()


def _is_at_margin(written: Sequence[str], quote: str, code: str, indent: str) -> bool:
    """Return whether the reviewer removed the indent from every line of the replacement."""
    quoted = split_lines(quote.strip())
    actual = split_lines(code)
    if len(quoted) > 1 and len(actual) > 1:  # a reviewer indents its quote and its fix alike
        return len(_leading_space(quoted[-1])) < len(_leading_space(actual[-1]))
    depths = [len(_leading_space(line)) for line in written[1:] if line.strip()]
    if not depths:
        return False
    if min(depths) and _starts_with_whole_statement(written):  # the next would be at the margin too
        return False
    opens_a_block = written[0].rstrip().endswith((":", "{", "(", "["))
    return min(depths) < len(indent) or (opens_a_block and depths[0] <= len(indent))


def _starts_with_whole_statement(written: Sequence[str]) -> bool:
    """Return whether the first line is plainly complete, so that the next is not part of it."""
    first, second, *_ = (line.strip() for line in written if line.strip())
    is_closed = sum(map(first.count, "([{")) == sum(map(first.count, ")]}"))
    return is_closed and bool(_STATEMENT.fullmatch(first) and re.match(r"[\w}]", second))


def _leading_space(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
