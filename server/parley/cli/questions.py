"""`parley ask` and `parley fuse`."""

from typing import Annotated, Any

from typer import Option

from parley.cli.inputs import read_prompt, read_selection
from parley.cli.options import (
    HERE,
    ContextFromOption,
    CwdOption,
    DryRunOption,
    FileOption,
    FormatOption,
    IgnoredYoloOption,
    MaxContextOption,
    ModelOption,
    PanelOption,
    PromptOption,
    PromptWordsArgument,
    ProviderOption,
    TimeoutOption,
    target_option,
)
from parley.core.errors import UsageError


def ask(
    words: PromptWordsArgument = None,
    prompt: PromptOption = None,
    agent: Annotated[
        str | None,
        target_option("--harness", "-h", about="The agent to ask, or `fuse` for a panel."),
    ] = None,
    model: ModelOption = None,
    provider: ProviderOption = None,
    file: FileOption = None,
    context_from: ContextFromOption = None,
    max_context: MaxContextOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
    yolo: IgnoredYoloOption = False,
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
    words: PromptWordsArgument = None,
    prompt: PromptOption = None,
    panel: PanelOption = None,
    judge: Annotated[
        str | None, target_option(about="The target that combines the replies.")
    ] = None,
    judge_model: Annotated[str | None, Option(metavar="MODEL", help="The judge's model.")] = None,
    rounds: Annotated[
        int, Option(help="The most rounds. Each later one asks about what is still unresolved.")
    ] = 1,
    file: FileOption = None,
    context_from: ContextFromOption = None,
    max_context: MaxContextOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    output: FormatOption = "text",
    yolo: IgnoredYoloOption = False,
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
