"""Runs an agent's turn in its worktree, and saves its patch however the turn ends."""

import anyio

from parley.adapters.base import AgentError
from parley.core.errors import ParleyError
from parley.engine.compare import patch_text
from parley.engine.compare.worktrees import Worktrees
from parley.engine.events import PatchChanged
from parley.engine.execution.multi_turn import MultiTurn
from parley.engine.results import Attempt, Patch, Patched
from parley.engine.run import Run


async def take_editing_turn(
    run: Run[Patched], worktrees: Worktrees, turns: MultiTurn, attempt: Attempt, prompt: str
) -> str:
    """Send a prompt to an agent that edits its worktree, and return its last message."""
    worktrees.mark_unsaved(attempt.target)
    try:
        return await turns.take(attempt, prompt)
    except AgentError as error:
        # A program that edits and says nothing has still answered.
        if error.kind != "no_answer" or not (await worktrees.patch(attempt.target)).files:
            raise
        return ""
    finally:
        with anyio.CancelScope(shield=True):  # half a change was paid for too
            await save_patch(run, worktrees, attempt.target)


async def save_patch(run: Run[Patched], worktrees: Worktrees, target: str) -> None:
    """Save the present changes in a target's worktree as its patch."""
    try:
        patch = await worktrees.patch(target)
    except ParleyError as error:
        cause = f"The changes of {target} could not be kept. {error.cause}"
        raise AgentError("unreadable", cause, error.remedy) from error
    if patch.left_out:
        run.note(patch_text.left_out_note(patch))
    earlier = run.result.patch(target)
    if not (earlier and earlier.diff == patch.diff):  # or it would lose its check
        publish_patch(run, patch)
    run.save()
    worktrees.mark_saved(target)


def publish_patch(run: Run[Patched], patch: Patch) -> None:
    """Put a patch into the run's result, and tell the run's listeners."""
    run.result.add_patch(patch)
    run.emit(PatchChanged(patch=patch.model_copy()))
