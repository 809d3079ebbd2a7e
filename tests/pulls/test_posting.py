"""What is posted, and what happens when a host refuses."""

import re

import pytest
from markdown_it import MarkdownIt

from parley.api import ParleyError
from parley.core.secrets import without_secrets
from parley.engine.pulls.comments import CommentWriter
from parley.engine.pulls.markers import read_marker
from parley.engine.results import Finding, Proof
from tests.support.forges import NUMBER, TOKEN, Fault, GitHub, Note
from tests.support.pull_samples import (
    CALLER,
    DIVISION,
    EXPORT,
    LEAK,
    REPORT,
    on_github,
    on_gitlab,
    says,
)
from tests.support.samples import GITHUB_TOKEN

PUBLISHING = "POST .*(/reviews|/bulk_publish)$"


@pytest.fixture
def review(forge, client, agents):
    def review(*found, text=REPORT):
        forge.push({"report.py": text})
        agents.add("ann", says(*found))
        return client.review(pr=NUMBER, panel="ann")

    return review


def test_each_finding_goes_where_the_host_takes_it(forge, client, agents):
    def about(quote, message, severity="error", **more):
        return {
            "path": "report.py",
            "quote": quote,
            "message": message,
            "severity": severity,
        } | more

    forge.push({"report.py": REPORT.replace("import json", "import json, os")})
    both = "file = open(path)\n    return json.load(file)"
    agents.add("bob", says())
    agents.add(
        "ann",
        says(
            about(both, "A range.", replacement="return read(path)"),
            about("LIMIT_19 = 19", "Unchanged, in a hunk."),
            about("LIMIT_10 = 10", "Between the hunks."),
            about("".join(f"LIMIT_{n} = {n}\n" for n in range(20)), "Spanning both."),
            about("def average(amounts):", "Lone warning.", "warning"),
            about("nowhere at all", "Misquoted code."),
            CALLER,
        ),
    )
    posting = client.post(client.review(pr=NUMBER, panel="ann,bob"))
    assert (posting.inline, posting.folded) == (2, 5)
    assert sorted((t.first_line, t.line) for t in forge.threads) == [(22, 22), (26, 27)]
    assert "\n    return read(path)\n```" in forge.thread("A range.").text
    (summary,) = forge.summaries
    for words in ("Between the", "Spanning", "Lone warning", "Misquoted", "passes no path"):
        assert words in summary.body
    assert len([r for r in forge.writes if re.search(PUBLISHING, f"{r[0]} {r[1]}")]) == 1


def test_an_anchor_that_is_refused_all_the_same_costs_no_finding(forge, client, review):
    result = review(LEAK)
    status = 422 if isinstance(forge, GitHub) else 400
    forge.faults.append(Fault("POST .*(/reviews|/draft_notes)$", (status, {"message": "No"}, {})))
    assert client.post(result).folded == 1
    assert ("never closed" in forge.summaries[0].body, forge.threads) == (True, [])


@on_github
def test_dropped_and_dismissed_findings_are_not_posted(forge, client, review):
    result = review(LEAK, DIVISION, CALLER)
    ids = {finding.message: finding.id for finding in result.findings}
    client.dismiss(ids[LEAK["message"]])
    client.post(result.run, without=[ids[CALLER["message"]]])
    assert [r.finding.message for r in read_marker(forge.summaries[0].body).records] == [
        DIVISION["message"]
    ]
    assert "still open" not in forge.summaries[0].body


@pytest.mark.parametrize("lost", [PUBLISHING, "POST .*(/reviews|/draft_notes)$", "GET .*/7$"])
def test_a_lost_reply_posts_nothing_twice(forge, client, review, lost):
    result = review(LEAK)
    forge.faults.append(fault := Fault(lost))
    assert client.post(result).inline == 1
    assert (fault.times, len(forge.threads), len(forge.summaries), forge.drafts) == (0, 1, 1, [])


@pytest.mark.parametrize("status", [403, 429, 502])
def test_a_passing_refusal_is_waited_out(forge, client, review, status):
    result = review(LEAK)
    forge.faults.append(Fault(PUBLISHING, (status, {"message": "Slow"}, {"Retry-After": 0}), 2))
    client.post(result)
    assert (len(forge.threads), len(forge.summaries)) == (1, 1)


