"""An agent that is an OpenAI-compatible API. It has no tools, so it sees only the prompt."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import anyio

from parley.adapters.base import (
    HOSTED_TURNS_AT_ONCE,
    Agent,
    AgentError,
    AgentStatus,
    Conversation,
    Invocation,
    Spec,
)
from parley.adapters.cli_description import metered
from parley.adapters.definitions import AgentDefinition
from parley.adapters.environment import user_environment
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json
from parley.adapters.running.conversation import CheckedConversation, ErrorAdvice

if TYPE_CHECKING:
    from parley.adapters.transports.chat import ChatApi

LISTING_SECONDS = 10


class EndpointAgent(Agent):
    """An agent that is an OpenAI-compatible chat API."""

    multi_turn = True
    toolless = True

    def __init__(self, name: str, vendor: str, definition: AgentDefinition) -> None:
        assert definition.base_url
        self.name = self.title = name
        self.vendor = vendor
        self._url = definition.base_url.rstrip("/")
        self._definition = definition
        if definition.api_key_env:  # without one it is a local server, which would queue them
            self.turns_at_once = HOSTED_TURNS_AT_ONCE

    def status(self) -> AgentStatus:
        variable = self._definition.api_key_env
        model = self._definition.model
        ready = not variable or bool(self._key())
        return AgentStatus(
            name=self.name,
            title=self.title,
            vendor=self.vendor,
            state="ready" if ready else "not_logged_in",
            read_only=True,
            remedy=None if ready else self._advice().login,
            billing=metered(variable) if variable and ready else None,
            path=self._url,
            models=[model] if model else [],
            needs_model=not model,
        )

    async def diagnose(self) -> AgentStatus:
        status = self.status()
        if status.state == "ready":
            try:
                await self._list_models()
            except AgentError as error:
                refused = error.kind == "not_logged_in"
                status.state = "not_logged_in" if refused else "broken"
                status.remedy = str(error)
        return status

    async def models(self) -> list[str]:
        found = self.status().models
        with suppress(AgentError):
            found += await self._list_models()
        return list(dict.fromkeys(found))

    def invocation(self, spec: Spec) -> Invocation:
        url = f"{self._url}/chat/completions"
        return Invocation(command="POST", args=[url, json.dumps(self._parameters(spec))])

    @asynccontextmanager
    async def open(self, spec: Spec) -> AsyncIterator[Conversation]:
        parameters = self._parameters(spec)
        async with self._api() as api:
            yield CheckedConversation(api.chat(parameters), self._advice(), {"KEY": self._key()})

    def _parameters(self, spec: Spec) -> Json:
        if spec.access != "read":
            problem = f"{self.title} has no tools, so it cannot be given {spec.access} access."
            raise AgentError("refused", problem, "Ask for read access, or use another agent.")
        model = self._definition.model if spec.model in (None, "default") else spec.model
        if not model:
            remedy = f"Write {self.name}:MODEL, or set agents.{self.name}.model in your config."
            raise AgentError("unknown_model", f"{self.title} has no default model.", remedy)
        temperature = self._definition.temperature
        chosen = {"model": model, "temperature": temperature, "reasoning_effort": spec.effort}
        return {name: value for name, value in chosen.items() if value is not None}

    @asynccontextmanager
    async def _api(self) -> AsyncIterator["ChatApi"]:
        from parley.adapters.transports.chat import connect

        variable = self._definition.api_key_env
        key = self._key()
        if variable and not (key and key.isascii() and key.isprintable()):
            problem = "holds characters that no key has" if key else "is not set"
            raise AgentError("not_logged_in", f"{variable} {problem}.", self._advice().login)
        async with connect(self._url, key) as api:
            yield api

    async def _list_models(self) -> list[str]:
        try:
            with anyio.move_on_after(LISTING_SECONDS):
                async with self._api() as api:
                    return await api.models()
            raise TurnError("it does not answer")
        except TurnError as error:
            raise self._advice().explain(error, {"KEY": self._key()}) from None

    def _key(self) -> str:
        variable = self._definition.api_key_env
        return user_environment(self._definition).get(variable, "").strip() if variable else ""

    def _advice(self) -> ErrorAdvice:
        variable = self._definition.api_key_env
        login = (
            f"Set {variable} to a valid key."
            if variable
            else f"Set agents.{self.name}.api_key_env to the name of a variable that holds a key."
        )
        otherwise = f"Check that {self._url} is the API's address, and that it is up."
        return ErrorAdvice(self.title, login, otherwise)
