"""Building `SessionTurn`s from the record shapes that several agents share."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from parley.adapters.sessions.base import RUN_BY_USER, Role, SessionTurn
from parley.core.text import well_formed

GAP = SessionTurn("gap", "a record that cannot be read")
INTERRUPTED = SessionTurn("stop", "The user interrupted it.")

_PATH_ARGUMENTS = ("file_path", "filePath", "absolute_path", "notebook_path", "path")
_MAIN_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", *_PATH_ARGUMENTS, "description")
# Tools through which an agent speaks to the user.
_QUESTION_TOOLS = re.compile(r"(?i)ask_?user(_?question)?|request_user_input(_async)?|question")
_PLAN_TOOLS = re.compile(r"(?i)exit_?plan_?mode")
_MESSAGE_TOOLS = re.compile(r"(?i)task_complete|send_?(user_?message|message_to_user)(_async)?")
# Some agents propose a plan by writing it to a file in a folder of their own.
_PLAN_FILE = re.compile(
    r"(\.gemini/tmp/.+/plans/[^/]+|opencode/plans/[^/]+|/session-state/[^/]+/plan)\.md$"
)
# The text around the user's own words, when they refuse a tool or a plan.
_REFUSAL = re.compile(
    r"(?s)(?:The user (?:doesn't want|rejected)|Plan (?:rejected|not approved)).{0,300}?"
    r"(?:the user said|reason for the rejection|feedback):(.*?)"
    r"(?:\n\n(?:The plan is stored at: |Please update the plan based on ).*)?"
)
_QUOTED_PATCH = re.compile(r'"\*\*\* Begin Patch(?:[^"\\]|\\.)*"')
_EDIT_SIDES = (
    ("-", ("old_string", "oldString", "old_str")),
    ("+", ("new_string", "newString", "new_str", "content", "file_text", "new_source")),
)


def as_list(value: object) -> list[Any]:
    """Return `value` if it is a list, and else an empty one."""
    return value if isinstance(value, list) else []


def text_turns(role: Role, text: str) -> Iterator[SessionTurn]:
    """Yield one turn with this role and text, or none if the text is blank."""
    if text := text.strip():
        yield SessionTurn(role, well_formed(text))


def texts(content: object) -> list[str]:
    """Return the texts in a string or a list of blocks, without the model's thoughts."""
    if isinstance(content, str):
        return [content]
    return [
        block["text"]
        for block in as_list(content)
        if isinstance(block, dict)
        and isinstance(block.get("text"), str)
        and not block.get("thought")
    ]


def attachment_labels(content: object) -> list[str]:
    """Return a placeholder for each picture or document among a prompt's blocks."""
    words = []
    for block in as_list(content):
        match block:
            case {"type": "image" | "input_image" | "local_image"}:
                words.append(attachment_label("image"))
            case {"type": "document" | "input_file" | "input_audio"}:
                words.append(attachment_label("file"))
            case {"inlineData": dict(data)} | {"fileData": dict(data)}:
                words.append(attachment_label(data.get("mimeType")))
    return words


def attachment_label(media_type: object) -> str:
    return "[A picture]" if str(media_type).startswith("image") else "[An attached file]"


def answer_turns(text: str, whole_result: str = "") -> Iterator[SessionTurn]:
    """Yield what the user replied when a tool asked them."""
    for turn in text_turns("user", _answers_in(text)):
        yield turn._replace(is_answer=True, whole_result=well_formed(whole_result or text))


def _answers_in(text: str) -> str:
    """Unwrap answers that come as JSON, each under its question's id or number."""
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"answers": dict(answers)}:
                given = (a.get("answers") if isinstance(a, dict) else a for a in answers.values())
                lines = ("; ".join(map(str, a)) if isinstance(a, list) else str(a) for a in given)
                return "\n".join(lines)
    return text


def result_turns(tool: str, text: str) -> Iterator[SessionTurn]:
    """Yield a tool's result: as the user's answer if the tool asks them, and else as output."""
    if _QUESTION_TOOLS.fullmatch(tool):
        return answer_turns(text)
    return error_turns(text) if _PLAN_TOOLS.fullmatch(tool) else text_turns("output", text)


def error_turns(text: str) -> Iterator[SessionTurn]:
    """Yield a failed call's result: as the user's reason if they refused it, and else as output."""
    refusal = _REFUSAL.fullmatch(text)
    return answer_turns(refusal[1], text) if refusal else text_turns("output", text)


def user_command_turns(command: str) -> Iterator[SessionTurn]:
    """Yield a shell command that the user ran, as a tool call."""
    return text_turns("call", f"{RUN_BY_USER} {command.strip()}")


def with_call_id(call_id: object, turns: Iterable[SessionTurn]) -> Iterator[SessionTurn]:
    return (turn._replace(call_id=str(call_id or "")) for turn in turns)


def with_verified_answers(turns: Iterable[SessionTurn]) -> Iterator[SessionTurn]:
    """Turn an answer back into output unless its call takes one. Any tool can print one."""
    asked = set()
    for turn in turns:
        if turn.takes_answer:
            asked.add(turn.call_id)
        is_forged = turn.is_answer and turn.call_id and turn.call_id not in asked
        yield SessionTurn("output", turn.whole_result) if is_forged else turn


