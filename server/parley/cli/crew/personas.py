"""The `parley crew persona` commands."""

from difflib import unified_diff
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from parley.cli.crew.common import (
    Access,
    NameArgument,
    perform,
    require_consent,
    require_terminal,
    show,
    show_rows,
)
from parley.cli.options import DataFormatOption, YesOption, target_option
from parley.cli.stderr import say
from parley.core.text import headline

if TYPE_CHECKING:
    from parley.crew.personas import Persona

app = Typer(rich_markup_mode=None, help="Who the agents are. These need no running crew.")

TargetOption = Annotated[str | None, target_option("--target", about="The agent that plays it.")]
AccessOption = Annotated[Access | None, Option("--access", help="What it may do without approval.")]
WISH_HELP = "Have the assistant write it, from this wish."


@app.command("list")
def list_personas(output: DataFormatOption = "text") -> None:
    """List the personas."""
    from parley.crew.requests import ListPersonas

    def row(persona: "Persona") -> dict[str, object]:
        return {
            "name": persona.name,
            "origin": found.origins[persona.name],
            "access": persona.access,
            "target": persona.target or "default",
            "description": headline(persona.description, 100),
        }

    found = perform(ListPersonas())
    show_rows(found.personas, output, row, "There are no personas.")
    for problem in found.problems:
        say(problem)


@app.command("show")
def show_persona(name: NameArgument, output: DataFormatOption = "text") -> None:
    """Print a persona, and say where its files are."""
    from parley.crew import personas

    persona = personas.load(name)
    show(persona, output, _describe(persona))
    if personas.origin(name) == "built in":
        say(f"It is built in. `parley crew persona edit {name}` makes files that you can change.")
    else:
        say(f"Its files are in {personas.user_folder() / name}")


@app.command()
def new(
    name: NameArgument,
    wish: Annotated[str | None, Option("--about", metavar="WISH", help=WISH_HELP)] = None,
    agent: TargetOption = None,
    access: AccessOption = None,
    output: DataFormatOption = "text",
) -> None:
    """Make a persona: empty files, or what the assistant writes."""
    from parley.crew import personas

    personas.check_new(name)  # before a draft is paid for
    personas.check_agent(agent)
    persona = personas.Persona(name=name) if wish is None else _draft(name, wish, None)
    _save(persona, None, agent, access, output)


@app.command()
def edit(
    name: NameArgument,
    wish: Annotated[str | None, Option("--ask", metavar="WISH", help=WISH_HELP)] = None,
    agent: TargetOption = None,
    access: AccessOption = None,
    yes: YesOption = False,
    output: DataFormatOption = "text",
) -> None:
    """Change a persona, and say where its files are. A built-in one is copied there first."""
    from parley.crew import personas

    persona = current = personas.load(name)
    if wish is not None:
        require_terminal(yes=yes)  # before a draft is paid for
        personas.check_agent(agent)
        persona = _draft(name, wish, current)
        before, after = (_describe(each).splitlines() for each in (current, persona))
        say("\n".join(unified_diff(before, after, "now", "revised", lineterm="")))
        require_consent("Save it?", yes=yes)
    _save(persona, current, agent, access, output)


@app.command()
def remove(name: NameArgument) -> None:
    """Set a persona's files aside. A built-in one of that name comes back."""
    from parley.crew.requests import RemovePersona

    removed = perform(RemovePersona(name=name))
    print(f"Its files are now in {removed.kept_in}")


def _draft(name: str, wish: str, current: "Persona | None") -> "Persona":
    """Have the assistant write a new persona, or revise `current`."""
    from parley.crew.requests import DraftPersona

    say("The assistant is writing.")
    return perform(DraftPersona(name=name, wish=wish, current=current))


def _save(
    persona: "Persona",
    base: "Persona | None",
    agent: str | None,
    access: Access | None,
    output: str,
) -> None:
    """Save `persona` with the options that were given, and say where its files are."""
    from parley.crew import personas
    from parley.crew.requests import SavePersona

    settings: dict[str, str] = {"access": access or persona.access}
    if agent is not None:
        settings["target"] = agent
    saved = perform(SavePersona(persona=persona.model_copy(update=settings), base=base))
    show(saved, output, f"Its files are in {personas.user_folder() / saved.name}")


def _describe(persona: "Persona") -> str:
    skills = ", ".join(persona.allow) or "none"
    if persona.deny:
        skills += f", except {', '.join(persona.deny)}"
    facts = [
        f"{persona.name}: {persona.description}",
        f"Target: {persona.target or 'default'}",
        f"Access: {persona.access}",
        f"Skills: {skills}",
    ]
    texts = [f"# Soul\n\n{persona.soul}", f"# Instructions\n\n{persona.instructions}"]
    return "\n\n".join(["\n".join(facts), *texts])
