"""The `parley crew mission` commands."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from parley.cli.crew.common import NameArgument, PersonaOption, perform, show, show_rows
from parley.cli.inputs import words_or_stdin
from parley.cli.options import HERE, DataFormatOption
from parley.core.errors import UsageError
from parley.core.times import when

if TYPE_CHECKING:
    from parley.crew.results import Mission

app = Typer(rich_markup_mode=None, help="Tasks that run on a schedule.")


@app.command("list")
def list_missions(output: DataFormatOption = "text") -> None:
    """List the missions. Times are this machine's."""
    from parley.crew.requests import ListMissions

    def row(mission: "Mission") -> dict[str, object]:
        return {
            "name": mission.name,
            "schedule": f"{mission.cron} ({mission.timezone})",
            "persona": mission.persona,
            "next": "paused" if mission.paused else _time_with_zone(mission.next_at),
            "last": _time_with_zone(mission.last_at),
            "session": mission.session or "",
            "note": mission.note,
        }

    show_rows(perform(ListMissions()).missions, output, row, "There are no missions.")


@app.command()
def add(
    name: NameArgument,
    words: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="- reads it from standard input.")
    ] = None,
    cron: Annotated[
        str | None, Option(metavar="SCHEDULE", help="Such as '0 9 * * mon-fri'.")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Such as Europe/Paris.")] = None,
    persona: PersonaOption = None,
    reuse: Annotated[
        bool | None, Option("--reuse/--no-reuse", help="Use one session for every run.")
    ] = None,
    thread: Annotated[
        str | None, Option(metavar="CHANNEL:CONVERSATION", help="Where it reports and asks.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Edit the one of this name. What you leave out stays.")
    ] = False,
    cwd: Annotated[Path | None, Option("--cwd", help="Run in this folder.")] = None,
    output: DataFormatOption = "text",
) -> None:
    """Have a persona do a task on a schedule."""
    from parley.crew.requests import ListMissions, SaveMission

    known = perform(ListMissions()).missions if replace else []
    base = next((mission for mission in known if mission.name == name), None)
    if not (base or (words and cron)):
        problem = f"There is no mission called {name!r} to edit. " if replace else ""
        raise UsageError(f"{problem}A new mission needs a task and --cron.")
    given = {
        "prompt": words_or_stdin(*words) if words else None,
        "cron": cron,
        "timezone": timezone,
        "persona": persona,
        "folder": str(cwd.absolute()) if cwd else None,
        "reuse": reuse,
        "thread": thread,
    }
    fields = base.model_dump(include=set(given)) if base else {"folder": str(HERE.absolute())}
    fields |= {field: value for field, value in given.items() if value is not None}
    if thread == "":
        del fields["thread"]
    request = SaveMission.model_validate({"name": name, "base": base, **fields})
    _show_next_run(perform(request), output)


@app.command()
def pause(name: NameArgument, output: DataFormatOption = "text") -> None:
    """Stop a mission from running, and keep it."""
    from parley.crew.requests import PauseMission

    _show_next_run(perform(PauseMission(name=name)), output)


@app.command()
def resume(name: NameArgument, output: DataFormatOption = "text") -> None:
    """Let a paused mission run again."""
    from parley.crew.requests import PauseMission

    _show_next_run(perform(PauseMission(name=name, paused=False)), output)


@app.command()
def run(name: NameArgument, output: DataFormatOption = "text") -> None:
    """Run a mission now."""
    from parley.crew.requests import RunMission

    mission = perform(RunMission(name=name))
    show(mission, output, f"{mission.note} Its session is {mission.session}.".strip())


@app.command()
def remove(name: NameArgument) -> None:
    """Remove a mission. Its sessions stay."""
    from parley.crew.requests import RemoveMission

    perform(RemoveMission(name=name))
    print("Removed.")


def _show_next_run(mission: "Mission", output: str) -> None:
    status = "is paused" if mission.paused else f"next runs at {_time_with_zone(mission.next_at)}"
    show(mission, output, f"{mission.name} {status}.")


def _time_with_zone(moment: float | None) -> str:
    return f"{when(moment)} {time.strftime('%Z', time.localtime(moment))}" if moment else ""
