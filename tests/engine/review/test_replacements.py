import pytest

from parley.core.text import split_lines
from parley.core.tracking import whole_lines
from parley.engine.review.placement.replacements import fit_replacement

FILE = "def f():\n    x = open(p)\n    return x\n"
WITH = "with open(p) as x:\n        return x"


@pytest.mark.parametrize(
    ("quote", "replacement", "fitted"),
    [
        ("x = open(p)", "x = get(p)\n", "x = get(p)"),
        ("x = open(p)", "", ""),
        ("x = open(p)", "check(p)\nx = get(p)", "check(p)\n    x = get(p)"),
        ("x = open(p)", "check(p)\n    x = get(p)", "check(p)\n    x = get(p)"),
        ("x = open(p)", "with open(p) as x:\n    return x", WITH),
        ("x = open(p)", WITH, WITH),
        ("    x = open(p)\n    return x", f"    {WITH}", WITH),
        ("x = open(p)\n    return x", WITH, WITH),
        ("x = open(p)\nreturn x", "with open(p) as x:\n    return x", WITH),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_replacement_takes_the_files_indent_and_line_ends(quote, replacement, fitted, newline):
    lines = split_lines(FILE.replace("\n", newline))
    span = whole_lines(lines, 1, 1 + quote.count("\n"))
    assert fit_replacement(replacement, quote, span, lines) == fitted.replace("\n", newline)
