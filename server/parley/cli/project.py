"""Opening the project that a command works on."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parley.engine.project import Project


def load_project(folder: Path = Path()) -> "Project":
    """Load the project in `folder`. Its database opens on first use, and stays open."""
    from parley.engine.project import Project
    from parley.engine.storage.database import Database

    return Project(folder, Database())


@contextmanager
def open_project(folder: Path) -> Iterator["Project"]:
    """Load the project in `folder`, and close its database afterwards."""
    project = load_project(folder)
    with closing(project.database):
        yield project
