"""The simplest transport: the prompt on stdin, the reply on stdout."""

import codecs
from collections.abc import AsyncGenerator, Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import AgentEvent, Text
from parley.adapters.transports.session import Session, exit_error
from parley.core.process import OUTPUT_LIMIT, Child, TooMuchOutputError


class Plain(NamedTuple):
    # Finds the reply in all of the output, for a program that prints more than the reply.
    extract: Callable[[str], list[AgentEvent]] | None = None

    @property
    def multi_turn(self) -> bool:
        return False

    def __call__(self, child: Child, cwd: Path) -> nullcontext[Session]:
        return nullcontext(_Plain(self, child))


class _Plain(Session):
    def __init__(self, transport: Plain, child: Child) -> None:
        self._extract = transport.extract
        self._child = child

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        self._child.write(prompt.encode())
        self._child.close_stdin()
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        output = ""
        async for data in self._child.stdout:
            if self._extract:
                output += decoder.decode(data)
                if len(output) > OUTPUT_LIMIT:
                    raise TooMuchOutputError(self._child.name, OUTPUT_LIMIT)
            else:
                yield Text(output := decoder.decode(data))
        if await self._child.wait() != 0:
            raise await exit_error(self._child, output)
        rest = decoder.decode(b"", final=True)
        for event in self._extract(output + rest) if self._extract else [Text(rest)]:
            yield event
