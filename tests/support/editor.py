"""An editor for tests: pytest-lsp's client, talking to the real server."""

import asyncio
from contextlib import asynccontextmanager
from functools import cache
from threading import Event
from types import SimpleNamespace

import pytest_lsp
from lsprotocol import types
from pygls.io_ import run_async
from pygls.lsp.server import LanguageServer
from pygls.protocol import default_converter

from parley.lsp.protocol import PatchedProtocol
from parley.lsp.server import serving

VSCODE, NEOVIM = "visual-studio-code", "neovim"


def span(line, character, end_line, end_character):
    return types.Range(
        start=types.Position(line=line, character=character),
        end=types.Position(line=end_line, character=end_character),
    )


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


@asynccontextmanager
async def editor_on(*folders, like=VSCODE, command=None, settings=None, **options):
    """The server runs in this process, unless a `command` is given that starts Parley."""
    client = pytest_lsp.make_test_lsp_client()
    client.protocol._converter = _client_converter()
    editor = Editor(client)
    async with _started(client, command) if command else _joined(client):
        if settings:
            client.set_configuration(settings, section="parley")
        editor.initialized = await client.initialize_session(
            types.InitializeParams(
                capabilities=_capabilities(like),
                workspace_folders=[
                    types.WorkspaceFolder(uri=f.as_uri(), name=f.name) for f in folders
                ],
                initialization_options=options,
            )
        )
        yield editor


@asynccontextmanager
async def _started(client, command):
    await client.start_io(*command, "lsp")
    try:
        yield
    finally:
        if client._server.returncode is None:
            await client.shutdown_session()
        await client.stop()


@asynccontextmanager
async def _joined(client):
    """The same bytes pass as between two processes."""
    server = LanguageServer(
        "parley", "0", protocol_cls=PatchedProtocol, converter_factory=_server_converter
    )
    to_server, to_client = asyncio.StreamReader(), asyncio.StreamReader()
    client.protocol.set_writer(SimpleNamespace(write=to_server.feed_data))
    server.protocol.set_writer(SimpleNamespace(write=to_client.feed_data))
    hearing = run_async(Event(), to_client, client.protocol, None, client.report_server_error)
    async with serving(server):
        tasks = [*map(asyncio.create_task, (server.protocol.serve(to_server), hearing))]
        try:
            yield
            await client.shutdown_session()
        finally:
            for task in tasks:
                task.cancel()
    assert client.error is None


# A converter writes code for each type that it meets, which takes longer than most tests.
_server_converter = cache(default_converter)
_capabilities = cache(pytest_lsp.client_capabilities)


@cache
def _client_converter():
    converter = default_converter()

    def action(value, _):  # lsprotocol takes whatever has a command for a bare one
        bare = isinstance(value.get("command"), str)
        return converter.structure(value, types.Command if bare else types.CodeAction)

    converter.register_structure_hook(types.Command | types.CodeAction, action)
    return converter


class Editor:
    def __init__(self, client):
        self.client = client
        self.events = []
        self._version = 0

        @client.feature("parley/run")
        def record(params):
            self.events.append(params)

    @property
    def process(self):
        return self.client._server

    def open(self, file, text=None):
        """Open a path or a URI, and return its URI."""
        uri = file if isinstance(file, str) else file.as_uri()
        text = file.read_bytes().decode() if text is None else text
        item = types.TextDocumentItem(uri=uri, language_id="python", version=0, text=text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(text_document=item))
        return uri

    def close(self, uri):
        document = types.TextDocumentIdentifier(uri=uri)
        self.client.text_document_did_close(
            types.DidCloseTextDocumentParams(text_document=document)
        )

    def edit(self, uri, where, text):
        """Replace a range, or with None the whole text."""
        self._version += 1
        change = (
            types.TextDocumentContentChangePartial(range=where, text=text)
            if where
            else types.TextDocumentContentChangeWholeDocument(text=text)
        )
        document = types.VersionedTextDocumentIdentifier(uri=uri, version=self._version)
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(text_document=document, content_changes=[change])
        )

    async def command(self, name, /, **arguments):
        if where := arguments.get("range"):
            arguments["range"] = self.client.protocol._converter.unstructure(where)
        params = types.ExecuteCommandParams(command=f"parley.{name}", arguments=[arguments])
        return await self.client.workspace_execute_command_async(params)

    async def actions(self, uri, where, **context):
        params = types.CodeActionParams(
            text_document=types.TextDocumentIdentifier(uri=uri),
            range=where,
            context=types.CodeActionContext(diagnostics=[], **context),
        )
        found = await self.client.text_document_code_action_async(params)
        return {action.title: action for action in found or ()}

    async def choose(self, uri, where, title):
        """Run a code action, and return what its command resolves with."""
        command = (await self.actions(uri, where))[title]
        command = command if isinstance(command, types.Command) else command.command
        params = types.ExecuteCommandParams(command=command.command, arguments=command.arguments)
        return await self.client.workspace_execute_command_async(params)

    async def hover(self, uri, line):
        params = types.HoverParams(
            text_document=types.TextDocumentIdentifier(uri=uri),
            position=types.Position(line=line, character=4),
        )
        found = await self.client.text_document_hover_async(params)
        return found.contents.value if found else ""

    def diagnostics(self, uri):
        return list(self.client.diagnostics.get(uri, ()))

    async def shows(self, uri, *wanted):
        """Wait until the diagnostics are just these (line, votes), or (line, "changed")."""
        try:
            await until(lambda: self._marks(uri) == list(wanted))
        except TimeoutError:
            assert self._marks(uri) == list(wanted), self._marks(uri)
        return self.diagnostics(uri)

    def _marks(self, uri):
        return [
            (d.range.start.line, "changed" if d.message.startswith("Changed,") else d.data["votes"])
            for d in self.diagnostics(uri)
        ]
