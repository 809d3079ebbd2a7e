"""Claude Code: `projects/SLUG/ID.jsonl`, a tree of records among much bookkeeping."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, ClassVar

from parley.adapters.homes import home_of
from parley.adapters.sessions import log
from parley.adapters.sessions.base import Draft, Scope, Turn
from parley.adapters.sessions.files import lines_forward
from parley.adapters.sessions.log import Facts, LogStore, Placed, Record
from parley.adapters.sessions.turns import (
    INTERRUPTED,
    answer,
    attachments,
    call,
    failure,
    prompt,
    run_by_user,
    said,
    texts,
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


class ClaudeStore(LogStore):
    revisable: ClassVar = {
        "title": b'"customTitle"',
        "topic": b'"aiTitle"',
        "branch": b'"gitBranch"',
    }

    def __init__(self, env: Mapping[str, str]) -> None:
        self.home = str(home_of("claude", env).sessions)

    def files(self, scope: Scope) -> list[str]:
        return log.logs(log.slugged(self.home, scope))

    def facts(self, record: Record) -> Facts:
        return {
            "folder": record.get("cwd"),
            "branch": record.get("gitBranch") != "HEAD" and record.get("gitBranch"),
            "title": record.get("customTitle"),
            "topic": record.get("aiTitle"),
            "hidden": record.get("isSidechain") and record.get("parentUuid") is None,
        }

    def message_count(self, key: str) -> int:
        """Parsing would take several times as long. A progress record can wrap a message."""
        kind = re.compile(rb'"type": ?"(?:(user|assistant)|progress)"')
        with open(key, "rb", buffering=1 << 18) as file:
            found = (kind.search(line or b"") for _, line in lines_forward(file))
            return sum(1 for match in found if match and match[1])

    def standing(self, file: BinaryIO) -> Iterator[Placed]:
        return log.unbranched(self, file)

    def turns(self, record: Record) -> Iterator[Turn]:
        if any(map(record.get, ("isSidechain", "isMeta", "isApiErrorMessage"))):
            return
        match record:
            case {"isCompactSummary": True, "message": {"content": content}}:
                yield from said("summary", "\n".join(texts(content)))
            case {"toolUseResult": {"planWasEdited": True, "plan": str(plan)}}:
                yield from answer(plan)
            case {"type": "user", "message": {"content": content}}:
                result = record.get("toolUseResult")
                yield from _tools(content, asked=isinstance(result, dict) and "answers" in result)
                yield from _prompt(texts(content) + attachments(content))
            case {"type": "assistant", "message": {"content": content}}:
                yield from said("assistant", "\n".join(texts(content)))
                yield from _tools(content)
            case {"attachment": {"commandMode": "prompt", "prompt": content}}:  # typed mid-turn
                yield from _prompt(texts(content) + attachments(content))

    def stop(self, record: Record) -> str | None:
        match record:
            case {"isSidechain": True}:
                pass
            case {"isApiErrorMessage": True, "message": {"content": content}}:
                return " ".join(texts(content))
            case {"type": "user", "message": {"content": content}}:
                words = texts(content)
                return INTERRUPTED if words and words[-1].startswith(_INTERRUPTION) else None
        return None

    def draft(self, folder: str, turns: Sequence[Turn]) -> Draft:
        session, parent, items = log.new_id(), None, []
        for number, (role, text, *_) in enumerate(turns):
            content = text if role == "user" else [{"type": "text", "text": text}]
            item = {"type": role, "uuid": log.new_id(), "parentUuid": parent, "cwd": folder}
            about = {"sessionId": session, "timestamp": log.timestamp(number - len(turns))}
            items.append({**item, **about, "message": {"role": role, "content": content}})
            parent = item["uuid"]
        file = Path(self.home, _project_name(folder), f"{session}.jsonl")
        return Draft(session, {file: log.json_lines(items)})


def _prompt(blocks: list[str]) -> Iterator[Turn]:
    if blocks and (command := re.match(_COMMAND, blocks[0])):
        return said("user", " ".join(command.groups("")))
    if blocks and (command := re.fullmatch(_SHELL_COMMAND, blocks[0])):
        return run_by_user(command[1])
    if blocks and (printed := re.match(_SHELL_OUTPUT, blocks[0])):
        return said("output", "\n".join(printed.groups()))
    return prompt([b for b in blocks if not b.startswith(_INTERRUPTION)], _INJECTED)


def _tools(content: object, *, asked: bool = False) -> Iterator[Turn]:
    for block in content if isinstance(content, list) else ():
        match block:
            case {"type": "tool_use", "name": str(name)}:
                yield call(name, block.get("input"))
            case {"type": "tool_result", "content": result}:
                text = "\n".join(texts(result))
                if block.get("is_error"):
                    yield from failure(text)
                else:
                    yield from answer(text) if asked else said("output", text)


def _project_name(folder: str) -> str:
    """A long slug is cut, and gets the path's 32-bit string hash in base 36."""
    name = log.slug(folder)
    if len(name) <= log.SLUG_LIMIT:
        return name
    number, digits = 0, ""
    for unit in memoryview(folder.encode("utf-16")).cast("H")[1:]:
        number = (number * 31 + unit + 2**31) % 2**32 - 2**31
    while number := abs(number):
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[: log.SLUG_LIMIT]}-{digits}"
