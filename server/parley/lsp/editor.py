"""The server's view of the editor: its documents, folders, settings and trust."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from parley.core.errors import ParleyError, UsageError
from parley.core.files import read_text
from parley.core.model import Model
from parley.core.paths import is_parleys_own
from parley.core.secrets import is_credential_file
from parley.core.text import unlinked
from parley.engine.project import Project, empty_folder, file_behind, is_uri, repository
from parley.engine.settings.config import Choices, refuse_remote_targets, user_settings, validated
from parley.engine.storage.database import Database
from parley.lsp.diagnostics import Diagnostics
from parley.lsp.document import EditorDocument, key_of, path_of

SETTINGS_TIMEOUT_SECONDS = 2
CAMEL_CASE = ConfigDict(alias_generator=to_camel)


class InitializationOptions(Model):
    """What a client says about itself in `initializationOptions`."""

    model_config = CAMEL_CASE | ConfigDict(extra="ignore")

    trusted: bool = Field(True, description="False starts no agent and no analyser.")
    events: bool = Field(False, description="Send `parley/run` notifications.")
    show_reports: bool = Field(True, description="False for a client with its own view of a run.")
    announce_runs: bool = Field(True, description="False sends no progress and no last message.")
    input: bool = Field(
        False, description="It answers `parley/input` `{title, prompt}` with a string, or null."
    )
    pick: bool = Field(
        False,
        description="It answers `parley/pick` `{title, prompt, choices, picked}` with a list of "
        "the choices, or null. The user picks one, or any number if `picked` is a list.",
    )
    inbox_hint: str | None = Field(
        None, description="If set, a crew's request is a message that ends so, and not a prompt."
    )


class EditorSettings(Choices):
    """The editor's `parley` settings. Keys that only the client reads are ignored."""

    model_config = CAMEL_CASE | ConfigDict(extra="ignore", validate_by_name=True)


