"""Operations that show and undo a turn's changes to files."""

import os
import stat
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from parley.core.errors import UsageError
from parley.core.paths import is_safe_path
from parley.core.text import headline
from parley.crew import requests as r
from parley.crew import results
from parley.crew.context import Crew
from parley.crew.edits import files, records
from parley.crew.edits.records import ChangeKind, RecordedChange
from parley.crew.errors import ConflictError
from parley.crew.state import rows
from parley.crew.state.rows import SessionRow
from parley.engine.compare import patches
from parley.engine.compare.patches import FileContent


async def diff(crew: Crew, request: r.Diff) -> results.TurnDiff:
    def load(db: Connection) -> tuple[SessionRow, results.ChangedTurn, list[RecordedChange]]:
        session = rows.find(db, request.session)
        turn = _choose_turn(records.changed_turns(db, session), request.turn, session)
        return session, turn, records.of_turn(db, session.id, turn.turn)

    session, turn, edits = await crew.store.read(load)
    return results.TurnDiff(
        **turn.model_dump(),
        session=session.id,
        folder=session.folder,
        diff=await _as_diff([edit for edit in edits if edit.kind == "own"], session),
        uncertain_diff=await _as_diff([e for e in edits if e.kind == "uncertain"], session),
    )


async def undo(crew: Crew, request: r.Undo) -> results.Undone:
    kinds: tuple[ChangeKind, ...] = ("own", "uncertain") if request.uncertain else ("own",)

    def load(db: Connection) -> tuple[SessionRow, results.ChangedTurn, list[RecordedChange]]:
        session = rows.find(db, request.session)
        turns = records.changed_turns(db, session)
        if request.turn is None:
            turns = [each for each in turns if each.can_undo(uncertain=request.uncertain)] or turns
        turn = _choose_turn(turns, request.turn, session)
        if session.lease and session.turn == turn.turn:
            raise UsageError(f"Turn {turn.turn} is not over.", "Wait for it, or stop the session.")
        edits = records.of_turn(db, session.id, turn.turn, undone=False)
        return session, turn, [edit for edit in edits if edit.kind in kinds]

    session, turn, edits = await crew.store.read(load)
    if not edits:
        hint = "Its uncertain changes are undone only if you ask for that."
        is_left = turn.can_undo(uncertain=True)
        raise UsageError(f"Turn {turn.turn} has nothing left to undo.", hint if is_left else "")
    now = {edit.path: files.read(edit.path) for edit in edits}
    wanted = dict(now)
    for edit in reversed(edits):
        wanted[edit.path] = await _revert(edit, wanted[edit.path], session)
    wanted = {path: file for path, file in wanted.items() if file != now[path]}
    names = sorted(records.display_name(path, session) for path in wanted)
    if unsaved := sorted(wanted.keys() & set(map(Path, request.unsaved))):
        raise _conflict_error(
            unsaved[0], session, "has unsaved changes", "Save it, and undo again."
        )

    def write(db: Connection) -> None:
        """Restore the files inside a transaction, so that no session may write them meanwhile."""
        busy = records.being_written(db, "", wanted)
        busy += [path for path in wanted if files.read(path) != now[path]]
        if busy:
            raise _conflict_error(busy[0], session, "is being written", "Undo again.")
        records.mark_undone(db, session.id, turn.turn, kinds)
        event = f"I undid the changes of turn {turn.turn}: {headline(', '.join(names), 2000)}"
        rows.log(db, session.id, "event", event, sender="user")
        root = Path(os.path.commonpath([session.folder, *wanted]))
        patches.restore(root, {str(path.relative_to(root)): file for path, file in wanted.items()})

    await crew.store.write(write)
    kept = [] if request.uncertain or turn.uncertain_undone else turn.uncertain
    return results.Undone(turn=turn.turn, files=names, kept=[*kept, *turn.left_out])


def _choose_turn(
    turns: Sequence[results.ChangedTurn], number: int | None, session: SessionRow
) -> results.ChangedTurn:
    """Return the turn with that number, or the latest if `number` is None."""
    if not (matching := [turn for turn in turns if number in (None, turn.turn)]):
        when = "" if number is None else f" in turn {number}"
        raise UsageError(f"{rows.label(session)} changed no file{when}.")
    return matching[-1]


async def _as_diff(edits: Sequence[RecordedChange], session: SessionRow) -> str:
    """Format changes as a git diff.

    A file appears twice if someone else saved it between two of the changes.
    """
    rounds: list[dict[str, RecordedChange]] = []
    for edit in edits:
        name = _name_in_diff(Path(records.display_name(edit.path, session)))
        if all(name in each for each in rounds):
            rounds.append({})
        first_free = next(each for each in rounds if name not in each)
        first_free[name] = edit
    parts = []
    for each in rounds:
        before = {name: edit.before for name, edit in each.items()}
        after = {name: edit.after for name, edit in each.items()}
        parts.append((await patches.make_diff(before, after))[0])
    return "".join(parts)


def _name_in_diff(name: Path) -> str:
    """Make a path acceptable to git, which refuses one outside the folder or inside .git."""
    parts = ("(outside)", *name.parts[1:]) if name.anchor else name.parts
    return "/".join(part if is_safe_path(part) else f"({part})" for part in parts)


async def _revert(
    edit: RecordedChange, now: FileContent | None, session: SessionRow
) -> FileContent | None:
    """Return a file's content with `edit` taken out and later edits kept. Raise on a conflict."""
    before = edit.before
    after = edit.after
    if now == after:
        return before
    if now == before or before == after:
        return now
    if now and after and now.data == after.data:
        return FileContent(now.mode, before.data) if before else None
    if now and before and after and not files.is_too_large(now):
        are_files = all(stat.S_ISREG(file.mode) for file in (now, before, after))
        if are_files and (data := await patches.three_way_merge(after.data, now.data, before.data)):
            return FileContent(now.mode, data)
    remedy = "Undo the later turns first, or take from the turn's diff by hand."
    raise _conflict_error(edit.path, session, "has later edits that this would lose", remedy)


def _conflict_error(path: Path, session: SessionRow, problem: str, remedy: str) -> ConflictError:
    name = headline(records.display_name(path, session), 300)
    return ConflictError(f"{name} {problem}. Nothing was changed.", remedy)


OPERATIONS: dict[type, Callable[[Crew, Any], Awaitable[Any]]] = {r.Diff: diff, r.Undo: undo}
