"""What is kept of a session when there is not room for all of it."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from parley.adapters.sessions.base import SessionTurn
from parley.engine.sessions.brief import BRIEF_CHARACTERS, hand_off_brief
from parley.engine.sessions.fit_to_budget import fit
from tests.support import sessions
from tests.support.sessions import KEY, latest, said, tool


def fitted(project, budget, *turns):
    sessions.claude(project, *turns)
    result = fit(latest(project), budget)
    assert len(result.text) <= budget
    return result


def test_a_short_session_is_whole(project):
    result = fitted(project, 500, "Fix it.", *tool("pytest", "1 failed"), "Fixed.")
    assert result.whole
    assert result.text == (
        "User: Fix it.\n\n[Tool] Bash pytest\n\n```\n1 failed\n```\n\nAssistant: Fixed."
    )


def test_output_is_shortened_before_any_word_is_lost(project):
    log = f"START {'x ' * 5_000} END"
    result = fitted(project, 1_000, "goal", *tool("a", log), "middle", *tool("b", log), "last")
    assert result.whole
    assert all(word in result.text for word in ("goal", "middle", "last", "Bash a"))
    assert result.text.count("START") == result.text.count("END") == 1
    assert "[Left out: its output]" in result.text
    assert "characters]" in result.text


def test_the_goal_and_the_latest_turns_are_kept(project):
    result = fitted(project, 400, *(f"turn {number}." for number in range(200)))
    assert not result.whole
    assert result.text.startswith("User: turn 0.\n\n[Left out: earlier turns]\n\n")
    assert result.text.endswith("User: turn 198.\n\nAssistant: turn 199.")


def test_a_long_reply_or_run_of_tools_leaves_room_for_its_prompt(project):
    calls = [record for number in range(500) for record in tool(f"step{number}", "ok")]
    text = fitted(project, 3_000, "goal", "ok", "the request", *calls, "y " * 9_000).text
    assert "User: the request\n\n[Left out: 497 tool calls]\n\n[Tool] Bash step497" in text


def test_secrets_are_masked_before_they_are_cut_and_counted(project):
    result = fitted(project, 900, f"Use {KEY}.", *tool(f"curl {'x' * 138} {KEY}", f"{KEY} " * 900))
    assert "sk-" not in result.text
    assert result.secrets == result.text.count("[secret]") > 2


ROLES = st.sampled_from(["user", "assistant", "call", "output", "summary"])
TEXTS = st.builds(str.__mul__, st.sampled_from(["a ", "`", "é\n"]), st.integers(1, 3_000))


@given(TEXTS, st.lists(st.builds(SessionTurn, ROLES, TEXTS), max_size=20), st.integers(200, 9_000))
def test_the_budget_always_holds_and_the_goal_is_always_there(goal, rest, budget):
    turns = [SessionTurn("user", f"GOAL {goal}"), *rest]
    result = fit(
        SimpleNamespace(first_prompt=lambda: turns[0], backward=lambda: turns[::-1]), budget
    )
    assert len(result.text) <= budget
    assert result.text.count("GOAL") == 1


def test_a_brief_says_where_things_stand(project):
    todos = [{"content": "Port it", "status": "completed"}, {"content": "Test it"}]
    sessions.claude(
        project,
        f"Speed up the export. The key is {KEY}",
        "I looked. We decided to stream rows. It is simple.",
        *tool(str(project / "export.py"), "ok", "Edit", "file_path"),
        *tool(str(project / "only_read.py"), "ok", "Read", "file_path"),
        *tool(todos, "ok", "TodoWrite", "todos"),
        *["filler " * 500] * 200,
        said("assistant", "Rows stream now. The docs remain to be written."),
    )
    brief = hand_off_brief(latest(project))
    assert "# Goal\n\n```\nSpeed up the export. The key is [secret]\n```" in brief
    assert "# Decisions\n\n- We decided to stream rows.\n\n" in brief
    assert "# Files touched\n\n- export.py\n\n" in brief
    assert "# Next steps\n\n- Test it\n- The docs remain to be written.\n\n" in brief
    assert "Assistant: Rows stream now." in brief
    assert len(brief) < BRIEF_CHARACTERS + 100
