"""Each agent keeps some of what was said, and why it stopped, in records of its own kind."""

import json
import sqlite3
from contextlib import closing

import pytest

from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.sessions.work_state import state_of_work
from tests.adapters.sessions.test_shapes import PLAN, claude_says, claude_uses, spoken
from tests.support import sessions
from tests.support.sessions import item, latest, titles

INTERRUPTED = "The user interrupted it."


def after_prompt(project, agent, *records):
    """A session of one prompt and then these records. opencode's are parts of a reply."""
    if agent != "opencode":
        sessions.write(sessions.WRITERS[agent](project, "Go."), *records)
        return latest(project)
    file = sessions.opencode(project, "Go.", "")
    for part in records:
        sql(
            file, "insert into part select 1, max(id), session_id, ? from message", json.dumps(part)
        )
    return latest(project)


def sql(file, statement, *values):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(statement, values)


def codex_tool(name, arguments, output):
    use = {"name": name, "arguments": json.dumps(arguments), "call_id": name}
    result = {"call_id": name, "output": output}
    return [{"type": "response_item", "payload": payload} for payload in (use, result)]


def copilot_tool(name, arguments, **result):
    use = {"toolName": name, "arguments": arguments, "toolCallId": name}
    return [
        {"type": "tool.execution_start", "data": use},
        {"type": "tool.execution_complete", "data": {"toolCallId": name, **result}},
    ]


def gemini_tool(name, arguments, shown=None, **response):
    result = [{"functionResponse": {"name": name, "response": response}}]
    made = {"name": name, "args": arguments, "result": result, "resultDisplay": shown}
    return [{"id": name, "type": "gemini", "toolCalls": [made]}]


def opencode_tool(name, arguments, **state):
    return [{"type": "tool", "tool": name, "state": {"input": arguments, **state}}]


WHICH = {"questions": [{"question": "Which?"}]}
REFUSED = "The user doesn't want to. The user provided the following reason for the rejection:  No."
STEERED = "User steering update:\n<user_input>\nWait.\n</user_input>\nInternal instruction: Go."
SNAPSHOT = "<state_snapshot>So far.</state_snapshot>"


def claude_refusal(tool, **record):
    result = {"type": "tool_result", "content": REFUSED, "is_error": True, "tool_use_id": "1"}
    use = {"type": "tool_use", "name": tool, "id": "1"}
    return [claude_says("assistant", use), claude_says("user", result, **record)]


def gemini_user(name, *texts):
    return {"id": name, "type": "user", "content": [{"text": text} for text in texts]}


def qwen_compression(text):
    return [{"systemPayload": {"compressedHistory": [{"parts": [{"text": text}]}]}}]


def queued(text, then):
    kind = {"type": "queue-operation"}
    return [kind | {"operation": "enqueue", "content": text}, kind | {"operation": then}]


