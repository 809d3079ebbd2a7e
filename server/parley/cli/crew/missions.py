"""`parley crew mission`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from parley.cli.crew.common import Name, Persona, perform, show, show_rows
from parley.cli.inputs import text_of
from parley.cli.options import HERE, Cwd, DataFormat, Text
from parley.core.times import when

if TYPE_CHECKING:
    from parley.crew.results import Mission

app = Typer(rich_markup_mode=None, help="Tasks that run on a schedule.")


@app.command("list")
def list_missions(output: DataFormat = "text") -> None:
    """List the missions. Times are this machine's."""

    def row(mission: "Mission") -> dict[str, object]:
        return {
            "name": mission.name,
            "schedule": f"{mission.cron} ({mission.timezone})",
            "persona": mission.persona,
            "next": "paused" if mission.paused else when(mission.next_at),
            "last": when(mission.last_at),
            "session": mission.session or "",
            "note": mission.note,
        }

    show_rows(perform("ListMissions").missions, output, row, "There are no missions.")


@app.command()
def add(
    name: Name,
    words: Text,
    cron: Annotated[str, Option(metavar="SCHEDULE", help="Such as '0 9 * * mon-fri'.")],
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Such as Europe/Paris.")] = None,
    persona: Persona = None,
    reuse: Annotated[bool, Option("--reuse", help="Use one session for every run.")] = False,
    thread: Annotated[
        str | None, Option(metavar="CHANNEL:CONVERSATION", help="Where it reports and asks.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite one of this name.")] = False,
    cwd: Cwd = HERE,
    output: DataFormat = "text",
) -> None:
    """Have a persona do a task on a schedule."""
    what = {"name": name, "prompt": text_of(*words), "persona": persona, "replace": replace}
    where = {"folder": str(cwd.absolute()), "reuse": reuse, "thread": thread}
    _show(perform("SaveMission", cron=cron, timezone=timezone, **what, **where), output)


@app.command()
def pause(name: Name, output: DataFormat = "text") -> None:
    """Stop a mission from running, and keep it."""
    _show(perform("PauseMission", name=name), output)


@app.command()
def resume(name: Name, output: DataFormat = "text") -> None:
    """Let a paused mission run again."""
    _show(perform("PauseMission", name=name, paused=False), output)


@app.command()
def run(name: Name, output: DataFormat = "text") -> None:
    """Run a mission now."""
    mission = perform("RunMission", name=name)
    show(mission, output, f"{mission.note} Its session is {mission.session}.".strip())


@app.command()
def remove(name: Name) -> None:
    """Remove a mission. Its sessions stay."""
    perform("RemoveMission", name=name)
    print("Removed.")


def _show(mission: "Mission", form: str) -> None:

    standing = "is paused" if mission.paused else f"next runs at {when(mission.next_at)}"
    show(mission, form, f"{mission.name} {standing}.")
