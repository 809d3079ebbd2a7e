"""The daemon's web app: the console's files, the operations and the agents' tools.

The console has no build step, so that the wheel builds from a git URL with only Python.
"""

import base64
import hmac
import logging
import re
import secrets
from functools import partial
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from parley.core.errors import ParleyError, UsageError
from parley.core.model import explain
from parley.core.text import well_formed
from parley.crew import display
from parley.crew.context import Crew
from parley.crew.daemon.tools import tool_server
from parley.crew.errors import ConflictError
from parley.crew.operations import registry

CONSOLE = Path(__file__).parents[1] / "console"
MAX_BODY_BYTES = 4_000_000

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

logger = logging.getLogger(__name__)


def build_app(crew: Crew, token: str) -> Starlette:
    """Make the web app. Operations need `token`, and tools need the token of a running turn."""
    tools = tool_server()

    async def operate(request: Request) -> Response:
        if not secrets.compare_digest(_bearer_token(request).encode(), token.encode()):
            return _error_response(401, "The token is wrong or old.", "Run `parley crew console`.")
        if not (kind := registry.REQUESTS.get(request.path_params["name"])):
            return _error_response(
                404, "The running crew has no such operation.", "Start it again."
            )
        body = await request.body()
        try:
            result = await registry.perform(crew, kind.model_validate_json(body))
        except ValidationError as error:
            return _error_response(400, f"{explain(error)}.")
        except ConflictError as error:
            return _error_response(409, error.cause, error.remedy)
        except ParleyError as error:
            status = 400 if isinstance(error, UsageError) else 500
            return _error_response(status, error.cause, error.remedy)
        except Exception as error:
            logger.exception("%s failed.", kind.__name__)
            return _error_response(500, f"The crew failed: {error!r}.", "Its log has more.")
        return Response(result.model_dump_json(), media_type="application/json")

    class ToolEndpoint:
        """An ASGI app that passes a running turn's requests to the MCP server."""

        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            request = Request(scope)
            if caller := crew.callers.get(_bearer_token(request)):
                request.state.caller = caller
                await tools.handle_request(scope, receive, send)
            else:
                await _error_response(403, "That is not the token of a turn.")(scope, receive, send)

    return Starlette(
        routes=[
            Route("/api/{name}", operate, methods=["POST"]),
            Route("/proof", partial(_sign_challenge, token), methods=["POST"]),
            Route("/hidden.js", _hidden_characters_script),
            Route("/mcp", ToolEndpoint()),
            Mount("/", StaticFiles(directory=CONSOLE, html=True)),
        ],
        middleware=[Middleware(_OwnOriginOnly)],
        lifespan=lambda _: tools.run(),
        max_body_size=MAX_BODY_BYTES,
    )


async def _sign_challenge(token: str, request: Request) -> Response:
    """Prove that this server has the token. A console tab sends nothing else until it has."""
    signature = hmac.digest(token.encode(), await request.body(), "sha256")
    return Response(base64.b64encode(signature), media_type="text/plain")


def _hidden_characters_script(_: Request) -> Response:
    """Serve the rule for hidden characters as JavaScript, so that the console shares it."""
    ranges = "".join(rf"\u{{{first:x}}}-\u{{{last:x}}}" for first, last in display.hidden_ranges())
    script = f"export const HIDDEN_CHARACTER = /([{ranges}])/u;"
    return Response(script, media_type="text/javascript")


class _OwnOriginOnly:
    """Middleware that refuses other sites' requests, even after DNS rebinding.

    It also adds the security headers to every response.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and not _is_own_origin(Headers(scope=scope)):
            app = _error_response(403, "The crew answers only its own console.")
        await app(scope, receive, send_guarded)


def _is_own_origin(headers: Headers) -> bool:
    """Whether the host is loopback and the origin matches it. A tunnel may change the port."""
    own = f"http://{headers.get('host', '')}"
    is_loopback = re.fullmatch(r"http://(127\.0\.0\.1|localhost)(:\d+)?", own)
    return bool(is_loopback) and headers.get("origin", own) == own


def _bearer_token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _error_response(status: int, cause: str, remedy: str = "") -> Response:
    return JSONResponse({"cause": well_formed(cause), "remedy": well_formed(remedy)}, status)
