"""What a reviewer is told, and which of its words count as its review."""

from contextlib import closing as closed
from contextlib import nullcontext

import pytest

from parley.adapters.base import Retracted, Text, ToolUse, Usage
from parley.adapters.fake import FakeAgent
from parley.engine.operations import plan
from parley.engine.project import Project
from parley.engine.reporting.phrases import summary
from parley.engine.reporting.report import report
from parley.engine.requests import ReviewRequest, Selection
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.prompting.batches import BATCH_CHARACTERS
from parley.engine.storage.database import Database
from tests.support.editing import add_editor
from tests.support.engine import review
from tests.support.samples import CLEAN, DIVISION, LEAK, LEDGER, closing, findings

READ = ToolUse("Read other.py")
LEAKS, DIVIDES = findings(LEAK), findings(DIVISION)


class Talker(FakeAgent):
    """Yields the events of one turn for each prompt. A string is text."""

    multi_turn = True

    def __init__(self, turns):
        super().__init__("ann", "")
        self._turns = list(turns)

    def open(self, spec):
        return nullcontext(self)

    async def send(self, prompt):
        self.prompts.append(prompt)
        for event in self._turns.pop(0):
            yield Text(event) if isinstance(event, str) else event
        yield Usage(input_tokens=10)


@pytest.mark.parametrize(
    ("turns", "lines", "status"),
    [
        ([[LEAKS + closing(1)]], [5], "complete"),
        ([[closing()]], [], "complete"),
        ([[closing(summary="I could not open the tests.")]], [], "complete"),
        (
            [["It returns 403 when permission is denied, which is right.", closing()]],
            [],
            "complete",
        ),
        ([[closing(summary="Je n'ai rien pu lire.", finished=False)]], [], "failed"),
        ([[LEAKS + closing(1, "I ran out of room.", finished=False)]], [5], "failed"),
        # Only its final words count.
        ([["I could not open it. ", DIVIDES, READ, LEAKS + closing(1)]], [5], "complete"),
        ([['{"message": "cut o', READ, closing()]], [], "complete"),
        ([[DIVIDES, Retracted(), LEAKS]], [5], "complete"),
        ([[f"<think>{DIVIDES}</think>", LEAKS]], [5], "complete"),
        ([[DIVIDES, READ, LEAKS + closing(2)]], [10, 5], "complete"),
        ([[CLEAN, READ, "Let me look further."], ["Still looking."]], [], "failed"),
        # It is asked once to restate.
        ([["LGTM!"], [closing()]], [], "complete"),
        ([["Line 5 leaks."], [LEAKS + closing(1)]], [5], "complete"),
        ([["Line 5 leaks.", closing(1)], [LEAKS + closing(1)]], [5], "complete"),
        ([["Line 5 leaks.", closing(1)], [closing(1)]], [], "failed"),
        ([[LEAKS + closing(1), READ, "Done."], [LEAKS + closing(1)]], [5], "complete"),
        ([[LEAKS + '{"message": "cut o'], [closing()]], [5], "complete"),
        ([["LGTM!"], ["Yes, LGTM!"]], [], "failed"),
        ([[f"Ich konnte nichts lesen. {CLEAN}"], [closing(finished=False)]], [], "failed"),
        ([[f"It returns 403 when permission is denied. {CLEAN}"], [CLEAN]], [], "complete"),
        ([[f"It is fine. {CLEAN}"], ["As I said."]], [], "complete"),
    ],
)
async def test_what_counts_as_the_reply(project, turns, lines, status):
    agent = Talker(turns)
    request = ReviewRequest(selections=[Selection(path="ledger.py")])
    with closed(Database()) as database:
        result = await (await plan(request, project, database, agents=[agent])).execute()
        stored = ProjectFindings(Project(project, database)).findings()
    assert ([finding.start_line for finding in result.findings], result.status) == (lines, status)
    assert stored == result.findings
    assert len(agent.prompts) == len(turns)
    assert result.attempts[0].usage.input_tokens == 10 * len(turns)
    assert all(LEDGER not in prompt for prompt in agent.prompts[1:])