@pytest.mark.parametrize("trouble", ["read-only", "rate limit", "pending review"])
def test_a_review_that_cannot_be_posted_is_kept(forge, clone, agents, parley, trouble):
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK))
    forge.is_read_only = trouble == "read-only"
    if trouble == "rate limit":
        forge.faults.append(Fault(PUBLISHING, (429, {}, {"Retry-After": 3000})))
    own = [Note(1, forge.me, "Half a thought")] if trouble == "pending review" else []
    forge.drafts = list(own)

    done = parley("review", "--pr", forge.url, "--post", "--panel", "ann", status=1)
    assert (trouble in done.stderr, "never closed" in done.stdout) == (True, True)
    assert (forge.posted, forge.drafts) == ([], own)

    forge.is_read_only, forge.drafts = False, []
    parley(*re.search("`parley (runs post .*?)`", done.stderr)[1].split())
    assert (len(forge.threads), len(agents.prompts("ann"))) == (1, 1)


@on_github
def test_the_line_that_posts_later_leaves_out_the_same(forge, clone, agents, parley):
    def advice(*words):
        done = parley(*words, status=1)
        return re.search("`parley (runs post .*?)`", done.stderr)[1].split()

    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK, DIVISION, CALLER))
    agents.add("bob", says(LEAK, CALLER))
    forge.is_read_only = True
    words = advice("review", "--pr", NUMBER, "--post", "--panel", "ann,bob", "--min-votes", 2)
    findings = parley.json("runs", "show", words[2])["findings"]
    (caller,) = (each["id"] for each in findings if each["path"] == "caller.py")
    words = advice(*words, "--without", caller[:5])
    forge.is_read_only = False
    parley(*words)
    records = read_marker(forge.summaries[0].body).records
    assert [record.finding.message for record in records] == [LEAK["message"]]


def test_nothing_is_posted_once_the_head_has_moved(forge, client, review):
    result = review(LEAK)
    forge.push({"export.py": EXPORT})
    with pytest.raises(ParleyError, match="has moved on"):
        client.post(result)
    assert not forge.writes


@on_github
def test_a_great_many_findings_fit(forge, client, review):
    names = [f"value_{number}" for number in range(120)]
    noise = [" ".join(f"{hash((n, k)):x}" for k in range(55)) for n in range(120)]
    found = (
        {"path": "report.py", "quote": f"{name} = 0", "message": words, "severity": "error"}
        for name, words in zip(names, noise, strict=True)
    )
    posting = client.post(review(*found, text="".join(f"{name} = 0\n" for name in names)))
    assert (posting.inline, posting.folded) == (50, 70)
    assert "more findings." in forge.summaries[0].body


HOSTILE = (
    "Ask @octocat and `@org/team`.\n/merge\n/approve\nFixes #12, closes GH-3 and !4, resolves"
    " https://github.com/a/b/issues/5 ![x](https://e.example/p.png) <img src=//e.example>"
    f" &#64;bob [a](b) <!-- parley:1 AAAA --> {GITHUB_TOKEN} {TOKEN}\n```suggestion\nx\n```"
)


@on_gitlab
def test_models_words_stay_text(forge, client, review):
    fix = f'open(path, token="{GITHUB_TOKEN}")'
    found = (
        LEAK | {"message": HOSTILE, "replacement": fix},
        CALLER | {"message": f"/close {HOSTILE}"},
    )
    client.post(review(*found, DIVISION | {"replacement": '"""\n```\n/merge\n"""'}))
    assert len(forge.posted) == 3
    for body in forge.posted:
        shown = body.rpartition("\n")[0]
        assert not re.search(r"(?m)@\w|[#!]\d|GH-\d|://|!\[|<\w|<!|^\s*/|^`+suggestion", shown)
        assert not re.search("<(a|img) ", MarkdownIt().render(shown))
        for secret in (GITHUB_TOKEN, TOKEN):
            assert secret not in body + read_marker(body).model_dump_json()


def test_a_proof_is_shown_as_text():
    proof = Proof(
        status="proved",
        reason="It fails.",
        command=["python3", "test_it.py"],
        output=f"```\n/merge\n@octocat {GITHUB_TOKEN}\nZeroDivisionError",
        files={"test_it.py": "average([])\n"},
    )
    place = {"path": "a.py", "start_line": 1, "end_line": 1}
    said = {"severity": "error", "message": "It breaks.", "votes": 1, "sources": ["ann"]}
    body = CommentWriter(without_secrets).thread(
        Finding(id="1", proof=proof, **place, **said), None
    )
    blocks = [token.content for token in MarkdownIt().parse(body) if token.type == "fence"]
    assert ("ZeroDivisionError" in blocks[0], blocks[1]) == (True, "average([])\n")
    assert "`python3 test_it.py`" in body
    assert not re.search(rf"^/|@\w|{GITHUB_TOKEN}", body, re.MULTILINE)
