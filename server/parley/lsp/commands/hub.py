"""Loads the hub's commands from `rooms` when they are first needed, to keep start-up quick."""

import asyncio
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from lsprotocol import types

from parley.core import extras
from parley.core.errors import ParleyError
from parley.core.paths import data_folder
from parley.lsp.session import COMMANDS, EditorSession

NAMES = ("share", "join", "inbox", "send", "requests", "decide", "rooms")
POLL_SECONDS = 1


async def call(session: EditorSession, params: types.ExecuteCommandParams) -> object:
    """Load the hub's commands, and run the one that the editor asked for."""
    extras.require("hub")
    await _import_room_commands()
    return await COMMANDS[params.command](session, params)


async def watch(session: EditorSession) -> None:
    """Wait until this machine has a hub identity, and then announce requests and messages."""
    if not (session.editor.options.trusted and extras.installed("hub")):
        return
    while True:
        await asyncio.sleep(POLL_SECONDS)  # first, so as not to work while the editor starts
        with suppress(ParleyError, OSError):
            if (data_folder() / "hub" / "identities").exists():
                await (await _import_room_commands()).watch(session)


async def _import_room_commands() -> ModuleType:
    return await asyncio.to_thread(import_module, "parley.lsp.commands.rooms")