async def test_an_agent_that_takes_one_prompt_is_shown_its_reply_to_restate(project, agents):
    agents.add("ann", "Line 5 leaks.", restated=LEAKS + closing(1))
    result = await review(project, "ledger.py")
    assert (result.status, result.findings[0].start_line) == ("complete", 5)
    assert "Line 5 leaks." in agents.prompts("ann")[1]
    assert LEDGER not in agents.prompts("ann")[1]


def test_closing_words_are_shown(parley, agents):
    agents.add("ann", LEAKS + closing(1, "I could not check the callers."))
    for form in ("text", "markdown", "sarif", "github", "json"):
        assert "could not check the callers" in parley("review", ".", "--format", form).stdout


@pytest.mark.parametrize("path", ["migrations/0002.sql", "tests/ledger.py"])
async def test_a_finding_about_a_missing_file_keeps_its_path(project, agents, path):
    agents.add("ann", findings({"path": path, "line": 1, "message": "It should exist."}))
    for _ in ("asked", "reused"):
        result = await review(project, "ledger.py")
        assert [(f.path, f.start_line) for f in result.findings] == [(path, None)]
    assert "It should exist." in report(result)
    with closed(Database()) as database:
        assert [f.path for f in ProjectFindings(Project(project, database)).findings()] == [path]


@pytest.fixture
def large(repo):
    """A change that takes two prompts."""
    lines = BATCH_CHARACTERS * 2 // 3 // 100
    repo.write({f"{name}.py": f"{name * 95} = 1\n" * lines for name in "ab"})


async def test_a_reviewer_that_failed_on_a_part_is_not_also_said_to_have_reviewed(
    project, agents, large
):
    agents.add("ann", CLEAN)
    add_editor("bob", f"print({CLEAN!r}) if '# File a.py' in prompt else sys.exit(1)")
    assert summary(await review(project)) == (
        "Review incomplete: bob finished only a part. No findings in 2 files, reviewed by ann."
    )


async def test_a_failed_verifier_is_not_called_a_failed_reviewer(project, agents):
    agents.add("ann", LEAKS)
    agents.add("bob", turns=[CLEAN, None])
    assert summary(await review(project, "ledger.py", verify=True)) == (
        "Review incomplete: bob could not verify a finding."
        " 1 finding in 1 file, reviewed by ann, bob."
    )


async def test_each_batch_lists_the_whole_change(project, agents, large):
    agents.add("ann", CLEAN)
    await review(project)
    first, second = (prompt.partition("# File ")[0] for prompt in agents.prompts("ann"))
    assert first == second
    assert all(f"\n{name}.py (" in first for name in "ab")


async def test_review_md_is_for_reviews_only(parley, project, agents):
    (project / "REVIEW.md").write_text("Money is in CENTS.")
    agents.add("ann", CLEAN)
    assert "CENTS" in parley("review", "ledger.py", "--dry-run").stdout
    assert "CENTS" not in parley("ask", "Why?", "--dry-run").stdout


async def test_a_verifier_is_given_the_diff_that_it_may_see(repo, project, agents):
    repo.commit({"inner/.parley.toml": 'allowed_agents = ["ann"]', "inner/a.py": "a = 1\n"})
    repo.write({"ledger.py": LEDGER.replace("json.load(", "json.loads("), "inner/a.py": "BARRED\n"})
    agents.add("ann", findings(LEAK | {"path": "ledger.py"}))
    agents.add("bob", "STANDS: it does.")
    await review(project, panel="ann", verify=True)
    (prompt,) = agents.prompts("bob")
    assert "-    return json.load(file)\n+    return json.loads(file)" in prompt
    assert "BARRED" not in prompt
