"""Taking findings and dismissals along when git has given their file another name."""

import os
from contextlib import suppress
from pathlib import Path

from parley.core.text import well_formed
from parley.engine import changes
from parley.engine.database import Database
from parley.engine.git import Git, GitError
from parley.engine.review.ledger import Ledger


async def follow_renames(database: Database, root: Path) -> None:
    ledger = Ledger(database)
    if not (gone := _gone(ledger, root)):
        return
    with suppress(GitError):  # outside git, a file that has gone is simply gone
        for old, new in (await changes.renamed(Git(root), gone)).items():
            if well_formed(new) == new:
                ledger.rename(str(root / old), str(root / new))


def _gone(ledger: Ledger, root: Path) -> list[str]:
    files = {*ledger.files_under(str(root)), *ledger.files_under(str(root), "dismissed")}
    return sorted(Path(f).relative_to(root).as_posix() for f in files if not os.path.lexists(f))
