"""Converting an ACP tool call into an event to show, or a request for permission."""

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from parley.adapters import permission
from parley.adapters.base import FileEdit, PermissionRequest, ToolServer, ToolUse
from parley.adapters.json_values import Json, object_at, objects_at

_CHANGING = ("edit", "delete", "move")
_WITHOUT_EFFECT = ("description", "timeout")
_DIRECTORY = ("cwd", "directory", "workdir")


def merge(call: Json, update: Mapping[str, Any]) -> None:
    """Merge an update into `call`. Earlier arguments stay, since a later update may omit them."""
    for key, value in update.items():
        if key == "rawInput" and isinstance(value, dict):
            call[key] = {**object_at(call, key), **value}
        elif key == "content" and "title" in update:  # without one, it is output or half-written
            call[key] = objects_at(call, key) + [
                i for i in objects_at(update, key) if i not in objects_at(call, key)
            ]
        elif value:
            call[key] = value


def is_incomplete(call: Json) -> bool:
    """Whether an unfinished call lacks its arguments, or may yet fail to reach its files."""
    if call.get("kind") in ("read", *_CHANGING) and paths_of(call):
        return True
    return call.get("status") == "pending" and not _tool_input(call).keys() - _DIRECTORY


def tool_use(call: Json, worked: bool) -> ToolUse:
    """Summarise a call as a `ToolUse`."""
    kind = str(call.get("kind") or "").capitalize()
    title = str(call.get("title") or "")
    if kind == "Execute":
        return ToolUse(f"Run {_command_line(call) or title}")
    if paths := paths_of(call):
        reads = paths if worked and call.get("kind") == "read" else []
        changes = paths if worked and call.get("kind") in _CHANGING else []
        return ToolUse(f"{kind} {paths[0]}", tuple(reads), tuple(changes))
    return ToolUse(title if title.startswith(kind) or kind == "Other" else f"{kind} {title}")


def is_from_server(call: Json, server: ToolServer) -> bool:
    """Whether the tool belongs to `server`, judging by its name. ACP has no field for that."""
    name = rf"(mcp__)?{re.escape(server.name)}(__|[./])[\w-]+"
    plain = call.get("kind") in (None, "other")
    return plain and bool(re.fullmatch(name, str(call.get("title"))))


def request(call: Json, cwd: Path, folder: Path) -> PermissionRequest:
    """Build the permission request for a call. Relative paths and commands start in `cwd`."""
    kind = call.get("kind")
    paths = [cwd / path for path in paths_of(call)]
    given = _tool_input(call)
    if (line := _command_line(call)) and given.keys() <= {"command", *_DIRECTORY}:
        directory = cwd.joinpath(*(str(given[key]) for key in _DIRECTORY if key in given))
        return permission.command_request(line, None if directory == folder else directory)
    if kind in ("read", "search") and paths:
        return permission.read_request(paths)
    changes = dict.fromkeys(paths, "")
    for path, change in _file_diffs(call):
        changes[cwd / path] += change
    if kind == "edit" and changes and all(changes.values()):
        return permission.edit_request(changes, _edits(call, cwd))
    # Titles and texts may be the model's own words, so they count only when there is nothing else.
    facts = {"input": given or call.get("rawInput"), "paths": paths_of(call)}
    facts |= {"changes": [change for _, change in _file_diffs(call)]}
    if kind in (None, "other") or not facts["input"]:
        facts["tool"] = call.get("title")
    if not facts["input"]:
        facts["about"] = [
            object_at(item, "content").get("text") for item in objects_at(call, "content")
        ]
    asked = permission.other_request(str(kind or "other"), {k: v for k, v in facts.items() if v})
    return asked._replace(changes=paths if kind == "edit" else (), edits=_edits(call, cwd))


def _edits(call: Json, cwd: Path) -> list[FileEdit]:
    """Return the call's edits.

    Each counts as replacing its file, because a diff shows what is on disk, not what the model saw.
    """
    if call.get("kind") not in _CHANGING:
        return []
    edits = []
    for path in paths_of(call):
        edit = FileEdit(cwd / path, replaces=True, deletes=call["kind"] == "delete")
        match [item for item in objects_at(call, "content") if item.get("path") == path]:
            case [{"newText": str(new)} as diff]:
                old = str(diff.get("oldText") or "")
                edit = edit._replace(new_text=partial(permission.replaced, old, new, 1))
        edits.append(edit)
    return edits


def _tool_input(call: Json) -> Json:
    given = call.get("rawInput")
    if not isinstance(given, dict):
        return {}
    ignored = _WITHOUT_EFFECT if call.get("kind") == "execute" else ()
    return {key: value for key, value in given.items() if value is not None and key not in ignored}


def _command_line(call: Json) -> str:
    match call:
        case {"kind": "execute", "rawInput": {"command": str(line)}}:
            return line
        case {"kind": "execute", "rawInput": {"command": list(words)}}:
            return shlex.join(map(str, words))
    return ""


def paths_of(call: Json) -> list[str]:
    """Return the paths that a call names."""
    named = objects_at(call, "locations") + objects_at(call, "content")
    return list(dict.fromkeys(str(item["path"]) for item in named if "path" in item))


def _file_diffs(call: Json) -> Iterator[tuple[Path, str]]:
    for item in objects_at(call, "content"):
        match item:
            case {"type": "diff", "path": str(path), "newText": str(new)}:
                yield Path(path), permission.diff(str(item.get("oldText") or ""), new)
