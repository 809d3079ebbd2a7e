"""What each store makes of its agent's records."""

import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.adapters.base import Spec
from parley.adapters.cli_description import project_preface
from parley.adapters.sessions import files
from parley.adapters.sessions.base import SessionTurn
from parley.adapters.sessions.registry import STORES
from parley.engine.sessions.catalog import SessionCatalog
from tests.support import sessions
from tests.support.sessions import WRITERS, item, latest, said, titles, tool

SCRIPTS = "Größe ログイン 缓存 ошибок ترميز 🚀"


def check(project, *wanted):
    """The latest session is these turns, from either end."""
    session = latest(project)
    assert [f"{turn.role}: {turn.text}" for turn in session.forward()] == list(wanted)
    assert list(session.backward()) == list(session.forward())[::-1]


@pytest.mark.parametrize("agent", STORES)
@pytest.mark.parametrize("saved", ["plain", "bom", "crlf"])
def test_a_conversation_comes_through_in_any_script(agent, saved, project):
    file = WRITERS[agent](project, f"{SCRIPTS}\nand more", "One\n\nTwo", "Why?", "So.")
    if agent != "opencode" and saved != "plain":
        data = file.read_bytes()
        file.write_bytes(b"\xef\xbb\xbf" + data if saved == "bom" else data.replace(b"\n", b"\r\n"))
    assert titles(project, agent) == [f"{SCRIPTS} and more"]
    check(
        project,
        f"user: {SCRIPTS}\nand more",
        "assistant: One\n\nTwo",
        "user: Why?",
        "assistant: So.",
    )


@pytest.mark.parametrize(
    ("agent", "variable", "config"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "moved"),
        ("codex", "CODEX_HOME", "moved"),
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini"),
        ("opencode", "XDG_DATA_HOME", "moved"),
        ("qwen", "QWEN_HOME", "moved"),
        ("copilot", "COPILOT_HOME", "moved"),
    ],
)
def test_a_variable_moves_the_store(agent, variable, config, project, home, monkeypatch):
    WRITERS[agent](project, "usual")
    WRITERS[agent](project, "moved", config=config)
    assert titles(project) == ["usual"]
    monkeypatch.setenv(variable, str(home / "moved"))
    assert titles(project) == ["moved"]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "qwen", "copilot"])
def test_a_draft_reads_back(agent, project):
    store = SessionCatalog(project).locations[agent].store
    draft = store.draft(
        str(project), [SessionTurn("user", SCRIPTS), SessionTurn("assistant", "Yes.")]
    )
    for path, text in draft.files.items():
        sessions.write(path, text.encode())
    assert latest(project).info.id == draft.id
    check(project, f"user: {SCRIPTS}", "assistant: Yes.")


def test_side_sessions_and_our_own_are_not_listed(project):
    sessions.claude(project, "mine")
    sessions.claude(project, said("user", "a sub-agent's task", isSidechain=True))
    sessions.claude(project, said("user", "<command-name>/clear</command-name>"))
    sessions.codex(project, "a sub-agent's task", source={"subagent": "review"})
    sessions.opencode(project, "a sub-agent's task", parent="ses_1")
    sessions.gemini(Path.home() / ".gemini/parley/parley-default", "a panel's prompt")
    for writer in (sessions.copilot, sessions.opencode, sessions.qwen):
        writer(project, f"{project_preface(Spec(project))}a panel's prompt")
    assert titles(project, everywhere=True) == ["mine"]
    assert SessionCatalog(project).list().skipped == []


def test_claude_keeps_the_users_words_and_the_tools(project):
    command = "<command-message>x</command-message>\n<command-name>/fix</command-name>"
    sessions.claude(
        project,
        said("user", "<local-command-caveat>x</local-command-caveat>", isMeta=True),
        said("user", f"{command}\n<command-args>the login</command-args>"),
        {"type": "attachment", "attachment": {"type": "date"}},
        said("assistant", [{"type": "thinking", "thinking": "hm"}]),
        *tool("pytest", [{"type": "text", "text": "1 failed"}]),
        said("user", "The story so far.", isCompactSummary=True, parentUuid=None),
        said("user", "<system-reminder>x</system-reminder>\n<div>is wrong</div>"),
        said("assistant", "API Error", isApiErrorMessage=True),
    )
    check(
        project,
        *("user: /fix the login", "call: Bash pytest", "output: 1 failed"),
        *("summary: The story so far.", "user: <div>is wrong</div>", "stop: API Error"),
    )


def test_claude_names_a_session_as_the_user_last_did(project):
    file = sessions.claude(project, "first prompt", "ok", {"type": "summary", "summary": "model's"})
    assert titles(project) == ["first prompt"]
    sessions.write(file, {"customTitle": "old"}, {"customTitle": "new"}, {"gitBranch": "topic"})
    assert (latest(project).info.title, latest(project).info.branch) == ("new", "topic")


