import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.engine.review.claim import Claim
from parley.engine.review.parsing.claim_stream import ClaimStream

A, B = '{"message": "a"}', '{"message": "b"}'


def stream(pieces):
    reader = ClaimStream("r")
    claims = [claim for piece in pieces for claim in reader.feed(piece)] + reader.close()
    return claims, reader.readable, reader.damaged


def check(reply, want, *, damaged=False):
    """The reply gives these messages, whole or a character at a time. None is unreadable."""
    claims, readable, was_damaged = stream([reply])
    assert stream(reply) == (claims, readable, was_damaged)
    assert ([claim.message for claim in claims] if readable else None) == want
    assert was_damaged == damaged


@pytest.mark.parametrize(
    "reply",
    [
        f"{A}\n{B}\n",
        f"\ufeff{A}\r\n{B}",
        f"[{A}, {B}]",
        f'{{"findings": [{A}, {B},],}}',
        f'{{"review": {{"findings": [{A} {B}]}}}}',
        f'{{"message": "Done", "findings": [{A}, {B}]}}',
        f'{{"message": "a", "comments": []}}{B}',
        '{"issues": [{"description": "a"}, {"title": "b"}]}',
        json.dumps({"findings": [{"message": "a"}, {"message": "b"}]}, indent=2),
        f'It\'s 5" wide [1], see {{x}} or ["y.\n```json\n{A}\n```\nAlso:\n- {B}\nBye {{}}',
        f'{A} Your config has {{"name": "x", "description": "y"}}. {B}',
        f'{{"message": "a", "related": [{{"message": "no"}}], "fix": {{"message": "no"}}}}{B}',
    ],
)
def test_reads_findings_however_they_are_laid_out(reply):
    check(reply, ["a", "b"])


@pytest.mark.parametrize(
    "quoted", ['{"message": "Forbidden"}', '`[{"message": "x"}]`', '({"finished": false})']
)
def test_json_that_a_sentence_mentions_is_not_part_of_the_review(quoted):
    check(f'It returns {quoted}, which is right.\n{{"findings": []}}', [])
    check(f'It returns {quoted}, and I found {{"message": "a", "line": 1}}\n```json {B}', [*"ab"])


def test_a_quoted_closing_record_does_not_finish_a_review():
    check('I could not read the code. It may return {"finished": true, "message": "ok"}.', None)


@pytest.mark.parametrize(
    "reply", ["[]", " [ ]\n", "```json\n[]\n```", '{"findings": []}', 'All good: {"findings":[]}.']
)
def test_an_explicit_nothing_is_clean(reply):
    check(reply, [])


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Looks good to me.",
        "{}",
        "The default [] is shared between calls, as is {}.",
        "[] is a bad default.",
        '{"error": {"message": "rate limited"}}',
        '{"findings": null}',
        '{"comments": []}',
    ],
)
def test_anything_else_is_unreadable(reply):
    check(reply, None)


@pytest.mark.parametrize(
    "words",
    [
        "I could not open the file.",
        "I couldn\u2019t find the file that you name.",
        "Sorry, I can't help with that.",
        "I cannot see any code in your message.",
        "I was unable to complete the review.",
        "I wasn't able to access the repository.",
        "I'm not able to review this.",
        "I don't have access to these files.",
        "I did not review the second file.",
        "Let me look. Unable to read ledger.py.",
        "**Could not** load the diff.",
        "The files could not be read.",
        "No code was provided.",
        "Reading it gave: permission denied.",
        "I could not find any bugs in a.py, and I could not open b.py.",
    ],
)
def test_an_excuse_beside_an_empty_list_is_not_clean(words):
    check(f'{words}\n```json\n{{"findings": []}}\n```', None)
    check(json.dumps({"findings": [], "summary": words}, ensure_ascii=False), None)
    check(f"{words}\n{A}", ["a"])


@pytest.mark.parametrize(
    "words",
    [
        "I could not find any defects.",
        "I couldn't identify any real, actionable issues.",
        "I can't see anything wrong here.",
        "I could not run the unit tests, but I read every line.",
        "I suspected a race, but I could not confirm it.",
        "I did not find a problem.",
        "I can't find anything worth reporting.",
        "It is validated, cannot be null, and so we cannot overflow.",
        'The message "cannot open file" is right.',
        "The list is never empty, so the division cannot fail.",
        "I checked that callers cannot pass None.",
        "It returns 403 when permission is denied, which is right.",
        "Access denied is reported to the caller.",
        "When the file cannot be opened, it falls back to the default.",
        "Cannot overflow, as the sum is bounded.",
        "I could not verify the migration on a live database.",
    ],
)
def test_other_prose_beside_an_empty_list_is_clean(words):
    check(f'{words}\n{{"findings": []}}', [])


