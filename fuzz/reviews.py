"""Fuzz what reads a reviewer's reply, a diff, a scope or an editor's edits.

python fuzz/reviews.py [TARGET...]
"""

import difflib
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lsprotocol import types

from parley.cli.inputs import read_selection
from parley.core.errors import UsageError
from parley.core.text import split_lines, well_formed
from parley.core.tracking import whole_lines
from parley.engine.prompts.selection import selected_lines
from parley.engine.results import Finding
from parley.engine.review.claim import Claim
from parley.engine.review.findings.positions import move_findings, span_of
from parley.engine.review.findings.states import is_as_reviewed
from parley.engine.review.merge.file_findings import FileFindings
from parley.engine.review.merge.matcher import ClaimMatcher
from parley.engine.review.merge.votes import VoteCounter
from parley.engine.review.parsing.claim_stream import ClaimStream
from parley.engine.review.prompting.batches import split_into_batches
from parley.engine.review.scope import diff_parser
from parley.engine.review.scope.file_text import SkippedFileError
from parley.engine.review.scope.files import ReviewFile, changed_spans
from parley.lsp.document import EditorDocument

fuzz = settings(
    max_examples=2000, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def text_of(*pieces: str, most: int = 30) -> st.SearchStrategy[str]:
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


CODE = text_of(
    *("total", "x", "12", " = ", " ", "\t", "(", ")", ",", "'", "é", "😀", "if long_name_here:"),
    *("\n", "\n", "\r\n", "\r", "\x0c", "\x1c", "\u2028", "\ufeff", "...", "```", "+", "-", "3: "),
)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | CODE
    | st.sampled_from(["L2-L1", "٣", "²", "\ud83d", "{0}{9999999999999}", "file://h/%ff", "\0"])
)
ANYTHING = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(CODE, inner), max_leaves=4
)
FINDINGS = {
    "findings": [
        {"id": 1, "path": "a.py", "line": 2, "end_line": 3, "quote": "x", "message": "Odd."},
        {"lines": [1, 2], "severity": "high", "message": "Odd.", "replacement": "y"},
    ]
}
SARIF = {
    "runs": [
        {
            "tool": {"driver": {"rules": [{"id": "R", "messageStrings": {"m": {"text": "{0}"}}}]}},
            "invocations": [{"executionSuccessful": True}],
            "originalUriBaseIds": {"ROOT": {"uri": "file:///src/", "uriBaseId": "ROOT"}},
            "artifacts": [{"location": {"uri": "a.py", "uriBaseId": "ROOT"}}],
            "results": [
                {
                    "ruleIndex": 0,
                    "level": "note",
                    "suppressions": [{"status": "rejected"}],
                    "message": {"id": "m", "arguments": ["Odd."]},
                    "locations": [
                        {
                            "physicalLocation": {
                                "artifactLocation": {"index": 0},
                                "region": {"startLine": 1, "endLine": 2, "snippet": {"text": "x"}},
                            }
                        }
                    ],
                }
            ],
        }
    ]
}


