"""A pull request from push to push, on machines that know only what the host does."""

import shutil

import pytest

from parley.engine.pulls.markers import Marker, read_marker
from tests.support.command import configure
from tests.support.forges import (
    AUTHOR,
    NUMBER,
    SCHEMAS,
    Fault,
    graphql_violations,
    rest_violations,
)
from tests.support.pull_samples import (
    CALLER,
    DIVISION,
    DIVISION_LINE,
    EXPORT,
    INJECTION,
    LEAK,
    LEAK_LINE,
    REPORT,
    forget_everything,
    on_github,
    review_afresh,
    says,
)
from tests.support.samples import LEAK_REWORDED, findings

CLOSED = REPORT.replace("file = open(path)\n    return", "with open(path) as file:\n        return")


def standing(forge):
    return [(t.path, t.line, t.resolver, len(t.notes)) for t in forge.threads]


def test_three_pushes_end_with_exactly_the_expected_threads(forge, clone, agents, parley):
    def run(status):
        forget_everything()
        shutil.rmtree(clone.folder)
        forge.clone(clone.folder, "--depth=1")
        words = ("--pr", NUMBER, "--post", "--panel", "ann,bob", "--fail-on", "error")
        return parley.json("review", *words, status=status)

    forge.push({"report.py": REPORT, "notes.py": "UNTOUCHED_LATER = 1\n"})
    agents.add("ann", says(LEAK, DIVISION, CALLER))
    agents.add("bob", says(LEAK | LEAK_REWORDED))
    first = run(3)
    (leak_id,) = (finding["id"] for finding in first["findings"] if finding["votes"] == 2)
    division = forge.thread("Division by zero")
    assert "2 votes: ann, bob" in forge.thread("never closed").text
    assert "    return sum(amounts) / max(len(amounts), 1)\n```" in division.text
    assert "This caller passes no path." in forge.summaries[0].body

    forge.reply(division, AUTHOR, "Callers check that first.")
    division.resolver = "maintainer"
    forge.push({"report.py": f"# Reports.\n{CLOSED}", "export.py": EXPORT})
    agents.add("ann", findings({"resolved": leak_id}) + says(DIVISION, INJECTION), stubborn=True)
    agents.add("bob", findings({"resolved": leak_id}) + says(INJECTION))
    second = run(3)
    assert [f["id"] for f in second["fixed"]] == [leak_id]
    assert [f["dismissal"] for f in second["dismissed"]] == ["Resolved by maintainer."]
    ann, bob = agents.prompts("ann")[-1], agents.prompts("bob")[-1]
    assert (leak_id in ann, leak_id in bob, "UNTOUCHED_LATER" in ann + bob) == (True, True, False)
    for words in ("Division by zero", "Callers check that first.", "passes no path"):
        assert words in ann
        assert words not in bob

    forge.thread("run code").resolver = AUTHOR
    forge.push({"notes.py": "UNTOUCHED_LATER = 2\n"})
    agents.add("ann", says())
    agents.add("bob", says())
    third = run(3)
    assert {f["message"] for f in third["findings"]} == {INJECTION["message"], CALLER["message"]}
    assert "eval(rows)" not in agents.prompts("ann")[-1]
    assert standing(forge) == [
        ("report.py", LEAK_LINE, forge.me, 2),
        ("report.py", DIVISION_LINE, "maintainer", 2),
        ("export.py", 2, AUTHOR, 1),
    ]
    assert len(forge.summaries) == 3
    assert sum("passes no path" in body for body in forge.posted) == 1

    writes, prompts = len(forge.writes), len(agents.prompts("ann"))
    run(3)
    assert (len(forge.writes), len(agents.prompts("ann"))) == (writes, prompts)


@pytest.fixture
def reviewed(forge, clone, agents):
    """The thread of a first review."""
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK))
    review_afresh(clone)
    agents.add("ann", says())
    return forge.threads[0]


@on_github
def test_silence_about_unchanged_code_closes_nothing(forge, clone, reviewed):
    forge.push({"report.py": REPORT + "\nMORE = 1\n"})
    result, posting = review_afresh(clone)
    assert [f.status for f in result.findings] == ["still_open"]
    assert (posting.closed, reviewed.resolver, len(reviewed.notes)) == (0, None, 1)


