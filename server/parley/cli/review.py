"""`parley review`."""

from typing import Annotated

from typer import Argument, Option

from parley.cli.inputs import read_selection
from parley.cli.options import HERE, Cwd, DryRun, Format, Panel, Timeout


def review(
    paths: Annotated[list[str] | None, Argument(metavar="[PATH[:A-B]]...")] = None,
    panel: Panel = None,
    focus: Annotated[str | None, Option(help="What to look for above all.")] = None,
    timeout: Timeout = None,
    cwd: Cwd = HERE,
    dry_run: DryRun = False,
    output: Format = "text",
) -> None:
    """Have a panel review code, and get its findings with their votes."""
    from parley.cli.running import request, run
    from parley.engine.requests import ReviewRequest

    selections = [read_selection(path, cwd) for path in paths or ()]
    wanted = request(
        ReviewRequest, selections=selections, panel=panel, focus=focus, timeout=timeout
    )
    run(wanted, cwd, output, dry_run=dry_run)
