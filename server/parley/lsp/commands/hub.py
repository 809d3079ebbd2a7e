"""What the server knows of the hub before it is used. The rest is in `rooms`."""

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
    extras.require("hub")
    await _load()
    return await COMMANDS[params.command](session, params)


async def watch(session: EditorSession) -> None:
    """Announce requests and messages. Until a hub is used, this only looks for one folder."""
    if not (session.editor.options.trusted and extras.installed("hub")):
        return
    while True:
        await asyncio.sleep(POLL_SECONDS)  # first, so as not to work while the editor starts
        with suppress(ParleyError, OSError):
            if (data_folder() / "hub" / "identities").exists():
                await (await _load()).watch(session)


async def _load() -> ModuleType:
    return await asyncio.to_thread(import_module, "parley.lsp.commands.rooms")
