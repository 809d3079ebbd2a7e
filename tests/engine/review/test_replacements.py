import pytest

from parley.core.text import split_lines
from parley.core.tracking import Passage, whole_lines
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


LOOP = """\
def f(rows):
    for row in rows:
        if row:
            use(row, 1)
        count(row)
done()
"""


def applied(quote, replacement):
    """LOOP with the fitted replacement in place of the quote, or None if there is no fit."""
    start = LOOP.index(quote.strip())
    end = start + len(quote.strip())
    lines = split_lines(LOOP)
    fitted = fit_replacement(replacement, quote, Passage(lines).span(start, end), lines)
    return fitted and LOOP[:start] + fitted + LOOP[end:]


@pytest.mark.parametrize(
    ("quote", "replacement"),
    [
        ("            use(row, 1)", "            use(row, 2)\n        else:\n            skip()"),
        ("            use(row, 1)\n        count(row)", "            use(row)\n    count(rows)"),
        ("        count(row)", "            count(row)"),
        ("        count(row)", "            count(row)\n        log(row)"),
        ("done()", "    done()"),
        ("count(row)", "count(row)\n    return rows"),
        ("use(row, 1)", "use(row, 1)\n        else:\n            skip()"),
        (" 1)", " 1,\n                2)"),
    ],
)
def test_a_replacement_that_changes_depth_is_applied_as_written(quote, replacement):
    assert applied(quote, replacement) == LOOP.replace(quote, replacement)


@pytest.mark.parametrize(
    ("replacement", "fitted"),
    [
        ("    use(row)\nelse:\n    skip()", "use(row)\n        else:\n            skip()"),
        ("use(row,\n    2)", "use(row,\n                2)"),
        ("if (row)\n    use(row);", "if (row)\n                use(row);"),
        ("unless row\n  skip\nend", "unless row\n              skip\n            end"),
        ("use(row)\n    .close()", "use(row)\n                .close()"),
    ],
)
def test_a_replacement_near_the_margin_moves_as_a_whole(replacement, fitted):
    assert applied("use(row, 1)", replacement) == LOOP.replace("use(row, 1)", fitted)


def test_a_replacement_that_moves_its_first_line_out_is_not_offered():
    assert applied("        count(row)", "    count(row)") is None
