"""The plain run: `parley` with no command starts one agent, as the user would.

The agent replaces Parley's process, so signals, job control and the exit status are its own.
"""

import json
import sys
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Exit, Option

from parley.cli.options import (
    HERE,
    CwdOption,
    DryRunOption,
    ModelOption,
    ProviderOption,
    target_option,
)
from parley.cli.project import load_project
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError

if TYPE_CHECKING:
    from parley.adapters.base import Agent, Invocation, Route

# How messages name the fields of a `Route` that have no option of the same name.
_FLAGS = {
    "persona": "--agent",
    "effort": "the effort",
    "prompt": "an opening prompt",
    "extra": "arguments after --",
}


def _print_version(is_given: bool) -> None:
    if is_given:
        from importlib.metadata import version

        print(version("parley-lsp"))
        raise Exit


VersionOption = Annotated[
    bool, Option("--version", "-v", callback=_print_version, help="Print the version.")
]


def plain_run(
    context: Context,
    headless: Annotated[
        bool, Option("--print", "-p", help="Answer the prompt that follows, and exit.")
    ] = False,
    prompt: Annotated[
        str | None,
        Option(metavar="TEXT", help="Answer this prompt, and exit. Piped input goes first."),
    ] = None,
    harness: Annotated[
        str | None,
        target_option(
            "--harness", "-h", about="The agent, as agent[:model][@effort], or `fuse` for a panel."
        ),
    ] = None,
    model: ModelOption = None,
    provider: ProviderOption = None,
    persona: Annotated[
        str | None,
        Option("--agent", metavar="NAME", help="Use a custom agent defined in that program."),
    ] = None,
    interactive: Annotated[
        bool, Option("--interactive", "-i", help="Stay in the agent, even with a prompt.")
    ] = False,
    output_format: Annotated[
        Literal["text", "json", "stream-json"] | None,
        Option(metavar="FORMAT", help="text, json or stream-json, as the agent writes them."),
    ] = None,
    input_format: Annotated[
        Literal["text", "stream-json"] | None,
        Option(metavar="FORMAT", help="text, or stream-json to give the agent standard input."),
    ] = None,
    permission_mode: Annotated[
        str | None,
        Option(metavar="MODE", help="The agent's permission mode, such as plan or acceptEdits."),
    ] = None,
    max_turns: Annotated[int | None, Option(metavar="N", min=1, help="Stop after N turns.")] = None,
    session_id: Annotated[
        str | None, Option(metavar="ID", help="The id for a new session.")
    ] = None,
    resume_id: Annotated[
        str | None, Option(metavar="ID", help="Continue this session, or `latest`.")
    ] = None,
    yolo: Annotated[
        bool | None,
        Option("--yolo/--no-yolo", help="Let the agent act without asking.", show_default=False),
    ] = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    version: VersionOption = False,
) -> None:
    """Make your coding agents work as a team.

    With no command, start one agent as you would yourself, with its own settings and permissions.
    It answers a prompt and exits; without a prompt it is interactive.

    \b
      parley [OPTIONS] [-p PROMPT] [-- THE AGENT'S OWN ARGUMENTS]
      git diff | parley -h co -p "Write a commit message"
    """
    if context.invoked_subcommand:
        return

    from parley.adapters.base import Route
    from parley.cli.inputs import read_prompt
    from parley.engine.settings.default_agent import AgentPreference, choose_agent

    if yolo and permission_mode:
        raise UsageError("--yolo and --permission-mode do not go together.", "Choose one.")
    words = context.meta["words"]
    asked = Route(
        interactive=interactive,
        folder=cwd,
        model=model,
        provider=provider,
        persona=persona,
        output_format=output_format,
        input_format=input_format,
        permission_mode=permission_mode,
        max_turns=max_turns,
        session_id=session_id,
        resume_id="latest" if resume_id == "last" else resume_id,
        yolo=bool(yolo),
        extra=context.meta["extra"],
    )
    if harness == "fuse":
        _run_fuse(replace(asked, prompt=read_prompt(prompt, words)), dry_run=dry_run)
        return

    project = load_project(cwd)
    choice = choose_agent(project, AgentPreference(harness, model, provider))
    project.roster.panelist(choice.agent.name)  # refuses one that the project does not allow
    if yolo is None:
        asked = replace(asked, yolo=project.settings.yolo and not permission_mode)
    asked = replace(
        asked,
        prompt=_read_prompt(asked, prompt, words, needed=headless, dry_run=dry_run),
        model=choice.model,
        provider=choice.provider,
        effort=choice.effort,
    )
    call = choice.agent.route(asked)
    _report_ignored(choice.agent, asked, call)
    if not (asked.yolo or (permission_mode and "permission_mode" not in call.ignored)):
        _report_not_asking(choice.agent, call, consented=choice.is_chosen_by_user and yolo is None)
    if asked.prompt == "":
        call.stdin = None
    if dry_run:
        _show_dry_run(call)
    else:
        _start_agent(choice.agent, asked, call)


