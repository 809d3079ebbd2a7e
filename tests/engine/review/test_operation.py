import sys

import pytest

from parley.core.errors import UsageError
from parley.engine.reporting.phrases import summary
from parley.engine.review.prompting.batches import BATCH_CHARACTERS
from tests.support.editing import add_editor
from tests.support.engine import review
from tests.support.samples import CLEAN, DIVISION, LEAK, LEAK_REWORDED, LEDGER, findings


@pytest.fixture
def check(project, agents):
    async def check(want, scope="ledger.py", **replies):
        for name, reply in replies.items():
            agents.add(name, reply if isinstance(reply, str) else findings(*reply))
        result = await review(project, scope)
        found = [f"{f.path}:{f.start_line} {'+'.join(f.sources)}" for f in result.findings]
        assert found == want
        return result

    return check


async def test_rewordings_are_one_finding_and_lone_ones_are_demoted(check):
    result = await check(
        ["ledger.py:5 ann+bob", "ledger.py:10 ann"], ann=[DIVISION, LEAK, LEAK], bob=[LEAK_REWORDED]
    )
    assert [(f.votes, f.demoted) for f in result.findings] == [(2, False), (1, True)]
    assert [(r.path, r.lines, r.by) for r in result.reviewed] == [
        ("ledger.py", [(1, 10)], ["ann", "bob"])
    ]


async def test_two_bugs_on_one_line_stay_two(check):
    encoding = LEAK | {"message": "No encoding is given, so this depends on the locale."}
    result = await check(
        ["ledger.py:5 bob", "ledger.py:5 ann"], ann=[LEAK], bob=[encoding | {"severity": "error"}]
    )
    assert result.status == "complete"


@pytest.mark.parametrize(
    ("claim", "place"),
    [
        ({"quote": "file = open(path)", "line": 99}, "ledger.py:5"),
        ({"quote": "os.system(path)", "line": 5}, "ledger.py:None"),
        ({"line": 5}, "ledger.py:5"),
        ({"line": 99}, "ledger.py:None"),
        ({}, "ledger.py:None"),
        ({"quote": "open(path)", "path": "b/ledger.py"}, "ledger.py:5"),
        ({"quote": "open(path)", "path": "/workspace/ledger.py"}, "ledger.py:5"),
        ({"quote": "import ledger", "path": "./other.py"}, "other.py:1"),
        ({"quote": "open(path)", "path": "../outside.py"}, "None:None"),
        ({"quote": "open(path)", "path": "link.py"}, "None:None"),
        ({"line": 1, "path": "/etc/passwd"}, "None:None"),
        ({"line": 1, "path": ".env"}, ".env:None"),
        ({"line": 1, "path": "a\0b"}, "None:None"),
    ],
)
async def test_where_a_claim_lands(check, project, claim, place):
    (project / "other.py").write_text("import ledger\n")
    (project / ".env").write_text("KEY=1\n")
    (project.parent / "outside.py").write_text(LEDGER)
    (project / "link.py").symlink_to(project.parent / "outside.py")
    await check([f"{place} ann"], ann=[{"message": "Wrong.", **claim}])


async def test_a_quote_that_occurs_twice_lands_in_the_selection(check, project):
    (project / "ledger.py").write_text(LEDGER * 2)
    await check(["ledger.py:15 ann"], ("ledger.py", 11, 20), ann=[LEAK | {"line": 5}])


async def test_a_file_saved_on_windows_gives_the_same_findings(check, project):
    (project / "ledger.py").write_bytes(LEDGER.replace("\n", "\r\n").encode("utf-8-sig"))
    whole = {"quote": "import json", "message": "Unused."}
    result = await check(["ledger.py:1 ann", "ledger.py:5 ann"], ann=[whole, LEAK])
    assert [finding.start_column for finding in result.findings] == [1, 5]


@pytest.mark.parametrize(
    "script",
    [
        {"reply": "Looks fine to me!"},
        {"reply": f"I could not open the file.\n{CLEAN}"},
        {"reply": '{"findings": [{"message": "Cut o'},
        *({"fault": fault} for fault in ("crash", "silent", "flood", 401, 429)),
    ],
)
async def test_a_review_that_fell_short_never_looks_clean(project, agents, script):
    agents.add("bad", **script)
    failed = await review(project, "ledger.py", panel="bad")
    assert (failed.status, failed.reviewed) == ("failed", [])
    assert [file.path for file in failed.skipped] == ["ledger.py"]
    assert summary(failed) == "Review failed. Nothing was reviewed."

    agents.add("ann", findings(LEAK))
    partial = await review(project, "ledger.py", panel="bad,ann")
    assert (
        summary(partial) == "Review incomplete: bad failed. 1 finding in 1 file, reviewed by ann."
    )
    assert not partial.findings[0].demoted


