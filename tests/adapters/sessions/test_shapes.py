"""A session is what its agent would resume, and all that the two sides said is conversation."""

import hashlib
import json
import shutil
import sys
import uuid
from pathlib import Path

import pytest

from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.sessions.fit_to_budget import fit
from parley.engine.sessions.work_state import state_of_work
from tests.support import sessions
from tests.support.sessions import item, latest, titles

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PLAN = "\n".join(f"{number}. Do the step that has this number." for number in range(1, 21))


def spoken(session):
    turns = list(session.forward())
    assert list(session.backward()) == turns[::-1]
    return [f"{turn.role}: {turn.text}" for turn in turns]


def by_file(project, file):
    return next(s for s in SessionCatalog(project).list().sessions if s.found.key == str(file))


def fork(project, parent, *turns):
    base = {"thread_id": parent.stem[-36:], "end_byte_offset": parent.stat().st_size}
    return sessions.codex(project, *turns, history_base=base)


def compressed(file):
    packed = file.with_name(f"{file.name}.zst")
    packed.write_bytes(zstd.compress(file.read_bytes()))
    file.unlink()
    return packed


def claude_says(role, block, **record):
    return {"type": role, "message": {"role": role, "content": [block]}, **record}


def claude_uses(name, **arguments):
    return claude_says("assistant", {"type": "tool_use", "name": name, "input": arguments})


@pytest.mark.parametrize("parent_is", ["plain", "compressed", "archived", "gone"])
def test_a_fork_has_its_parents_turns_up_to_the_fork(project, home, parent_is):
    parent = sessions.codex(project, "One?", "One.")
    child, idle = fork(project, parent, "Two?", "Two."), fork(project, parent)
    grandchild = fork(project, child, "Three?")
    with parent.open("a") as file:
        file.write(json.dumps(item("user", "After the fork.")) + "\n")
    if parent_is == "compressed":
        compressed(parent)
    elif parent_is == "archived":
        (home / ".codex/archived_sessions").mkdir()
        shutil.move(parent, home / ".codex/archived_sessions")
        assert SessionCatalog(project).list().skipped == ["1 archived session of Codex"]
    elif parent_is == "gone":
        parent.unlink()
    first = (
        ["gap: a record that cannot be read"]
        if parent_is == "gone"
        else ["user: One?", "assistant: One."]
    )
    assert spoken(by_file(project, idle)) == first
    session = by_file(project, grandchild)
    assert spoken(session) == [*first, "user: Two?", "assistant: Two.", "user: Three?"]
    assert session.info.id == grandchild.stem[-36:]


def test_a_compressed_session_is_listed_and_a_damaged_one_is_named(project):
    file = compressed(sessions.codex(project, "Old work.", "Done."))
    assert titles(project, query="done") == ["Old work."]
    file.write_bytes(b"not zstd")
    assert SessionCatalog(project).list().skipped == [f"{file}: it cannot be decompressed"]


def test_a_name_is_shown_and_searched_as_soon_as_it_is_given(project, home):
    thread = sessions.codex(project, "First prompt.").stem[-36:]
    assert titles(project, query="first") == ["First prompt."]
    for name in ("Zebras", "Yaks"):
        with (home / ".codex/session_index.jsonl").open("a") as file:
            file.write(json.dumps({"id": thread, "thread_name": name}) + "\n")
        assert titles(project, query=name) == titles(project, query="first") == [name]


@pytest.mark.parametrize("length", [1, 100_000])
def test_claudes_own_title_is_used_unless_the_user_gave_one(project, length):
    topic = {"type": "ai-title", "aiTitle": "Limiter design"}
    file = sessions.claude(project, "Help.", topic, "x" * length, "More.")
    assert titles(project, query="limiter") == ["Limiter design"]
    with file.open("a") as log:
        log.write(json.dumps({"type": "custom-title", "customTitle": "Mine"}) + "\n")
    assert titles(project) == ["Mine"]


@pytest.mark.parametrize("has_marker", [True, False])
def test_geminis_older_json_is_read_until_it_is_rewritten(project, home, has_marker):
    folder = home / ".gemini/tmp" / hashlib.sha256(str(project).encode()).hexdigest()
    (folder / "chats").mkdir(parents=True)
    if has_marker:
        (folder / ".project_root").write_text(str(project))
    messages = [
        {"id": "1", "type": "user", "content": "Old?"},
        {"id": "2", "type": "gemini", "content": "Old."},
    ]
    about = {"sessionId": str(uuid.uuid4())}
    old = folder / "chats/session-2025-01-01T00-00-abcd1234.json"
    old.write_text(json.dumps(about | {"messages": messages}, indent=2))
    assert spoken(latest(project)) == ["user: Old?", "assistant: Old."]
    sessions.write(Path(f"{old}l"), about, *messages)
    assert titles(project) == ["Old?"]


def test_plans_questions_and_answers_are_conversation(project):
    question = {
        "question": "Which store?",
        "options": [{"label": "SQLite", "description": "Small"}],
    }
    refusal = "The user doesn't want this. To tell you how to proceed, the user said:\nSkip step 3."
    sessions.claude(
        project,
        "Plan it.",
        claude_uses("AskUserQuestion", questions=[question]),
        claude_says(
            "user", {"type": "tool_result", "content": "SQLite"}, toolUseResult={"answers": {}}
        ),
        claude_uses("ExitPlanMode", plan=PLAN),
        claude_says("user", {"type": "tool_result", "content": refusal, "is_error": True}),
    )
    assert spoken(session := latest(project))[1:] == [
        "assistant: Which store?\n- SQLite: Small",
        "user: SQLite",
        f"assistant: {PLAN}",
        "user: Skip step 3.",
    ]
    assert PLAN in fit(session, 300_000).text


@pytest.mark.parametrize(
    ("agent", "record"),
    [
        ("claude", claude_says("user", {"type": "image", "source": {"data": "AAAA"}})),
        (
            "codex",
            {
                "type": "response_item",
                "payload": {"role": "user", "content": [{"type": "input_image"}]},
            },
        ),
        (
            "gemini",
            {"id": "p", "type": "user", "content": [{"inlineData": {"mimeType": "image/png"}}]},
        ),
    ],
)
def test_a_prompt_that_is_only_a_picture_stays(project, agent, record):
    sessions.WRITERS[agent](project, record)
    assert spoken(latest(project)) == ["user: [A picture]"]


async def test_a_hand_off_has_the_edits_the_uncommitted_files_and_the_ending(repo, project):
    repo.write({"ledger.py": "changed\n", "new.py": "new\n"})
    limit = {"type": "text", "text": "You've hit your limit."}
    sessions.claude(
        project,
        "Fix it.",
        claude_uses(
            "Edit", file_path=str(project / "ledger.py"), old_string="a / b", new_string="a // b"
        ),
        claude_uses("Write", file_path=".env", content="LOCAL=hunter2"),
        claude_says("assistant", limit, isApiErrorMessage=True),
    )
    state = await state_of_work(latest(project), project)
    for part in ("ledger.py\n-a / b\n+a // b\n.env\n", " M ledger.py\n?? new.py", "hit your limit"):
        assert part in state
    assert "hunter2" not in state


@pytest.mark.parametrize("words", [[], ["--into", "codex"]])
def test_a_folder_that_is_gone_is_named(parley, tmp_path, project, impostors, words):
    (old := tmp_path / "old").mkdir()
    session = sessions.claude(old, "Go on.", "Yes.").stem
    old.rmdir()
    said = parley("resume", session, *words, "--print").stderr
    assert f"{old} is gone, so the agent starts in {project}" in said
