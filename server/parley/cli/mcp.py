"""`parley mcp`: the server that agents call, and registering it with them."""

import shlex
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from parley.cli.options import DataFormatOption
from parley.core.errors import ParleyError, UsageError
from parley.core.text import count, printable
from parley.mcp.tools import CHOICES, chosen_groups

if TYPE_CHECKING:
    from parley.adapters.hosts.registration import Registration, RegistrationStep

WAIT_SECONDS = 45  # hosts give up on a call after about a minute

app = Typer(rich_markup_mode=None)

NamesArgument = Annotated[
    list[str] | None, Argument(metavar="[HOST]...", help="All that are installed if none.")
]
HarnessOption = Annotated[str | None, Option("--harness", "-h", metavar="HOST", help="The same.")]
DryRunOption = Annotated[
    bool, Option("--dry-run", help="Show what would change, and change nothing.")
]
VerifyOption = Annotated[bool, Option("--verify", help="Start the server as the host would.")]
ToolsOption = Annotated[str | None, Option(metavar="GROUPS", help=f"Joined by commas: {CHOICES}.")]


@app.callback(invoke_without_command=True)
def mcp(
    context: Context,
    tools: ToolsOption = None,
    wait: Annotated[
        float, Option(min=0, metavar="SECONDS", help="A longer run returns its id instead.")
    ] = WAIT_SECONDS,
) -> None:
    """Serve agents over MCP on standard input and output, or register with them."""
    if context.invoked_subcommand:
        if tools is not None or wait != WAIT_SECONDS:
            raise UsageError(
                "Options before the command would have no effect.", "Give --tools after `connect`."
            )
        return

    from parley.mcp.server import serve

    groups = chosen_groups(tools)
    if sys.stdin.isatty():
        print("Waiting for an MCP host. To set one up, run `parley mcp connect`.", file=sys.stderr)
    serve(groups, wait)


