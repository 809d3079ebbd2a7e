"""Refuses a turn's writes over content that its session has not read, and records the rest.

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
from parley.crew.edits.records import RecordedChange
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
    """A tool call that the agent has asked permission for, with the files that it affects."""

    edits: dict[Path, FileEdit]  # by real path
    command: shell.CommandFiles | None = None
    before: dict[Path, FileContent | None] = field(default_factory=dict)
    checkout: CheckoutSnapshot | None = None
    numbers: list[int] = field(default_factory=list)  # of its stored edits

    def expected(self, path: Path) -> RecordedChange | None:
        """Return the change that the agent said it would make to a file, if it said."""
        edit = self.edits[path]
        before = self.before[path]
        if edit.deletes:
            return RecordedChange(path, before, None)
        text = edit.new_text(files.text_of(before))
        return None if text is None else RecordedChange(path, before, files.with_text(before, text))


class EditGuard:
    """The `FileGuard` of one turn. `record` writes to the store, and retries until it succeeds."""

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
        self._known: dict[Path, str] = {}  # digests taken before the agent reads these files
        self._running: dict[str, _ToolCall] = {}
        self._checkout: CheckoutSnapshot | None = None
        self._refused: set[Path] = set()  # refused, and not tried again after a read
        self._has_read = False

    async def decide(
        self,
        call: str,
        request: PermissionRequest,
        permit: Callable[[PermissionRequest], Awaitable[PermissionDecision]],
    ) -> PermissionDecision:
        """Refuse a call that would overwrite unread content. Otherwise let `permit` decide."""
        await self._end(call, worked=None)  # a model may give two calls one id
        tool_call = await self._inspect(request)
        if unseen := [path for path in tool_call.edits if self._is_unseen(tool_call, path)]:
            return self._refuse(unseen)
        self._refused -= tool_call.edits.keys()
        if not (verdict := await permit(_with_replaced_files(request, tool_call))).allowed:
            return verdict
        self._note_known([*request.reads, *(tool_call.command.reads if tool_call.command else ())])
        if tool_call.command:
            tool_call.checkout = await self._take_snapshot()
        if tool_call.edits and (conflicts := await self._store.write(self._begin, tool_call)):
            return self._refuse(conflicts)
        self._running[call] = tool_call
        return verdict

    async def ended(self, call: str, *, worked: bool) -> None:
        await self._end(call, worked=worked)

    async def note_reads(self, paths: Iterable[str | Path]) -> None:
        """Mark files as read, unless they may have changed since the agent read them."""
        read = {}
        for path in map(self._real_path, paths):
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
        """Send the session a message about refused edits that it did not try again.

        Most agents are not told why a tool call was refused.
        """
        text = self._refusal_text(self._refused)
        is_already_told = not self._has_read and any(
            entry.text == text for entry in self._lease.messages
        )
        if self._refused and not is_already_told:
            lifecycle.tell(db, self._lease.session.id, text, sender=rows.CREW, why="refused change")

    async def _inspect(self, request: PermissionRequest) -> _ToolCall:
        """Work out which files a request writes, and read what they hold now."""
        if request.line:
            directory = request.directory or self._project.folder
            command = shell.CommandFiles(is_simple=False)
            with suppress(OSError, ValueError):  # a word that is not a valid path
                command = shell.files_of(request.line, directory)
            tool_call = _ToolCall(await self._edits_of(command), command)
        else:
            tool_call = _ToolCall({self._edited_path(edit): edit for edit in request.edits})
        tool_call.before = {path: files.read(path) for path in tool_call.edits}
        return tool_call

    async def _edits_of(self, command: shell.CommandFiles) -> dict[Path, FileEdit]:
        """Return the project's files that a command writes, except unread ones that git ignores."""
        edits = {}
        root = self._project.root
        for named, replaces in command.writes.items():
            path = self._real_path(named)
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
            if unread:
                for name in await ignored(root, unread):
                    del edits[root / name]
        return edits

    def _is_unseen(self, call: _ToolCall, path: Path) -> bool:
        """Whether the call would replace content that the session has not read."""
        if not (call.edits[path].replaces and call.before[path]):
            return False
        if call.command and path not in self._seen:  # as when it is told to delete an old file
            return not is_unchanged_since(path, self._lease.session.created)
        return self._seen.get(path) != digest(call.before[path])

    def _begin(self, db: Connection, call: _ToolCall) -> list[Path]:
        """Store the call's planned changes. Or return the files that someone else is writing."""
        session = self._lease.check(db)
        conflicts = records.being_written(db, session.id, call.edits)
        conflicts += (path for path in call.edits if files.read(path) != call.before[path])
        if not conflicts:
            planned = (
                call.expected(p) or RecordedChange(p, old, old) for p, old in call.before.items()
            )
            call.numbers = records.add(db, session, planned, is_finished=False)
        return conflicts

    async def _end(self, name: str, *, worked: bool | None) -> None:
        """Record what a finished call changed. `worked` is None if the agent did not say."""
        if not (call := self._running.pop(name, None)):
            return
        with anyio.CancelScope(shield=True):
            if call.command and worked:
                await self.note_reads(call.command.reads)
            edits = [_actual_edit(call, path, worked=worked) for path in call.edits]
            written = {
                edit.path: digest(edit.after)
                for edit in edits
                if edit.kind == "own" and self._knows_result(call, edit)
            }
            edits += await self._side_effects(call)
            edits = [e for e in edits if e.before != e.after or e.kind == "left_out"]
            self._seen |= written
            self._known |= {edit.path: digest(edit.after) for edit in edits}

            def save(db: Connection) -> None:
                session = self._lease.session
                if records.session_exists(db, session.id):
                    records.remove(db, session.id, call.numbers)
                    records.add(db, session, edits, is_finished=True)
                    records.mark_seen(db, session.id, written)

            if edits or call.numbers:
                await self._record(save)

    def _knows_result(self, call: _ToolCall, edit: RecordedChange) -> bool:
        """Whether the session knows what the file holds after its own edit."""
        if edit.before == edit.after:
            return False
        is_whole = call.edits[edit.path].replaces or not edit.before
        return is_whole or self._seen.get(edit.path) == digest(edit.before)

    async def _take_snapshot(self) -> CheckoutSnapshot | None:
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

    async def _side_effects(self, call: _ToolCall) -> list[RecordedChange]:
        """Return the changes to other files that happened while a command ran."""
        if not call.checkout:
            return []
        try:
            before, unknown = await call.checkout.changed_since()
        except ParleyError as error:
            logger.warning("A command's changes were not recorded. %s", error)
            return []
        found = [
            RecordedChange(path, old, files.read(path), "uncertain") for path, old in before.items()
        ]
        found = [edit for edit in found if not is_credential_file(edit.path.name)]
        found += (
            RecordedChange(path, None, None, "left_out") for path in unknown[: files.MAX_FILES]
        )
        return [edit for edit in found if edit.path not in call.edits]

    def _refuse(self, paths: Sequence[Path]) -> PermissionDecision:
        self._refused.update(paths)
        self._note_known(paths)
        return PermissionDecision(False, self._refusal_text(paths))

    def _refusal_text(self, paths: Iterable[Path]) -> str:
        lines = [f"- {headline(str(path), 500)}" for path in sorted(paths)]
        return "\n".join([_UNREAD_FILES, *lines])

    def _note_known(self, paths: Iterable[Path]) -> None:
        self._known |= {path: digest(files.read(path)) for path in map(self._real_path, paths)}

    def _edited_path(self, edit: FileEdit) -> Path:
        """Return the real path of an edit. A write follows a link, and a deletion does not."""
        if edit.deletes:
            return self._real_path(edit.path.parent) / edit.path.name
        return self._real_path(edit.path)

    def _real_path(self, named: str | Path) -> Path:
        path = self._project.folder / named
        return inside(Path(path.anchor), path) or path


