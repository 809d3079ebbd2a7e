"""The simplest transport: the prompt on stdin, the reply on stdout."""

import codecs
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, nullcontext
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import AgentEvent, Spec, Text
from parley.adapters.transports.session import TransportSession, exit_error
from parley.core.process import OUTPUT_LIMIT, ChildProcess, TooMuchOutputError


class PlainText(NamedTuple):
    """The transport for a program that reads one prompt and prints text."""

    # Finds the reply in the lines of a program that prints more than the reply.
    read_turn: Callable[[AsyncIterator[str]], AsyncGenerator[AgentEvent]] | None = None

    @property
    def multi_turn(self) -> bool:
        return False

    def __call__(self, child: ChildProcess, cwd: Path, spec: Spec) -> nullcontext[TransportSession]:
        return nullcontext(_PlainTextSession(self, child))


class _PlainTextSession(TransportSession):
    def __init__(self, transport: PlainText, child: ChildProcess) -> None:
        self._read_turn = transport.read_turn
        self._child = child

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        self._child.write(prompt.encode())
        self._child.close_stdin()
        return self._parsed_events() if self._read_turn else self._raw_text()

    async def _raw_text(self) -> AsyncGenerator[AgentEvent]:
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        text = ""
        async for data in self._child.stdout:
            text = decoder.decode(data)
            yield Text(text)
        yield Text(decoder.decode(b"", final=True))
        await self._check(text)

    async def _parsed_events(self) -> AsyncGenerator[AgentEvent]:
        assert self._read_turn
        async with aclosing(self._lines()) as lines, aclosing(self._read_turn(lines)) as events:
            async for event in events:
                yield event

    async def _lines(self) -> AsyncGenerator[str]:
        text = ""
        size = 0
        while (line := await self._child.read_line()) is not None:
            size += len(line) + 1
            if size > OUTPUT_LIMIT:
                raise TooMuchOutputError(self._child.name, OUTPUT_LIMIT)
            text = line.decode(errors="replace").removesuffix("\r")
            yield text
        await self._check(text)

    async def _check(self, last_output: str) -> None:
        if await self._child.wait() != 0:
            raise await exit_error(self._child, last_output)
