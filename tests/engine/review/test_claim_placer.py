import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.core.text import split_lines
from parley.engine.review.claim import Claim
from parley.engine.review.placement.claim_placer import ClaimPlacer
from parley.engine.review.scope.files import ReviewFile, changed_spans
from tests.support.notebooks import notebook

BEFORE = """\
def unique(items):
    seen = set()
    for item in items:
        if item not in seen:
            seen.add(item)
            yield item


def note(seen, item):
    seen.add(item)
    return limit > 10
"""
AFTER = BEFORE.replace("            seen.add(item)\n", "").replace("> 10", ">= 11")


def place(review_file, quote, line=None, replacement="fixed"):
    claim = Claim("1", "ann", "Wrong.", quote=quote, start_line=line, replacement=replacement)
    return ClaimPlacer(review_file).place(claim)


@pytest.mark.parametrize(
    ("quote", "hint", "want"),
    [
        ("seen.add(item)", None, (5, None)),
        ("seen.add(item)", 5, (5, None)),
        ("-            seen.add(item)", 4, (5, None)),
        ("if item not in seen:\n    seen.add(item)\n    yield item", 4, (5, None)),
        ("return limit > 10", 11, (10, None)),
        ("-    return limit > 10\n+    return limit >= 11", 10, (10, "fixed")),
        ("seen.add(item)", 9, (9, "fixed")),
        ("seen = set()", 2, (2, "fixed")),
        ("seen.discard(other)", 5, (None, None)),
    ],
)
def test_a_quote_of_a_removed_line_is_placed_where_it_was(quote, hint, want):
    placed = place(ReviewFile("a.py", AFTER, changed_spans(BEFORE, AFTER), BEFORE), quote, hint)
    assert (placed.claim.start_line, placed.claim.replacement) == want


@pytest.mark.parametrize("path", ["a.py", "a.ipynb"])
def test_a_finding_in_a_deleted_file_keeps_its_path(path):
    placed = place(ReviewFile(path, "", ((1, 11),), BEFORE), "seen = set()", 2)
    assert (placed.claim.path, placed.span, placed.claim.replacement) == (path, None, None)


def test_a_nul_is_found_as_the_prompt_shows_it():
    placed = place(ReviewFile("a.js", "a\nb = '\0'\n", ((1, 2),)), "b = '\u2400'")
    assert (placed.claim.start_line, placed.claim.replacement) == (2, "fixed")


CELL = 'name = "é😀\\t"\nif name:\n    print("a", name)\nlast = 1'


@given(
    st.sampled_from([None, 1]),
    st.booleans(),
    st.booleans(),
    st.sampled_from(['print("a", name)', 'name = "é😀\\t"\nif name:', "last = 1"]),
    st.text('ab"\\é', min_size=1),
)
def test_a_replacement_changes_just_that_code_of_a_notebook(indent, as_ascii, as_list, quote, fix):
    def saved(cell):
        return notebook("first = 0", cell, indent=indent, as_ascii=as_ascii, as_list=as_list)

    lines = split_lines(text := saved(CELL))
    placed = place(ReviewFile("a.ipynb", text, ((1, len(lines)),)), quote, replacement=fix)
    line, column, end_line, end_column = placed.span
    head = "".join(lines[:line]) + lines[line][:column]
    fixed = json.loads(head + placed.claim.replacement + "".join(lines[end_line:])[end_column:])
    assert ["".join(cell["source"]) for cell in fixed["cells"]] == [
        "first = 0",
        CELL.replace(quote, fix),
    ]


@pytest.mark.parametrize("quote", ["first = 0\n# %% [code]\nname", '"nbformat": 4'])
def test_no_replacement_reaches_outside_a_cell(quote):
    text = notebook("first = 0", CELL)
    placed = place(ReviewFile("a.ipynb", text, ((1, text.count("\n")),)), quote)
    assert placed.span
    assert placed.claim.replacement is None
