"""Running the engine in this process."""

from contextlib import closing

from parley.engine.operations import plan
from parley.engine.requests import ReviewRequest, Selection
from parley.engine.storage.database import Database


async def carry_out(request, folder, listener=None):
    with closing(Database()) as database:
        run = await plan(request, folder, database)
        return await run.execute(listener)


async def review(folder, *selections, **fields):
    """Review paths, or (path, first, last)."""
    parts = [(s,) if isinstance(s, str) else s for s in selections]
    names = ("path", "start_line", "end_line")
    selected = [Selection(**dict(zip(names, part, strict=False))) for part in parts]
    return await carry_out(ReviewRequest(selections=selected, **fields), folder)
