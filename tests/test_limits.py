"""The limits that the docs state, at their real sizes. The hub and the crew test their own."""

import pytest

from parley.core.errors import UsageError
from parley.engine.files.copies import partial_revision_copy
from parley.engine.files.git import TreeEntry
from parley.engine.requests import CompareRequest
from tests.support.editing import add_editor
from tests.support.engine import carry_out, review
from tests.support.samples import CLEAN, findings


def hollow(file, size):
    """A file that takes no room, and no time unless it is read."""
    with file.open("wb") as stream:
        stream.truncate(size)


def write(project, **fields):
    return carry_out(CompareRequest(prompt="Go.", panel=["ann"], write=True, **fields), project)


@pytest.fixture
def ann(agents):
    """An agent that must not be asked."""
    agents.add("ann", CLEAN)
    yield
    assert agents.prompts("ann") == []


@pytest.mark.parametrize(
    ("words", "piped", "limit"),
    [
        (["debate", "Plan.", "--turns", 51], 0, "or equal to 50"),
        (["fuse", "Why?", "--rounds", 6], 0, "or equal to 5"),
        (["fuse", "Why?"], 20_000_001, "20 MB"),
    ],
)
def test_a_request_past_a_limit_is_refused(parley, ann, words, piped, limit):
    assert limit in parley(*words, stdin=b"x" * piped, status=2).stderr


async def test_a_named_file_over_10_mb(project, ann):
    hollow(project / "a.py", 10_000_001)
    with pytest.raises(UsageError, match="larger than 10 MB"):
        await review(project, "a.py")


async def test_a_file_of_a_change_over_1_mb(repo, project, agents):
    agents.add("ann", CLEAN)
    repo.write({"a.py": "x" * 1_000_001, "b.py": "x"})
    (skipped,) = (await review(project)).skipped
    assert (skipped.path, skipped.failed, "1 MB" in skipped.reason) == ("a.py", True, True)


async def test_a_scope_of_over_20_000_files(project, ann):
    diff = "".join(f"--- /dev/null\n+++ b/{n}.py\n@@ -0,0 +1 @@\n+x\n" for n in range(20_001))
    with pytest.raises(UsageError, match="limit of 20,000 files"):
        await review(project, diff=diff)


async def test_a_scope_of_over_100_mb(project, ann):
    (project / "src").mkdir()
    (first := project / "src/0.py").write_text("x" * 1_000_000)
    for number in range(1, 101):
        (project / f"src/{number}.py").hardlink_to(first)
    with pytest.raises(UsageError, match="limit of 100 MB"):
        await review(project, "src")


async def test_a_reply_of_over_2_000_findings(project, agents):
    agents.add("ann", findings({"message": "Wrong."}) * 2001)
    (attempt,) = (await review(project, "ledger.py")).attempts
    assert "limit of 2,000 findings" in attempt.error


async def test_a_review_verifies_25_findings(project, agents):
    (project / "a.py").write_text("".join(f"x{n} = 1\n" for n in range(26)))
    said = [{"quote": f"x{n} = 1", "message": f"x{n} is unused."} for n in range(26)]
    agents.add("ann", turns=[findings(*said), "STANDS"])
    result = await review(project, "a.py", verify=True)
    assert len(agents.prompts("ann")) == 1 + 25
    assert any("1 finding went unverified" in note for note in result.notes)


async def test_instructions_over_100_000_characters(project, agents):
    agents.add("ann", CLEAN)
    (project / "AGENTS.md").write_text("x" * 100_001)
    result = await review(project, "ledger.py")
    assert any("AGENTS.md was not sent" in note for note in result.notes)
    assert "xxxx" not in agents.prompts("ann")[0]


async def test_the_copy_of_a_revision_has_no_file_over_10_mb(repo, project):
    hollow(project / "large.bin", 10_000_001)
    tree = {
        name: TreeEntry("100644", repo.git("hash-object", "-w", name).strip())
        for name in ("large.bin", "ledger.py")
    }
    async with partial_revision_copy(project, tree) as folder:
        assert [file.name for file in folder.iterdir()] == ["ledger.py"]


async def test_a_project_of_over_5_gb_is_not_copied(project):
    add_editor("ann", "pass")
    hollow(first := project / "0.bin", 10_000_000)
    for number in range(1, 501):
        (project / f"{number}.bin").hardlink_to(first)
    with pytest.raises(UsageError, match="5 GB"):
        await write(project)


async def test_a_project_of_over_200_000_files_is_not_copied(repo, project):
    add_editor("ann", "pass")
    blob = repo.git("rev-parse", "HEAD:ledger.py").strip()
    listed = "".join(f"100644 {blob}\tm{number:06}\n" for number in range(200_000))
    repo.git("update-index", "--index-info", stdin=listed)
    with pytest.raises(UsageError, match="200,000 files"):
        await write(project)


@pytest.mark.parametrize("size", [50_000_001, 2 * 10**9])
async def test_changes_of_over_50_mb(project, size):
    add_editor("ann", f"open('large.bin', 'wb').truncate({size})")
    (patch,) = (await write(project)).patches
    assert (patch.files, patch.left_out) == ([], ["large.bin"])


async def test_the_last_20_kb_of_a_checks_output_are_kept(project):
    add_editor("ann", "Path('a.txt').write_text('a ' * 20_000 + 'end')")
    (patch,) = (await write(project, check="cat a.txt")).patches
    assert (len(patch.check.output), patch.check.output[-3:]) == (20_000, "end")