def _actual_edit(call: _ToolCall, path: Path, *, worked: bool | None) -> RecordedChange:
    """Return what a call did to a file, without what someone else has saved there since."""
    found = RecordedChange(path, call.before[path], files.read(path))
    if worked is False and not call.command:
        expected = call.expected(path)  # it may have failed at a later file
        is_written = expected and files.is_same_but_for_whitespace(expected.after, found.after)
        return found if is_written else found._replace(after=found.before)
    if expected := call.expected(path):
        is_written = files.is_same_but_for_whitespace(expected.after, found.after)
        if is_written or found.after == found.before:
            return found
        return expected if worked else found._replace(kind="uncertain")
    is_certain = worked is not None and (not call.command or call.command.is_simple)
    return found if is_certain else found._replace(kind="uncertain")


def _with_replaced_files(request: PermissionRequest, call: _ToolCall) -> PermissionRequest:
    """Add the digests of replaced files to a request, so that its approval fits only those."""
    notes = [
        f"\nIt replaces {headline(path.name)} as it is now (SHA-256 {digest(old)[:12]})."
        for path, old in call.before.items()
        if old and call.edits[path].replaces and not call.command
    ]
    detail = request.action.detail + "".join(notes)
    return request._replace(action=replace(request.action, detail=detail))
