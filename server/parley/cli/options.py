"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from parley.cli import completion
from parley.cli.stderr import say

PromptWordsArgument = Annotated[
    list[str] | None,
    Argument(metavar="PROMPT", help="The prompt. - waits for piped input.", show_default=False),
]
TextArgument = Annotated[
    list[str], Argument(metavar="TEXT", help="The text, or - for standard input.")
]
PromptOption = Annotated[
    str | None,
    Option("--prompt", "-p", metavar="TEXT", help="The prompt. Piped input goes before it."),
]
PanelOption = Annotated[
    str | None,
    Option(
        "--panel",
        metavar="TARGETS",
        help="The agents to use, joined by commas, or a saved panel's name.",
        autocompletion=completion.panels,
    ),
]
ModelOption = Annotated[
    str | None, Option("--model", "-m", metavar="MODEL", help="Use this model.")
]
ProviderOption = Annotated[
    str | None, Option(metavar="NAME", help="The provider of the model, if the agent has several.")
]
TimeoutOption = Annotated[
    str | None, Option(metavar="DURATION", help="The time limit for each agent, such as 90s or 5m.")
]
ContextFromOption = Annotated[
    str | None,
    Option(
        "--context-from",
        "--context",
        metavar="AGENT[:ID]",
        help="Include a past session in the prompt.",
    ),
]
MaxContextOption = Annotated[
    int | None,
    Option(metavar="N", help="Include at most N characters of that session. Default: 12000."),
]
FileOption = Annotated[
    str | None,
    Option(metavar="PATH[:A-B]", help="The file, or the lines, that the prompt is about."),
]
CwdOption = Annotated[Path, Option("--cwd", help="Run in this folder.", show_default=False)]
DryRunOption = Annotated[bool, Option("--dry-run", help="Show what would be run, and run nothing.")]
YesOption = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
FormatOption = Annotated[
    Literal["text", "markdown", "json"], Option("--format", help="The output format.")
]
DataFormatOption = Annotated[Literal["text", "json"], Option("--format", help="The output format.")]


def target_option(*names: str, about: str) -> Any:
    """Declare an option whose value is a target, with Tab completion."""
    return Option(*names, metavar="TARGET", help=about, autocompletion=completion.targets)


def warn_if_yolo(yolo: bool) -> None:
    """Tell the user that --yolo has no effect on this command."""
    if yolo:
        say("--yolo is for plain runs and resume. This run stays read-only.")


IgnoredYoloOption = Annotated[bool, Option("--yolo/--no-yolo", hidden=True, callback=warn_if_yolo)]

HERE = Path()