@pytest.mark.parametrize(("parent", "between"), [("1", []), ("lost", ["user: c", "assistant: d"])])
def test_claude_leaves_out_what_was_taken_back(parent, between, project):
    sessions.claude(project, "a", "b", "c", "d", said("user", "e", parentUuid=parent))
    check(project, "user: a", "assistant: b", *between, "user: e")


def test_claude_keeps_tools_that_ran_at_once(project):
    (first, one), (second, two) = tool("a", "1"), tool("b", "2")
    sessions.claude(
        project, "go", first, second, one | {"parentUuid": "1"}, two | {"parentUuid": "2"}
    )
    check(project, "user: go", "call: Bash a", "call: Bash b", "output: 1", "output: 2")


def test_codex_keeps_the_users_words_and_leaves_out_what_was_taken_back(project):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** End Patch"
    sessions.codex(
        project,
        "# Context from my IDE setup:\n\n## My request for Codex:\nfix it",
        {"type": "event_msg", "payload": {"type": "user_message", "message": "fix it"}},
        {"type": "response_item", "payload": {"name": "apply_patch", "input": patch}},
        {"type": "response_item", "payload": {"call_id": "1", "output": "Done"}},
        *("fixed", "oops", "sorry"),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        item("user", "<turn_aborted>x</turn_aborted>"),
    )
    check(project, "user: fix it", f"call: apply_patch {patch}", "output: Done", "assistant: fixed")
    assert [turn.files for turn in latest(project).forward() if turn.files] == [("a.py",)]


def test_gemini_replays_its_log(project):
    result = [{"functionResponse": {"response": {"output": "text"}}}]
    calls = [{"name": "read_file", "args": {"file_path": "a.py"}, "result": result}]
    sessions.gemini(
        project,
        *("a", "b"),
        {"id": "1", "type": "gemini", "content": "b", "toolCalls": calls},
        *("gone", "gone too"),
        {"$rewindTo": "3"},
        *("c", "removed"),
        {"$patch": {"removeIds": ["7"]}},
    )
    check(project, "user: a", "assistant: b", "call: read_file a.py", "output: text", "user: c")


def test_aider_tells_sessions_and_speakers_apart(project):
    sessions.aider(project, "earlier", "ok")
    file = sessions.aider(project, "/add a.py", "", "later", "#### A heading\n> A quote")
    sessions.write(file, b"> Applied edit to a.py  \n")
    assert titles(project) == ["later", "earlier"]
    check(
        project,
        *("call: /add a.py", "user: later"),
        *("assistant: #### A heading\n> A quote", "call: edit a.py"),
    )


def test_aider_reads_a_file_whose_line_ends_were_trimmed(project):
    file = sessions.aider(project, "a", "b")
    file.write_bytes(file.read_bytes().replace(b"  \n", b"\n"))
    check(project, "user: a", "assistant: b")


def test_aider_reports_a_file_that_is_not_its_own(project):
    sessions.write(project / ".aider.chat.history.md", b"\xff notes\n")
    (problem,) = SessionCatalog(project).list().skipped
    assert problem.endswith("no session starts in .aider.chat.history.md")


def test_aider_follows_no_link_out_of_the_project(project, tmp_path):
    (project / ".aider.chat.history.md").symlink_to(sessions.aider(tmp_path, "private"))
    assert titles(project) == []


def test_aider_passes_over_a_history_that_came_with_the_repository(project, repo):
    file = sessions.aider(project, "whose?")
    assert titles(project) == ["whose?"]
    repo.commit({file.name: file.read_text()}, "Add a history")
    with (project / ".git/config").open("a") as config:
        config.write("[core]\nfsmonitor = touch ran; false\n")
    listing = SessionCatalog(project).list()
    assert listing.sessions == []
    assert listing.skipped == [f"{file}: git tracks it, so it may be someone else's"]
    assert not (project / "ran").exists()


KEYS = "type message content payload role data name text parts id uuid parentUuid output toolCalls"
WORDS = "user assistant gemini response_item tool_use tool_result user.message x \ud800"
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | st.sampled_from(WORDS.split()),
    lambda v: st.lists(v, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), v),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES))
def test_no_record_of_any_shape_is_an_error(record):
    for agent in ("claude", "codex", "gemini", "qwen", "copilot"):
        store = STORES[agent]({})
        store.facts(record)
        assert all(turn.text.encode() for turn in store.turns(record))


@given(st.text("ab\n", max_size=60), st.integers(1, 9))
def test_lines_are_the_same_from_either_end(text, block):
    data, start, wanted = text.encode(), 0, []
    for line in data.splitlines(keepends=True):
        wanted.append((start, line if len(line) <= 6 else None))
        start += len(line)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "MAX_LINE_BYTES", 6)
        patch.setattr(files, "_BLOCK_BYTES", block)
        assert list(files.lines_forward(io.BytesIO(data))) == wanted
        assert list(files.lines_backward(io.BytesIO(data))) == wanted[::-1]
