"""`parley debate` and `parley converse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    PanelOption,
    PromptWordsArgument,
    TimeoutOption,
    target_option,
)
from parley.core.errors import UsageError

if TYPE_CHECKING:
    from parley.engine.requests import ConverseRequest, DebateRequest

TopicOption = Annotated[
    str | None, Option("--prompt", "--topic", "-p", help="The topic. Piped input goes before it.")
]
FirstOption = Annotated[
    str | None, target_option("--a", "-a", "--proposer", about="The target that speaks first.")
]
SecondOption = Annotated[
    str | None, target_option("--b", "-b", "--critic", about="The target that replies.")
]
FirstModelOption = Annotated[str | None, Option(metavar="MODEL", help="The model for --a.")]
SecondModelOption = Annotated[str | None, Option(metavar="MODEL", help="The model for --b.")]
TurnsOption = Annotated[int | None, Option(min=1, max=50, help="Stop after this many replies.")]
ResumeOption = Annotated[
    str | None, Option(metavar="RUN", help="Continue this run. A prompt is said to both agents.")
]


def debate(
    words: PromptWordsArgument = None,
    prompt: TopicOption = None,
    a: FirstOption = None,
    b: SecondOption = None,
    a_model: FirstModelOption = None,
    b_model: SecondModelOption = None,
    panel: PanelOption = None,
    turns: TurnsOption = None,
    resume: ResumeOption = None,
    plan: Annotated[Path | None, Option(help="Keep the latest plan in this new file.")] = None,
    from_plan: Annotated[
        Path | None, Option(help="Start from your own plan in this file. The critic speaks first.")
    ] = None,
    until: Annotated[
        str | None, Option(help="Talk freely, with no plan, until an agent writes this text.")
    ] = None,
    file: FileOption = None,
    context_from: ContextFromOption = None,
    max_context: MaxContextOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    yolo: IgnoredYoloOption = False,
    output: FormatOption = "text",
) -> None:
    """Have two agents work on a plan until both agree. You can type to steer them."""
    from parley.cli.dialogue_view import run_dialogue
    from parley.engine.requests import ABOUT_A_PLAN, ConverseRequest, DebateRequest

    if until and (plan or from_plan):
        raise UsageError("With --until it is a conversation, which has no plan.", "Drop one.")
    fields = _speaker_targets(a, a_model, b, b_model) | {
        "panel": panel,
        "turns": turns,
        "selection": file and read_selection(file, cwd),
        "context_from": context_from,
        "max_context": max_context,
        "timeout": timeout,
    }
    if from_plan:
        fields["plan"] = _read_own_plan(from_plan, plan)
        if not (prompt or words):
            prompt = ABOUT_A_PLAN
    if until:
        request, cwd = _request(
            ConverseRequest, fields | {"until": until}, prompt, words, resume, cwd
        )
    else:
        request, cwd = _request(DebateRequest, fields, prompt, words, resume, cwd)
    run_dialogue(request, cwd, output, dry_run=dry_run, plan_file=plan)


def converse(
    words: PromptWordsArgument = None,
    prompt: TopicOption = None,
    a: FirstOption = None,
    b: SecondOption = None,
    a_model: FirstModelOption = None,
    b_model: SecondModelOption = None,
    turns: TurnsOption = None,
    until: Annotated[str | None, Option(help="Stop when an agent writes this text.")] = None,
    resume: ResumeOption = None,
    context_from: ContextFromOption = None,
    max_context: MaxContextOption = None,
    timeout: TimeoutOption = None,
    cwd: CwdOption = HERE,
    dry_run: DryRunOption = False,
    yolo: IgnoredYoloOption = False,
    output: FormatOption = "text",
) -> None:
    """Have two agents talk freely. You can type to steer them."""
    from parley.cli.dialogue_view import run_dialogue
    from parley.engine.requests import ConverseRequest

    fields = _speaker_targets(a, a_model, b, b_model) | {
        "turns": turns,
        "until": until,
        "context_from": context_from,
        "max_context": max_context,
        "timeout": timeout,
    }
    request, cwd = _request(ConverseRequest, fields, prompt, words, resume, cwd)
    run_dialogue(request, cwd, output, dry_run=dry_run)


def _read_own_plan(file: Path, plan_file: Path | None) -> str:
    from parley.core.files import read_text

    if plan_file and plan_file.resolve() == file.resolve():
        raise UsageError(f"--plan would write over your own {file}.", "Name a new file.")
    return read_text(file)


def _speaker_targets(
    a: str | None, a_model: str | None, b: str | None, b_model: str | None
) -> dict[str, Any]:
    from parley.engine.agents.targets import with_model

    return {"a": with_model(a, a_model), "b": with_model(b, b_model)}


def _request(
    kind: type["DebateRequest | ConverseRequest"],
    fields: dict[str, Any],
    prompt: str | None,
    words: list[str] | None,
    run: str | None,
    folder: Path,
) -> tuple["DebateRequest | ConverseRequest", Path]:
    """Return the request and its folder: a new dialogue, or `run` resumed with these options."""
    from parley.cli.execution import build_request
    from parley.cli.history import open_history, resolve_run_id
    from parley.engine.dialogue.resume import resume

    if not run:
        return build_request(kind, prompt=read_prompt(prompt, words), **fields), folder
    changes = {name: value for name, value in fields.items() if value is not None}
    if changes.keys() & {"panel", "selection", "context_from", "plan"}:
        raise UsageError(
            "--resume takes no --panel, --file, --from-plan or --context-from.",
            "Change an agent with --a or --b, and add context as a prompt.",
        )
    steering = read_prompt(prompt, words) if prompt or words else None
    with open_history() as history:
        saved, folder = resume(
            history, resolve_run_id(history, run), steering, changes.pop("turns", None)
        )
    if not isinstance(saved, kind):
        raise UsageError(f"Run {run} is a {saved.kind}.", f"Use `parley {saved.kind} --resume`.")
    return build_request(type(saved), **dict(saved) | changes), folder
