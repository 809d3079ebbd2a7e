"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from parley.cli import completion
from parley.cli.stderr import say

Words = Annotated[list[str] | None, Argument(metavar="PROMPT", show_default=False)]
Text = Annotated[list[str], Argument(metavar="TEXT", help="- reads it from standard input.")]
Prompt = Annotated[
    str | None, Option("--prompt", "-p", help="The prompt. Piped input goes before it.")
]
Panel = Annotated[
    str | None,
    Option(
        "--panel",
        help="Targets joined by commas, or a saved panel's name.",
        autocompletion=completion.panels,
    ),
]
Model = Annotated[
    str | None, Option("--model", "-m", metavar="MODEL", help="Replaces the target's model.")
]
Provider = Annotated[
    str | None, Option(metavar="NAME", help="Who serves the model, for agents that have a choice.")
]
Timeout = Annotated[
    str | None, Option(metavar="DURATION", help="The time that each agent may take: 90s, 5m.")
]
ContextFrom = Annotated[
    str | None,
    Option("--context-from", "--context", metavar="AGENT[:ID]", help="Quote this past session."),
]
MaxContext = Annotated[
    int | None, Option(metavar="N", help="The most characters of it. 12000 by default.")
]
Cwd = Annotated[Path, Option("--cwd", help="Run in this folder.", show_default=False)]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would be run, and run nothing.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
Format = Annotated[Literal["text", "markdown", "json"], Option("--format")]
DataFormat = Annotated[Literal["text", "json"], Option("--format")]


def target(*names: str, about: str) -> Any:
    return Option(*names, metavar="TARGET", help=about, autocompletion=completion.targets)


def stay_read_only(yolo: bool) -> None:
    if yolo:
        say("--yolo is for plain runs and resume. This run stays read-only.")


NoBypass = Annotated[bool, Option("--yolo/--no-yolo", hidden=True, callback=stay_read_only)]

HERE = Path()
