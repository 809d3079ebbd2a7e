import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.core.errors import UsageError
from parley.engine.review.parts import MAX_PARTS, PART_CHARACTERS, split
from parley.engine.review.subjects import Subject, changed_spans, joined

NUMBERED = "".join(f"line {number}\n" for number in range(1, 101))


def pieces(before, text, spans=None):
    subject = Subject("a.py", text, spans or changed_spans(before, text), before)
    return [piece for part in split([subject]) for piece in part]


@pytest.mark.parametrize(
    ("before", "text", "want"),
    [
        ("a\nb\nc\n", "a\nB\nc\nd\n", ((2, 2), (4, 4))),
        ("a\nb\nc\n", "a\nc\n", ((2, 2),)),
        ("a\nb\nc\n", "a\nb\n", ((2, 2),)),
        ("a\nb\n", "a\r\nb", ()),
        ("", "a\nb\n", ((1, 2),)),
        ("a\n", "", ()),
    ],
)
def test_changed_spans(before, text, want):
    assert changed_spans(before, text) == want


def test_a_hunk_has_the_removed_lines_and_a_dozen_on_each_side():
    (piece,) = pieces(NUMBERED, NUMBERED.replace("line 50\n", "fifty\n"))
    assert piece.shown.startswith("Lines 38-62, as a diff under review:\n\n```diff\n line 38\n")
    assert " line 49\n-line 50\n+fifty\n line 51\n" in piece.shown


def test_only_the_changes_that_touch_the_spans_are_shown():
    text = NUMBERED.replace("line 50\n", "fifty\n").replace("line 52\n", "fifty-two\n")
    (piece,) = pieces(NUMBERED, text.replace("line 90\n", "ninety\n"), ((50, 50),))
    assert "+fifty\n line 51\n fifty-two\n" in piece.shown
    assert piece.spans == ((50, 50),)


def test_a_hunk_too_large_for_a_prompt_is_split_and_loses_nothing():
    old, new = ([f"{word}_{number} = {number}" for number in range(9000)] for word in "ab")
    found = pieces("\n".join(old), "\n".join(new))
    shown = {line for piece in found for line in piece.shown.splitlines()}
    assert shown >= {f"-{line}" for line in old} | {f"+{line}" for line in new}
    assert max(len(piece.shown) for piece in found) <= PART_CHARACTERS


texts = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "x\n" * 30]), min_size=1).map("".join)


@given(texts, texts)
def test_the_pieces_add_up_to_what_changed(before, text):
    shown = joined([span for piece in pieces(before, text) for span in piece.spans])
    assert shown == changed_spans(before, text)


def test_too_many_prompts_are_refused():
    subject = Subject("a.py", "x" * (PART_CHARACTERS // 2), ((1, 1),))
    with pytest.raises(UsageError, match="limit of 200 prompts"):
        split([subject] * (MAX_PARTS + 1))
