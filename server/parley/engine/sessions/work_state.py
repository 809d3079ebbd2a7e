"""Describing the state of a session's work for the next agent: edits, changed files and errors."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from parley.adapters.sessions.base import RUN_BY_USER
from parley.core.errors import ParleyError
from parley.core.secrets import is_credential_file, without_secrets
from parley.core.text import count, fenced, headline
from parley.engine.files.git import Git
from parley.engine.project import repository
from parley.engine.sessions.fit_to_budget import shortened
from parley.engine.sessions.listing import SavedSession

MAX_EDITS = 8
EDIT_CHARACTERS = 400
MAX_FILES = 30


async def state_of_work(session: SavedSession, folder: Path) -> str:
    """Return Markdown on the latest edits, the uncommitted files and why the session stopped."""
    sections = {
        "The latest edits that it made or tried": _describe_edits(session),
        "Uncommitted now": await _describe_uncommitted(folder),
        "Why it stopped": _describe_ending(session),
    }
    return "\n\n".join(f"# {title}\n\n{fenced(text)}" for title, text in sections.items() if text)


def _describe_edits(session: SavedSession) -> str:
    latest = deque((turn for turn in session.forward() if turn.edit and turn.files), MAX_EDITS)
    lines = []
    for turn in latest:
        names = ", ".join(name.removeprefix(session.info.cwd + os.sep) for name in turn.files)
        lines.append(headline(without_secrets(names), 100))
        if not any(map(is_credential_file, turn.files)):
            lines.append(shortened(without_secrets(turn.edit), EDIT_CHARACTERS))
    return "\n".join(lines)


async def _describe_uncommitted(folder: Path) -> str:
    if root := repository(folder):
        with suppress(ParleyError):
            rows = await Git(root).fields("status", "--porcelain", "--no-renames", "-z")
            lines = [f"{row[:3]}{headline(row[3:], 100)}" for row in rows[:MAX_FILES]]
            if len(rows) > MAX_FILES:
                lines.append(f"and {count(len(rows) - MAX_FILES, 'more file')}")
            return "\n".join(lines)
    return ""


def _describe_ending(session: SavedSession) -> str:
    if why := session.stop_reason():
        return headline(without_secrets(why), 300)
    last = next((turn for turn in session.backward() if turn.role != "output"), None)
    is_working = last and last.role == "call" and not last.text.startswith(RUN_BY_USER)
    return "It ended among its tool calls, before it had replied." if is_working else ""
