"""The `parley crew` commands. Each builds a request, and prints its result."""

from typing import Any

from typer import Typer
from typer.core import TyperCommand

from parley.cli.crew import asks, daemon, edits, knowledge, missions, personas, sessions
from parley.cli.group import CommandGroup
from parley.core import extras

app = Typer(rich_markup_mode=None, help="Named agents that keep working in the background.")
for _module in (daemon, sessions, edits, asks):
    app.add_typer(_module.app)
app.add_typer(personas.app, name="persona", cls=CommandGroup)
app.add_typer(missions.app, name="mission", cls=CommandGroup)
app.add_typer(knowledge.wiki, name="wiki", cls=CommandGroup)
app.add_typer(knowledge.memory, name="memory", cls=CommandGroup)


class _NeedsTheExtra(TyperCommand):
    """A command that checks for the `crew` extra as it runs, so that --help works without it."""

    def invoke(self, ctx: Any) -> Any:
        extras.require("crew")
        return super().invoke(ctx)


for _group in app.registered_groups:
    assert _group.typer_instance
    for _command in _group.typer_instance.registered_commands:
        _command.cls = _NeedsTheExtra
