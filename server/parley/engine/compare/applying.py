"""Applies a run's patch to the user's files. No other step of write mode changes them."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from parley.core.errors import ParleyError, UsageError
from parley.core.secrets import MARK, mask, secret_values
from parley.engine.compare.patches import apply_diff, is_unapplied
from parley.engine.project import Project
from parley.engine.results import CompareResult, FixResult, Patch, Patched, RunResult
from parley.engine.storage.database import Database
from parley.engine.storage.history import History


def chosen_patch(result: RunResult, target: str | None) -> Patch:
    """Return the patch of `target`, which may be None if only one target changed anything."""
    if not (isinstance(result, FixResult) or (isinstance(result, CompareResult) and result.write)):
        remedy = "`compare --write` and `review --fix` make them."
        raise UsageError(f"Run {result.run} has no patches.", remedy)
    patches = {patch.target: patch for patch in result.patches if patch.files}
    if not patches:
        raise UsageError(f"No target has changed anything in run {result.run}.")
    if target is None and len(patches) == 1:
        (target,) = patches
    if target not in patches:
        cause = f"There is no patch from {target}." if target else "There are several patches."
        raise UsageError(cause, f"Name one of {', '.join(patches)}.")
    return patches[target]


async def applied_targets(result: RunResult, since: float = 0) -> list[str]:
    """Return the targets whose patches were applied after the time `since`, and not undone."""
    patches = result.patches if isinstance(result, Patched) else []
    recent = [patch for patch in patches if patch.applied_at and patch.applied_at > since]
    root = Path(result.folder)
    return [patch.target for patch in recent if not await is_unapplied(patch.diff, root)]


async def stacking_warning(result: RunResult, target: str | None, database: Database) -> str | None:
    """Return a warning if the patch of `target` would go on top of one that it was made without.

    That is an applied patch of the same run, or another run's that was applied after this began.
    """
    chosen = chosen_patch(result, target).target
    below = await applied_targets(result)
    if chosen in below:
        return None
    rows = database.rows(
        "select distinct runs.id from runs, json_each(result, '$.patches')"
        " where folder = ? and runs.id != ?"
        " and json_extract(summary, '$.kind') in ('compare', 'fix')"
        " and json_extract(value, '$.applied_at') > ? order by started",
        result.folder,
        result.run,
        result.started,
    )
    for (run,) in rows:
        targets = await applied_targets(History(database).result(run), result.started)
        below += [f"{other} in run {run}" for other in targets]
    if not below:
        return None
    return f"The patch of {chosen} would go on top of that of {' and '.join(below)}."


async def apply_run_patch(
    result: RunResult,
    target: str | None,
    buffers: Mapping[str, str] | None = None,
    database: Database | None = None,
) -> Patch:
    """Apply a target's patch. With a `database`, record that, and update a fix's findings."""
    patch = chosen_patch(result, target)
    root = Path(result.folder)
    if not root.is_dir():  # noqa: ASYNC240
        raise UsageError(f"{root} is gone.", "`parley runs diff` prints the patch.")
    if _masks_a_secret(patch.diff):
        raise UsageError(
            f"The patch of {patch.target} writes {MARK} in place of a secret that it saw masked.",
            "`parley runs diff` prints the patch, for you to correct and apply.",
        )
    await apply_diff(patch.diff, root, buffers)
    patch.applied_at = time.time()
    if database and result.status != "running":  # until then, only its owner writes a run
        with suppress(ParleyError):  # the files have changed, so this is no failure to apply
            History(database).save(result.run, [], result)
    if database and isinstance(result, FixResult):
        from parley.engine.fix.rechecks import note_applied

        with suppress(ParleyError):  # the files have changed, and a review will see that
            note_applied(Project(root, database), result)
    return patch


def _masks_a_secret(diff: str) -> bool:
    """Return whether the diff replaces a real secret with the mask that its author was shown."""
    lines = diff.split("\n")
    added, removed = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "+-")
    return added.count(MARK) > removed.count(MARK) and mask(removed, secret_values()).secrets > 0