def _read_prompt(
    asked: "Route", option: str | None, words: list[str], *, needed: bool, dry_run: bool
) -> str | None:
    """Return the prompt: None for an interactive run, or "" to leave stdin to the agent."""
    from parley.cli.inputs import read_piped, read_prompt

    typed = option is not None or bool(words)
    if asked.interactive:
        if needed:
            raise UsageError("-p and --interactive do not go together.", "Leave out one.")
        return " ".join(filter(None, [option, *words])) or None
    if asked.input_format == "stream-json" and not typed:
        return ""
    if typed or (needed and not asked.extra):
        return read_prompt(option, words)
    piped = read_piped(optional=dry_run or bool(asked.extra))
    if piped.strip():
        return piped
    return "" if needed else None  # the agent's own arguments may hold the prompt


def _report_ignored(agent: "Agent", asked: "Route", call: "Invocation") -> None:
    """Warn about the options that the agent cannot take, or refuse if one is essential."""
    # Without one of these, the run would do more than was meant, or would be paid for in vain.
    essential = {"prompt", "resume_id", "input_format"}
    if asked.permission_mode == "plan":
        essential.add("permission_mode")
    for option in call.ignored:
        problem = f"{agent.title} cannot take {_as_typed(asked, option)} here"
        if option in essential:
            raise UsageError(f"{problem}.", "Leave that out, or choose another agent with -h.")
        say(f"{problem}, so that is left out.")


def _report_not_asking(agent: "Agent", call: "Invocation", *, consented: bool) -> None:
    """Warn, or refuse, if the agent will act without asking although --yolo is off."""
    acts = f"{agent.title} changes files and runs commands without asking"
    if call.asks == "never":
        if not consented:
            remedy = f"Add --yolo to allow that. `parley ask -h {agent.name}` is read-only."
            raise UsageError(f"Given a prompt, {acts}.", remedy)
        say(f"Given a prompt, {acts}, even without --yolo.")
    elif call.asks == "if configured":
        say(f"{acts}, unless its own settings say otherwise.")
    elif call.asks == "on a terminal" and not (sys.stdin and sys.stdin.isatty()):
        say(f"With no terminal to read from, {acts}.")


def _as_typed(asked: "Route", option: str) -> str:
    """Write an option and its value as the user would have typed them."""
    flag = _FLAGS.get(option, f"--{option.replace('_', '-')}")
    value = getattr(asked, option)
    return flag if option in ("prompt", "extra") or value is True else f"{flag} {value}"


def _show_dry_run(call: "Invocation") -> None:
    from parley.adapters.discovery import short_program_name

    print(
        json.dumps(call.model_dump() | {"command": short_program_name(call.command)}, indent=2),
        flush=True,
    )
    for place, text in [("standard input", call.stdin), *call.files.items()]:
        if text:
            say(f"# {place}\n{text}")


def _start_agent(agent: "Agent", asked: "Route", call: "Invocation") -> None:
    from parley.cli.handover import hand_terminal_to

    status = agent.status()
    if not status.path:
        others = "`parley doctor` lists the other agents, and `parley --help` the commands."
        remedy = f"{status.remedy or ''}\n{others}".strip()
        raise ParleyError(f"{agent.title} is not installed.", remedy)
    with call.staged():
        argv = [call.command, *call.args]
        raise Exit(hand_terminal_to(argv, call.changes, asked.folder, call.stdin, [*call.files]))


def _run_fuse(asked: "Route", *, dry_run: bool) -> None:
    from parley.cli.execution import build_request, execute_and_show
    from parley.cli.options import warn_if_yolo
    from parley.engine.requests import FuseRequest

    supported = ("prompt", "folder", "output_format", "yolo")
    for option, value in asdict(asked).items():
        if value and option not in supported:
            say(f"A fuse cannot take {_as_typed(asked, option)}, so that is left out.")
    warn_if_yolo(asked.yolo)
    form = "text" if asked.output_format in (None, "text") else "json"
    execute_and_show(
        build_request(FuseRequest, prompt=asked.prompt), asked.folder, form, dry_run=dry_run
    )
