"""Helpers for the crew's commands. The crew itself is imported only when a command runs."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument, Exit, Option, confirm

from parley.cli.inputs import is_interactive
from parley.core.errors import UsageError
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.core.model import Model
    from parley.crew.requests import CrewRequest, R

M = TypeVar("M", bound="Model")

Access = Literal["read", "edit", "full"]
NameArgument = Annotated[str, Argument(metavar="NAME")]
PersonaOption = Annotated[str | None, Option(metavar="NAME", help="Who does it. lead by default.")]


def perform(request: "CrewRequest[R]") -> "R":
    """Run one of the crew's operations, and return its result."""
    import asyncio

    from parley.crew import client

    return asyncio.run(client.perform(request))


def require_terminal(*, yes: bool) -> None:
    """Refuse unless --yes was given or there is a terminal to ask on."""
    if not (yes or is_interactive()):
        raise UsageError(
            "This needs your consent, and there is no terminal to ask on.", "Add --yes."
        )


def require_consent(question: str, *, yes: bool) -> None:
    """Ask the user to confirm, unless --yes was given. Exit if they decline."""
    sys.stdout.flush()
    require_terminal(yes=yes)
    if not (yes or confirm(question, err=True)):
        raise Exit(1)


def show(result: "Model", output: str, text: str) -> None:
    """Print `result` as JSON if that is the chosen format, or else print `text`."""
    if output == "json":
        from parley.cli.output import show_json

        show_json(result.model_dump(mode="json"))
    else:
        print(printable(text))


def show_rows(
    items: Sequence[M], output: str, row: Callable[[M], dict[str, object]], if_empty: str
) -> None:
    """Print `items` as JSON, or as a table whose columns are the keys that `row` returns."""
    from parley.cli.output import show_json, show_table

    if output == "json":
        show_json([item.model_dump(mode="json") for item in items])
    elif rows := [row(item) for item in items]:
        show_table(list(rows[0]), [list(cells.values()) for cells in rows])
    else:
        print(if_empty)
