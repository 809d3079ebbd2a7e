"""Several turns with one agent, in one live conversation if it can hold one."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from parley.adapters.base import Conversation
from parley.core.text import fenced
from parley.engine.agents.roster import Panelist
from parley.engine.results import Attempt, RunResult
from parley.engine.run import Run


class MultiTurn:
    """Sends one agent a series of prompts.

    An agent that cannot hold a conversation is restarted for each, and is sent the earlier turns
    first. Each prompt then extends the one before, so the provider's cache serves most of it.
    """

    def __init__(
        self,
        run: Run[RunResult],
        panelist: Panelist,
        worktree: Path | None,
        live: Conversation | None,
    ) -> None:
        self._run = run
        self._panelist = panelist
        self._worktree = worktree
        self._live = live
        self._earlier: list[tuple[str, Attempt]] = []

    def __len__(self) -> int:
        return len(self._earlier)

    async def take(self, attempt: Attempt, prompt: str) -> str:
        """Stream the reply to `prompt` into `attempt`, and return its last message."""
        whole = _with_earlier_turns(self._earlier, prompt)
        self._earlier.append((prompt, attempt))
        if self._live:
            return await self._run.stream_reply(attempt, self._live, prompt)
        async with self._run.launch(self._panelist, self._worktree) as conversation:
            return await self._run.stream_reply(attempt, conversation, whole)


@asynccontextmanager
async def turns_with(
    run: Run[RunResult], panelist: Panelist, worktree: Path | None = None
) -> AsyncIterator[MultiTurn]:
    """Open a series of turns with one agent, which may edit `worktree` if one is given."""
    async with (
        run.launch(panelist, worktree) if panelist.agent.multi_turn else nullcontext() as live
    ):
        yield MultiTurn(run, panelist, worktree, live)


def _with_earlier_turns(earlier: Sequence[tuple[str, Attempt]], prompt: str) -> str:
    sections = []
    for asked, attempt in earlier:
        sections += [asked, "# Your reply", fenced(attempt.text), "# What came of it"]
    return "\n\n".join([*sections, prompt])
