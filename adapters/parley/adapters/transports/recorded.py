"""Checking a turn against a log file in which a program writes what its protocol leaves out."""

import tempfile
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import AgentEvent
from parley.adapters.transports.session import TransportSession


class ResponseLog(NamedTuple):
    """The flag that makes a program log its model's responses, and the check of that log."""

    flag: str  # takes the file's name
    check: Callable[[bytes], None]  # raises `TurnError`

    @contextmanager
    def file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="parley-", ignore_cleanup_errors=True) as folder:
            file = Path(folder, "record")
            file.touch()
            yield file


@dataclass
class RecordedSession(TransportSession):
    """A session whose turns also fail if the response log shows a failure."""

    session: TransportSession
    record: ResponseLog
    file: Path

    async def ready(self) -> None:
        await self.session.ready()

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        self.file.write_bytes(b"")
        async with aclosing(self.session.send(prompt)) as events:
            async for event in events:
                yield event
        self.record.check(self.file.read_bytes())
