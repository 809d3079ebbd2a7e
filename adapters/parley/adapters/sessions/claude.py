"""Claude Code: `projects/SLUG/ID.jsonl`, a tree of records among much bookkeeping."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, ClassVar

from parley.adapters.homes import home_of
from parley.adapters.sessions import jsonl
from parley.adapters.sessions.base import ScanScope, SessionDraft, SessionTurn
from parley.adapters.sessions.files import lines_forward
from parley.adapters.sessions.jsonl import Facts, JsonlStore, PlacedRecord, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    answer_turns,
    as_list,
    attachment_labels,
    call_turn,
    error_turns,
    prompt_turns,
    text_turns,
    texts,
    user_command_turns,
    with_call_id,
)

_INJECTED = (
    r"system-reminder|local-command-\w+|command-\w+|bash-(?:input|stdout|stderr)|ide_\w+"
    r"|task-notification|user-prompt-submit-hook|user-memory-input|teammate-message"
)
_INTERRUPTION = "[Request interrupted by"
_SHELL_COMMAND = r"(?s)<bash-input>(.*)</bash-input>"
_SHELL_OUTPUT = r"(?s)<bash-stdout>(.*)</bash-stdout>\s*<bash-stderr>(.*)</bash-stderr>"
# The message comes first for a command that prompts the model, and second for one such as /clear.
_COMMAND = (
    r"(?s)<command-message>.*?<command-name>([^<]*)</command-name>"
    r"(?:\s*<command-args>(.*)</command-args>)?"
)


class ClaudeStore(JsonlStore):
    """Reads and drafts Claude Code's sessions."""

    late_facts: ClassVar = {
        "title": b'"customTitle"',
        "topic": b'"aiTitle"',
        "branch": b'"gitBranch"',
    }

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("claude", env).sessions)

    def files(self, scope: ScanScope) -> list[str]:
        return jsonl.jsonl_files(jsonl.project_folders(self.home, scope))

    def facts(self, record: Record) -> Facts:
        return {
            "folder": record.get("cwd"),
            "branch": record.get("gitBranch") != "HEAD" and record.get("gitBranch"),
            "title": record.get("customTitle"),
            "topic": record.get("aiTitle"),
            "hidden": record.get("isSidechain") and record.get("parentUuid") is None,
        }

    def message_count(self, key: str) -> int:
        """Count messages with a pattern, since parsing takes several times as long.

        A progress record can wrap a message, and is not counted.
        """
        kind = re.compile(rb'"type": ?"(?:(user|assistant)|progress)"')
        with open(key, "rb", buffering=1 << 18) as file:
            found = (kind.search(line or b"") for _, line in lines_forward(file))
            return sum(1 for match in found if match and match[1])

    def current_records(self, file: BinaryIO) -> Iterator[PlacedRecord]:
        """Keep a queued prompt only if no later record holds it and the user did not take it back.

        Some versions save what is typed during a turn nowhere but in the queue.
        """
        next_operation = None
        later_prompts: set[int] = set()
        for start, record in jsonl.current_branch(self, file):
            match record:
                case {"operation": "enqueue", "content": content}:
                    key = _text_hash(content)
                    if key not in later_prompts and next_operation not in ("dequeue", "popAll"):
                        yield start, record
                    later_prompts.discard(key)
                    continue
                case {"type": "queue-operation", "operation": operation}:
                    next_operation = operation
                case {"attachment": {"prompt": content}}:
                    later_prompts.add(_text_hash(content))
                case {"type": "user", "message": {"content": content}}:
                    later_prompts.add(_text_hash(content))
            yield start, record

    def turns(self, record: Record) -> Iterator[SessionTurn]:
        if any(map(record.get, ("isSidechain", "isMeta"))):
            return
        match record:
            case {"isApiErrorMessage": True, "message": {"content": content}}:
                yield from text_turns("stop", " ".join(texts(content)))
            case {"isCompactSummary": True, "message": {"content": content}}:
                yield from text_turns("summary", "\n".join(texts(content)))
            case {"toolUseResult": {"planWasEdited": True, "plan": str(plan)}}:
                yield from answer_turns(plan)
            case {"type": "user", "message": {"content": content}}:
                yield from _result_turns(content, record)
                yield from _prompt_turns(texts(content) + attachment_labels(content))
            case {"type": "assistant", "message": {"content": content}}:
                yield from text_turns("assistant", "\n".join(texts(content)))
                yield from _call_turns(content)
            case {"attachment": {"commandMode": "prompt", "prompt": content}}:  # typed mid-turn
                yield from _prompt_turns(texts(content) + attachment_labels(content))
            case {"operation": "enqueue", "content": content}:
                # Its own commands, and notices in JSON, also pass through the queue.
                yield from _prompt_turns(
                    [t for t in texts(content) if not t.startswith(("/", '{"'))]
                )

    def draft(self, folder: str, turns: Sequence[SessionTurn]) -> SessionDraft:
        session = jsonl.new_id()
        parent = None
        items = []
        for number, (role, text, *_) in enumerate(turns):
            content = text if role == "user" else [{"type": "text", "text": text}]
            item = {"type": role, "uuid": jsonl.new_id(), "parentUuid": parent, "cwd": folder}
            about = {"sessionId": session, "timestamp": jsonl.timestamp(number - len(turns))}
            items.append({**item, **about, "message": {"role": role, "content": content}})
            parent = item["uuid"]
        file = Path(self.home, _project_name(folder), f"{session}.jsonl")
        return SessionDraft(session, {file: jsonl.json_lines(items)})


