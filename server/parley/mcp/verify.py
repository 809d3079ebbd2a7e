"""Starting a registered server as a host would, to see that it answers."""

import tempfile
from collections.abc import Mapping, Sequence
from typing import TextIO, cast

import anyio
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client

from parley.core.errors import ParleyError
from parley.core.text import headline

STARTUP_SECONDS = 60


async def served_tools(argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Start the server and return its tools' names.

    It gets only a bare environment and `env`, as it would from the strictest hosts.
    """
    parameters = StdioServerParameters(command=argv[0], args=list(argv[1:]), env=dict(env))
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            with anyio.fail_after(STARTUP_SECONDS):
                errors = cast(TextIO, log)  # on Windows, it is a wrapper around one
                async with Client(stdio_client(parameters, errors)) as client:
                    return [tool.name for tool in (await client.list_tools()).tools]
        except (OSError, MCPError, ExceptionGroup) as cause:
            log.seek(0)
            reason = isinstance(cause, OSError) and cause.strerror
            said = log.read().strip().rpartition("\n")[2] or reason or "it printed nothing"
            raise ParleyError(
                f"{argv[0]} does not answer: {headline(said, 300).rstrip('.')}.",
                "Run `parley mcp connect` to register this Parley.",
            ) from cause