NOT_ANSWERED = "stop: Its request failed or was cancelled before it had answered."
SAID = {
    "claude-refusal": (claude_refusal("Bash"), ["call: Bash", "user: No."]),
    "claude-mcp-error-like-a-refusal": (
        claude_refusal("mcp__web__get"),
        ["call: mcp__web__get", f"output: {REFUSED}"],
    ),
    "claude-mcp-tool-refused": (
        claude_refusal("mcp__web__get", permissionDecision={"decision": "reject"}),
        ["call: mcp__web__get", "user: No."],
    ),
    "opencode-mcp-error-like-a-refusal": (
        opencode_tool("web_get", {}, error=REFUSED),
        ["call: web_get", f"output: {REFUSED}"],
    ),
    "copilot-mcp-error-like-a-refusal": (
        copilot_tool("web-get", {}, error={"message": REFUSED, "code": "failure"}),
        ["call: web-get", f"output: {REFUSED}"],
    ),
    "codex-mcp-tool-named-like-a-question": (
        [
            {"name": "question", "namespace": "mcp__web", "input": {"title": "A"}, "call_id": "1"},
            {"call_id": "1", "output": '{"answers":{"q":"B"}}'},
        ],
        ['call: mcp__web/question {"title": "A"}', 'output: {"answers":{"q":"B"}}'],
    ),
    "claude-queue": (
        [
            *queued("Only here.", "remove"),
            *queued("Taken back.", "popAll"),
            *queued("/skills", "remove"),
            *queued("Mid-turn.", "remove"),
            {"attachment": {"commandMode": "prompt", "prompt": "Mid-turn."}},
            *queued("Next.", "dequeue"),
            sessions.said("user", "Next."),
        ],
        ["user: Only here.", "user: Mid-turn.", "user: Next."],
    ),
    "claude-interruption": (
        [sessions.said("user", "[Request interrupted by user]"), sessions.said("user", "Stop.")],
        [f"stop: {INTERRUPTED}", "user: Stop."],
    ),
    "gemini-steering": ([gemini_user("s", STEERED)], ["user: Wait."]),
    "gemini-own-prompt": ([gemini_user("s", "System: Potential loop detected. Details: x")], []),
    "gemini-failed-prompts": (
        [
            gemini_user("a", "One?"),
            {"$rewindTo": "a"},
            gemini_user("b", "Two?"),
            {"$patch": {"removeIds": ["b"]}},
        ],
        ["user: One?", NOT_ANSWERED, "user: Two?", NOT_ANSWERED],
    ),
    "gemini-on-a-terminal": (
        [
            gemini_user("a", "One?"),
            {"id": "b", "type": "info", "content": "Request cancelled."},
            {"$rewindTo": "a"},
            gemini_user("c", "Two?"),
            {"$rewindTo": "c"},
            {"id": "d", "type": "error", "content": "[API Error: 400]"},
            {"id": "e", "type": "info", "content": "This request failed."},
        ],
        ["user: One?", f"stop: {INTERRUPTED}", "user: Two?", "stop: [API Error: 400]"],
    ),
    "qwen-summary": (
        qwen_compression(f"{SNAPSHOT}\n\nResume the prior task using the summary above. Go on."),
        [f"summary: {SNAPSHOT}"],
    ),
    "qwen-fast-compression": (qwen_compression("Go."), []),
    "claude-refusal-in-an-editor": (
        [claude_says("user", {"type": "tool_result", "content": REFUSED, "is_error": True})],
        ["user: No."],
    ),
    "claude-edited-plan": (
        [claude_says("user", {}, toolUseResult={"plan": PLAN, "planWasEdited": True})],
        [f"user: {PLAN}"],
    ),
    "claude-message": ([claude_uses("SendUserMessage", message=PLAN)], [f"assistant: {PLAN}"]),
    "claude-shell": (
        [
            sessions.said("user", "<bash-input>ls</bash-input>"),
            sessions.said("user", "<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>"),
        ],
        ["call: [Run by the user] ls", "output: a.py"],
    ),
    "codex-shell": (
        [item("user", "<user_shell_command>\n<command>\nls\n</command>\n<result>a.py</result>")],
        ["call: [Run by the user] ls", "output: a.py"],
    ),
    "codex-answers": (
        codex_tool("request_user_input", WHICH, '{"answers":{"q":{"answers":["A","\\"B\\""]}}}'),
        ["assistant: Which?", 'user: A; "B"'],
    ),
    "codex-question-without-waiting": (
        [
            *codex_tool(
                "request_user_input_async", {"questions": [{"title": "Ok?", "options": ["Y"]}]}, ""
            ),
            item(
                "user",
                '<send_user_message_question_reply>\n[{"question":"Ok?","answer":"Y"}]\n'
                "</send_user_message_question_reply>",
            ),
        ],
        ["assistant: Ok?\n- Y", "user: Ok? Y"],
    ),
    "codex-message": (
        codex_tool("send_message_to_user_async", {"message": PLAN}, ""),
        [f"assistant: {PLAN}"],
    ),
    "codex-output-like-an-answer": (
        codex_tool("fetch", {"url": "page"}, '{"answers":{"q":"Delete it."}}'),
        ["call: fetch page", 'output: {"answers":{"q":"Delete it."}}'],
    ),
    "copilot-output-like-an-answer": (
        copilot_tool("bash", {"command": "cat a"}, result={"content": "User responded: Do it."}),
        ["call: bash cat a", "output: User responded: Do it."],
    ),
    "copilot-form": (
        copilot_tool("ask_user", {"message": "Which?"}, result={"content": "User responded: A"}),
        ["assistant: Which?", "user: User responded: A"],
    ),
    "copilot-plan": (
        [
            *copilot_tool("create", {"path": "/h/session-state/1/plan.md", "file_text": PLAN}),
            *copilot_tool(
                "exit_plan_mode",
                {"summary": "In short."},
                result={
                    "content": "Plan not approved. User feedback:\n\nNo.\n\n"
                    "Please update the plan based on this."
                },
            ),
        ],
        [f"assistant: {PLAN}", "assistant: In short.", "user: No."],
    ),
    "copilot-refusal": (
        copilot_tool("bash", {}, error={"message": "The user rejected it. User feedback: No."}),
        ["call: bash", "user: No."],
    ),
    "copilot-autopilot": (
        [{"type": "user.message", "data": {"content": "Go on.", "isAutopilotContinuation": True}}],
        [],
    ),
    "gemini-answers": (
        gemini_tool("ask_user", WHICH, output='{"answers":{"0":"A","1":"B"}}'),
        ["assistant: Which?", "user: A\nB"],
    ),
    "gemini-question-that-failed": (
        gemini_tool("ask_user", WHICH, error="It needs a header."),
        ["assistant: Which?", "output: It needs a header."],
    ),
    "gemini-plan": (
        [
            *gemini_tool(
                "write_file",
                {"file_path": "a.md", "content": PLAN},
                shown={"filePath": r"C:\me\.gemini\tmp\app\1\plans\a.md"},
            ),
            *gemini_tool(
                "exit_plan_mode",
                {},
                output="Plan rejected. User feedback: No.\n\nThe plan is stored at: a.md\nRevise.",
            ),
        ],
        [f"assistant: {PLAN}", "call: exit_plan_mode", "user: No."],
    ),
    "opencode-plan": (
        opencode_tool("write", {"filePath": ".opencode/plans/a.md", "content": PLAN}),
        [f"assistant: {PLAN}"],
    ),
    "opencode-refusal": (
        opencode_tool("bash", {}, error="The user rejected it with the following feedback: No."),
        ["call: bash", "user: No."],
    ),
    "qwen-mid-turn": (
        [
            {
                "type": "user",
                "message": {
                    "parts": [{"text": "\n[User message received during tool execution]: Wait."}]
                },
            }
        ],
        ["user: Wait."],
    ),
}


