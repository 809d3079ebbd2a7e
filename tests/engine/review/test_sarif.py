import json

import pytest

from parley.engine.review.claim import Claim
from parley.engine.review.parsing.claim_stream import ClaimStream

RULES = [
    {"id": "R1", "defaultConfiguration": {"level": "error"}},
    {"id": "R2", "messageStrings": {"m": {"text": "{0} is {{unused}}"}}},
]
RUN = {
    "tool": {"driver": {"name": "lint", "rules": RULES}},
    "artifacts": [{"location": {"uri": "listed.py"}}],
    "originalUriBaseIds": {
        "ROOT": {"uri": "file:///my%20repo/"},
        "SRC": {"uri": "src/", "uriBaseId": "ROOT"},
        "LOOP": {"uri": "x/", "uriBaseId": "LOOP"},
    },
}


def read(*results, **run):
    results = [{"message": {"text": "bad"}} | result for result in results]
    log = {"version": "2.1.0", "runs": [RUN | {"results": results} | run]}
    stream = ClaimStream("r")
    claims = stream.feed(json.dumps(log)) + stream.close()
    return claims if stream.readable else None


def at(region=None, **artifact):
    return {"locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}]}


@pytest.mark.parametrize(
    ("result", "want"),
    [
        ({}, {}),
        ({"ruleId": "R1"}, {"message": "bad (R1)", "severity": "error"}),
        ({"level": "Error "}, {"severity": "error"}),
        ({"ruleIndex": 0, "level": "note"}, {"message": "bad (R1)", "severity": "info"}),
        (
            {"ruleId": "R2", "message": {"id": "m", "arguments": ["x"]}},
            {"message": "x is {unused} (R2)"},
        ),
        ({"suppressions": [{"kind": "external", "status": "rejected"}]}, {}),
        ({"suppressions": [], "kind": "fail"}, {}),
        (at(uri="caf%C3%A9%20x.py"), {"path": "café x.py"}),
        (at(uri="file:///a/b%23.py"), {"path": "/a/b#.py"}),
        (at(uri="file:///C%3A/a.py"), {"path": "C:/a.py"}),
        (at(uri="file://server/share/a.py"), {"path": "//server/share/a.py"}),
        (at(uri="a.py", uriBaseId="SRC"), {"path": "/my repo/src/a.py"}),
        (at(uri="a.py", uriBaseId="%SRCROOT%"), {"path": "a.py"}),
        (at(uri="a.py", uriBaseId="LOOP"), {"path": "x/a.py"}),
        (at(index=0), {"path": "listed.py"}),
        (
            at({"startLine": 3, "snippet": {"text": "x"}}),
            {"start_line": 3, "end_line": 3, "quote": "x"},
        ),
        (at({"startLine": 3, "endLine": 5, "endColumn": 1}), {"start_line": 3, "end_line": 4}),
        (at({"startLine": "3", "endLine": 4.0}), {"start_line": 3, "end_line": 4}),
        ({"locations": 3, "ruleId": [], "level": {}, "ruleIndex": -1}, {}),
    ],
)
def test_a_result_becomes_a_claim(result, want):
    assert read(result) == [Claim(**{"id": "r:1", "reviewer": "r", "message": "bad"} | want)]


@pytest.mark.parametrize(
    "result",
    [
        {"kind": "pass"},
        {"kind": "notApplicable"},
        {"kind": "informational"},
        {"kind": "review"},
        {"baselineState": "absent"},
        {"suppressions": [{"kind": "inSource"}]},
    ],
)
def test_what_is_no_open_problem_is_left_out(result):
    assert read(result) == []


def test_only_a_run_that_finished_is_clean():
    assert read() == []
    assert read(results=None) is None
    assert read(invocations=[{"executionSuccessful": False}]) is None
    assert read({"message": {}}) is None