class Editor:
    """The connected editor: its open documents and settings, and ways to show it things."""

    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self.diagnostics = Diagnostics(server)
        self.database = Database()
        self.options = InitializationOptions(trusted=False)  # until the client has said
        self.documents: dict[str, EditorDocument] = {}  # the open ones, by URI
        self._closed_with_hovers: dict[
            str, EditorDocument
        ] = {}  # closed, and kept for their hovers
        self._settings = EditorSettings()
        self._configured = False
        self._settings_request: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run `work` in the background, until it ends or the server stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.database.close()

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        """Show a message. Any Markdown link in it is made plain text."""
        message = unlinked(message)
        self.server.window_show_message(types.ShowMessageParams(type=kind, message=message))

    async def ask(self, question: str, *answers: str) -> str | None:
        """Ask a question with buttons. Return the answer, or None if the user gives none."""
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Info,
            message=unlinked(question),
            actions=[types.MessageActionItem(title=answer) for answer in answers],
        )
        try:
            chosen = await self.server.window_show_message_request_async(params)
        except JsonRpcException:
            self.tell(f"{question} (This editor cannot take an answer. Use a terminal.)")
            return None
        return chosen.title if chosen else None

    async def choose(
        self, title: str, prompt: str, choices: list[str], picked: list[str] | None
    ) -> list[str]:
        """Ask with a list, which stays open. Only for a client that has the `pick` option."""
        asked = {"title": title, "prompt": prompt, "choices": choices, "picked": picked}
        answer = await self.server.protocol.send_request_async("parley/pick", asked)
        return answer if isinstance(answer, list) else []

    @property
    def can_show_documents(self) -> bool:
        """Whether the client declares that it can open a document for the server."""
        window = self.server.client_capabilities.window
        return bool(window and window.show_document and window.show_document.support)

    async def show(self, file: Path, *, take_focus: bool = True, external: bool = False) -> bool:
        """Ask the editor to open a file, and return whether it did.

        Every client is asked, because Helix can do this and does not declare it.
        """
        params = types.ShowDocumentParams(
            uri=file.as_uri(), take_focus=take_focus, external=external or None
        )
        with suppress(JsonRpcException):
            return (await self.server.window_show_document_async(params)).success
        return False

    async def show_code(self, uri: str, where: types.Range) -> None:
        """Open a document, and select a range in it."""
        params = types.ShowDocumentParams(uri=uri, take_focus=True, selection=where)
        with suppress(JsonRpcException):
            await self.server.window_show_document_async(params)

    def require_trust(self, outcome: str = "no agent was started") -> None:
        """Raise if the workspace is not trusted. `outcome` says what was not done."""
        if not self.options.trusted:
            raise UsageError(f"This workspace is not trusted, so {outcome}.", "Trust it first.")

    def new_document(self, uri: str, text: str, version: int | None = None) -> EditorDocument:
        encoding = types.PositionEncodingKind(self.server.workspace.position_encoding or "utf-16")
        return EditorDocument(uri, text, encoding.value, version)

    def open(self, uri: str, text: str, version: int) -> EditorDocument:
        document = self._closed_with_hovers.pop(uri, None) or self.new_document(uri, text)
        document.edit(types.TextDocumentContentChangeWholeDocument(text=text))
        document.version = version
        self.documents[uri] = document
        return document

    def close(self, uri: str) -> EditorDocument | None:
        document = self.documents.pop(uri, None)
        if document and document.regions and path_of(uri):
            document.marks = {}
            self._closed_with_hovers[uri] = document
        return document

    def document(self, uri: str) -> EditorDocument:
        """Return the open document, however its URI is spelled, or else read the file."""
        if uri in self.documents:
            return self.documents[uri]
        if same_file := self.opened(key_of(uri)):
            return same_file[0]
        if path := path_of(uri):
            return self.new_document(uri, read_text(path))
        raise UsageError(f"{uri} is not open.")

    def opened(self, key: str) -> list[EditorDocument]:
        """Return the open documents with this key. One file can be open under several URIs."""
        return [document for document in self.documents.values() if document.key == key]

    def texts(self, folder: Path) -> dict[str, str]:
        """Return the texts of the open files in `folder`, and of the buffers that have no file."""
        return {
            document.key: document.text
            for document in self.documents.values()
            if is_uri(document.key) or Path(document.key).is_relative_to(folder)
        }

    def unsaved(self, folder: Path) -> dict[str, str]:
        """Return the texts of the open files in `folder` that differ from what is on disk."""
        texts = {}
        for document in self.documents.values():
            file = Path(document.key)
            if file.is_relative_to(folder.resolve()) and not is_credential_file(document.key):
                texts[document.key] = document.text
                with suppress(UsageError):
                    if read_text(file) == document.text:
                        del texts[document.key]
        return texts

    def unsaved_and_untitled(self, folder: Path) -> dict[str, str]:
        """Return the same as `unsaved`, and also the texts of the buffers that have no file."""
        untitled = {key: text for key, text in self.texts(folder).items() if is_uri(key)}
        return self.unsaved(folder) | untitled

    @property
    def folders(self) -> list[Path]:
        workspace = self.server.workspace
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri]
        paths = (path_of(uri) for uri in uris if uri)
        return [path for path in paths if path and not is_parleys_own(path)]

    def folder(self, uri: str | None) -> Path:
        """Return the folder where agents work on a document. With no project, it is empty."""
        path = _file_of(uri)
        if path is None:
            return next(iter(self.folders), None) or empty_folder(self.database)
        real = path.resolve()
        containing = [folder for folder in self.folders if real.is_relative_to(folder.resolve())]
        if containing:
            return max(containing, key=lambda folder: len(folder.resolve().parts))
        return repository(real.parent) or next(up for up in real.parents if up.is_dir())

    def project(self, uri: str | None) -> Project:
        folder = self.folder(uri)
        return Project(folder, self.database, about=_file_of(uri), editor=self.choices(folder))

    def choices(self, folder: Path) -> Choices:
        """Return the editor's settings, overridden by what the user picked for this folder."""
        rows = self.database.rows(
            "select body from choices where folder = ?", str(folder.resolve())
        )
        picked = Choices.model_validate_json(rows[0][0]) if rows else Choices()
        return self._settings.model_copy(update=picked.model_dump(exclude_unset=True))

    def save_choices(self, folder: Path, choices: Choices) -> None:
        """Store the panel and the judge that the user picked for a folder."""
        with self.database.transaction() as connection:
            connection.execute(
                "insert or replace into choices values (?, ?)",
                (str(folder.resolve()), choices.model_dump_json(exclude_unset=True)),
            )

    def settings_changed(self, pushed: object) -> None:
        """Take new settings from `pushed`, or else ask the client for them."""
        if self._settings_request:
            self._settings_request.cancel()
        workspace = self.server.client_capabilities.workspace
        if isinstance(pushed, dict) and "parley" in pushed:
            self._apply_settings(pushed["parley"])
        elif workspace and workspace.configuration:
            self._settings_request = self.spawn(self._request_settings())

    async def wait_for_settings(self) -> None:
        """Wait for settings that are on their way, so that a command never runs on old ones."""
        if self._settings_request:
            await asyncio.wait([self._settings_request], timeout=SETTINGS_TIMEOUT_SECONDS)

    async def _request_settings(self) -> None:
        wanted = types.ConfigurationParams(items=[types.ConfigurationItem(section="parley")])
        with suppress(JsonRpcException):
            (section,) = await self.server.workspace_configuration_async(wanted)
            self._apply_settings(section)

    def _apply_settings(self, section: object) -> None:
        if isinstance(section, dict):  # an editor's empty default is no choice
            section = {key: value for key, value in section.items() if value not in (None, "", [])}
        try:
            settings = validated(EditorSettings, section or {}, "Editor settings")
            if settings.model_fields_set:
                refuse_remote_targets(settings, user_settings(), "An editor setting")
            changed = (settings.panel, settings.judge) != (
                self._settings.panel,
                self._settings.judge,
            )
            self._settings = settings
            if changed and self._configured:  # a new setting replaces an earlier pick
                for folder in self.folders:
                    self.save_choices(folder, Choices())
        except ParleyError as error:
            self.tell(str(error), types.MessageType.Error)
        self._configured = True


def _file_of(uri: str | None) -> Path | None:
    return file_behind(key_of(uri)) if uri else None
