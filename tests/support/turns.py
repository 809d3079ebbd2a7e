"""Driving one agent directly, without the engine."""

from contextlib import nullcontext
from pathlib import Path

import anyio
import pytest

from parley.adapters.base import AgentError, Retracted, Spec, Text, ToolUse
from parley.adapters.definitions import AgentDefinition
from parley.adapters.fake import FakeAgent
from parley.adapters.registry import load_agents


class Streaming(FakeAgent):
    """An agent that yields the given events. A string is text."""

    def __init__(self, *events):
        super().__init__("ann", "")
        self._events = events

    def open(self, spec):
        return nullcontext(self)

    async def send(self, prompt):
        for event in self._events:
            yield Text(event) if isinstance(event, str) else event


def load(name, **definition):
    """An agent as the registry gives it, looked for in the test's home."""
    return load_agents({name: AgentDefinition(**definition)}, [Path.home() / "bin"])[name]


async def turn(agent, folder, prompt="Hello?", **spec):
    async with agent.open(Spec(folder, **spec)) as conversation:
        return [event async for event in conversation.send(prompt)]


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def text_of(events):
    """The reply, without what was taken back."""
    settled = message = ""
    for event in events:
        if isinstance(event, Text):
            message += event.text
        elif isinstance(event, ToolUse):
            settled += message
        if isinstance(event, ToolUse | Retracted):
            message = ""
    return settled + message


async def failure(agent, folder, prompt="Hello?", **spec):
    with pytest.raises(AgentError) as caught:
        await turn(agent, folder, prompt, **spec)
    assert caught.value.remedy
    return caught.value


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)
