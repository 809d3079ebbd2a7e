"""The hub's commands where its extra is installed, and otherwise how to install it."""

from importlib import import_module

from pydantic import ConfigDict

from parley.core import extras
from parley.lsp.session import Arguments, Session, command


class Anything(Arguments):
    model_config = ConfigDict(extra="ignore")


async def _missing(session: Session, arguments: Anything) -> None:
    extras.require("hub")


if extras.installed("hub"):
    import_module("parley.lsp.commands.rooms")
else:
    for _name in ("share", "join", "inbox", "send", "requests", "decide", "rooms"):
        command(f"parley.hub.{_name}")(_missing)
