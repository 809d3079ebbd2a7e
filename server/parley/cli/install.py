"""`parley install` and `parley update`: the vendor's own command, shown before it runs."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, confirm

from parley.cli import completion
from parley.cli.exit_status import FAILED
from parley.cli.options import DataFormatOption, DryRunOption, YesOption
from parley.cli.project import load_project
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError

if TYPE_CHECKING:
    from parley.adapters.base import Agent, InstallCommand, InstallInstructions

DISTRIBUTION = "parley-lsp"


def install(
    name: Annotated[
        str, Argument(metavar="AGENT|all|list", autocompletion=completion.agents)
    ] = "list",
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    output: DataFormatOption = "text",
) -> None:
    """Install an agent with its vendor's command, which you see first."""
    if name == "list":
        _list_installable(output)
        return
    if output == "json":
        raise UsageError("Only the list has a JSON form.", "Run `parley install --format json`.")
    failed = False
    for agent, setup in _installable(name):
        if path := agent.status().path:
            print(f"{agent.name} is installed, at {path}.")
        else:
            failed |= not _confirm_and_run(
                agent.name, setup.install, setup.page, yes=yes, dry_run=dry_run
            )
    raise Exit(FAILED if failed else 0)


def update(
    name: Annotated[
        str, Argument(metavar="AGENT|all|self", autocompletion=completion.agents)
    ] = "self",
    yes: YesOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Update an agent, every installed one, or Parley itself."""
    if name in ("self", "parley", "par"):
        succeeded = _confirm_and_run("parley", _self_update_command(), "", yes=yes, dry_run=dry_run)
        raise Exit(0 if succeeded else FAILED)
    failed = False
    for agent, setup in _installable(name):
        path = agent.status().path
        command = setup.update or setup.install
        if path or (dry_run and name != "all"):
            own_names = (Path(path or "").stem, *agent.aliases)
            if path and isinstance(command, tuple) and command[0] in own_names:
                command = (path, *command[1:])
            failed |= not _confirm_and_run(
                agent.name, command, setup.page, yes=yes, dry_run=dry_run
            )
        elif name == "all":
            print(f"{agent.name} is not installed.")
        else:
            raise ParleyError(f"{agent.name} is not installed.", f"Run `parley install {name}`.")
    raise Exit(FAILED if failed else 0)


def _installable(name: str) -> list[tuple["Agent", "InstallInstructions"]]:
    """Return the agent called `name`, or all agents, each with its install commands."""
    roster = load_project().roster
    agents = roster.agents.values() if name == "all" else [roster.find(name)]
    if chosen := [(agent, agent.setup) for agent in agents if agent.setup]:
        return chosen
    raise UsageError(f"Parley knows no installer for {name}.", "See `parley install list`.")


def _list_installable(output: str) -> None:
    from parley.adapters.base import command_text

    rows = [
        {
            "agent": agent.name,
            "installed": bool(agent.status().path),
            "command": command_text(setup.install),
            "page": setup.page,
        }
        for agent, setup in _installable("all")
    ]
    if output == "json":
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        how = row["command"] or f"see {row['page']}"
        print(f"{row['agent']:12} {'installed' if row['installed'] else '':10} {how}")


def _confirm_and_run(
    name: str, command: "InstallCommand | None", page: str, *, yes: bool, dry_run: bool
) -> bool:
    """Show `command`, and run it if the user agrees. Return False only if it fails."""
    from parley.adapters.base import command_text

    line = command_text(command)
    if not (command and line):
        print(f"{name}: there is no command for this system. See {page}")
        return True
    print(f"{name}: {line}", flush=True)
    if dry_run:
        return True
    if not yes and not sys.stdin.isatty():
        raise UsageError("Nothing was run, as there is no terminal to ask on.", "Add --yes.")
    if not (yes or confirm("Run it?", err=True)):
        return True
    if problem := _run(command):
        say(f"{name}: {problem}")
    return not problem


def _run(command: "InstallCommand") -> str | None:
    """Run an installer. Return what went wrong, or None."""
    import subprocess

    from parley.adapters.discovery import find_command, search_path

    # Without pipefail, a download that fails would count as an install.
    argv = ("bash", "-o", "pipefail", "-c", command) if isinstance(command, str) else command
    program = find_command(argv[0], search_path(load_project().settings.agent_path))
    if not program:
        return f"{argv[0]} is not installed. Install it, and try again."
    path = os.pathsep.join([*os.get_exec_path(), str(program.parent)])  # npm's node is beside it
    try:
        # Not in the current folder, whose settings could name another registry.
        status = subprocess.call(
            [program, *argv[1:]], cwd=Path.home(), env={**os.environ, "PATH": path}
        )
    except OSError as cause:
        return f"{program} cannot be started: {cause.strerror}."
    return f"the command failed with status {status}." if status else None


def _self_update_command() -> tuple[str, ...]:
    """Return the command that updates Parley from the source it was installed from.

    It never uses the package's name, which may be someone else's on an index.
    """
    from importlib.metadata import distribution
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    installed = distribution(DISTRIBUTION)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url = origin.get("url")
    if not url:
        raise ParleyError(
            "This copy of Parley does not record where it came from.",
            "Install it again, from a clone or its git URL.",
        )
    if origin.get("dir_info", {}).get("editable"):
        return ("git", "-C", url2pathname(urlsplit(url).path), "pull", "--ff-only")
    if vcs := origin.get("vcs_info"):
        revision = vcs.get("requested_revision")
        url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        again = ("--reinstall-package", DISTRIBUTION)
        return ("uv", "pip", "install", "--python", sys.executable, *again, url)
    return (sys.executable, "-m", "pip", "install", "--upgrade", url)
