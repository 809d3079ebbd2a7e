"""A document against a plain string, under random edits."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types

from parley.core.text import split_lines
from parley.core.tracking import Passage, TextChange
from parley.lsp.document import EditorDocument, path_of

CODE = "total = price * 😀count"
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}

filler = st.lists(
    st.sampled_from(["x", "total", " = ", " ", "é", "😀", "\n", "\r\n", "\r", "\x0c", "\u2028"]),
    max_size=12,
).map("".join)
edits = st.lists(st.tuples(st.booleans(), st.floats(0, 1), st.integers(0, 9), filler), max_size=12)
encodings = st.sampled_from(list(CODECS))


def position(text, offset, encoding):
    lines = split_lines(text[:offset] + "|")
    codec, unit = CODECS[encoding]
    return types.Position(line=len(lines) - 1, character=len(lines[-1][:-1].encode(codec)) // unit)


def replace(document, text, start, end, new, encoding):
    """Make the same edit in both. No position lies between a CR and its LF."""
    start, end = (n - (text[n - 1 : n + 1] == "\r\n") for n in (start, end))
    where = types.Range(start=position(text, start, encoding), end=position(text, end, encoding))
    document.edit(types.TextDocumentContentChangePartial(range=where, text=new))
    return text[:start] + new + text[end:]


def marked(text, encoding):
    document = EditorDocument("untitled:1", text, encoding)
    start = text.index(CODE)
    document.marks["finding"] = Passage(document.lines).span(start, start + len(CODE))
    return document


@settings(max_examples=300)
@given(filler, filler, edits, encodings)
def test_a_finding_stays_on_its_code(before, after, edits, encoding):
    line = f" \n  {CODE}\n "
    text = before + line + after
    document = marked(text, encoding)
    reviewed, first_place = document.lines, document.marks["finding"]
    for above, where, length, new in edits:
        at = text.index(line)
        low, high = (0, at) if above else (at + len(line), len(text))
        start = low + int(where * (high - low))
        text = replace(document, text, start, min(start + length, high), new, encoding)

        assert document.lines == split_lines(text)
        shown, at = document.to_range(document.marks["finding"]), text.index(CODE)
        assert shown.start == position(text, at, encoding)
        assert shown.end == position(text, at + len(CODE), encoding)
    # A finding that arrives only now, from agents who read the first text, lands there too.
    assert TextChange(reviewed, document.lines).follow(first_place) == document.marks["finding"]


@settings(max_examples=300)
@given(filler, filler, edits, encodings)
def test_a_finding_is_never_on_other_code(before, after, edits, encoding):
    text = before + " " + CODE + " " + after
    document = marked(text, encoding)
    for _, where, length, new in edits:
        start = int(where * len(text))
        text = replace(document, text, start, min(start + length, len(text)), new, encoding)

        assert document.lines == split_lines(text)
        if mark := document.marks.get("finding"):
            assert "".join(mark.text(document.lines).split()) == "".join(CODE.split())


@pytest.mark.parametrize("uri", ["file:///c%3A/caf%C3%A9/a.py", "file:///C:/café/a.py"])
def test_a_drive_has_one_spelling(uri):
    assert path_of(uri).as_posix() == "C:/café/a.py"
