"""`parley ask` and `parley fuse`."""

from typing import Annotated

from typer import Option

from parley.cli.inputs import read_prompt, read_selection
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
)

File = Annotated[str | None, Option(metavar="PATH[:A-B]", help="The code that it is about.")]


def ask(
    words: Words = None,
    prompt: Prompt = None,
    agent: Annotated[
        str | None, Option("--harness", "-h", metavar="TARGET", help="Who to ask.")
    ] = None,
    file: File = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
) -> None:
    """Ask one agent. It can read the project, and change nothing."""
    from parley.cli.running import request, run
    from parley.engine.requests import AskRequest

    question = request(
        AskRequest,
        prompt=read_prompt(prompt, words),
        selection=file and read_selection(file, cwd),
        agent=agent,
        context_from=context_from,
        max_context=max_context,
        timeout=timeout,
    )
    run(question, cwd, output, dry_run=dry_run)


def fuse(
    words: Words = None,
    prompt: Prompt = None,
    panel: Panel = None,
    judge: Annotated[str | None, Option(metavar="TARGET", help="Who writes the answer.")] = None,
    file: File = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
) -> None:
    """Ask a panel, and get its replies as one answer."""
    from parley.cli.running import request, run
    from parley.engine.requests import FuseRequest

    question = request(
        FuseRequest,
        prompt=read_prompt(prompt, words),
        selection=file and read_selection(file, cwd),
        panel=panel,
        judge=judge,
        context_from=context_from,
        max_context=max_context,
        timeout=timeout,
    )
    run(question, cwd, output, dry_run=dry_run)
