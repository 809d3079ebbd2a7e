"""`parley ask` and `parley fuse`."""

from typing import Annotated, Any

from typer import Option

from parley.cli.inputs import read_prompt, read_selection
from parley.cli.options import (
    HERE,
    ContextFrom,
    Cwd,
    DryRun,
    File,
    Format,
    IgnoredYolo,
    MaxContext,
    Model,
    Panel,
    Prompt,
    PromptWords,
    Provider,
    Timeout,
    target_option,
)
from parley.core.errors import UsageError


def ask(
    words: PromptWords = None,
    prompt: Prompt = None,
    agent: Annotated[
        str | None,
        target_option("--harness", "-h", about="The target to ask, or `fuse` for a panel."),
    ] = None,
    model: Model = None,
    provider: Provider = None,
    file: File = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
    yolo: IgnoredYolo = False,
) -> None:
    """Ask one agent. It can read the project, but not change it."""
    from parley.cli.execution import build_request, execute_and_show
    from parley.engine.requests import AskRequest, FuseRequest

    as_fuse = agent == "fuse"
    if as_fuse and (model or provider):
        raise UsageError("A fuse takes no -m or --provider.", "Use `parley fuse --panel`.")
    request_type: Any = FuseRequest if as_fuse else AskRequest
    question = build_request(
        request_type,
        prompt=read_prompt(prompt, words),
        selection=file and read_selection(file, cwd),
        agent=None if as_fuse else agent,
        model=model,
        provider=provider,
        context_from=context_from,
        max_context=max_context,
        timeout=timeout,
    )
    execute_and_show(question, cwd, output, dry_run=dry_run)


def fuse(
    words: PromptWords = None,
    prompt: Prompt = None,
    panel: Panel = None,
    judge: Annotated[
        str | None, target_option(about="The target that combines the replies.")
    ] = None,
    judge_model: Annotated[str | None, Option(metavar="MODEL", help="The judge's model.")] = None,
    rounds: Annotated[
        int, Option(help="The most rounds. Each later one asks about what is still unresolved.")
    ] = 1,
    file: File = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
    yolo: IgnoredYolo = False,
) -> None:
    """Ask several agents, and combine their replies into one answer."""
    from parley.cli.execution import build_request, execute_and_show
    from parley.engine.requests import FuseRequest

    question = build_request(
        FuseRequest,
        prompt=read_prompt(prompt, words),
        selection=file and read_selection(file, cwd),
        panel=panel,
        judge=judge,
        judge_model=judge_model,
        rounds=rounds,
        context_from=context_from,
        max_context=max_context,
        timeout=timeout,
    )
    execute_and_show(question, cwd, output, dry_run=dry_run)
