"""`parley list`, `models`, `default` and `current`."""

import json
from typing import Annotated

from typer import Argument, Option

from parley.cli import completion
from parley.cli.options import DataFormatOption, ModelOption, ProviderOption
from parley.cli.project import load_project
from parley.cli.stderr import say
from parley.core.text import printable


def list_agents(output: DataFormatOption = "text") -> None:
    """List the agents that Parley knows. `doctor` says which are ready."""
    agents = load_project().roster.agents.values()
    if output == "json":
        rows = [{"name": a.name, "title": a.title, "aliases": a.aliases} for a in agents]
        print(json.dumps(rows, indent=2))
    else:
        print("\n".join(agent.name for agent in agents))


def models(
    agent: Annotated[
        str | None,
        Argument(
            metavar="AGENT",
            help="The agent. Without it, your default agent.",
            autocompletion=completion.agents,
        ),
    ] = None,
    output: DataFormatOption = "text",
) -> None:
    """List the models that an agent offers. This costs nothing."""
    import asyncio

    from parley.engine.settings.default_agent import AgentPreference, choose_agent

    chosen = choose_agent(load_project(), AgentPreference(agent)).agent
    found = asyncio.run(chosen.models())
    if output == "json":
        print(json.dumps(found, indent=2))
    elif found:
        print(printable("\n".join(found)))
    if not found:
        remedy = chosen.status().remedy or "Any name that it knows works with -m."
        say(f"{chosen.title} lists no models. {remedy}")


def default(
    target: Annotated[
        str | None,
        Argument(
            metavar="TARGET",
            help="The new default, as agent[:model][@effort].",
            autocompletion=completion.targets,
        ),
    ] = None,
    model: ModelOption = None,
    provider: ProviderOption = None,
    yolo: Annotated[
        bool | None,
        Option("--yolo/--no-yolo", help="Let the agent act without asking.", show_default=False),
    ] = None,
    path: Annotated[bool, Option("--path", help="Print the config file's path.")] = False,
    output: DataFormatOption = "text",
) -> None:
    """Set the agent and model that a plain run uses, or show them."""
    from parley.core.paths import config_file
    from parley.engine.settings.config import user_settings
    from parley.engine.settings.default_agent import AgentPreference, save_default

    preference = AgentPreference(target, model, provider)
    if preference != AgentPreference() or yolo is not None:
        save_default(load_project(), preference, yolo)
        say(f"Saved in {config_file()}.")
        saved = user_settings()
        in_force = load_project().settings
        for key in ("default_agent", "yolo"):
            if key in saved.model_fields_set and getattr(saved, key) != getattr(in_force, key):
                say(f"Here, a variable or the project overrides {key}.")
    if path:
        print(json.dumps({"path": str(config_file())}) if output == "json" else config_file())
    else:
        current(output)


def current(output: DataFormatOption = "text") -> None:
    """Show the agent and model that a plain run would use in this folder."""
    from parley.engine.settings.default_agent import AgentPreference, choose_agent

    project = load_project()
    choice = choose_agent(project, AgentPreference())
    values = {
        "harness": choice.agent.name,
        "provider": choice.provider,
        "model": choice.model,
        "effort": choice.effort,
        "yolo": project.settings.yolo,
    }
    if output == "json":
        print(json.dumps(values, indent=2))
        return
    for key, value in values.items():
        if value is not None:
            print(printable(f"{key}={json.dumps(value) if key == 'yolo' else value}"))
