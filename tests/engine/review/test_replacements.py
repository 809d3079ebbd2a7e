import pytest

from parley.core.text import split_lines
from parley.core.tracking import Passage, whole_lines
from parley.engine.results import Finding
from parley.engine.review.findings.positions import apply_suggestion, move_findings, position_fields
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


def finding_in_loop(quote, replacement):
    start = LOOP.index(quote.strip())
    lines = split_lines(LOOP)
    span = Passage(lines).span(start, start + len(quote.strip()))
    fitted = fit_replacement(replacement, quote, span, lines)
    return Finding.model_construct(
        path="a.py", quote=quote.strip(), replacement=fitted, **position_fields(span)
    )


def applied(quote, replacement):
    return apply_suggestion(finding_in_loop(quote, replacement), split_lines(LOOP))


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
        ("with row:  # why\n    use(row)", "with row:  # why\n                use(row)"),
        ("- run: a\n  shell: b", "- run: a\n              shell: b"),
        ("foreach (r in row)\n    use(r);", "foreach (r in row)\n                use(r);"),
        ("if(row)\n    use(row);", "if(row)\n                use(row);"),
        ("if (row)\n    use(row);", "if (row)\n                use(row);"),
        ("unless row\n  skip\nend", "unless row\n              skip\n            end"),
        ("use(row)\n    .close()", "use(row)\n                .close()"),
    ],
)
def test_a_replacement_near_the_margin_moves_as_a_whole(replacement, fitted):
    assert applied("use(row, 1)", replacement) == LOOP.replace("use(row, 1)", fitted)


def test_a_replacement_that_moves_its_first_line_out_is_not_offered():
    assert applied("        count(row)", "    count(row)") is None


def test_one_extra_space_is_no_indent():
    assert applied("done()", " stop()") == LOOP.replace("done()", "stop()")


@pytest.mark.parametrize(
    ("quote", "replacement"),
    [
        ("        count(row)", "            count(row)"),
        ("use(row, 1)\n        count(row)", "use(row, 1)\n    count(row)"),
    ],
)
def test_a_fix_that_changes_only_indents_is_seen_once_it_is_applied(quote, replacement):
    finding = finding_in_loop(quote, replacement)
    ((_, code),) = move_findings([finding], LOOP, f"import os\n{LOOP}")
    assert code == "same"
    ((moved, code),) = move_findings([finding], LOOP, applied(quote, replacement))
    assert (code, moved.replacement) == ("added_to", None)


def test_code_that_was_indented_by_hand_is_not_indented_again():
    finding = finding_in_loop("        count(row)", "            count(row, 1)")
    ((moved, _),) = move_findings([finding], LOOP, LOOP.replace("count", "    count"))
    assert moved.replacement is None
