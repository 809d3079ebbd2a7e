"""The one owner of diagnostics. Each producer replaces only its own."""

from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

SOURCE = "parley"

Json = dict[str, Any]


class Diagnostics:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._shown: dict[str, dict[str, list[Json]]] = {}  # by URI, then producer

    def as_json(self, diagnostic: types.Diagnostic) -> Json:
        """The slow step, which a producer of many need not repeat when they only move."""
        json: Json = self._server.protocol._converter.unstructure(diagnostic)
        return json

    def publish(
        self, producer: str, uri: str, version: int | None, diagnostics: list[Json]
    ) -> None:
        shown = self._shown.pop(uri, {}) | {producer: diagnostics}
        everything = [diagnostic for own in shown.values() for diagnostic in own]
        if everything:
            self._shown[uri] = shown
        params: Json = {"uri": uri, "diagnostics": everything}
        params |= {} if version is None else {"version": version}
        self._server.protocol.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
