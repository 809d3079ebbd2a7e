"""`parley compare`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from parley.cli.exit_status import CANCELLED
from parley.cli.inputs import (
    expand_number,
    is_interactive,
    read_answer,
    read_prompt,
    read_selection,
)
from parley.cli.options import (
    HERE,
    ContextFromOption,
    CwdOption,
    DryRunOption,
    FileOption,
    FormatOption,
    MaxContextOption,
    PanelOption,
    PromptOption,
    PromptWordsArgument,
    TimeoutOption,
    target_option,
)
from parley.cli.project import open_project
from parley.cli.stderr import say
from parley.core.errors import UsageError


def compare(
    words: PromptWordsArgument = None,
    prompt: PromptOption = None,
    targets: Annotated[
        list[str] | None,
        target_option("--target", "-t", about="A target to compare. Give it once for each."),
    ] = None,
    panel: PanelOption = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="Run at most N targets at once. Default: all.")
    ] = None,
    write: Annotated[
        bool,
        Option(
            "--write", help="Let each target edit its own copy of the project, and compare patches."
        ),
    ] = False,
    check: Annotated[
        str | None, Option(metavar="COMMAND", help="With --write: run this in each copy.")
    ] = None,
    second_try: Annotated[
        bool, Option(help="If a check fails, show the target the output and let it try once more.")
    ] = True,
    judge: Annotated[
        str | None,
        target_option(
            "--judge", about="With --write: picks the best patch, without seeing who wrote it."
        ),
    ] = None,
    file: FileOption = None,
    context_from: ContextFromOption = None,
    max_context: MaxContextOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
) -> None:
    """Give one prompt to several targets, and see the results side by side."""
    from parley.cli.execution import build_request, execute_and_show
    from parley.engine.requests import CompareRequest

    if targets and panel:
        raise UsageError("--target and --panel both name the targets.", "Give one of them.")
    if len(words or ()) > 1 and not (targets or panel or prompt):  # "parley run the tests"
        raise UsageError("With no target named, compare takes its prompt in quotes or after -p.")
    question = build_request(
        CompareRequest,
        prompt=read_prompt(prompt, words),
        selection=file and read_selection(file, cwd),
        panel=[part for target in targets for part in target.split(",")] if targets else panel,
        concurrency=concurrency,
        write=write,
        check=check,
        second_try=second_try,
        judge=judge,
        context_from=context_from,
        max_context=max_context,
        timeout=timeout,
    )
    if question.panel is None and is_interactive():
        question.panel = _pick_targets(cwd, editing=write)
    execute_and_show(question, cwd, output, dry_run=dry_run)


def _pick_targets(folder: Path, *, editing: bool) -> list[str]:
    """Ask the user which of the ready agents and saved panels to compare."""
    with open_project(folder) as project:
        roster = project.roster
        saved = project.settings.panels
        ready = {
            status.name: ", ".join(filter(None, [status.billing, status.quota, *status.models[:4]]))
            for status in roster.statuses()
            if status.state == "ready" and (roster.agents[status.name].can_edit or not editing)
        }
        if not ready:
            raise roster.no_agent_error()
        default = roster.configured() or roster.default_targets(editing=editing)
        choices = ready | {name: f"panel: {', '.join(panel)}" for name, panel in saved.items()}
        for number, (name, about) in enumerate(choices.items(), 1):
            say(f"{number:>3}  {name:<{max(map(len, choices))}}  {about}".rstrip())
        enter = f", or Enter for {', '.join(default)}" if default else ""
        while True:
            answer = read_answer(
                f"Compare which? Type numbers or names, such as 1 2:MODEL@high{enter}: "
            )
            if answer in (None, "q"):
                raise Exit(CANCELLED)
            names = (expand_number(word, list(choices)) for word in re.findall(r"[^\s,]+", answer))
            targets = [target for name in names for target in saved.get(name, [name])] or default
            try:
                roster.panelists(roster.named(targets) or [])
                return targets
            except UsageError as error:
                say(str(error))
