"""The one step of write mode that changes the user's files."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from parley.core.errors import ParleyError, UsageError
from parley.core.secrets import MARK, mask, secret_values
from parley.engine.compare.patches import apply_diff, is_unapplied
from parley.engine.database import Database
from parley.engine.history import History
from parley.engine.project import Project
from parley.engine.results import CompareResult, FixResult, Patch, Patched, RunResult


def chosen_patch(result: RunResult, target: str | None) -> Patch:
    """The patch of `target`, which may be left out when only one target changed anything."""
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


async def applied(result: RunResult) -> list[str]:
    """The targets whose patches have been applied, and not undone since."""
    patches = result.patches if isinstance(result, Patched) else []
    root = Path(result.folder)
    return [p.target for p in patches if p.applied and not await is_unapplied(p.diff, root)]


async def stacking(result: RunResult, target: str | None) -> str | None:
    """A warning, if the patch of `target` would go on top of another of the run's."""
    chosen, others = chosen_patch(result, target).target, await applied(result)
    if not others or chosen in others:
        return None
    return f"The patch of {chosen} would go on top of that of {' and '.join(others)}."


async def apply(
    result: RunResult,
    target: str | None,
    buffers: Mapping[str, str] | None = None,
    database: Database | None = None,
) -> Patch:
    """With the `database`, the run remembers it, and the findings follow what a fix has done."""
    patch, root = chosen_patch(result, target), Path(result.folder)
    if not root.is_dir():  # noqa: ASYNC240
        raise UsageError(f"{root} is gone.", "`parley runs diff` prints the patch.")
    if _masks_a_secret(patch.diff):
        raise UsageError(
            f"The patch of {patch.target} writes {MARK} in place of a secret that it saw masked.",
            "`parley runs diff` prints the patch, for you to correct and apply.",
        )
    await apply_diff(patch.diff, root, buffers)
    patch.applied = True
    if database and result.status != "running":  # until then, only its owner writes a run
        with suppress(ParleyError):  # the files have changed, so this is no failure to apply
            History(database).save(result.run, [], result)
    if database and isinstance(result, FixResult):
        from parley.engine.fix.rechecking import note_applied

        with suppress(ParleyError):  # the files have changed, and a review will see that
            note_applied(Project(root, database), result)
    return patch


def _masks_a_secret(diff: str) -> bool:
    lines = diff.split("\n")
    added, removed = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "+-")
    return added.count(MARK) > removed.count(MARK) and mask(removed, secret_values()).secrets > 0
