"""Refusing a turn's writes over what its session has not seen, and recording the others.

An agent reports a read after it has happened, when the file may have been saved again. So a read
counts only if the file is known to have held the same before the read began.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import anyio
from sqlalchemy import Connection

from parley.adapters.base import FileEdit, PermissionDecision, PermissionRequest
from parley.core.errors import ParleyError
from parley.core.files import is_unchanged_since
from parley.core.paths import inside
from parley.core.secrets import is_credential_file
from parley.core.text import headline
from parley.crew.edits import files, records, shell
from parley.crew.edits.files import CheckoutSnapshot, digest
from parley.crew.edits.records import FileChange
from parley.crew.state import lifecycle, rows
from parley.crew.state.turns import Effect, TurnLease
from parley.crew.store import CrewStore
from parley.engine.compare.patches import FileContent
from parley.engine.files.git import ignored
from parley.engine.files.tree import walk
from parley.engine.project import Project

_UNREAD_FILES = (
    "Your change was refused, though not by the user: you have not read these files as they are "
    "now. Read each with your tool for reading files, or with cat. Then make your change again, "
    "and keep what others have written."
)

logger = logging.getLogger(__name__)


@dataclass
class _ToolCall:
    """A tool call that has been asked about."""

    edits: dict[Path, FileEdit]  # by real path
    command: shell.CommandFiles | None = None
    before: dict[Path, FileContent | None] = field(default_factory=dict)
    checkout: CheckoutSnapshot | None = None
    numbers: list[int] = field(default_factory=list)  # of its stored edits

    def expected(self, path: Path) -> FileChange | None:
        """What it does to that file, if the agent said."""
        edit, before = self.edits[path], self.before[path]
        if edit.deletes:
            return FileChange(path, before, None)
        text = edit.new_text(files.text_of(before))
        return None if text is None else FileChange(path, before, files.with_text(before, text))


class EditGuard:
    """The `FileGuard` of one turn. `record` writes to the store, and waits until it can."""

    def __init__(
        self,
        store: CrewStore,
        lease: TurnLease,
        project: Project,
        seen: dict[Path, str],
        record: Callable[[Effect], Awaitable[None]],
    ) -> None:
        self._store = store
        self._lease = lease
        self._project = project
        self._record = record
        self._started = time.time()
        self._seen = seen  # the digest of each file as the session last read or wrote it
        self._known: dict[Path, str] = {}  # of files as they were before any read still to come
        self._running: dict[str, _ToolCall] = {}
        self._checkout: CheckoutSnapshot | None = None
        self._refused: set[Path] = set()  # and not asked for again after a read
        self._has_read = False

    async def decide(
        self,
        call: str,
        request: PermissionRequest,
        permit: Callable[[PermissionRequest], Awaitable[PermissionDecision]],
    ) -> PermissionDecision:
        await self._end(call, worked=None)  # a model may give two calls one id
        asked = await self._describe(request)
        if unseen := [path for path in asked.edits if self._is_unseen(asked, path)]:
            return self._refuse(unseen)
        self._refused -= asked.edits.keys()
        if not (verdict := await permit(_with_replaced_files(request, asked))).allowed:
            return verdict
        self._note_known([*request.reads, *(asked.command.reads if asked.command else ())])
        if asked.command:
            asked.checkout = await self._take_checkout()
        if asked.edits and (contested := await self._store.write(self._begin, asked)):
            return self._refuse(contested)
        self._running[call] = asked
        return verdict

    async def ended(self, call: str, *, worked: bool) -> None:
        await self._end(call, worked=worked)

    async def note_reads(self, paths: Iterable[str | Path]) -> None:
        read = {}
        for path in map(self._real, paths):
            self._has_read = True
            now = digest(files.read(path))
            if self._known.get(path) == now or is_unchanged_since(path, self._started):
                read[path] = now
        if read := dict(read.items() - self._seen.items()):
            self._seen |= read
            await self._record(lambda db: records.mark_seen(db, self._lease.session.id, read))

    async def close(self) -> None:
        """Record the calls whose end the agent did not report."""
        for call in list(self._running):
            await self._end(call, worked=None)

    def explain_refusals(self, db: Connection) -> None:
        """Wake the session for a change that it gave up on: most agents are not told why."""
        text = self._refusal(self._refused)
        is_futile = not self._has_read and any(entry.text == text for entry in self._lease.news)
        if self._refused and not is_futile:
            lifecycle.tell(db, self._lease.session.id, text, sender=rows.CREW, why="refused change")

    async def _describe(self, request: PermissionRequest) -> _ToolCall:
        if request.line:
            directory = request.directory or self._project.folder
            command = shell.CommandFiles(is_simple=False)
            with suppress(OSError, ValueError):  # a word that can be no path
                command = shell.files_of(request.line, directory)
            asked = _ToolCall(await self._edits_of(command), command)
        else:
            asked = _ToolCall({self._target(edit): edit for edit in request.edits})
        asked.before = {path: files.read(path) for path in asked.edits}
        return asked

    async def _edits_of(self, command: shell.CommandFiles) -> dict[Path, FileEdit]:
        """The project's files that it writes, but for ignored ones that the session never read."""
        edits, root = {}, self._project.root
        for named, replaces in command.writes.items():
            path = self._real(named)
            if not path.is_relative_to(self._project.folder):
                continue
            with suppress(OSError):
                if named.is_symlink() and path.is_dir():
                    continue
                if not path.is_dir():
                    edits[path] = FileEdit(path, replaces)
                    continue
                for file in (path / name for name in islice(walk(path), files.MAX_FILES)):
                    edits[file] = FileEdit(file, replaces and file in self._seen)
        unread = [path.relative_to(root).as_posix() for path in edits if path not in self._seen]
        with suppress(ParleyError):  # git refuses a path in a submodule
            for name in await ignored(root, unread) if unread else ():
                del edits[root / name]
        return edits

    def _is_unseen(self, call: _ToolCall, path: Path) -> bool:
        if not (call.edits[path].replaces and call.before[path]):
            return False
        if call.command and path not in self._seen:  # as when it is told to delete an old file
            return not is_unchanged_since(path, self._lease.session.created)
        return self._seen.get(path) != digest(call.before[path])

    def _begin(self, db: Connection, call: _ToolCall) -> list[Path]:
        """Keep a copy of its files, or return those that another has begun to write meanwhile."""
        session = self._lease.check(db)
        contested = records.being_written(db, session.id, call.edits)
        contested += (path for path in call.edits if files.read(path) != call.before[path])
        if not contested:
            planned = (
                call.expected(p) or FileChange(p, old, old) for p, old in call.before.items()
            )
            call.numbers = records.add(db, session, planned, is_over=False)
        return contested

    async def _end(self, name: str, *, worked: bool | None) -> None:
        """`worked` is None if the agent did not say."""
        if not (call := self._running.pop(name, None)):
            return
        with anyio.CancelScope(shield=True):
            if call.command and worked:
                await self.note_reads(call.command.reads)
            edits = [_actual_edit(call, path, worked=worked) for path in call.edits]
            written = {
                edit.path: digest(edit.after)
                for edit in edits
                if edit.kind == "own" and self._knew_all_of(call, edit)
            }
            edits += await self._side_effects(call)
            edits = [e for e in edits if e.before != e.after or e.kind == "left_out"]
            self._seen |= written
            self._known |= {edit.path: digest(edit.after) for edit in edits}

            def save(db: Connection) -> None:
                session = self._lease.session
                if records.session_exists(db, session.id):
                    records.remove(db, session.id, call.numbers)
                    records.add(db, session, edits, is_over=True)
                    records.mark_seen(db, session.id, written)

            if edits or call.numbers:
                await self._record(save)

    def _knew_all_of(self, call: _ToolCall, edit: FileChange) -> bool:
        """Whether the session knows what the file holds after its own edit."""
        if edit.before == edit.after:
            return False
        is_whole = call.edits[edit.path].replaces or not edit.before
        return is_whole or self._seen.get(edit.path) == digest(edit.before)

    async def _take_checkout(self) -> CheckoutSnapshot | None:
        root = self._project.root
        if not (root / ".git").exists():
            return None
        try:
            self._checkout = await anyio.to_thread.run_sync(
                CheckoutSnapshot.take, root, self._checkout
            )
        except ParleyError as error:
            logger.warning("A command's changes will not be recorded. %s", error)
            return None
        return self._checkout

    async def _side_effects(self, call: _ToolCall) -> list[FileChange]:
        """The other files that changed while a command ran."""
        if not call.checkout:
            return []
        try:
            before, unknown = await call.checkout.changed_since()
        except ParleyError as error:
            logger.warning("A command's changes were not recorded. %s", error)
            return []
        found = [
            FileChange(path, old, files.read(path), "uncertain") for path, old in before.items()
        ]
        found = [edit for edit in found if not is_credential_file(edit.path.name)]
        found += (FileChange(path, None, None, "left_out") for path in unknown[: files.MAX_FILES])
        return [edit for edit in found if edit.path not in call.edits]

    def _refuse(self, paths: Sequence[Path]) -> PermissionDecision:
        self._refused.update(paths)
        self._note_known(paths)
        return PermissionDecision(False, self._refusal(paths))

    def _refusal(self, paths: Iterable[Path]) -> str:
        return "\n".join(
            [_UNREAD_FILES, *(f"- {headline(str(path), 500)}" for path in sorted(paths))]
        )

    def _note_known(self, paths: Iterable[Path]) -> None:
        self._known |= {path: digest(files.read(path)) for path in map(self._real, paths)}

    def _target(self, edit: FileEdit) -> Path:
        """A write goes through a link, and a deletion takes the link itself."""
        if edit.deletes:
            return self._real(edit.path.parent) / edit.path.name
        return self._real(edit.path)

    def _real(self, named: str | Path) -> Path:
        path = self._project.folder / named
        return inside(Path(path.anchor), path) or path


def _actual_edit(call: _ToolCall, path: Path, *, worked: bool | None) -> FileChange:
    """What a call did to a file, without what someone else has saved there since."""
    found = FileChange(path, call.before[path], files.read(path))
    if worked is False and not call.command:
        expected = call.expected(path)  # it may have failed at a later file
        is_written = expected and files.is_same_but_for_whitespace(expected.after, found.after)
        return found if is_written else found._replace(after=found.before)
    if expected := call.expected(path):
        if (
            files.is_same_but_for_whitespace(expected.after, found.after)
            or found.after == found.before
        ):
            return found
        return expected if worked else found._replace(kind="uncertain")
    is_certain = worked is not None and (not call.command or call.command.is_simple)
    return found if is_certain else found._replace(kind="uncertain")


def _with_replaced_files(request: PermissionRequest, call: _ToolCall) -> PermissionRequest:
    """Tie an edit to the texts that it replaces, so that its approval holds for no others."""
    notes = [
        f"\nIt replaces {headline(path.name)} as it is now (SHA-256 {digest(old)[:12]})."
        for path, old in call.before.items()
        if old and call.edits[path].replaces and not call.command
    ]
    detail = request.action.detail + "".join(notes)
    return request._replace(action=replace(request.action, detail=detail))