@st.composite
def damaged(draw: st.DrawFn, value: object) -> object:
    """`value` with something else in the place of one of its parts."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 6)) == 6:
        return draw(ANYTHING)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = draw(damaged(copy[key]))
    return copy


def read(*pieces: str) -> tuple[list[Claim], bool, bool]:
    stream = ClaimStream("r")
    claims = [claim for piece in pieces for claim in stream.feed(piece)] + stream.close()
    return claims, stream.readable, stream.damaged


def findings_of(text: str, claims: list[Claim]) -> list[Finding]:
    file = FileFindings("a.py", text)
    placed = {claim.id: file.placer.place(claim) for claim in claims}
    voting = VoteCounter({"a.py": file}, ["a.py"], {})
    return list(filter(None, map(voting.finding, ClaimMatcher(placed, []).groups())))


def check_reply(reply: str, cut: int) -> None:
    claims, *_ = outcome = read(reply)
    assert read(reply[:cut], reply[cut:]) == outcome
    for finding in findings_of("x = 1\ny = x\n", claims):
        finding.model_dump_json()


@fuzz
@given(damaged(FINDINGS), st.integers(0, 300), text_of(*'{}[]":,\\\n', "1e999", "-", most=3))
def findings(value: object, at: int, junk: str) -> None:
    reply = json.dumps(value)
    check_reply(reply[:at] + junk + reply[at:], at)


@fuzz
@given(damaged(SARIF), st.integers(0, 600))
def sarif(log: object, cut: int) -> None:
    check_reply(json.dumps(log), cut)


@fuzz
@given(CODE, CODE, CODE, CODE, st.none() | st.integers(1, 9), st.booleans())
def quotes(before: str, code: str, after: str, other: str, line: int | None, is_true: bool) -> None:
    text = before + code + after
    quote = code if is_true else other
    claim = Claim("1", "r", "Odd.", quote=quote, start_line=line, replacement=other)
    (finding,) = findings_of(text, [claim])
    for later in (text, other + text, before + other + after):
        ((moved, code),) = move_findings([finding], text, later)
        if is_as_reviewed(code) and (span := span_of(moved)):
            assert span.text(split_lines(later)) == moved.quote


def parts_of(diff: str, working: str) -> list[tuple[str, str]]:
    versions = []
    with suppress(UsageError, SkippedFileError):
        for patch in diff_parser.parse_diff(diff):
            old, new = diff_parser.rebuild_texts(patch, working)
            if spans := changed_spans(old, new):
                split_into_batches([ReviewFile(patch.file.path, new, spans, old)])
            versions.append((old, new))
    return versions


DIFF = text_of(
    *("diff --git a/a b/a\n", 'diff --git "a/\\303" "b/\\x"\n', "diff --git a b\n", "index 1..2\n"),
    *("--- a/a\n", "+++ b/a\n", "--- /dev/null\n", "+++ /dev/null\n", '+++ "b/\\"\n', "--- \n"),
    *("--- a/a\n+++ b/a\n", "@@ -1 +1 @@\n-x\n+y\n", "@@ -0,0 +1 @@\n+y\n", "@@ -3,0 +3,0 @@\n"),
    *("@@ -1,2 +1,2 @@\n", f"@@ -{'9' * 5000} +1 @@\n", " x\n", "-x\n", "+y\n", "\n", "\r", "\0"),
    *("\\ No newline at end of file\n", "new file mode 100644\n", "deleted file mode 120000\n"),
    *("rename from a\n", "rename to b\n", "Binary files a and b differ\n", "GIT binary patch\n"),
    most=10,
)
LINES = text_of("x\n", "y\n", "\n", "-- a\n", "++ b\n", "@@@ c\n", "é\x0c\n", "\\ d\n", most=12)


@fuzz
@given(DIFF, LINES, LINES, st.integers(0, 3))
def diffs(junk: str, old: str, new: str, context: int) -> None:
    parts_of(junk, new)
    lines = difflib.unified_diff(split_lines(old), split_lines(new), "a/a", "b/a", n=context)
    if diff := "".join(lines):
        parts_of(diff + junk, old)
        ((before, after),) = parts_of(diff, new)
        assert new in (before, after)


@fuzz
@given(text_of("a.py", ":", "-", "0", "1", "9" * 5000, "٣", "²", "L", "/", "~", "\0", " ", most=6))
def scopes(word: str) -> None:
    with suppress(UsageError), tempfile.TemporaryDirectory() as folder:
        first, last = selected_lines(read_selection(word, Path(folder)), "a.py", 5)
        assert 1 <= first <= last <= 5


POSITIONS = st.builds(types.Position, st.integers(0, 6), st.integers(0, 12))
RANGES = st.builds(types.Range, POSITIONS, POSITIONS)
TYPED = CODE | st.just("\ud83d")


@fuzz
@given(CODE, st.lists(st.tuples(RANGES, TYPED), max_size=6), st.sampled_from(["utf-8", "utf-16"]))
def edits(text: str, changes: list[tuple[types.Range, str]], encoding: str) -> None:
    document = EditorDocument("untitled:1", text, encoding)
    for line in range(len(document.lines)):
        document.marks[line] = document.regions[line] = whole_lines(document.lines, line, line)
    for where, typed in changes:
        span = document.to_span(where)
        lines = document.lines
        start = sum(map(len, lines[: span.line])) + span.column
        text = text[:start] + well_formed(typed) + text[start + len(span.text(lines)) :]
        document.edit(types.TextDocumentContentChangePartial(range=where, text=typed))
        assert document.lines == split_lines(text)
        for place in (*document.marks.values(), *document.regions.values()):
            assert 0 <= place.line <= place.end_line < len(document.lines)


if __name__ == "__main__":
    for target in (findings, sarif, quotes, diffs, scopes, edits):
        if target.__name__ in sys.argv[1:] or not sys.argv[1:]:
            target()
            print(f"{target.__name__}: no fault found")
