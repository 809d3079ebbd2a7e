"""`parley compare`."""

import re
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from parley.cli.inputs import is_attended, read_prompt, read_selection
from parley.cli.options import (
    HERE,
    ContextFrom,
    Cwd,
    DryRun,
    Format,
    MaxContext,
    Panel,
    Prompt,
    Timeout,
    Words,
    target,
)
from parley.cli.questions import File
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError
from parley.core.text import count, printable

if TYPE_CHECKING:
    from parley.engine.results import Patched, RunResult


def compare(
    words: Words = None,
    prompt: Prompt = None,
    targets: Annotated[list[str] | None, target("--target", "-t", about="Repeat it.")] = None,
    panel: Panel = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", help="The most that run at once. All by default.")
    ] = None,
    write: Annotated[
        bool, Option("--write", help="Let each edit a worktree of its own, and compare patches.")
    ] = False,
    check: Annotated[
        str | None, Option(metavar="COMMAND", help="With --write: run this in each worktree.")
    ] = None,
    second_try: Annotated[
        bool, Option(help="Give a target whose check fails its output, and one more try.")
    ] = True,
    judge: Annotated[
        str | None, target("--judge", about="With --write: it reads the patches blind, and picks.")
    ] = None,
    file: File = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
) -> None:
    """Give one prompt to several targets, and see the results side by side."""
    from parley.cli.running import carry_out, request
    from parley.engine.requests import CompareRequest

    if targets and panel:
        raise UsageError("--target and --panel both name the targets.", "Give one of them.")
    if len(words or ()) > 1 and not (targets or panel or prompt):  # "parley run the tests"
        raise UsageError("With no target named, compare takes its prompt in quotes or after -p.")
    question = request(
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
    if question.panel is None and is_attended():
        question.panel = _pick_targets(cwd, editing=write)
    finish(carry_out(question, cwd, output, dry_run=dry_run), output)


def finish(result: "RunResult", form: str) -> None:
    """Print the result of a run of any kind, offer its patches, and exit as it went."""
    from parley.cli.output import show
    from parley.cli.running import exit_unless_done
    from parley.engine.results import Patched

    show(result, form)
    if isinstance(result, Patched) and form == "text":
        _offer_patches(result)
    exit_unless_done(result)


def apply_patch(result: "RunResult", target: str | None) -> None:
    import asyncio

    from parley.engine.compare.applying import apply, stacking
    from parley.engine.compare.wording import left_out
    from parley.engine.database import Database

    with closing(Database()) as database:
        if warning := asyncio.run(stacking(result, target, database)):
            say(warning)
            if is_attended() and (_ask("Apply it too? [y/N] ") or "").lower() not in ("y", "yes"):
                raise UsageError("Nothing was changed.")
        patch = asyncio.run(apply(result, target, database=database))
    say(f"Applied the patch of {patch.target} to {count(len(patch.files), 'file')}.")
    if patch.left_out:
        say(left_out(patch))


def _offer_patches(result: "Patched") -> None:
    targets = [patch.target for patch in result.patches if patch.files]
    if targets and result.status != "cancelled" and is_attended() and sys.stdout.isatty():
        menu = ", ".join(f"{number} {target}" for number, target in enumerate(targets, 1))
        while answer := _ask(f"Apply a patch? {menu}, or Enter for none: "):
            try:
                return apply_patch(result, _numbered(answer, targets))
            except ParleyError as error:
                say(str(error))
    if targets and result.is_saved:
        which, whose = ("it", "") if result.kind == "fix" else ("one", " TARGET")
        say(f"To apply {which}: parley runs apply {result.run}{whose}")
    if result.kind == "fix" and result.is_saved and result.status != "complete":
        say(f"To go on from here: parley runs retry {result.run}")
    return None


def _pick_targets(folder: Path, *, editing: bool) -> list[str]:
    from parley.engine.database import Database
    from parley.engine.project import Project

    with closing(Database()) as database:
        project = Project(folder, database)
        roster, saved = project.roster, project.settings.panels
        ready = {
            status.name: ", ".join(filter(None, [status.billing, status.quota, *status.models[:4]]))
            for status in roster.statuses()
            if status.state == "ready" and (roster.agents[status.name].can_edit or not editing)
        }
        if not ready:
            raise roster.nobody()
        default = roster.configured() or roster.detected(editing=editing)
        choices = ready | {name: f"panel: {', '.join(panel)}" for name, panel in saved.items()}
        for number, (name, about) in enumerate(choices.items(), 1):
            say(f"{number:>3}  {name:<{max(map(len, choices))}}  {about}".rstrip())
        enter = f" Enter takes {', '.join(default)}." if default else ""
        while True:
            answer = _ask(f"Compare which? Numbers or targets, such as 1 2:MODEL@high.{enter} ")
            if answer in (None, "q"):
                raise Exit(130)
            names = (_numbered(word, list(choices)) for word in re.findall(r"[^\s,]+", answer))
            targets = [target for name in names for target in saved.get(name, [name])] or default
            try:
                roster.seats(roster.named(targets) or [])
                return targets
            except UsageError as error:
                say(str(error))


def _numbered(word: str, names: Sequence[str]) -> str:
    """`word`, with a name in place of the number that it starts with."""
    match = re.fullmatch(r"(\d{1,3})([:@].*)?", word)
    is_listed = match and 1 <= int(match[1]) <= len(names)
    return names[int(match[1]) - 1] + (match[2] or "") if match and is_listed else word


def _ask(question: str) -> str | None:
    """None when the input has ended."""
    print(printable(question), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return answer.strip() if answer else None
