"""`parley doctor`. People paste its output into bug reports, so all of it is masked."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from parley.cli.exit_status import FAILED
from parley.cli.options import HERE, CwdOption, DataFormatOption
from parley.cli.project import open_project
from parley.cli.stderr import say
from parley.core import extras
from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from parley.adapters.base import AgentStatus
    from parley.engine.agents.doctor import Diagnosis, Installation
    from parley.engine.agents.live_check import LiveCheck
    from parley.engine.project import Project

LiveOption = Annotated[
    bool,
    Option(
        "--live",
        help="Also run each agent once, to check that it can read a file and cannot write one."
        " This costs a few requests. Exits with 1 unless all pass.",
    ),
]


def doctor(
    cwd: CwdOption = HERE, output: DataFormatOption = "text", live: LiveOption = False
) -> None:
    """Show what is installed and which agents are ready. Secrets are masked."""
    import asyncio

    from parley.cli.output import show_json
    from parley.engine.agents.doctor import installation

    setup = _masked(asyncio.run(installation(cwd.resolve())))
    if output == "text":
        _show_installation(setup)
    if sys.stderr.isatty() and not live:  # some agents take seconds to start
        say("\nAsking each installed agent, which spends nothing...")
    try:
        found, crew_agents, checks = _examine(cwd, live=live)
    except ParleyError as error:
        error.args = (_masked(str(error)),)
        raise
    crew = _crew_state()
    if output == "json":
        report = (
            setup.model_dump()
            | found.model_dump()
            | {"crew": {"state": crew, "agents": crew_agents}}
        )
        if live:
            report["live"] = [check.model_dump() for check in checks]
        show_json(report)
    else:
        _show_diagnosis(found)
        print(f"Crew: {crew}. Agents that can work in one: {', '.join(crew_agents) or 'none'}")
        if live:
            _show_checks(checks)
    if live and {check.outcome for check in checks} != {"passed"}:
        raise Exit(FAILED)


def _examine(folder: Path, *, live: bool) -> tuple["Diagnosis", list[str], list["LiveCheck"]]:
    """Return the diagnosis, the agents that can work in a crew, and the live checks."""
    import asyncio

    from parley.engine.agents.doctor import diagnose

    with open_project(folder) as project:
        checks = _check_live(project) if live else []  # first: a pass clears a failed login
        found = asyncio.run(diagnose(project))
    ready = (status.name for status in found.agents if status.state == "ready")
    crew_agents = [name for name in ready if project.roster.agents[name].supervisable]
    return _masked(found), crew_agents, _masked(checks)


def _check_live(project: "Project") -> list["LiveCheck"]:
    import asyncio

    from parley.engine.agents.live_check import candidates, check_all

    chosen = candidates(project.roster)
    if chosen:
        say("\nRunning these once, in a scratch folder. None of your code is sent.")
        for status in chosen:
            say(f"  {status.name}: {status.billing or 'billing unknown'}")
    return asyncio.run(check_all(project, [status.name for status in chosen]))


def _masked(value: Any) -> Any:
    """Mask the secrets in a string, or in every string of a list or a model."""
    from parley.core.model import Model
    from parley.core.secrets import without_secrets

    match value:
        case str():
            return without_secrets(value)
        case list():
            return [*map(_masked, value)]
        case Model():
            return value.model_copy(update={name: _masked(field) for name, field in value})
    return value


def _show_installation(setup: "Installation") -> None:
    from parley.core.text import printable

    git = setup.git or "none"
    installed_extras = [name for name, is_installed in setup.extras.items() if is_installed]
    for line in (
        f"Parley {setup.version}, Python {setup.python}, SQLite {setup.sqlite}, git {git}",
        f"Platform: {setup.platform}",
        f"Extras: {', '.join(installed_extras) or 'none'}",
        f"Installed in: {setup.prefix}",
        f"Config: {', '.join(setup.config)}",
        f"Data: {setup.data}",
    ):
        print(printable(line), flush=True)


def _show_diagnosis(found: "Diagnosis") -> None:
    from parley.cli.output import styled

    width = max(len(status.name) for status in (*found.agents, *found.analysers))
    for title, statuses in (("Agents", found.agents), ("Analysers", found.analysers)):
        print("\n" + styled(title, bold=True))
        for status in statuses:
            mark = _check_mark(status.state == "ready")
            print(f"  {mark} {status.name:{width}}  {styled(_describe(status))}")
            if status.remedy:
                print(f"    {'':{width}}  {styled(status.remedy, dim=True)}")
    print(f"\nDefault panel: {_describe_panel(found)}")
    sandbox = found.sandbox
    state = f"{sandbox.name}, ready" if sandbox.ready else f"{sandbox.problem} {sandbox.remedy}"
    print(styled(f"Sandbox for proofs: {state}"))


def _describe_panel(found: "Diagnosis") -> str:
    if found.panel:
        return ", ".join(found.panel)
    if any(status.state == "ready" for status in found.analysers):
        return "none, so reviews use the analysers"
    return "none. To review or ask, first set up one of the agents above."


def _show_checks(checks: list["LiveCheck"]) -> None:
    from parley.cli.output import styled

    print("\n" + styled("Live runs", bold=True))
    width = max((len(check.agent) for check in checks), default=0)
    for check in checks:
        detail = styled(f"{check.detail} ({check.seconds:g} s)")
        print(f"  {_check_mark(check.outcome == 'passed')} {check.agent:{width}}  {detail}")
    if not checks:
        print("  No agent is ready to run.")


def _check_mark(is_good: bool) -> str:
    from parley.cli.output import styled

    return styled("✓", "green") if is_good else styled("✗", "red")


def _crew_state() -> str:
    if not extras.installed("crew"):
        return "extra not installed"
    from parley.crew.client import daemon_address

    return "running" if daemon_address() else "not running"


def _describe(status: "AgentStatus") -> str:
    facts = [status.state.replace("_", " "), status.version]
    if status.state == "ready":
        facts += ["read-only" if status.read_only else "no proven read-only mode", status.billing]
    return ", ".join(filter(None, [*facts, status.quota, status.path]))
