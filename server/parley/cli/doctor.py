"""`parley doctor`."""

from typing import TYPE_CHECKING

from parley.cli.options import HERE, Cwd, DataFormat
from parley.core import extras

if TYPE_CHECKING:
    from parley.adapters.base import AgentStatus


def doctor(cwd: Cwd = HERE, output: DataFormat = "text") -> None:
    """Say which agents are installed, logged in and able to run read-only."""
    import asyncio
    from contextlib import closing

    from parley.cli.output import show_json, styled
    from parley.engine.database import Database
    from parley.engine.doctor import diagnose
    from parley.engine.project import Project

    with closing(Database()) as database:
        found = asyncio.run(diagnose(project := Project(cwd, database)))
        able = [name for name, agent in project.roster.agents.items() if agent.supervisable]
    ready = [status.name for status in found.agents if status.state == "ready"]
    crew, able = _crew_state(), [name for name in able if name in ready]
    if output == "json":
        show_json(found.model_dump(mode="json") | {"crew": {"state": crew, "agents": able}})
        return
    print(f"Parley {found.version}, Python {found.python}, {found.platform}")
    print(f"Config: {', '.join(found.config)}\nData: {found.data}")
    width = max(len(status.name) for status in (*found.agents, *found.analysers))
    for title, statuses in (("Agents", found.agents), ("Analysers", found.analysers)):
        print("\n" + styled(title, bold=True))
        for status in statuses:
            mark = styled("✓", "green") if status.state == "ready" else styled("✗", "red")
            print(f"  {mark} {status.name:{width}}  {styled(_describe(status))}")
            if status.remedy:
                print(f"    {'':{width}}  {styled(status.remedy, dim=True)}")
    print(f"\nDefault panel: {', '.join(found.panel) or 'none, so reviews use the analysers'}")
    print(f"Crew: {crew}. Agents that can work in one: {styled(', '.join(able) or 'none')}")


def _crew_state() -> str:
    if not extras.installed("crew"):
        return "extra not installed"
    from parley.crew.client import address

    return "running" if address() else "not running"


def _describe(status: "AgentStatus") -> str:
    facts = [status.state.replace("_", " "), status.version]
    if status.state == "ready":
        facts += ["read-only" if status.read_only else "no read-only mode", status.billing]
    return ", ".join(filter(None, [*facts, status.path]))