@app.command("on", hidden=True)
@app.command()
def connect(
    names: NamesArgument = None,
    harness: HarnessOption = None,
    skill: Annotated[bool, Option("--skill", help="Add the /parley skill too.")] = False,
    tools: ToolsOption = None,
    only_print: Annotated[bool, Option("--print", help="Print the entry to paste in.")] = False,
    verify: VerifyOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Register Parley with agents and editors. Alias: on."""
    groups = chosen_groups(tools)
    if only_print:
        _print_entries(names, harness, tools)
        return
    registrations = _registrations(names, harness)

    def register(registration: "Registration") -> str:
        steps = registration.connect_steps(tools, skill=skill)
        done = _take_steps(steps, dry_run=dry_run) or "already connected"
        if "hub" in groups and not dry_run:
            from parley.hub.client.identity_store import IdentityStore

            with closing(IdentityStore(registration.host.name)) as store:
                done += f"\n  its id on a hub is {store.identity.id}"
        return f"{done}\n  {_verify(registration)}" if verify and not dry_run else done

    _for_each(registrations, register)
    if not skill and any(r.host.skills and not r.has_skill() for r in registrations):
        print("For a /parley skill as well, add --skill.", file=sys.stderr)


@app.command()
def off(
    names: NamesArgument = None, harness: HarnessOption = None, dry_run: DryRunOption = False
) -> None:
    """Remove Parley, and its skill, from agents and editors."""
    _for_each(
        _registrations(names, harness),
        lambda each: _take_steps(each.disconnect_steps(), dry_run=dry_run) or "not connected",
    )


@app.command()
def status(
    names: NamesArgument = None,
    harness: HarnessOption = None,
    verify: VerifyOption = False,
    output: DataFormatOption = "text",
) -> None:
    """Say where Parley is registered."""
    from parley.adapters.hosts.entries import command_line
    from parley.cli.output import show_json

    rows = []

    def describe(registration: "Registration") -> str:
        host = registration.host
        entry = registration.entry()
        argv = command_line(host, entry) if entry else None
        skill = registration.has_skill()
        facts = {"connected": bool(argv), "command": argv, "skill": skill, "file": str(host.file)}
        rows.append({"host": host.name} | facts)
        if not argv:
            return "not connected"
        if Path(argv[0]).is_absolute() and not Path(argv[0]).exists():
            raise ParleyError(f"{argv[0]} is gone.", "Run `parley mcp connect`.")
        line = f"connected{', with the skill' if skill else ''}: {shlex.join(argv)}"
        return f"{line}\n  {_verify(registration)}" if verify else line

    try:
        _for_each(_registrations(names, harness), describe, quiet=output == "json")
    finally:
        if output == "json":
            show_json(rows)


def _registrations(names: list[str] | None, harness: str | None) -> list["Registration"]:
    """Return a registration for each named host, or for every installed one."""
    from parley.adapters.discovery import search_path
    from parley.adapters.hosts.known_hosts import find_host, hosts
    from parley.adapters.hosts.registration import Registration
    from parley.engine.settings.config import load_settings

    settings = load_settings(Path.home())
    folders = search_path(settings.agent_path)
    api_keys = [agent.api_key_env for agent in settings.agents.values() if agent.api_key_env]
    named = [find_host(name) for name in filter(None, [*(names or ()), harness]) if name != "all"]
    successors = (find_host(host.successor) for host in named if host.successor)
    named += [host for host in successors if host.is_installed(folders) and host not in named]
    found = named or [host for host in hosts() if host.is_installed(folders)]
    if not found:
        known = ", ".join(host.name for host in hosts())
        raise ParleyError("No agent or editor to connect to was found.", f"Name one of {known}.")
    return [Registration(host, folders, api_keys) for host in found]


def _for_each(
    registrations: Iterable["Registration"],
    work: Callable[["Registration"], str],
    *,
    quiet: bool = False,
) -> None:
    """Do the work for each host and print the outcome. Exit with 1 at the end if any failed."""
    failed = False
    for registration in registrations:
        try:
            outcome = work(registration)
        except (ParleyError, OSError) as error:
            print(printable(f"{registration.host.name}: {error}"), file=sys.stderr)
            failed = True
        else:
            if not quiet:
                print(printable(f"{registration.host.name}: {outcome}"), flush=True)
    if failed:
        raise Exit(1)


def _take_steps(steps: Iterable["RegistrationStep"], *, dry_run: bool) -> str:
    """Take the steps, unless it is a dry run, and return their description."""
    planned = list(steps)  # so that any error comes before the first step is taken
    if not dry_run:
        for step in planned:
            step.take()
    lines = [f"{'would ' if dry_run else ''}{step.description}" for step in planned]
    return "\n  ".join(["dry run" if dry_run else "done, in these steps:", *lines]) if lines else ""


def _verify(registration: "Registration") -> str:
    """Start the registered server, and say how many tools it serves."""
    import asyncio

    from parley.adapters.hosts.entries import command_line, variables
    from parley.mcp.verify import served_tools

    host = registration.host
    entry = registration.entry()
    given = variables(host, entry).items()
    env = {name: str(value) for name, value in given if value != f"${{{name}:-}}"}
    env["PARLEY_IDENTITY"] = "me"  # or the agent would be listed on a hub as working in this folder
    tools = asyncio.run(served_tools(command_line(host, entry), env))
    return f"it starts, and serves {count(len(tools), 'tool')}"


def _print_entries(names: list[str] | None, harness: str | None, tools: str | None) -> None:
    from parley.adapters.hosts.entries import entry_for
    from parley.adapters.hosts.known_hosts import ANY_HOST
    from parley.adapters.hosts.registration import server_command, snippet

    hosts = [each.host for each in _registrations(names, harness)] if names or harness else []
    for host in hosts or [ANY_HOST]:
        if hosts:
            print(f"In {host.file}:", file=sys.stderr, flush=True)
        entry = entry_for(host, server_command(tools), {})
        print(snippet(host, entry), end="", flush=True)