def _text_hash(content: object) -> int:
    return hash("\n".join(texts(content)).strip())


def _prompt_turns(blocks: list[str]) -> Iterator[SessionTurn]:
    first = blocks[0] if blocks else ""
    if command := re.match(_COMMAND, first):
        yield from text_turns("user", " ".join(command.groups("")))
    elif command := re.fullmatch(_SHELL_COMMAND, first):
        yield from user_command_turns(command[1])
    elif printed := re.match(_SHELL_OUTPUT, first):
        yield from text_turns("output", "\n".join(printed.groups()))
    else:
        for is_marker, group in groupby(blocks, lambda block: block.startswith(_INTERRUPTION)):
            yield from [INTERRUPTED] if is_marker else prompt_turns(list(group), _INJECTED)


def _call_turns(content: object) -> Iterator[SessionTurn]:
    for block in as_list(content):
        match block:
            case {"type": "tool_use", "name": str(name)}:
                # An MCP server words its own errors, and could word one like the user's refusal.
                is_built_in = not name.startswith("mcp__")
                turn = call_turn(name, block.get("input"))._replace(takes_answer=is_built_in)
                yield from with_call_id(block.get("id"), [turn])


def _result_turns(content: object, record: Record) -> Iterator[SessionTurn]:
    for block in as_list(content):
        match block:
            case {"type": "tool_result", "content": result}:
                yield from _result("\n".join(texts(result)), block, record)


def _result(text: str, block: Record, record: Record) -> Iterator[SessionTurn]:
    """Read a tool's result. Only newer versions record whether the call was refused."""
    match block, record:
        case {"is_error": True}, {"permissionDecision": {"decision": "reject"}}:
            return error_turns(text)
        case {"is_error": True}, _:
            return with_call_id(block.get("tool_use_id"), error_turns(text))
        case _, {"toolUseResult": {"answers": _}}:
            return with_call_id(block.get("tool_use_id"), answer_turns(text))
    return text_turns("output", text)


def _project_name(folder: str) -> str:
    """Return the name of a project's folder in the store.

    A long slug is cut, and gets the path's 32-bit string hash in base 36.
    """
    name = jsonl.slug(folder)
    if len(name) <= jsonl.SLUG_LIMIT:
        return name
    number = 0
    digits = ""
    for unit in memoryview(folder.encode("utf-16")).cast("H")[1:]:
        number = (number * 31 + unit + 2**31) % 2**32 - 2**31
    while number := abs(number):
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[: jsonl.SLUG_LIMIT]}-{digits}"
