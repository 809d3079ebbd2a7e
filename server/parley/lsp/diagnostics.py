"""Publishing diagnostics from several producers, so that none erases another's."""

from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

SOURCE = "parley"

Json = dict[str, Any]


class Diagnostics:
    """Keeps each producer's diagnostics for each document, and publishes them together."""

    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._shown: dict[str, dict[str, list[Json]]] = {}  # by URI, then producer

    def as_json(self, value: types.Diagnostic | types.Range) -> Json:
        """Convert an LSP value to JSON. This is slow, so a producer of many keeps the result."""
        json: Json = self._server.protocol._converter.unstructure(value)
        return json

    def publish(
        self, producer: str, uri: str, version: int | None, diagnostics: list[Json]
    ) -> None:
        """Replace one producer's diagnostics for a document."""
        shown = self._shown.pop(uri, {}) | {producer: diagnostics}
        everything = [diagnostic for own in shown.values() for diagnostic in own]
        if everything:
            self._shown[uri] = shown
        params: Json = {"uri": uri, "diagnostics": everything}
        if version is not None:
            params["version"] = version
        self._server.protocol.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
