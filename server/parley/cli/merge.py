"""`parley merge`: saved findings become one voted list. No agent runs."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from parley.core.text import printable


def merge(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="One reviewer's findings each, as JSON or SARIF."),
    ],
    output: Annotated[Literal["json"], typer.Option("--format", hidden=True)] = "json",
) -> None:
    """Merge files of findings into one list with votes. No agent runs."""
    from parley.engine.review.merge.saved_reviews import merge_files

    findings = merge_files(files, warn=lambda words: typer.echo(printable(words), err=True))
    typer.echo(json.dumps({"findings": findings}, indent=2))
