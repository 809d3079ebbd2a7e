"""The least of a client for each of Parley's servers."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

PARLEY = str(Path(sys.executable).with_name("parley"))
QUIET_SECONDS = 0.25


class Client:
    def __init__(self, folder: Path, *argv: str) -> None:
        self._child = psutil.Popen(argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process = psutil.Process(self._child.pid)
        self._input = self._child.stdin
        self._output = self._child.stdout
        self._requests = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._child.communicate()  # a server exits when its input ends

    def notify(self, method: str, params: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more})
        self._input.write(self._framed(body).encode())
        self._input.flush()

    def request(self, method: str, params: object) -> Any:
        self._requests += 1
        self.notify(method, params, id=self._requests)
        reply = self.read_until(lambda m: "method" not in m and m["id"] == self._requests)
        assert "error" not in reply, reply
        return reply["result"]

    def read_until(self, is_wanted: Callable[[Any], object]) -> Any:
        while not is_wanted(message := json.loads(self._read())):
            pass
        return message

    def cpu_seconds(self) -> float:
        """Its own, and that of the agents that it has or had."""
        total = 0.0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def settle(self) -> None:
        """Wait until it has started its agents, as it would while the user reads or types."""
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.025:
            before = now
            time.sleep(QUIET_SECONDS)

    def _framed(self, body: str) -> str:
        return f"{body}\n"

    def _read(self) -> bytes:
        return self._output.readline()


class Mcp(Client):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, PARLEY, "mcp")
        client = {"name": "benchmark", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.request("initialize", hello)
        self.notify("notifications/initialized", {})

    def call(self, tool: str, **arguments: object) -> None:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result


class Lsp(Client):
    def __init__(self, folder: Path, *argv: str) -> None:
        super().__init__(folder, *(argv or (PARLEY, "lsp")))
        options = {"showReports": False, "events": True}  # as Parley's own clients set them
        hello = {"rootUri": folder.as_uri(), "capabilities": {}, "initializationOptions": options}
        self.request("initialize", hello)
        self.notify("initialized", {})

    def command(self, name: str, /, **arguments: object) -> Any:
        params = {"command": f"parley.{name}", "arguments": [arguments]}
        return self.request("workspace/executeCommand", params)

    def open(self, file: Path) -> str:
        item = {"uri": file.as_uri(), "languageId": "python", "version": 0}
        self.notify("textDocument/didOpen", {"textDocument": item | {"text": file.read_text()}})
        return file.as_uri()

    def diagnostics(self, uri: str, least: int = 1) -> None:
        """Wait until that many are published."""
        self.read_until(
            lambda message: (
                message.get("method") == "textDocument/publishDiagnostics"
                and message["params"]["uri"] == uri
                and len(message["params"]["diagnostics"]) >= least
            )
        )

    def _framed(self, body: str) -> str:
        return f"Content-Length: {len(body)}\r\n\r\n{body}"

    def _read(self) -> bytes:
        length = int(self._output.readline().split()[1])
        while self._output.readline().strip():
            pass
        return self._output.read(length)
