"""The simplest transport: the prompt on stdin, the reply on stdout."""

import codecs
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

from parley.adapters.base import AgentEvent, Conversation, Spec, Text
from parley.adapters.failures import TurnError
from parley.core.process import Child


@asynccontextmanager
async def connect(child: Child, spec: Spec) -> AsyncIterator[Conversation]:
    yield _Plain(child)


class _Plain:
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


async def exit_error(child: Child, last_output: str = "") -> TurnError:
    """Why a program ended before its turn did."""
    status = await child.wait()
    stderr = child.stderr.decode(errors="replace").strip()
    if status == 0:
        return TurnError(stderr, "no_answer")
    ending = f"signal {-status}" if status < 0 else f"exit status {status}"
    return TurnError(f"{stderr or last_output} ({ending})")
