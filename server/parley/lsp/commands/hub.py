"""What the server knows of the hub's commands before one is used. The rest is in `rooms`."""

import asyncio
from importlib import import_module

from lsprotocol import types

from parley.core import extras
from parley.lsp.session import COMMANDS, Session

NAMES = ("share", "join", "inbox", "send", "requests", "decide", "rooms")


async def call(session: Session, params: types.ExecuteCommandParams) -> object:
    extras.require("hub")
    await asyncio.to_thread(import_module, "parley.lsp.commands.rooms")
    return await COMMANDS[params.command](session, params)
