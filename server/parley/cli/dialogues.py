"""`parley debate` and `parley converse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from parley.engine.requests import AnyRequest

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
    from parley.cli.running import request
    from parley.cli.stage import stage
    from parley.engine.requests import DebateRequest
    from parley.engine.targets import with_model

    wanted: AnyRequest
    if resume:
        wanted, cwd = _resumed(resume, " ".join([prompt or "", *(words or ())]).strip(), turns)
    else:
        wanted = request(
            DebateRequest,
            prompt=read_prompt(prompt, words),
            selection=file and read_selection(file, cwd),
            a=with_model(a, a_model),
            b=with_model(b, b_model),
            panel=panel,
            turns=turns,
            context_from=context_from,
            max_context=max_context,
            timeout=timeout,
        )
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
    from parley.cli.running import request
    from parley.cli.stage import stage
    from parley.engine.requests import ConverseRequest
    from parley.engine.targets import with_model

    wanted: AnyRequest
    if resume:
        wanted, cwd = _resumed(resume, " ".join([prompt or "", *(words or ())]).strip(), turns)
    else:
        wanted = request(
            ConverseRequest,
            prompt=read_prompt(prompt, words),
            a=with_model(a, a_model),
            b=with_model(b, b_model),
            turns=turns,
            until=until,
            context_from=context_from,
            max_context=max_context,
            timeout=timeout,
        )
    stage(wanted, cwd, output, dry_run=dry_run)


def _resumed(run: str, word: str, turns: int | None) -> tuple["AnyRequest", Path]:
    from contextlib import closing

    from parley.engine.database import Database
    from parley.engine.dialogue.resuming import resume
    from parley.engine.history import History

    with closing(Database()) as database:
        return resume(History(database), run, word, turns)