@on_github
def test_a_reviewer_that_fails_closes_nothing_and_the_next_run_does(forge, clone, agents, reviewed):
    forge.push({"report.py": CLOSED})
    agents.add("ann", fault="crash")
    result, _ = review_afresh(clone)
    assert [f.status for f in result.findings] == ["changed"]
    assert forge.summaries[-1].body.startswith("**This review is incomplete.**")
    assert reviewed.resolver is None

    agents.add("ann", says())
    assert review_afresh(clone)[1].closed == 1
    assert reviewed.resolver == forge.me


def test_where_resolving_is_refused_one_reply_is_left(forge, clone, reviewed):
    forge.may_resolve = False
    forge.push({"report.py": CLOSED})
    review_afresh(clone)
    forge.push({"export.py": EXPORT})
    result, _ = review_afresh(clone)
    assert (reviewed.resolver, len(reviewed.notes), result.findings) == (None, 2, [])


def test_a_lost_reply_still_resolves_the_thread(forge, clone, reviewed):
    forge.push({"report.py": CLOSED})
    forge.faults.append(Fault("POST .*(/replies|/bulk_publish)$", times=2))
    review_afresh(clone)
    assert standing(forge) == [("report.py", LEAK_LINE, forge.me, 2)]


@on_github
def test_an_older_enterprise_server_tells_what_is_resolved(forge, clone, reviewed):
    forge.id_field = "databaseId"
    reviewed.resolver = "maintainer"
    assert review_afresh(clone)[0].findings == []


@on_github
def test_a_marker_in_a_general_comment_is_not_ours(forge, clone, reviewed):
    """Another workflow, which has the same account, may repeat a stranger's text."""
    forge.me = reviewed.notes[0].author = forge.summaries[0].author = "robot"
    (record,) = read_marker(reviewed.text).records
    forge.say(forge.me, Marker(kind="summary", fixed=[record.finding.id]).line())
    forge.summaries.clear()
    assert len(review_afresh(clone)[0].findings) == 1


@on_github
@pytest.mark.parametrize("ending", ["# \0\n", "# Padding.\n" * 1_000_000], ids=["binary", "huge"])
def test_a_file_that_can_no_longer_be_read_is_not_fixed(forge, clone, reviewed, ending):
    forge.push({"report.py": REPORT + ending, "export.py": EXPORT})
    forge.patches = dict  # hosts show no diff of such a file
    result, posting = review_afresh(clone)
    assert (len(result.findings), posting.closed, reviewed.resolver) == (1, 0, None)


@on_github
def test_a_deleted_file_takes_its_findings(forge, clone, reviewed):
    forge.push({"report.py": None})
    assert (review_afresh(clone)[0].findings, reviewed.resolver) == ([], forge.me)


@on_github
def test_a_file_that_leaves_the_pull_request_takes_its_findings(forge, clone, reviewed):
    forge.fork.git("checkout", forge.base, "--", "report.py")
    forge.push({"export.py": EXPORT})
    assert review_afresh(clone)[0].findings == []
    assert reviewed.resolver == forge.me


@on_github
@pytest.mark.parametrize(("text", "is_fixed"), [(f"# Top.\n{REPORT}", False), (CLOSED, True)])
def test_a_forced_push_that_loses_the_reviewed_commit(forge, clone, reviewed, text, is_fixed):
    forge.push({"report.py": text}, amend=True)
    shutil.rmtree(clone.folder)
    result, _ = review_afresh(forge.clone(clone.folder))
    assert [f.start_line for f in result.findings] == ([] if is_fixed else [LEAK_LINE + 1])
    assert standing(forge) == [
        ("report.py", LEAK_LINE, *((forge.me, 2) if is_fixed else (None, 1)))
    ]


@on_github
def test_a_renamed_file_keeps_its_thread(forge, clone, agents, reviewed):
    forge.push({"report.py": None, "totals.py": REPORT})
    agents.add("ann", says(LEAK | {"path": "totals.py"}), stubborn=True)
    assert [f.path for f in review_afresh(clone)[0].findings] == ["totals.py"]
    assert standing(forge) == [("report.py", LEAK_LINE, None, 1)]


