"""Making turns of the shapes that several agents' records share."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from parley.adapters.sessions.base import Role, Turn
from parley.core.text import well_formed

GAP = Turn("gap", "a record that cannot be read")

_PATH_ARGUMENTS = ("file_path", "filePath", "absolute_path", "notebook_path", "path")
_MAIN_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", *_PATH_ARGUMENTS, "description")


def said(role: Role, text: str) -> Iterator[Turn]:
    if text := text.strip():
        yield Turn(role, well_formed(text))


def texts(content: object) -> list[str]:
    """The text in a string or a list of blocks. The model's thoughts are not part of it."""
    if isinstance(content, str):
        return [content]
    return [
        block["text"]
        for block in (content if isinstance(content, list) else ())
        if isinstance(block, dict)
        and isinstance(block.get("text"), str)
        and not block.get("thought")
    ]


def prompt(blocks: list[str], injected: str) -> Iterator[Turn]:
    """The user's own words: `blocks` without the leading elements whose tags match `injected`."""
    elements = rf"\A(?:\s*<({injected})(?: [^>]*)?>(?:.*?</\1>|.*))+"
    own = (re.sub(elements, "", b, flags=re.DOTALL) if "<" in b else b for b in blocks)
    return said("user", "\n".join(own))


def is_ours(first_prompt: str) -> bool:
    """Some agents save even Parley's own conversations, which `project_preface` starts."""
    preface = r"The project is in .+, and paths are relative to that folder\.\s"
    return re.match(preface, first_prompt) is not None


def call(name: str, arguments: object) -> Turn:
    """A tool call, by its name and the argument that says most."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    named = arguments if isinstance(arguments, dict) else {}
    main = next((named[key] for key in _MAIN_ARGUMENTS if named.get(key)), arguments or "")
    detail = well_formed(main if isinstance(main, str) else json.dumps(main, ensure_ascii=False))
    patch = well_formed(str(named.get("patchText") or named.get("input") or detail))
    files = re.findall(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", patch, re.MULTILINE)
    if re.search("edit|write|create|replace", name, re.IGNORECASE):
        files += [well_formed(str(named[key])) for key in _PATH_ARGUMENTS if named.get(key)]
    plan = named.get("todos", named.get("plan"))
    steps = tuple(_unfinished(plan)) if isinstance(plan, list) else None
    return Turn("call", f"{well_formed(name)} {detail}".strip(), tuple(files), steps)


def _unfinished(plan: list[object]) -> Iterator[str]:
    for item in plan:
        match item:
            case {"status": "completed" | "cancelled"}:
                pass
            case {"content": str(step)} | {"step": str(step)} | {"description": str(step)}:
                yield well_formed(step)


def function_parts(parts: object) -> Iterator[Turn]:
    """The calls and their results among the parts of a message to or from Google's API."""
    for part in parts if isinstance(parts, list) else ():
        match part:
            case {"functionCall": {"name": str(name)} as function}:
                yield call(name, function.get("args"))
            case {"functionResponse": {"response": {"output": str(text)} | {"error": str(text)}}}:
                yield from said("output", text)