def with_verified_answers_backward(turns: Iterable[SessionTurn]) -> Iterator[SessionTurn]:
    """Verify answers in turns that come last first, holding each until its call has come."""
    held: list[SessionTurn] = []
    awaited = set()
    for turn in turns:
        held.append(turn)
        if turn.is_answer and turn.call_id:
            awaited.add(turn.call_id)
        elif turn.role in ("assistant", "call"):
            awaited.discard(turn.call_id)
        if not awaited:
            yield from reversed(list(with_verified_answers(reversed(held))))
            held.clear()
    yield from reversed(list(with_verified_answers(reversed(held))))


def without_repeated_stops(turns: Iterable[SessionTurn], *, keep: int) -> Iterator[SessionTurn]:
    """Of each run of stops, yield only the one at index `keep`. Agents record a failure twice."""
    for is_stop, run in groupby(turns, lambda turn: turn.role == "stop"):
        if is_stop:
            yield list(run)[keep]
        else:
            yield from run


def prompt_turns(blocks: list[str], injected: str) -> Iterator[SessionTurn]:
    """Yield the user's own words: `blocks` without leading elements whose tags match `injected`."""
    elements = rf"\A(?:\s*<({injected})(?: [^>]*)?>(?:.*?</\1>|.*))+"
    own = (re.sub(elements, "", b, flags=re.DOTALL) if "<" in b else b for b in blocks)
    return text_turns("user", "\n".join(own))


def is_parleys_prompt(first_prompt: str) -> bool:
    """Whether Parley wrote this first prompt. Some agents save even Parley's own runs."""
    preface = r"The project is in .+, and paths are relative to that folder\.\s"
    return re.match(preface, first_prompt) is not None


def call_turn(name: str, arguments: object) -> SessionTurn:
    """Summarise a tool call by its name and main argument.

    A call that shows the user a plan, a question or a message becomes an assistant turn.
    """
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    named = arguments if isinstance(arguments, dict) else {}
    if words := _message_to_user(name, named):
        return SessionTurn("assistant", well_formed(words), takes_answer=True)
    main = next((named[key] for key in _MAIN_ARGUMENTS if named.get(key)), arguments or "")
    detail = well_formed(main if isinstance(main, str) else json.dumps(main, ensure_ascii=False))
    patch = well_formed(_unquoted(str(named.get("patchText") or named.get("input") or detail)))
    files = re.findall(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", patch, re.MULTILINE)
    edit = "\n".join(re.findall(r"^[-+].*", patch, re.MULTILINE)) if files else ""
    if re.search("edit|write|create|replace", name, re.IGNORECASE):
        edit = edit or well_formed("\n".join(_changed_lines(named)))
        files += [well_formed(str(named[key])) for key in _PATH_ARGUMENTS if named.get(key)]
    plan = named.get("todos", named.get("plan"))
    steps = tuple(_unfinished_steps(plan)) if isinstance(plan, list) else None
    return SessionTurn("call", f"{well_formed(name)} {detail}".strip(), tuple(files), steps, edit)


def _unquoted(patch: str) -> str:
    """Return the patch itself, if it is a quoted string in a list of arguments or in a script."""
    if patch.startswith("*** Begin Patch"):
        return patch
    with suppress(ValueError):
        return "\n".join(map(json.loads, _QUOTED_PATCH.findall(patch))) or patch
    return patch


def _first_text(arguments: dict[str, object], *keys: str) -> str:
    return next((text for key in keys if isinstance(text := arguments.get(key), str)), "")


def _message_to_user(name: str, arguments: dict[str, object]) -> str:
    """Return the plan, question or message that a call shows the user, if it is such a call."""
    if _PLAN_TOOLS.fullmatch(name) or _MESSAGE_TOOLS.fullmatch(name):
        return _first_text(arguments, "plan", "summary", "message").strip()
    if _PLAN_FILE.search(_first_text(arguments, *_PATH_ARGUMENTS).replace("\\", "/")):
        return _first_text(arguments, "content", "file_text").strip()
    if not _QUESTION_TOOLS.fullmatch(name):
        return ""
    lines: list[str] = []
    questions = arguments.get("questions")
    for asked in questions if isinstance(questions, list) else [arguments]:
        if isinstance(asked, dict) and (text := _first_text(asked, "question", "title", "message")):
            choices = asked.get("options") or asked.get("choices")
            lines.append(text)
            if isinstance(choices, list):
                lines += map(_choice_bullet, choices)
    return "\n".join(lines)


def _choice_bullet(choice: object) -> str:
    parts = (
        [choice.get("label"), choice.get("description")] if isinstance(choice, dict) else [choice]
    )
    return f"- {': '.join(str(part) for part in parts if part)}"


def _changed_lines(arguments: dict[str, object]) -> Iterator[str]:
    several = arguments.get("edits")
    for edit in several if isinstance(several, list) else [arguments]:
        if not isinstance(edit, dict):
            continue
        for mark, keys in _EDIT_SIDES:
            yield from (mark + line for line in _first_text(edit, *keys).splitlines())


def _unfinished_steps(plan: list[object]) -> Iterator[str]:
    for item in plan:
        match item:
            case {"status": "completed" | "cancelled"}:
                pass
            case {"content": str(step)} | {"step": str(step)} | {"description": str(step)}:
                yield well_formed(step)


def function_parts(parts: object) -> Iterator[SessionTurn]:
    """Yield the calls and results among the parts of a message to or from Google's API."""
    for part in as_list(parts):
        match part:
            case {"functionCall": {"name": str(name)} as function}:
                yield call_turn(name, function.get("args"))
            case {"functionResponse": {"response": {"output": str(text)}} as response}:
                yield from result_turns(str(response.get("name")), text)
            case {"functionResponse": {"response": {"error": str(text)}}}:
                yield from text_turns("output", text)
