"""What the server knows of the crew before it is used. The rest is in `parley.lsp.crew`."""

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
    *("delegate", "sessions", "show", "send", "stop", "diff", "undo"),
    *("inbox", "answer", "decide", "personas", "console"),
)
POLL_SECONDS = 1


async def call(session: EditorSession, params: types.ExecuteCommandParams) -> object:
    extras.require("crew")
    session.editor.require_trust("the crew was not contacted")
    await _load("commands")
    return await COMMANDS[params.command](session, params)


async def watch(editor: Editor) -> None:
    """Bring the user what needs them. With no daemon, this costs one look at a file a second."""
    if not (editor.options.trusted and extras.installed("crew")):
        return
    await asyncio.sleep(POLL_SECONDS)  # not while the editor is starting
    from parley.crew.daemon_files import address_file

    file, told = address_file(), set[str]()
    while True:
        with suppress(ParleyError, OSError):
            if file.exists():
                await (await _load("asks")).announce(editor, told)
        await asyncio.sleep(POLL_SECONDS)


async def _load(name: str) -> ModuleType:
    return await asyncio.to_thread(import_module, f"parley.lsp.crew.{name}")
