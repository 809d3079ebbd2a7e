"""The hub's HTTP pages: health, metrics, the directory and A2A cards.

They are read-only, and a private card is shown only with a token.
"""

import base64
import hmac
import json
import re
from collections.abc import Iterator
from functools import partial
from html import escape
from http import HTTPStatus
from importlib.metadata import version
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from parley.hub import crypto, directory_token, wire
from parley.hub.server import directory
from parley.hub.server.relay import Relay
from parley.hub.signed_documents import Card

CARD_PATH = "/.well-known/agent-card.json"
PROTOCOL = "urn:parley:hub"
_CONTENT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)


class _ListedAgent(NamedTuple):
    card: Card
    presence: wire.Presence


async def respond(relay: Relay, request: Request) -> Response:
    try:
        return await _route(relay, request)
    except wire.RefusedError:
        return _json_response({"status": "unavailable"}, HTTPStatus.SERVICE_UNAVAILABLE)


async def _route(relay: Relay, request: Request) -> Response:
    path, _, query = request.path.partition("?")
    options = relay.options
    address = options.url or f"ws://{''.join(request.headers.get_all('Host')[:1])}"
    fields = dict(parse_qsl(query))
    bearer = "".join(request.headers.get_all("Authorization")).removeprefix("Bearer ")
    if path == "/health":
        await relay.store.read(lambda sql: sql.row("select 1 from hub"))
        return _json_response({"status": "ok", "protocol": wire.VERSION})
    if path == "/metrics":
        given = bearer.encode(errors="replace")
        if options.secret and not hmac.compare_digest(given, options.secret.encode()):
            return _json_response(
                {"error": "Send the join secret as a bearer token."}, HTTPStatus.FORBIDDEN
            )
        (stored,) = await relay.store.read(lambda sql: sql.row("select bytes from hub"))
        return _response("".join(_metrics(relay, stored)), "text/plain; version=0.0.4")
    if path == CARD_PATH:
        about = "A Parley hub. Its public agents are listed at /a2a/directory."
        return _json_response(_a2a_card(options.name, about, address, ["directory"], [], {}))
    token = (fields.get("token") or bearer) if options.secret else ""
    if token and not directory_token.is_valid_token(token, options.secret or ""):
        problem = "The token has expired or is wrong. `parley hub token` makes another."
        return _error_response(request, options.name, problem, HTTPStatus.FORBIDDEN)
    listed = partial(_search, relay, public=not token)
    if path == "/":
        words = fields.get("q", "")[:200]
        agents = "".join(_card_html(one, token) for one in await listed(words.split()[:20]))
        empty = "No agent matches." if words else "No agent is listed here."
        page = _render_page(options.name, agents or f"<p>{empty}</p>", words, token)
        return _response(page, "text/html")
    if path == "/a2a/directory":
        return _json_response({"agents": [_as_a2a_card(one, address) for one in await listed([])]})
    match = re.fullmatch(f"/a2a/agents/([0-9a-f]{{64}}){re.escape(CARD_PATH)}", path)
    if match and (found := await listed([f"\nid:{match[1]}\n"])):
        return _json_response(_as_a2a_card(found[0], address))
    return _error_response(request, options.name, "There is no such page.", HTTPStatus.NOT_FOUND)


def _error_response(request: Request, title: str, problem: str, status: HTTPStatus) -> Response:
    """Return an error as a page for a browser, or as JSON for a program."""
    is_for_browser = "text/html" in "".join(request.headers.get_all("Accept"))
    if is_for_browser or request.path.partition("?")[0] == "/":
        markup = re.sub("`(.*?)`", r"<kbd>\1</kbd>", escape(problem))
        return _response(_render_page(title, f'<p role="alert">{markup}</p>'), "text/html", status)
    return _json_response({"error": problem}, status)


async def _search(relay: Relay, terms: list[str], *, public: bool) -> list[_ListedAgent]:
    found = await relay.store.read(lambda sql: directory.search(sql, terms, public=public))
    return [  # each was verified when it was published
        _ListedAgent(Card.model_validate_json(one.card[crypto.SIGNATURE_BYTES :]), one)
        for one in found.agents
        if one.card
    ]


def _metrics(relay: Relay, stored: int) -> Iterator[str]:
    """Yield the hub's metrics in Prometheus's text format."""
    gauges = {
        "connections": relay.addresses.total(),
        "identities_online": len(relay.online),
        "stored_bytes": stored,
    }
    for name, value in gauges.items():
        yield f"# TYPE parley_hub_{name} gauge\nparley_hub_{name} {value}\n"
    for name, label, counts in (("calls", "op", relay.calls), ("refusals", "code", relay.refusals)):
        yield f"# TYPE parley_hub_{name}_total counter\n"
        for key, value in sorted(counts.items()):
            yield f'parley_hub_{name}_total{{{label}="{key}"}} {value}\n'


def _as_a2a_card(listed: _ListedAgent, address: str) -> dict[str, Any]:
    """Convert a Parley card to the A2A protocol's format, with the signed original inside."""
    card = listed.card
    proof = {"id": card.id, "signedCard": base64.b64encode(listed.presence.card or b"").decode()}
    return _a2a_card(
        card.name, card.description or card.name, address, card.skills, card.tags, proof
    )


def _a2a_card(
    name: str, about: str, address: str, skills: list[str], tags: list[str], proof: dict[str, str]
) -> dict[str, Any]:
    interface = {"url": address, "protocolBinding": PROTOCOL, "protocolVersion": "1.0"}
    extensions = [{"uri": f"{PROTOCOL}:card", "params": proof}] if proof else []
    return {
        "name": name,
        "description": about,
        "version": version("parley-lsp"),
        "supportedInterfaces": [interface],
        "capabilities": {"extensions": extensions},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [
            {"id": skill, "name": skill, "description": skill, "tags": tags or [skill]}
            for skill in skills
        ],
    }


def _render_page(title: str, content: str, words: str = "", token: str = "") -> str:
    return Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        words=escape(words),
        token=f'<input type="hidden" name="token" value="{escape(token)}">' if token else "",
        content=content,
    )


def _card_html(listed: _ListedAgent, token: str) -> str:
    """Render one card for the directory page."""
    card, presence = listed
    state = presence.status if presence.online else "offline"
    labels = "".join(f"<li>{escape(label)}</li>" for label in (*card.skills, *card.tags))
    query = "" if card.public else f"?token={escape(token)}"
    return (
        f'<article><h2>{escape(card.name)}</h2><span class="{state}">{state}</span>'
        f"<p>{escape(card.description)}</p><ul>{labels}</ul><code>{card.id}</code>"
        f'<a href="a2a/agents/{card.id}{CARD_PATH}{query}">A2A card</a></article>'
    )


def _json_response(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return _response(json.dumps(value), "application/json", status)


def _response(text: str, kind: str, status: HTTPStatus = HTTPStatus.OK) -> Response:
    body = text.encode()
    headers = {
        "Content-Type": f"{kind}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Content-Security-Policy": _CONTENT_POLICY,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
        "Connection": "close",
    }
    return Response(status.value, status.phrase, Headers(headers), body)
