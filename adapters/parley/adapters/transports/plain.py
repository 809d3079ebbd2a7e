"""The simplest transport: the prompt on stdin, the reply on stdout."""

import codecs
from collections.abc import AsyncGenerator
from contextlib import nullcontext
from pathlib import Path

from parley.adapters.base import AgentEvent, Text
from parley.adapters.transports.session import Session, exit_error
from parley.core.process import Child


def connect(child: Child, cwd: Path) -> nullcontext[Session]:
    return nullcontext(_Plain(child))


class _Plain(Session):
    single_turn = True

    def __init__(self, child: Child) -> None:
        self._child = child

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        self._child.write(prompt.encode())
        self._child.close_stdin()
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        text = ""
        async for data in self._child.stdout:
            text = decoder.decode(data)
            yield Text(text)
        yield Text(decoder.decode(b"", final=True))
        if await self._child.wait() != 0:
            raise await exit_error(self._child, text)
