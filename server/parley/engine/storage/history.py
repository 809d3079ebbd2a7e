"""Stores and reads runs. A run's process holds its lock, and others may read or cancel it."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from pydantic import TypeAdapter, ValidationError

from parley.core.errors import UsageError
from parley.core.files import private_folder
from parley.core.storage import StorageError
from parley.engine.events import Event
from parley.engine.requests import Request
from parley.engine.results import AnyResult, DialogueResult, RunResult, RunSummary
from parley.engine.storage.database import Database
from parley.engine.storage.saved_requests import SavedRequest

if TYPE_CHECKING:
    from filelock import BaseFileLock


@cache
def _type_adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _parse_stored(shape: Any, run: str, stored: str) -> Any:
    try:
        return _type_adapter(shape).validate_json(stored)
    except ValidationError as cause:
        remedy = f"Remove it with `parley runs delete {run}`."
        raise StorageError(f"The record of run {run} is damaged.", remedy) from cause


class History:
    """The saved runs, with their requests, results and events."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._owned: dict[str, BaseFileLock] = {}

    def begin(self, request: Request, result: RunResult) -> None:
        """Store a new run, and take its lock."""
        with self._database.transaction() as connection:
            self._owned[result.run] = lock = self._lock(result.run)
            lock.acquire()
            connection.execute(
                "insert into runs (id, folder, started, request, summary, result)"
                " values (?, ?, ?, ?, ?, ?)",
                (
                    result.run,
                    result.folder,
                    result.started,
                    request.model_dump_json(),
                    *_stored(result),
                ),
            )

    def save(self, run: str, events: Sequence[Event], result: RunResult | None) -> None:
        """Append events to a run and, if one is given, replace its result."""
        with self._database.transaction() as connection:
            connection.executemany(
                "insert into events values (?, ?)",
                [(run, event.model_dump_json()) for event in events],
            )
            if result:
                connection.execute(
                    "update runs set summary = ?, result = ? where id = ?", (*_stored(result), run)
                )

    def release(self, run: str) -> None:
        """Give up a run's lock, once its final result is saved."""
        if lock := self._owned.pop(run, None):
            _discard(lock)

    def request_cancel(self, run: str) -> None:
        """Ask the process that owns a run to cancel it."""
        self._column("id", run)
        with self._database.transaction() as connection:
            connection.execute("update runs set cancel_requested = 1 where id = ?", (run,))

    def cancel_requested(self, run: str) -> bool:
        return bool(
            self._database.rows("select 1 from runs where id = ? and cancel_requested", run)
        )

    def request_steering(self, run: str, text: str) -> None:
        """Leave the user's message for the process that owns a running dialogue."""
        result = self.result(run)
        if not isinstance(result, DialogueResult) or result.status != "running":
            raise UsageError(f"Run {run} is not a running debate or conversation.")
        with self._database.transaction() as connection:
            connection.execute("insert into steering values (?, ?)", (run, text))

    def take_steering(self, run: str) -> list[str]:
        """Remove and return the messages that were left for a run."""
        rows = self._database.rows("select rowid, text from steering where run = ? order by 1", run)
        if rows:
            with self._database.transaction() as connection:
                connection.executemany(
                    "delete from steering where rowid = ?", [r[:1] for r in rows]
                )
        return [text for _, text in rows]

    def recent(self, folders: Sequence[Path] | None, limit: int = 50) -> list[RunSummary]:
        """The latest runs in `folders`, or anywhere."""
        rows = self._database.rows(
            "select id, summary from runs where ?1 is null"
            " or folder in (select value from json_each(?1)) order by started desc limit ?2",
            None if folders is None else json.dumps([str(folder) for folder in folders]),
            limit,
        )
        summaries: list[RunSummary] = [_parse_stored(RunSummary, *row) for row in rows]
        for summary in summaries:
            if summary.status == "running":
                summary.status = self.result(summary.run).status
        return summaries

    def search(self, words: str, folders: Sequence[Path] | None, limit: int) -> list[RunSummary]:
        """The latest runs that have all of `words` in their prompt, replies or findings."""
        wanted = words.casefold().split()

        def matches(run: RunSummary) -> bool:
            texts = self._database.rows(
                "select tree.atom from runs,"
                " json_tree(json_array(json(request), json(result))) tree"
                " where runs.id = ? and tree.type = 'text'"
                " and tree.key in ('title', 'prompt', 'answer', 'text', 'message', 'path')",
                run.run,
            )
            text = " ".join(piece for (piece,) in texts).casefold()
            return all(word in text for word in wanted)

        return list(islice(filter(matches, self.recent(folders, sys.maxsize)), limit))

    def results(self, since: float = 0) -> Iterator[AnyResult]:
        """Every run that was started since that Unix time, oldest first."""
        query = "select id from runs where started >= ? order by started"
        for (run,) in self._database.rows(query, since):
            yield _parse_stored(AnyResult, run, self._column("result", run))

    def request(self, run: str) -> SavedRequest:
        request: SavedRequest = _parse_stored(SavedRequest, run, self._column("request", run))
        return request

    def ended(self, run: str) -> AnyResult:
        """The result of a run. Raises if it is still running."""
        if (result := self.result(run)).status == "running":
            raise UsageError(f"Run {run} has not finished.", "Wait for it, or cancel it.")
        return result

    def result(self, run: str) -> AnyResult:
        """The result of a run so far. If its process has died, it is `interrupted`."""
        # Check the lock first, since an owner saves its final state before it releases the lock.
        alive = self.is_live(run)
        result: AnyResult = _parse_stored(AnyResult, run, self._column("result", run))
        texts = (
            self._streamed_texts(run) if any(a.status == "running" for a in result.attempts) else {}
        )
        for index, attempt in enumerate(result.attempts):
            if attempt.status == "running":
                attempt.text = "".join(texts.get(index, ()))
                attempt.status = "running" if alive else "interrupted"
        if result.status == "running" and not alive:
            result.status = "interrupted"
        return result

    async def finished(self, run: str) -> AnyResult:
        """Wait for a run that another process owns."""
        while self._is_running(run):  # noqa: ASYNC110 (no event crosses processes)
            await anyio.sleep(0.1)
        return self.result(run)

    def is_live(self, run: str) -> bool:
        """Whether a process still holds the run's lock."""
        return self._is_owned(self._column("id", run))

    def running(self, runs: Iterable[str]) -> set[str]:
        """Those of `runs` that have not ended. Deleted runs are ignored."""
        with self._database.explained():
            locked = {file.name for file in (self._database.folder / "locks").glob("*")}
        return {run for run in locked.intersection(runs) if self._is_running(run)}

    def _is_running(self, run: str) -> bool:
        summary: RunSummary = _parse_stored(RunSummary, run, self._column("summary", run))
        return summary.status == "running" and self._is_owned(run)

    def _streamed_texts(self, run: str) -> dict[int, list[str]]:
        """Rebuild each attempt's text from the stored events, by the attempt's index."""
        texts: dict[int, list[str]] = {}
        for (body,) in self._database.rows(
            "select body from events where run = ? order by rowid", run
        ):
            if (event := json.loads(body))["type"] == "text":
                texts.setdefault(event["index"], []).append(event["text"])
            elif event["type"] == "text_replaced":
                texts[event["index"]] = [event["text"]]
        return texts

    def _column(self, name: str, run: str) -> str:
        """Read one column of a run's row. Raises if there is no such run."""
        rows = self._database.rows(f"select {name} from runs where id = ?", run)
        if not rows:
            raise UsageError(f"There is no run {run!r}.", "`parley runs` lists the saved ones.")
        return str(rows[0][0])

    def _is_owned(self, run: str) -> bool:
        with self._database.explained():
            lock = self._lock(run)
            try:
                lock.acquire(blocking=False)
            except TimeoutError:
                return True
            _discard(lock)
            return False

    def _lock(self, run: str) -> "BaseFileLock":
        from filelock import FileLock  # an editor that is starting need not wait for it

        return FileLock(private_folder(self._database.folder / "locks") / run, mode=0o600)


def _discard(lock: "BaseFileLock") -> None:
    """Release a run's lock, and delete its file."""
    lock.release()
    with suppress(OSError):  # on Windows, another process may have it open
        Path(lock.lock_file).unlink()


def _stored(result: RunResult) -> tuple[str, str]:
    """The `summary` and `result` columns of a run's row."""
    return result.model_dump_json(include=set(RunSummary.model_fields)), result.model_dump_json()
