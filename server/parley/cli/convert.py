"""`parley convert` and `parley check`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, echo, prompt, style

from parley.cli.inputs import is_interactive
from parley.cli.options import HERE, CwdOption, DataFormatOption
from parley.core.errors import UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.engine.packs.convert import CheckResult, ConvertResult, TargetChoices

SourceOption = Annotated[
    str | None, Option("--from", metavar="AGENT", help="Whose configuration is the original.")
]
UserOption = Annotated[bool, Option("--global", help="Your own configuration, not the project's.")]


def convert(
    targets: Annotated[list[str] | None, Argument(metavar="TARGET")] = None,
    to: Annotated[
        list[str] | None, Option(metavar="TARGETS", help="Agents joined by commas, or all.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option(metavar="TARGETS", help="Stop converting for these, and remove their files."),
    ] = None,
    source: SourceOption = None,
    user: UserOption = False,
    hooks: Annotated[bool, Option("--hooks", help="Convert hooks too. They run code.")] = False,
    permissions: Annotated[
        bool, Option("--permissions", help="Convert permissions too. They grant rights.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show a diff, and write nothing.")] = False,
    drift: Annotated[
        bool, Option("--check", help="Write nothing, and fail if anything is out of date.")
    ] = False,
    verbose: Annotated[bool, Option("--verbose", help="Say what became of each item.")] = False,
    cwd: CwdOption = HERE,
    output: DataFormatOption = "text",
) -> None:
    """Write one agent's instructions, commands, skills and MCP servers for the others."""
    from parley.engine.packs import convert as engine

    if remove and targets:
        raise UsageError(
            f"It is unclear whether to remove {targets[0]} or to convert for it.",
            "Join the names after --remove with commas, or use --to.",
        )
    names = _split_names([*(targets or ()), *(to or ())])
    if not (names or remove or drift) and output == "text" and is_interactive():
        names = _ask_for_targets(
            engine.target_choices(engine.CheckRequest(source=source, user=user), cwd)
        )
    request = engine.ConvertRequest(
        source=source,
        user=user,
        to=names,
        remove=_split_names(remove or []),
        hooks=hooks,
        permissions=permissions,
        dry_run=dry_run or drift,
    )
    result = engine.convert(request, cwd, diffs=dry_run)
    if output == "text":
        _show_conversion(result, verbose=verbose)
    _finish(result, output, failed=result.failed or (drift and bool(result.changes)))


def check(
    source: SourceOption = None,
    user: UserOption = False,
    cwd: CwdOption = HERE,
    output: DataFormatOption = "text",
) -> None:
    """Find dead references and unreadable files in an agent's configuration."""
    from parley.engine.packs import convert as engine

    result = engine.check(engine.CheckRequest(source=source, user=user), cwd)
    _finish(result, output, failed=result.failed)


def _split_names(words: list[str]) -> list[str]:
    return " ".join(words).replace(",", " ").split()


def _ask_for_targets(choices: "TargetChoices") -> list[str]:
    """Ask which agents to convert for, unless the settings or the lock file say."""
    if choices.is_settled:
        return []
    echo(f"Parley can write for {', '.join(choices.titles)}.", err=True)
    echo(f"Installed here: {', '.join(choices.suggested) or 'none of them'}.", err=True)
    names: list[str] = []
    while not names:
        answer = prompt("Convert for", ",".join(choices.suggested) or "all", err=True)
        names = _split_names([answer.lower()])
        if unknown := [name for name in names if name not in (*choices.titles, "all")]:
            echo(f"{unknown[0]!r} is not one of them.", err=True)
            names = []
    return names


def _show_conversion(result: "ConvertResult", *, verbose: bool) -> None:
    from parley.engine.packs import convert_report as report

    for change in result.changes:
        if change.diff or verbose or not result.written or change.action in ("adopt", "remove"):
            print(printable(change.diff or f"{change.action} {change.path}").removesuffix("\n"))
    print(f"From {result.source}: {report.contents(result)}.\n")
    for name, *numbers in report.table(result):
        print(f"  {name:12}", *(f"{number:>9}" for number in numbers))
    print()
    if verbose:
        print(printable("\n".join(map(report.item_line, result.items))))
    for label, colour, lines in (
        ("left out", None, report.remarks(result, warnings=False)),
        ("warning", "yellow", report.remarks(result, warnings=True)),
        (
            "conflict",
            "red",
            [f"{conflict.path}: {conflict.reason}" for conflict in result.conflicts],
        ),
    ):
        for line in lines:
            echo(
                f"{style(label, colour)}: {printable(line)}",
                color=False if os.environ.get("NO_COLOR") else None,
            )


def _finish(result: "CheckResult", output: str, *, failed: bool) -> None:
    """Print the problems and the summary, or the JSON, and exit."""
    from parley.engine.packs import convert_report as report

    if output == "json":
        print(result.model_dump_json(indent=2, ensure_ascii=sys.stdout.isatty()))
    else:
        lines = [*map(report.problem_line, result.problems), report.summary(result)]
        print(printable("\n".join(lines)))
    raise Exit(int(failed))
