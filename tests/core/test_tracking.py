import pytest

from parley.core.text import split_lines
from parley.core.tracking import Passage, TextChange


def check(before, after):
    """«» marks the code before a change, and where it is afterwards, if it still is."""
    (old, span), (new, wanted) = unmark(before), unmark(after)
    assert TextChange(old, new).follow(span) == wanted


def unmark(text):
    lines = split_lines(text.replace("«", "").replace("»", ""))
    marked = "«" in text
    return lines, Passage(lines).span(text.index("«"), text.index("»") - 1) if marked else None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a\n«b»\n", "new\na\n«b»\n"),
        ("a\n«b»\nc", "a\r\n«b»\r\nc\r\n"),
        ("x\n«f(1)»\ny\nf(1)\n", "x\ny\nf(1)\n"),  # not onto its twin
        ("a\n«f(1)»\nb\nc\nd\n", "a\nb\nc\nd\n«f(1)»\n"),
        ("if a:\n  «f('x', y)»\n", 'if a:\n    «f(\n        "x",\n        y,\n    )»\n'),
        ("«f(1)\ng(2)»\n", "«f(1)\n\ng(2)»\n"),
        ("«f(1)\ng(2)»\n", "f(1)\ncheck()\ng(2)\n"),
        ("«return a / b»\n", "return a / b if b else 0\n"),
        ("x = «a / b»\n", "total = «a / b»\n"),
        ("x = «size»\n", "x = size_hint\n"),
        ("f(«a», a)\n", "f(b, a)\n"),
        ("«not x»\n", "notx\n"),
        ("«a»", ""),
    ],
)
def test_code_is_followed_or_lost(before, after):
    check(before, after)


def test_a_long_text_is_compared_as_exactly_as_a_short_one():
    old = [f"line {number}\n" for number in range(15_000)]
    new = ["changed\n" if number % 1000 == 999 else line for number, line in enumerate(old)]
    new = [*new[10:], *old[:10]]  # moved past every place where it could be cut
    changed = [range(number, number + 1) for number in range(999, 15_000, 1000)]
    assert [edit.old for edit in TextChange(old, new).edits()] == [range(10), *changed]
