"""`parley debate` and `parley converse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from parley.cli.inputs import read_prompt, read_selection
from parley.cli.options import (
    HERE,
    ContextFrom,
    Cwd,
    DryRun,
    Format,
    MaxContext,
    NoBypass,
    Panel,
    Timeout,
    Words,
    target,
)
from parley.cli.questions import File
from parley.core.errors import UsageError

if TYPE_CHECKING:
    from parley.engine.requests import ConverseRequest, DebateRequest

Topic = Annotated[
    str | None, Option("--prompt", "--topic", "-p", help="Piped input goes before it.")
]
First = Annotated[str | None, target("--a", "-a", "--proposer", about="Speaks first.")]
Second = Annotated[str | None, target("--b", "-b", "--critic", about="Replies.")]
Model = Annotated[str | None, Option(metavar="MODEL")]
Turns = Annotated[int | None, Option(min=1, max=50, help="The most replies.")]
Resume = Annotated[str | None, Option(metavar="RUN", help="Carry this run on. A prompt steers it.")]


def debate(
    words: Words = None,
    prompt: Topic = None,
    a: First = None,
    b: Second = None,
    a_model: Model = None,
    b_model: Model = None,
    panel: Panel = None,
    turns: Turns = None,
    resume: Resume = None,
    plan: Annotated[Path | None, Option(help="A new file to keep the latest plan in.")] = None,
    from_plan: Annotated[
        Path | None, Option(help="Your own plan to start from. The critic speaks first.")
    ] = None,
    until: Annotated[str | None, Option(help="Converse until this marker, as par does.")] = None,
    file: File = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    yolo: NoBypass = False,
    output: Format = "text",
) -> None:
    """Have two agents work on a plan until both agree. Type to steer."""
    from parley.cli.stage import stage
    from parley.engine.requests import ABOUT_A_PLAN, ConverseRequest, DebateRequest

    if until and (plan or from_plan):
        raise UsageError("With --until it is a conversation, which has no plan.", "Drop one.")
    fields = _seats(a, a_model, b, b_model) | {
        "panel": panel,
        "turns": turns,
        "selection": file and read_selection(file, cwd),
        "context_from": context_from,
        "max_context": max_context,
        "timeout": timeout,
    }
    if from_plan:
        fields["plan"] = _own_plan(from_plan, plan)
        prompt = prompt if prompt or words else ABOUT_A_PLAN
    if until:
        wanted, cwd = _request(
            ConverseRequest, fields | {"until": until}, prompt, words, resume, cwd
        )
    else:
        wanted, cwd = _request(DebateRequest, fields, prompt, words, resume, cwd)
    stage(wanted, cwd, output, dry_run=dry_run, plan_file=plan)


def converse(
    words: Words = None,
    prompt: Topic = None,
    a: First = None,
    b: Second = None,
    a_model: Model = None,
    b_model: Model = None,
    turns: Turns = None,
    until: Annotated[str | None, Option(help="A marker with which an agent ends it.")] = None,
    resume: Resume = None,
    context_from: ContextFrom = None,
    max_context: MaxContext = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    yolo: NoBypass = False,
    output: Format = "text",
) -> None:
    """Have two agents talk freely. Type to steer."""
    from parley.cli.stage import stage
    from parley.engine.requests import ConverseRequest

    fields = _seats(a, a_model, b, b_model) | {
        "turns": turns,
        "until": until,
        "context_from": context_from,
        "max_context": max_context,
        "timeout": timeout,
    }
    wanted, cwd = _request(ConverseRequest, fields, prompt, words, resume, cwd)
    stage(wanted, cwd, output, dry_run=dry_run)


def _own_plan(file: Path, kept_in: Path | None) -> str:
    from parley.core.files import read_text

    if kept_in and kept_in.resolve() == file.resolve():
        raise UsageError(f"--plan would write over your own {file}.", "Name a new file.")
    return read_text(file)


def _seats(
    a: str | None, a_model: str | None, b: str | None, b_model: str | None
) -> dict[str, Any]:
    from parley.engine.targets import with_model

    return {"a": with_model(a, a_model), "b": with_model(b, b_model)}


def _request(
    kind: type["DebateRequest | ConverseRequest"],
    fields: dict[str, Any],
    prompt: str | None,
    words: list[str] | None,
    run: str | None,
    folder: Path,
) -> tuple["DebateRequest | ConverseRequest", Path]:
    """A new dialogue, or `run` carried on with what the options change, and its folder."""
    from parley.cli.running import request
    from parley.cli.saved import run_id, saved_runs
    from parley.engine.dialogue.resuming import resume

    if not run:
        return request(kind, prompt=read_prompt(prompt, words), **fields), folder
    changes = {name: value for name, value in fields.items() if value is not None}
    if changes.keys() & {"panel", "selection", "context_from", "plan"}:
        raise UsageError(
            "--resume takes no --panel, --file, --from-plan or --context-from.",
            "Change a seat with --a or --b, and add context as a prompt.",
        )
    word = read_prompt(prompt, words) if prompt or words else None
    with saved_runs() as history:
        saved, folder = resume(history, run_id(history, run), word, changes.pop("turns", None))
    if not isinstance(saved, kind):
        raise UsageError(f"Run {run} is a {saved.kind}.", f"Use `parley {saved.kind} --resume`.")
    return request(type(saved), **dict(saved) | changes), folder