@on_github
@pytest.mark.parametrize("again", [["--fresh", "--panel", "ann"], ["--panel", "bob"]])
def test_other_words_for_a_posted_finding_are_not_posted(forge, agents, parley, reviewed, again):
    for name in ("ann", "bob"):
        agents.add(name, says(LEAK | LEAK_REWORDED))
    forget_everything()
    result = parley.json("review", "--pr", NUMBER, "--post", *again)
    assert (len(result["findings"]), len(forge.threads), len(forge.summaries)) == (1, 1, 1)


@on_github
def test_a_fresh_review_clears_only_what_has_no_thread(forge, clone, agents, parley):
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK, CALLER))
    review_afresh(clone)
    agents.add("ann", says())
    parley("review", "--pr", NUMBER, "--post", "--fresh", "--panel", "ann")
    assert [f.message for f in review_afresh(clone)[0].findings] == [LEAK["message"]]
    assert standing(forge) == [("report.py", LEAK_LINE, None, 1)]


def test_a_marker_counts_only_in_our_own_comments(forge, clone, agents, reviewed):
    for note in (*reviewed.notes, *forge.summaries):
        note.author = AUTHOR
    reviewed.resolver = "accomplice"
    agents.add("ann", says(LEAK))
    result, posting = review_afresh(clone)
    assert (len(result.findings), posting.inline) == (1, 1)
    assert "never closed" not in agents.prompts("ann")[-1]


@on_github
def test_with_history_an_unposted_review_is_not_paid_for_again(forge, client, agents):
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK))
    client.review(pr=NUMBER, panel="ann")
    forge.say("maintainer", "Looks useful.", "report.py", 25)
    forge.push({"export.py": EXPORT})
    agents.add("ann", says())
    result = client.review(pr=NUMBER, panel="ann")
    assert "open(path)" not in agents.prompts("ann")[-1]
    assert not forge.writes
    assert client.post(result).inline == 1


@pytest.mark.slow
@pytest.mark.skipif(not SCHEMAS.exists(), reason="GitHub's schemas are not installed")
@on_github
def test_every_request_fits_the_published_schemas(forge, client, agents):
    forge.checks_schemas = True
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK | {"quote": "file = open(path)\n    return json.load"}, DIVISION))
    client.pull_requests()
    client.post(client.review(pr=NUMBER, panel="ann"))
    forge.push({"report.py": CLOSED})
    agents.add("ann", says())
    assert client.post(client.review(pr=NUMBER, panel="ann")).closed == 1
    assert not forge.violations

    assert graphql_violations("{ viewer { nome } }", {})
    assert rest_violations("POST", "/repos/a/b/pulls/7/reviews", {"comments": [{"lines": 1}]})


@on_github
def test_after_a_rebase_the_bases_changes_are_not_reviewed(forge, clone, agents, reviewed):
    forge.fork.git("checkout", "--detach", forge.base)
    forge.base = forge.fork.commit({"caller.py": "OF_THE_BASE = 1\n"})
    forge.fork.git("push", forge.bare.folder, "HEAD:main")
    forge.push({"report.py": REPORT, "export.py": EXPORT})
    result, _ = review_afresh(clone)
    prompt = agents.prompts("ann")[-1]
    assert [words in prompt for words in ("eval(", "OF_THE_BASE", "open(")] == [True, False, False]
    assert (len(result.findings), reviewed.resolver) == (1, None)


@on_github
def test_with_history_off_and_a_verifier(forge, clone, agents, parley):
    forge.push({"report.py": REPORT.replace("\n", "\r\n")})
    agents.add("ann", says(DIVISION))
    agents.add("bob", turns=[says(), "STANDS: it does."])
    configure("history = false")
    for _ in range(2):
        parley("review", "--pr", NUMBER, "--post", "--verify", "--panel", "ann,bob")
    assert "max(len(amounts), 1)\n```" in forge.thread("Division").text
    assert ("upheld by bob" in forge.threads[0].text, len(forge.summaries)) == (True, 1)