async def test_the_summary_tells_files_with_findings_from_files_read(project, check):
    (project / "clean.py").write_text("answer = 42\n")
    result = await check(["ledger.py:5 ann"], scope=".", ann=[LEAK])
    assert summary(result) == "1 finding in 1 file; 2 files reviewed by ann."


async def test_a_clean_review_says_who_read_what(check):
    result = await check([], ann=CLEAN)
    assert summary(result) == "No findings in 1 file, reviewed by ann."


async def test_a_large_file_is_split_and_all_of_it_is_sent(project, agents):
    agents.add("ann", CLEAN)
    lines = [f"value_{number} = 'é{number}'\n" for number in range(12_000)]
    (project / "large.py").write_bytes("".join(lines).encode())
    result = await review(project, "large.py")
    prompts = agents.prompts("ann")

    assert len(prompts) == result.expected > 1
    assert max(map(len, prompts)) < BATCH_CHARACTERS * 1.1
    assert set(lines) <= set("".join(prompts).splitlines(keepends=True))
    assert result.reviewed[0].lines == [(1, 12_000)]


async def test_with_no_agent_the_analysers_review_and_it_says_so(project):
    (project / "bug.py").write_text("print(missing)\n\n\nprint(absent)\n")
    (project / "notes.txt").write_text("Hello.\n")
    result = await review(project, ("bug.py", 1, 2), "notes.txt")

    assert result.notes[0].startswith("No agent is ready, so only static analysers ran")
    assert [(f.start_line, f.sources) for f in result.findings] == [(1, ["mypy", "ruff"])]
    assert (result.status, [file.path for file in result.skipped]) == ("partial", ["notes.txt"])


@pytest.mark.parametrize(
    ("content", "lines", "message"),
    [
        (None, (), "There is no file .*Check its name"),
        ("é".encode("latin-1"), (), "not UTF-8"),
        ("x".encode("utf-16-le"), (), "not a text file"),
        (b"x\n", (5, 6), "has 1 line"),
        (b"x\ny\n", (2, 1), "backwards"),
    ],
)
async def test_bad_input_starts_no_agent(project, agents, content, lines, message):
    agents.add("ann")
    if content:
        (project / "x.py").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        await review(project, ("x.py", *lines))
    assert agents.started("ann") == 0


async def test_prose_beside_an_empty_list_is_shown(check):
    result = await check([], ann=f"Only the logic was checked.\n```json\n{CLEAN}\n```")
    assert [words.text for words in result.closing_words] == ["Only the logic was checked."]


async def test_a_link_out_of_the_project_is_not_followed(project, agents, home):
    agents.add("ann")
    (home / "key").write_text("PRIVATE")
    (project / "util.py").symlink_to(home / "key")
    with pytest.raises(UsageError, match="is a link to"):
        await review(project, "ledger.py", "util.py")


async def test_absolute_paths_into_a_throwaway_copy_are_placed(project):
    (project / "caller.py").write_text("mean([])\n")
    claim = "{'path': os.path.abspath('caller.py'), 'quote': 'mean([])', 'message': 'Empty.'}"
    add_editor("ann", f"import json; print(json.dumps({claim}))", read_only=False)
    (finding,) = (await review(project, "ledger.py", panel="ann")).findings
    assert (finding.path, finding.start_line) == ("caller.py", 1)


async def test_a_line_of_a_file_that_does_not_exist_is_not_pinned_to_another(project, agents):
    agents.add("ann", findings({"path": "gone.py", "line": 2, "message": "Odd."}))
    assert [f.start_line for f in (await review(project, "ledger.py")).findings] == [None]


@pytest.mark.parametrize("name", ["a b.py", "e\u0301.py", "-x.py", "a#b%20.py", "[a].py", "😀.py"])
async def test_odd_file_names(repo, project, agents, name):
    agents.add("ann", findings(LEAK | {"path": name}))
    repo.stage({name: LEDGER})
    for paths, scope in (([name], {}), ([], {}), ([], {"diff": repo.git("diff", "--cached")})):
        result = await review(project, *paths, fresh=True, **scope)
        assert [(finding.path, finding.start_line) for finding in result.findings] == [(name, 5)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
async def test_a_folder_whose_name_is_not_utf8_is_refused(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    with pytest.raises(UsageError, match="Rename that folder"):
        await review(folder)
