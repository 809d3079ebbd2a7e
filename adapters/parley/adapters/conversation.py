"""What holds for every turn, whatever the agent and its transport."""

import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass

from parley.adapters.base import AgentError, AgentEvent, Text, ToolUse
from parley.adapters.description import Cli
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError, quote
from parley.adapters.transports.session import NewPart, Session
from parley.core.process import TooMuchOutputError

SUMMARY_CHARACTERS = 120


@dataclass
class CheckedConversation:
    session: Session
    cli: Cli
    title: str
    env: Env
    preface: str
    used: bool = False

    async def ready(self) -> None:
        """Wait until the agent could take a prompt."""
        with self._explained():
            await self.session.ready()

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        answered, gap = False, ""
        with self._explained():
            async with aclosing(self.session.send(self._admit(prompt))) as events:
                async for event in events:
                    if answered and isinstance(event, ToolUse | NewPart):
                        gap = "\n\n"
                    if isinstance(event, ToolUse):
                        yield ToolUse(quote(event.summary, self.env, keep=SUMMARY_CHARACTERS))
                    elif not isinstance(event, Text):
                        yield event
                    elif event.text:
                        yield Text(gap + _encodable(event.text))
                        answered, gap = answered or not event.text.isspace(), ""
            if not answered:
                raise TurnError("", "no_answer")

    def _admit(self, prompt: str) -> str:
        if self.used and not self.cli.connect.multi_turn:
            raise TurnError("it takes one prompt each time it is started", "refused")
        prompt = _encodable(self.preface + prompt)
        if (limit := self.cli.max_prompt) and len(prompt) > limit:
            sizes = f"{len(prompt):,} characters, and its limit is {limit:,}"
            raise TurnError(sizes, "prompt_too_large")
        self.used = True
        return prompt

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TooMuchOutputError as error:
            raise self._explain(TurnError(error.cause, "flooded")) from None
        except TurnError as error:
            raise self._explain(error) from None  # its own words may hold a secret

    def _explain(self, error: TurnError) -> AgentError:
        by_hand = f"Run `parley doctor`, or try `{self.cli.program}` in a terminal."
        examples = f", such as {' or '.join(self.cli.models[:2])}" if self.cli.models else ""
        cause, remedy = {
            "not_logged_in": ("is not logged in", self.cli.login),
            "rate_limited": (
                "is rate limited",
                "Wait for the limit to reset, or use another agent.",
            ),
            "unknown_model": (
                "cannot use that model",
                f"Name one that your account has{examples}.",
            ),
            "prompt_too_large": ("cannot take a prompt this large", "Select less, or fewer files."),
            "no_answer": ("ended without an answer", by_hand),
            "flooded": ("printed too much", by_hand),
            "refused": ("cannot go on", "Start a new conversation."),
        }.get(error.kind, ("failed", by_hand))
        words = quote(error.words, self.env).rstrip(".")
        cause = f"{self.title} {cause}: {words}." if words else f"{self.title} {cause}."
        return AgentError(error.kind, cause, remedy, resets_at=error.resets_at)


def _encodable(text: str) -> str:
    """JSON, from an editor or an agent, can carry half a surrogate pair. UTF-8 cannot."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
