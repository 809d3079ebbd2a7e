"""The language server's entry point. It routes each LSP method to the module that handles it."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from parley.core.errors import ParleyError, UsageError
from parley.core.signals import on_ending_signal
from parley.engine.settings.config import validated
from parley.lsp.code_actions import code_actions
from parley.lsp.commands import crew, hub  # importing the package fills COMMANDS
from parley.lsp.document import key_of
from parley.lsp.editor import InitializationOptions
from parley.lsp.hover import hover
from parley.lsp.packs import TRIGGERS
from parley.lsp.protocol import PatchedProtocol, serve_stdio
from parley.lsp.saved_hovers import restore_hovers
from parley.lsp.session import COMMANDS, EditorSession


def serve() -> int:
    """Serve one editor on standard input and output, and return the exit status."""
    return asyncio.run(_serve())


async def _serve() -> int:
    server = LanguageServer("parley", version("parley-lsp"), protocol_cls=PatchedProtocol)
    assert isinstance(server.protocol, PatchedProtocol)
    with on_ending_signal(server.protocol.stop):  # an editor may send one while the agents end
        async with serving(server):
            _keep_pauses_short()
            await serve_stdio(server.protocol)
    return server.protocol.exit_status


@asynccontextmanager
async def serving(server: LanguageServer) -> AsyncIterator[None]:
    """Register Parley's features on `server`. Leaving the block stops all that they started."""
    session = EditorSession(server)
    _route_lifecycle(server, session)
    _route_documents(server, session)
    _route_requests(server, session)
    for name, command in COMMANDS.items():
        server.protocol.fm.commands[name] = partial(command, session)
    for name in crew.NAMES:
        server.protocol.fm.commands[f"parley.crew.{name}"] = partial(crew.call, session)
    for name in hub.NAMES:
        server.protocol.fm.commands[f"parley.hub.{name}"] = partial(hub.call, session)
    try:
        yield
    finally:
        await session.runs.end_all()
        await session.editor.aclose()


def _keep_pauses_short() -> None:
    """Shorten garbage collections and threads' time slices, since a hover waits for both."""
    gc.freeze()
    gc.set_threshold(2000)
    gc.enable()
    sys.setswitchinterval(0.0005)


def _route_lifecycle(server: LanguageServer, session: EditorSession) -> None:
    editor = session.editor

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        options = params.initialization_options or {}
        try:
            editor.options = validated(InitializationOptions, options, "initializationOptions")
        except UsageError as error:
            raise JsonRpcInvalidParams(str(error)) from error

    @server.feature(types.INITIALIZED)
    def initialized(params: types.InitializedParams) -> None:
        editor.settings_changed(None)
        editor.spawn(session.findings.watch())
        editor.spawn(crew.watch(editor))
        editor.spawn(hub.watch(session))

    @server.feature(types.SHUTDOWN)
    async def shutdown(params: None) -> None:
        await session.runs.end_all()

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def settings_changed(params: types.DidChangeConfigurationParams) -> None:
        editor.settings_changed(params.settings)

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def folders_changed(params: types.DidChangeWorkspaceFoldersParams) -> None:
        session.findings.reload()


def _route_documents(server: LanguageServer, session: EditorSession) -> None:
    editor = session.editor
    findings = session.findings

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        document = editor.open(item.uri, item.text, item.version)
        findings.opened(document)
        with suppress(ParleyError):  # the next run reports a broken store
            restore_hovers(editor.database, document)
        session.packs.opened(document)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if document := editor.documents.get(params.text_document.uri):
            for change in params.content_changes:
                document.edit(change)
            document.version = params.text_document.version
            findings.edited(document)
            session.packs.edited(document)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        session.runs.saved(key_of(params.text_document.uri))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if document := editor.close(params.text_document.uri):
            findings.closed(document)
            session.packs.closed(document)

    anything = [types.FileOperationFilter(pattern=types.FileOperationPattern(glob="**"))]

    @server.feature(
        types.WORKSPACE_DID_RENAME_FILES, types.FileOperationRegistrationOptions(filters=anything)
    )
    def renamed(params: types.RenameFilesParams) -> None:
        for file in params.files:
            findings.renamed(file.old_uri, file.new_uri)
            session.runs.saved(key_of(file.old_uri))
            session.runs.saved(key_of(file.new_uri))
        session.packs.files_changed()


def _route_requests(server: LanguageServer, session: EditorSession) -> None:
    editor = session.editor
    findings = session.findings

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hovered(params: types.HoverParams) -> types.Hover | None:
        document = editor.documents.get(params.text_document.uri)
        if not document:
            return None
        reference = await session.packs.hover(document, params.position)
        return reference or hover(document, findings, params.position)

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    async def definition(params: types.DefinitionParams) -> types.Location | None:
        document = editor.documents.get(params.text_document.uri)
        return await session.packs.definition(document, params.position) if document else None

    @server.feature(
        types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=TRIGGERS)
    )
    async def completion(params: types.CompletionParams) -> list[types.CompletionItem]:
        document = editor.documents.get(params.text_document.uri)
        return await session.packs.complete(document, params.position) if document else []

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def actions(params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
        document = editor.documents.get(params.text_document.uri)
        return code_actions(session, document, params) if document else []
