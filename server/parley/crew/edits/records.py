"""Stores the changes that a session's turns make to files, and which versions it has read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import Connection, func, select

from parley.core.text import storable
from parley.crew.edits.files import is_too_large
from parley.crew.results import ChangedTurn
from parley.crew.state.rows import SessionRow
from parley.crew.tables import edits, seen_files, sessions
from parley.engine.compare.patches import FileContent

# An uncertain change was made while a command ran, by that command or by someone else.
ChangeKind = Literal["own", "uncertain", "left_out"]


class RecordedChange(NamedTuple):
    """One change to one file."""

    path: Path
    before: FileContent | None
    after: FileContent | None
    kind: ChangeKind = "own"


def seen_by(db: Connection, session: str) -> dict[Path, str]:
    """Return the digest of each file as the session last read or wrote it."""
    found = db.execute(seen_files.select().filter_by(session=session))
    return {Path(row.path): row.digest for row in found}


def mark_seen(db: Connection, session: str, digests: Mapping[Path, str]) -> None:
    for path, digest in digests.items():
        key = {"session": session, "path": storable(str(path))}
        db.execute(seen_files.delete().filter_by(**key))
        db.execute(seen_files.insert(), key | {"digest": digest})


def being_written(db: Connection, session: str, paths: Collection[Path]) -> list[Path]:
    """Return those of `paths` that another session is writing now."""
    live = select(edits.c.path).join(sessions).where(edits.c.lease == sessions.c.lease)
    busy = set(map(Path, db.scalars(live.where(sessions.c.id != session))))
    return [path for path in paths if path in busy]


def add(
    db: Connection, session: SessionRow, new: Iterable[RecordedChange], *, is_finished: bool
) -> list[int]:
    """Store changes for the session's current turn, and return their numbers."""
    last = db.scalar(select(func.max(edits.c.number)).filter_by(session=session.id)) or 0
    numbers = []
    for number, edit in enumerate(new, last + 1):
        name = storable(str(edit.path))
        row = {"session": session.id, "number": number, "turn": session.turn, "path": name}
        row["lease"] = None if is_finished else session.lease
        is_kept = name == str(edit.path) and not any(map(is_too_large, (edit.before, edit.after)))
        row["kind"] = edit.kind if is_kept else "left_out"
        for side, file in (("before", edit.before), ("after", edit.after)):
            if file and is_kept:
                row |= {f"{side}_mode": file.mode, f"{side}_data": file.data}
        db.execute(edits.insert(), row)
        numbers.append(number)
    return numbers


def remove(db: Connection, session: str, numbers: Sequence[int]) -> None:
    db.execute(edits.delete().filter_by(session=session).where(edits.c.number.in_(numbers)))


def of_turn(
    db: Connection, session: str, turn: int, *, undone: bool | None = None
) -> list[RecordedChange]:
    """Return a turn's changes in order.

    Consecutive changes to a file are merged, if nobody else wrote in between.
    """
    query = edits.select().filter_by(session=session, turn=turn).order_by(edits.c.number)
    found: list[RecordedChange] = []
    latest: dict[Path, int] = {}
    for row in db.execute(query if undone is None else query.filter_by(undone=undone)):
        before = FileContent(row.before_mode, row.before_data) if row.before_mode else None
        after = FileContent(row.after_mode, row.after_data) if row.after_mode else None
        edit = RecordedChange(Path(row.path), before, after, row.kind)
        index = latest.get(edit.path)
        if index is not None and (found[index].after, found[index].kind) == (before, edit.kind):
            found[index] = found[index]._replace(after=after)
        else:
            latest[edit.path] = len(found)
            found.append(edit)
    return found


def mark_undone(db: Connection, session: str, turn: int, kinds: Collection[ChangeKind]) -> None:
    mine = edits.update().filter_by(session=session, turn=turn)
    db.execute(mine.where(edits.c.kind.in_(kinds)).values(undone=True))


def changed_turns(db: Connection, session: SessionRow) -> list[ChangedTurn]:
    """List the session's turns that changed files, oldest first."""
    columns = select(edits.c.turn, edits.c.path, edits.c.kind, edits.c.undone)
    turns: dict[int, ChangedTurn] = {}
    for row in db.execute(columns.filter_by(session=session.id).order_by(edits.c.number)):
        turn = turns.setdefault(row.turn, ChangedTurn(turn=row.turn))
        names = {"own": turn.files, "uncertain": turn.uncertain, "left_out": turn.left_out}
        if (name := display_name(Path(row.path), session)) not in names[row.kind]:
            names[row.kind].append(name)
        if row.undone and row.kind == "own":
            turn.undone = True
        elif row.undone:
            turn.uncertain_undone = True
    return list(turns.values())


def display_name(path: Path, session: SessionRow) -> str:
    """Return a path relative to the session's folder, or the whole path if it is outside."""
    is_inside = path.is_relative_to(session.folder)
    return (path.relative_to(session.folder) if is_inside else path).as_posix()


def session_exists(db: Connection, session: str) -> bool:
    """Whether the session exists. It can be stopped and deleted before its turn notices."""
    return db.scalar(select(sessions.c.id).filter_by(id=session)) is not None
