"""Applying a patch of `compare --write` or `review --fix`."""

import asyncio
import sys
from contextlib import closing

from parley.cli.inputs import expand_number, is_interactive, read_answer
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError
from parley.core.text import count
from parley.engine.compare.applying import apply_run_patch, stacking_warning
from parley.engine.compare.patch_text import left_out_note
from parley.engine.results import Patched, RunResult
from parley.engine.storage.database import Database


def apply_patch(result: RunResult, target: str | None) -> None:
    """Apply a target's patch. If another patch is applied already, ask first."""
    with closing(Database()) as database:
        if warning := asyncio.run(stacking_warning(result, target, database)):
            _confirm_stacking(warning)
        patch = asyncio.run(apply_run_patch(result, target, database=database))
    say(f"Applied the patch of {patch.target} to {count(len(patch.files), 'file')}.")
    if patch.left_out:
        say(left_out_note(patch))


def _confirm_stacking(warning: str) -> None:
    say(warning)
    if is_interactive():
        answer = read_answer("Apply it too? [y/N] ") or ""
        if answer.lower() not in ("y", "yes"):
            raise UsageError("Nothing was changed.")


def offer_patches(result: Patched) -> None:
    """Ask which patch to apply, or else print the command that applies one later."""
    targets = [patch.target for patch in result.patches if patch.files]
    if targets and result.status != "cancelled" and is_interactive() and sys.stdout.isatty():
        while target := _ask_which(targets):
            try:
                apply_patch(result, target)
                return
            except ParleyError as error:
                say(str(error))
    if not result.is_saved:
        return
    if targets and result.kind == "fix":
        say(f"To apply it: parley runs apply {result.run}")
    elif targets:
        say(f"To apply one: parley runs apply {result.run} TARGET")
    if result.kind == "fix" and result.status != "complete":
        say(f"To go on from here: parley runs retry {result.run}")


def _ask_which(targets: list[str]) -> str | None:
    """Ask whose patch to apply. Return None if the user wants none."""
    menu = ", ".join(f"{number} {target}" for number, target in enumerate(targets, 1))
    question = f"Apply a patch? {menu}, or Enter for none: "
    answer = read_answer("Apply this patch? [y/N] " if len(targets) == 1 else question) or ""
    if answer in targets:
        return answer
    if answer.lower() in ("", "n", "no"):
        return None
    if answer.lower() in ("y", "yes") and len(targets) == 1:
        return targets[0]
    return expand_number(answer, targets)
