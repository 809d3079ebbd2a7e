"""Asks the user for a choice or for text, in any LSP client."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import TypeVar

from parley.core.errors import UsageError
from parley.core.files import read_text, rewrite
from parley.core.text import headline, printable
from parley.engine.files.copies import process_folder
from parley.lsp.editor import Editor
from parley.lsp.runs import REPORT_HEADER

T = TypeVar("T")

INPUT_REQUEST = "parley/input"
MAX_CHOICES = 12
MORE = "More…"
POLL_SECONDS = 0.2
DRAFT_SECONDS = 24 * 3600
DIVIDER = "---- Write below this line, and save. ----"


async def choose(editor: Editor, question: str, choices: Mapping[str, T]) -> T | None:
    """Ask the user to pick a label, and return its value. None if they cancel."""
    labels = list(choices)
    if editor.options.pick:  # a message with buttons would hide itself after some seconds
        picked = await editor.choose(question, "", labels, None)
        return choices.get(picked[0]) if picked else None
    while True:
        shown = labels[:MAX_CHOICES]
        labels = labels[MAX_CHOICES:]
        if labels:
            shown.append(MORE)
        chosen = await editor.ask(question, *shown)
        if chosen != MORE:
            return choices.get(chosen or "")


def write_report(name: str, text: str) -> Path:
    """Write a file for the editor to show.

    It is deleted when this server exits, so that no copy outlasts a deleted session.
    """
    file = process_folder() / "reports" / name
    rewrite(file, REPORT_HEADER + printable(text))
    return file


async def ask_for_text(editor: Editor, title: str, about: str = "") -> str | None:
    """Ask the user for text, or return None if they cancel.

    LSP has no request for this, so a client without its own prompt gets a file to write in.
    """
    if editor.options.input:
        asked = {"title": headline(title), "prompt": headline(about, 500)}
        typed = await editor.server.protocol.send_request_async(INPUT_REQUEST, asked)
        return typed if isinstance(typed, str) and typed.strip() else None
    head = f"{title}\n\n{indent(printable(about), '> ')}".strip()
    file = write_report(f"draft-{secrets.token_hex(4)}.txt", f"{head}\n\n{DIVIDER}\n")
    if not await editor.show(file):
        editor.tell(f"{title}: write in {file}, and save it.")
    offered = ""
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAFT_SECONDS):
            while True:
                await asyncio.sleep(POLL_SECONDS)
                if (text := _read_draft(file)) in ("", offered):
                    continue
                offered = text
                question = f"{title}: send “{headline(text)}”?"
                answer = await editor.ask(question, "Send", "Keep writing", "Cancel")
                if answer == "Cancel":
                    break
                if answer == "Send":
                    return _read_draft(file) or text
    return None


def _read_draft(file: Path) -> str:
    with suppress(UsageError):  # an editor may take the file away while it saves
        lines = read_text(file).splitlines()
        return "\n".join(lines[lines.index(DIVIDER) + 1 :] if DIVIDER in lines else lines).strip()
    return ""
