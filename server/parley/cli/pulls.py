"""Posting a review to its pull request, for `review --post` and `runs post`."""

from typing import TYPE_CHECKING

from parley.cli.stderr import say
from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from collections.abc import Collection

    from parley.engine.results import Posting, RunResult


def post(result: "RunResult", without: "Collection[str]", min_votes: int) -> "Posting":
    """Post a review, leaving out the findings whose ids are in `without`."""
    import asyncio
    from contextlib import closing

    from parley.engine.pulls import posting
    from parley.engine.storage.database import Database

    with closing(Database()) as database:
        database.keeps_history = result.is_saved
        done = asyncio.run(posting.post(result, database, without, min_votes))
    say(posting.describe_posting(done))
    return done


def try_post(result: "RunResult", min_votes: int) -> bool:
    """Post a review, and return whether that worked.

    A failure is printed and not raised, so that `--fail-on` still sees the findings.
    """
    try:
        post(result, (), min_votes)
    except ParleyError as error:
        say(str(error))
        return False
    return True
