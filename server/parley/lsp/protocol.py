"""The pygls protocol, patched for a server whose commands run for a long time.

The overrides use private names, so pygls is pinned and each has a test in test_protocol.py.
"""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from parley.core.errors import ParleyError

CommandHandler = Callable[[types.ExecuteCommandParams], Awaitable[object]]


class PatchedProtocol(LanguageServerProtocol):
    """Makes commands cancellable, answers invalid requests, and leaves documents to Parley."""

    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        super().__init__(server, converter)
        self._reading: asyncio.Task[None] | None = None
        # pygls also ends lines at form feeds and the like, so its edits land on the wrong line.
        for method in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_CLOSE,
        ):
            del self.fm.builtin_features[method]

    async def serve(self, reader: asyncio.StreamReader) -> None:
        """Handle messages until they end, or `stop` is called."""
        self._reading = asyncio.create_task(run_async(threading.Event(), reader, self))
        with suppress(asyncio.CancelledError, asyncio.IncompleteReadError):
            await self._reading

    def stop(self) -> None:
        if self._reading:
            self._reading.cancel()

    @property
    def exit_status(self) -> int:
        return 0 if self._shutdown else 1

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(  # type: ignore[override]
        self, params: types.ExecuteCommandParams
    ) -> object:
        """Run a command with its raw JSON arguments. Cancelling the request cancels it."""
        handler: CommandHandler | None = self.fm.commands.get(params.command)
        if handler is None:
            raise JsonRpcInvalidParams(f"There is no command {params.command!r}.")
        try:
            return await handler(params)
        except ParleyError as error:
            raise JsonRpcException(str(error), code=types.LSPErrorCodes.RequestFailed) from error

    @lsp_method(types.EXIT)
    def lsp_exit(self, *args: object) -> None:  # type: ignore[override]
        """Leave through the event loop, so that runs are saved and their agents ended."""
        self.stop()

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Answer a request whose parameters are invalid, which pygls would only log."""
        if "jsonrpc" in data and not data.keys() & {"id", "method"}:
            return data  # pygls offers every nested object as a message
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "id" in data and "method" in data:
                self._send_response(data["id"], error=error.to_response_error())
            raise

    def _serialize_message(self, data: Any) -> dict[str, Any]:
        """Pass on results and notifications that are JSON already, without walking them again."""
        if isinstance(data, types.ExecuteCommandResponse):
            return {"jsonrpc": data.jsonrpc, "id": data.id, "result": data.result}
        if isinstance(getattr(data, "params", None), dict) and not hasattr(data, "id"):
            return {"jsonrpc": data.jsonrpc, "method": data.method, "params": data.params}
        return super()._serialize_message(data)

    def _execute_handler(
        self,
        msg_id: str | int,
        handler: Callable[[Any], Any],
        callback: Callable[[Future[Any]], None],
        args: tuple[Any, ...] | None = None,
        kwargs: dict[str, Any] | None = None,
    ) -> None:
        """Forget a notification's future once it is done. pygls keeps them all."""

        def done(future: Future[Any]) -> None:
            self._request_futures.pop(msg_id, None)
            callback(future)

        super()._execute_handler(msg_id, handler, done, args, kwargs)


async def serve_stdio(protocol: PatchedProtocol) -> None:
    """Serve until the client says to exit or goes away, or `protocol` is stopped."""
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    # The streams move off descriptors 0 and 1, out of the reach of children and stray prints.
    incoming = os.dup(0)
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    protocol.set_writer(_Writer(outgoing))

    def pump() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while data := os.read(incoming, 1 << 16):
                    loop.call_soon_threadsafe(reader.feed_data, data)
            loop.call_soon_threadsafe(reader.feed_eof)

    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    threading.Thread(target=pump, daemon=True).start()
    await protocol.serve(reader)


class _Writer(StdoutWriter):
    def write(self, data: bytes) -> None:
        with suppress(OSError):  # the client has gone, and the reader is about to notice
            super().write(data)


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Whether to log this record. An error that was sent to the client is not logged."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))
