"""The state of one editor's connection, and the table of commands that it can call."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from lsprotocol import types
from pydantic import Field, ValidationError
from pydantic_core import to_jsonable_python
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from parley.core.model import Model, explain
from parley.lsp.editor import CAMEL_CASE, Editor
from parley.lsp.finding_cursor import FindingCursor
from parley.lsp.findings import FindingPublisher
from parley.lsp.packs import PackFeatures
from parley.lsp.pulls import PullRequestFiles
from parley.lsp.runs import EditorRuns


class EditorSession:
    """Everything that the server keeps for one connected editor."""

    def __init__(self, server: LanguageServer) -> None:
        self.editor = Editor(server)
        self.findings = FindingPublisher(self.editor)
        self.packs = PackFeatures(self.editor)
        self.pulls = PullRequestFiles(self.editor)
        self.runs = EditorRuns(self.editor, self.findings, self.pulls)
        self.cursor = FindingCursor()


class Arguments(Model):
    """The one JSON object that a command takes."""

    model_config = CAMEL_CASE

    _progress_token: int | str | None = None


class InFolder(Arguments):
    """The arguments of a command that works on a project. `uri` says which."""

    uri: str | None = Field(None, description="A document. The first workspace folder when absent.")


Handler = TypeVar("Handler", bound=Callable[[EditorSession, Any], Awaitable[object]])


@dataclass(frozen=True)
class Command:
    """A registered command. Calling it validates the arguments and runs the handler."""

    handler: Callable[[EditorSession, Any], Awaitable[object]]
    arguments: type[Arguments]
    result: Any
    description: str

    async def __call__(self, session: EditorSession, params: types.ExecuteCommandParams) -> object:
        given, *surplus = params.arguments or [{}]
        if surplus:
            raise JsonRpcInvalidParams(f"{params.command} takes one object.")
        try:
            arguments = self.arguments.model_validate({} if given is None else given)
        except ValidationError as error:
            raise JsonRpcInvalidParams(f"{params.command}: {explain(error)}.") from error
        arguments._progress_token = params.work_done_token
        await session.editor.wait_for_settings()
        return to_jsonable_python(await self.handler(session, arguments))


COMMANDS: dict[str, Command] = {}


def command(name: str) -> Callable[[Handler], Handler]:
    """Register a function as a command. Its annotations and docstring become the reference."""

    def register(handler: Handler) -> Handler:
        _, arguments, result = get_type_hints(handler, include_extras=True).values()
        COMMANDS[name] = Command(handler, arguments, result, inspect.getdoc(handler) or "")
        return handler

    return register