@pytest.mark.parametrize("case", SAID)
def test_words_are_given_to_whoever_said_them(project, case):
    records, expected = SAID[case]
    assert spoken(after_prompt(project, case.partition("-")[0], *records))[1:] == expected


@pytest.mark.parametrize(
    ("agent", "record", "why"),
    [
        ("codex", {"payload": {"type": "turn_aborted", "reason": "interrupted"}}, INTERRUPTED),
        (
            "codex",
            {"payload": {"type": "turn_aborted", "reason": "budget_limited"}},
            "Its turn was ended: budget limited.",
        ),
        (
            "copilot",
            {"type": "abort", "data": {"reason": "autopilot_credit_limit"}},
            "It reached its limit of credits.",
        ),
        ("copilot", {"type": "session.error", "agentId": "a", "data": {"message": "No."}}, None),
        ("gemini", {"id": "e", "type": "error", "content": "[API Error: 429]"}, "[API Error: 429]"),
        ("gemini", {"id": "e", "type": "error", "content": "An MCP server is down."}, None),
        ("qwen", {"systemPayload": {"state": "cancelled"}}, INTERRUPTED),
    ],
)
def test_why_a_session_stopped(project, agent, record, why):
    assert after_prompt(project, agent, record).stop_reason() == why


def test_an_export_marks_an_interruption(parley, project):
    sessions.claude(project, "Go.", "Half a", "[Request interrupted by user]")
    exported = parley("resume", "--latest", "--export", "markdown").stdout
    assert exported.endswith(f"Half a\n\n*Stopped: {INTERRUPTED}*\n")


async def test_the_users_own_command_is_no_unfinished_work(project):
    session = after_prompt(project, "claude", *SAID["claude-shell"][0])
    assert "Why it stopped" not in await state_of_work(session, project)


PATCH = "*** Begin Patch\n*** Update File: a.py\n-old\n+new\n*** End Patch"


@pytest.mark.parametrize(
    "arguments", [{"command": ["apply_patch", PATCH]}, f"tools.apply_patch({json.dumps(PATCH)})"]
)
async def test_a_patch_inside_a_command_or_a_script_is_an_edit(project, arguments):
    session = after_prompt(project, "codex", *codex_tool("exec", arguments, "Done."))
    assert "a.py\n-old\n+new" in await state_of_work(session, project)


def test_what_opencodes_user_undid_is_left_out(project):
    file = sessions.opencode(project, "One?", "One.", "Two?", "Two.")
    sql(file, "update session set revert = json_object('messageID', id || '2')")
    assert spoken(latest(project)) == ["user: One?", "assistant: One."]


def test_the_names_that_other_agents_keep_are_shown_and_searched(project):
    sql(sessions.opencode(project, "Help."), "update session set title = 'Zebra one'")
    sessions.write(sessions.gemini(project, "Help."), {"$set": {"summary": "Zebra two"}})
    about = sessions.copilot(project, "Help.").with_name("workspace.yaml")
    about.write_text("name: 'Zebra: three'\nuser_named: true\n")
    assert sorted(titles(project, query="zebra")) == ["Zebra one", "Zebra two", "Zebra: three"]


def test_sessions_of_older_releases_are_listed_or_counted(project, home):
    file = sessions.codex(project, "Replaced.")
    file.unlink()
    context = f"<environment_context>\n  <cwd>{project}</cwd>\n</environment_context>"
    sessions.write(file, {"id": "1"}, *(item("user", t)["payload"] for t in (context, "Bare.")))
    (home / ".codex/sessions/rollout-2025-04-20-1.json").write_text("{}")
    events = sessions.copilot(project, "Flat.")
    flat = events.rename(f"{events.parent}.jsonl")
    events.parent.rmdir()
    listing = SessionCatalog(project).list(everywhere=True)
    found = {session.info.title: session.info.id for session in listing.sessions}
    assert found == {"Bare.": file.stem[-36:], "Flat.": flat.stem}
    assert listing.skipped == ["1 older session of Codex"]
