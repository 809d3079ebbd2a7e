"""Opening the history, and finding the run that a command means."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from parley.cli.options import HERE
from parley.core.errors import UsageError

if TYPE_CHECKING:
    from parley.engine.storage.database import Database
    from parley.engine.storage.history import History

LAST = "last"


@contextmanager
def recovered_database() -> Iterator["Database"]:
    """Open the database, and first tidy up after runs whose process has died."""
    import asyncio

    from parley.engine.operations import recover
    from parley.engine.storage.database import Database

    with closing(Database()) as database:
        asyncio.run(recover(database))
        yield database


@contextmanager
def open_history() -> Iterator["History"]:
    from parley.engine.storage.history import History

    with recovered_database() as database:
        yield History(database)


def project_root(folder: Path) -> Path:
    from parley.engine.project import repository

    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "--all lists every project's runs.")
    return repository(folder.resolve()) or folder.resolve()


def resolve_run_id(history: "History", run: str) -> str:
    """Return the id that `run` stands for: itself, or the project's latest for "last"."""
    from parley.engine.settings.config import user_settings

    if run != LAST:
        return run
    if not user_settings().history:  # the latest saved run is then an older one
        raise UsageError("History is switched off, so the last run was not saved.")
    if latest := history.recent([project_root(HERE)], 1):
        return latest[0].run
    raise UsageError("No run has been saved here yet.", "`parley runs list --all` has the others.")
