"""The one owner of diagnostics. Each producer replaces only its own."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

SOURCE = "parley"


class Diagnostics:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._shown: dict[str, dict[str, list[types.Diagnostic]]] = {}  # by URI, then producer

    def publish(
        self, producer: str, uri: str, version: int | None, diagnostics: list[types.Diagnostic]
    ) -> None:
        shown = self._shown.pop(uri, {}) | {producer: diagnostics}
        everything = [diagnostic for own in shown.values() for diagnostic in own]
        if everything:
            self._shown[uri] = shown
        self._server.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(uri=uri, version=version, diagnostics=everything)
        )