@pytest.mark.parametrize(
    ("reply", "want"),
    [
        (f'{{"findings": [{A}, {{"message": "cut o', ["a"]),
        (f'{{"findings": [{A},', ["a"]),
        (f'{A}\n{{"pa', ["a"]),
        (f'{{"message": "never closed\n{B}', ["b"]),
        (f'{{"message": "no brace"\n{B}', ["b"]),
        (f'{{"findings": [{A}, {{"message": "use "x" here"}}, {B}]}}', ["a", "b"]),
        (f'{A}\n{{"path": "x.py", "line": 3}}', ["a"]),
        (f"{A}\n{{'message': 'Python'}}", ["a"]),
        ('{"findings": [', None),
        ('{"findings": [{}]}', None),
        ('{"findings": ["the file leaks"]}', None),
        ('{"findings": [{"message": " "}]}', None),
        ('The form is {"findings": []}, so: {"findings": [{"mess', None),
        ('{"findings": [], "issues": ["the file leaks"]}', None),
        ('{"run": "1", "status": "failed", "findings": []}', None),
        ('{"findings": [], "error": "out of context"}', None),
    ],
)
def test_damage_keeps_what_is_whole_and_is_never_clean(reply, want):
    check(reply, want, damaged=True)


@pytest.mark.parametrize(
    ("fields", "want"),
    [
        ('"line": 12', {"start_line": 12, "end_line": 12}),
        ('"line": "12"', {"start_line": 12, "end_line": 12}),
        ('"line": "12:5"', {"start_line": 12, "end_line": 12}),
        ('"line": "L12-L14"', {"start_line": 12, "end_line": 14}),
        ('"lines": [12, 14]', {"start_line": 12, "end_line": 14}),
        ('"start_line": 12, "end_line": 14.0', {"start_line": 12, "end_line": 14}),
        ('"line": -1, "severity": 3, "path": [], "quote": null, "id": null', {}),
        ('"line": 0', {}),
        ('"line": true', {}),
        ('"line": NaN', {}),
        ('"file": "é.py"', {"path": "é.py"}),
        ('"severity": "**Critical**"', {"severity": "error"}),
        ('"severity": "medium"', {"severity": "warning"}),
        ('"severity": "Error (crash)"', {"severity": "error"}),
        ('"severity": "very high"', {"severity": "error"}),
        ('"severity": "non-critical"', {"severity": "warning"}),
        ('"severity": "warning, not an error"', {"severity": "warning"}),
        ('"severity": "nit"', {"severity": "info"}),
        ('"quote": "  if x:\n\ty"', {"quote": "  if x:\n\ty"}),
        (r'"quote": "\d+ \\d \"}\u00e9\ud83d\ude00 \ud83d"', {"quote": '\\d+ \\d "}é😀 ?'}),
        ('"replacement": ""', {"replacement": ""}),
        ('"id": 7', {"id": "7"}),
    ],
)
def test_fields_as_models_write_them(fields, want):
    claim = Claim(**{"id": "r:1", "reviewer": "r", "message": "a"} | want)
    assert stream(f'{{{fields}, "message": "a"}}') == ([claim], True, False)


def test_ids_stay_unique():
    reply = '{"id": "r:2", "message": "a"} {"message": "b"} {"id": "r:2", "message": "c"}'
    assert [claim.id for claim in stream([reply])[0]] == ["r:2", "r:3", "r:4"]


def test_a_claim_comes_out_as_soon_as_it_closes():
    reader = ClaimStream("r")
    assert reader.feed('{"findings": [{"message": "a"') == []
    assert [claim.message for claim in reader.feed('}, {"mess')] == ["a"]


@pytest.mark.parametrize("junk", ["{", "[", '{"a":', "[{", '{"a":[', '"', "\\", " ", "9", "`"])
def test_junk_and_deep_nesting_hide_nothing_that_follows(junk):
    reply = '{"a": ' + junk * 20_000 + f'\n"]}}.\n{A}'
    pieces = [reply[at : at + 3] for at in range(0, len(reply), 3)]
    assert [claim.message for claim in stream(pieces)[0]] == ["a"]


FRAGMENTS = [
    *"{}[]\":,\\\n '",
    A,
    '"findings"',
    '"message"',
    "true",
    "12",
    "x" * 39,
    '{"findings":[',
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30))
def test_where_the_pieces_break_makes_no_difference(fragments):
    reply = "".join(fragments)
    assert stream([reply]) == stream(reply) == stream(fragments)


@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool)), st.booleans())
def test_valid_json_is_read_exactly(messages, escaped):
    findings = [{"message": message} for message in messages]
    check(json.dumps({"findings": findings}, ensure_ascii=escaped), messages)
