"""Building an agent's requests for permission in one common form, and deciding on them."""

import json
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from parley.adapters.base import FileEdit, PermissionDecision, PermissionRequest, Spec, ToolAction
from parley.adapters.read_access.policy import ReadPolicy
from parley.core.paths import config_file, data_folder, inside
from parley.core.text import headline, split_lines, well_formed, with_lf

# Every other agent hides its settings behind a dot.
_VISIBLE_SETTINGS = ("opencode.json", "opencode.jsonc")


async def decide(spec: Spec, request: PermissionRequest, call: object = None) -> PermissionDecision:
    """Decide on a request. `call` is the agent's id for it, which `report_ended` gets later."""
    if spec.supervision and (guard := spec.supervision.guard):
        return await guard.decide(str(call), request, partial(_decide_by_access, spec))
    return await _decide_by_access(spec, request)


async def report_ended(spec: Spec, call: object, *, worked: bool) -> None:
    """Report that a tool call is over, whether or not it was asked about."""
    if spec.supervision and (guard := spec.supervision.guard):
        await guard.ended(str(call), worked=worked)


async def _decide_by_access(spec: Spec, request: PermissionRequest) -> PermissionDecision:
    """Allow what the agent's access covers. Ask its supervisor about the rest, or refuse."""
    if spec.access == "full" or _within_access(spec, request):
        return PermissionDecision(True)
    if not spec.supervision:
        return PermissionDecision(False)
    action = request.action
    summary = headline(well_formed(action.summary))
    detail = well_formed(action.detail)
    return await spec.supervision.approve(ToolAction(action.kind, summary, detail))


def command_request(line: str, directory: Path | None = None) -> PermissionRequest:
    """Build the request to run a command.

    The directory is shown as a `cd`, so that two requests which look the same do the same.
    """
    move = f"cd {shlex.quote(str(directory))} || exit\n" if directory else ""
    return PermissionRequest(
        ToolAction("command", f"Run {line}", move + line), line=line, directory=directory
    )


def edit_request(changes: Mapping[Path, str], edits: Sequence[FileEdit] = ()) -> PermissionRequest:
    """Build the request to edit files.

    `changes` has each one's whole change, in words or a diff.
    """
    parts = (f"{_display_path(path)}\n{change}" for path, change in changes.items())
    summary = "Edit " + ", ".join(map(str, changes))
    return PermissionRequest(
        ToolAction("edit", summary, "\n".join(parts)), changes=list(changes), edits=edits
    )


def replaced(old: str, new: str, times: int, text: str) -> str | None:
    """Return `text` with `old` replaced, or None if it is absent. An empty `old` replaces all."""
    old = with_lf(old)
    new = with_lf(new)
    if not old:
        return new
    return text.replace(old, new, times) if old in text else None


def read_request(paths: Sequence[Path]) -> PermissionRequest:
    """Build the request to read files."""
    detail = "\n".join(f"Read {_display_path(path)}" for path in paths)
    return PermissionRequest(
        ToolAction("other", "Read " + ", ".join(map(str, paths)), detail), reads=paths
    )


def other_request(tool: str, arguments: Any) -> PermissionRequest:
    """Build the request to use any other tool."""
    detail = json.dumps(arguments, indent=2, sort_keys=True, ensure_ascii=False)
    return PermissionRequest(ToolAction("other", f"Use {tool}", f"{tool} {detail}"))


def diff(old: str, new: str, context: int = 3) -> str:
    """Return a diff like a unified one. It keeps line endings, so no two changes look alike."""
    from rapidfuzz.distance import Levenshtein  # difflib takes seconds on a long file

    before = split_lines(old)
    after = split_lines(new)
    parts = []
    for tag, start, end, new_start, new_end in Levenshtein.opcodes(before, after).as_list():
        lines = before[start:end]
        if tag != "equal":
            parts += [_prefix_lines("-", lines), _prefix_lines("+", after[new_start:new_end])]
        elif len(lines) > 2 * context:
            gap = f"@@ line {end - context + 1}\n"
            parts += [
                _prefix_lines(" ", lines[:context]),
                gap,
                _prefix_lines(" ", lines[-context:]),
            ]
        else:
            parts.append(_prefix_lines(" ", lines))
    return "".join(parts)


def _prefix_lines(mark: str, lines: Sequence[str]) -> str:
    unended = "\n\\ No newline\n"
    return "".join(mark + line + ("" if line.endswith("\n") else unended) for line in lines)


def _display_path(path: Path) -> str:
    """Return where the path really leads, on one line."""
    real = str(inside(Path(path.anchor), path) or path) if path.is_absolute() else str(path)
    return real if real.isprintable() else json.dumps(real)


def _within_access(spec: Spec, request: PermissionRequest) -> bool:
    policy = spec.policy or ReadPolicy(spec.folder.resolve())
    paths = request.changes or request.reads
    if not (paths and all(path.is_absolute() and policy.allows(path) for path in paths)):
        return False
    if request.changes:
        return spec.access == "edit" and all(_is_editable(spec, path) for path in request.changes)
    return True


def _is_editable(spec: Spec, path: Path) -> bool:
    """Whether an agent with edit access may change `path` without asking.

    Git's files, and the settings of agents, editors and Parley, are excluded: they can make
    programs run.
    """
    if not (real := inside(spec.folder, path)):
        return False
    names = [part.lower() for part in real.relative_to(spec.folder.resolve()).parts]
    if not spec.supervision:  # it works in a copy, and its user reads the diff
        return ".git" not in names
    linked = (entry for entry in spec.folder.iterdir() if _is_settings(entry.name))
    parley_folders = (
        f for f in (config_file().parent, data_folder()) if not inside(f, spec.folder)
    )
    return not (
        any(map(_is_settings, names)) or any(inside(f, real) for f in (*linked, *parley_folders))
    )


def _is_settings(name: str) -> bool:
    return name.startswith(".") or name in _VISIBLE_SETTINGS
