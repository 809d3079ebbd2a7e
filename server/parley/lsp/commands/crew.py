"""Stand-ins for the crew's commands, which load `parley.lsp.crew` at first use."""

import asyncio
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from lsprotocol import types

from parley.core import extras
from parley.core.errors import ParleyError
from parley.lsp.editor import Editor
from parley.lsp.session import COMMANDS, EditorSession

NAMES = (
    "delegate",
    "sessions",
    "show",
    "send",
    "stop",
    "diff",
    "undo",
    "inbox",
    "answer",
    "decide",
    "personas",
    "console",
)
POLL_SECONDS = 1


async def call(session: EditorSession, params: types.ExecuteCommandParams) -> object:
    """Load the crew's commands, and run the one that was asked for."""
    extras.require("crew")
    session.editor.require_trust("the crew was not contacted")
    await _import_crew_module("commands")
    return await COMMANDS[params.command](session, params)


async def watch(editor: Editor) -> None:
    """Announce the crew's questions and approvals. With no daemon, check one file a second."""
    if not (editor.options.trusted and extras.installed("crew")):
        return
    await asyncio.sleep(POLL_SECONDS)  # not while the editor is starting
    from parley.crew.daemon_files import address_file

    file = address_file()
    announced = set[str]()
    while True:
        with suppress(ParleyError, OSError):
            if file.exists():
                asks = await _import_crew_module("asks")
                await asks.announce(editor, announced)
        await asyncio.sleep(POLL_SECONDS)


async def _import_crew_module(name: str) -> ModuleType:
    return await asyncio.to_thread(import_module, f"parley.lsp.crew.{name}")
