"""`parley crew`: each command only names a request."""

from typer import Typer

from parley.cli.crew import asks, daemon, knowledge, missions, personas, sessions
from parley.core import extras

app = Typer(rich_markup_mode=None, help="Named agents that keep working in the background.")
for _module in (daemon, sessions, asks):
    app.add_typer(_module.app)
app.add_typer(personas.app, name="persona")
app.add_typer(missions.app, name="mission")
app.add_typer(knowledge.wiki, name="wiki")
app.add_typer(knowledge.memory, name="memory")


@app.callback()
def _needs_the_extra() -> None:
    extras.require("crew")
