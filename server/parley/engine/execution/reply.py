"""Sends a prompt and reads the agent's reply. Runs, crews and hub workers all use this."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from parley.adapters.base import (
    AgentError,
    AgentEvent,
    Conversation,
    ProcessReport,
    QuotaShare,
    ReadResult,
    Retracted,
    Text,
    ToolUse,
    Usage,
    Waiting,
    Working,
)
from parley.core.text import well_formed
from parley.engine.agents.quotas import Quotas
from parley.engine.agents.targets import Target
from parley.engine.execution import attempts
from parley.engine.execution.thinking import ThinkingFilter
from parley.engine.prompts.masking import masked_prompt
from parley.engine.results import Attempt, target_of

Progress = Text | Retracted | ToolUse | Waiting | Working


class Reply:
    """One turn of an agent, written into an attempt as it arrives.

    A reply is made of messages: the texts between uses of a tool. Whatever it shows of the agent's
    quota is stored.
    """

    def __init__(self, attempt: Attempt, quotas: Quotas, *, keep_thinking: bool = False) -> None:
        self.attempt = attempt
        self._quotas = quotas
        self._has_read = False
        self._read_error = ""
        self.message_before_tool = ""  # empty if it used two tools in a row
        self._keep_thinking = keep_thinking
        self._thinking = ThinkingFilter()
        self._start = len(attempt.text)  # of the current message
        self._earlier_message = ""
        self._earlier_usage = attempt.usage  # an attempt may hold more than one turn

    @property
    def message(self) -> str:
        """The text since the agent last used a tool."""
        return self.attempt.text[self._start :].strip()

    @property
    def last_words(self) -> str:
        """The last message that is not empty."""
        return self.message or self._earlier_message

    @property
    def read_error(self) -> str:
        """The first error, if every attempt of the agent's to read the project failed."""
        return "" if self._has_read else self._read_error

    async def read(self, conversation: Conversation, prompt: str) -> AsyncGenerator[Progress]:
        """Send `prompt`, masked, and yield each step of the reply once the attempt holds it."""
        if self.attempt.text:
            for step in self._write(Text("\n\n")):
                yield step
        try:
            async with aclosing(conversation.send(masked_prompt(prompt))) as events:
                async for event in events:
                    for step in self._handle(event):
                        yield step
        except AgentError as error:
            self._quotas.note_failure(self.attempt.agent, self._model(), error)
            raise
        self._quotas.note_answer(self.attempt.agent, self._model())
        for step in self._end_message():
            yield step

    async def read_all(self, conversation: Conversation, prompt: str) -> str:
        """Send `prompt`, and return the whole reply."""
        async for _ in self.read(conversation, prompt):
            pass
        return self.attempt.text

    def _handle(self, event: AgentEvent) -> Iterator[Progress]:
        match event:
            case Text() if self._keep_thinking:
                yield from self._write(event)
            case Text():
                for step in self._thinking.feed(event.text):
                    yield from self._write(step)
            case Retracted():
                self._thinking = ThinkingFilter()
                yield from self._write(event)
            case ToolUse():
                yield from self._end_message()
                self.message_before_tool = self.message
                self._earlier_message = self.last_words
                self._start = len(self.attempt.text)
                yield event
            case Waiting() | Working():
                yield event
            case _:
                self._record(event)

    def _record(self, event: AgentEvent) -> None:
        match event:
            case ReadResult():
                self._has_read |= not event.error
                self._read_error = self._read_error or event.error
            case QuotaShare():
                self._quotas.note_share(self.attempt.agent, event)
            case ProcessReport():
                attempts.record_process(self.attempt, event)
            case Usage():
                self.attempt.usage = event.plus(self._earlier_usage)

    def _model(self) -> str | None:
        return Target.parse(target_of(self.attempt.target)).model

    def _end_message(self) -> Iterator[Progress]:
        for step in self._thinking.close():
            yield from self._write(step)
        self._thinking = ThinkingFilter()

    def _write(self, step: Text | Retracted) -> Iterator[Progress]:
        if isinstance(step, Text):
            piece = well_formed(step.text)
            attempts.append(self.attempt, piece)
            yield Text(piece)
        elif len(self.attempt.text) > self._start:
            self.attempt.text = self.attempt.text[: self._start]
            yield step
