"""OpenAI's Chat Completions API, which most model servers imitate. Import it on first use."""

import itertools
import json
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from email.utils import parsedate_to_datetime

import anyio
import httpx
from socksio import SOCKSError

from parley.adapters.base import AgentError, AgentEvent, FailureKind, Text, Usage, Working
from parley.adapters.failures import RATE_LIMIT_WAIT_SECONDS, TurnError, rate_limit_error
from parley.adapters.json_values import Json, int_at, number_at, object_at, objects_at, parse_object
from parley.adapters.transports.session import TransportSession, retrying
from parley.core.process import OUTPUT_LIMIT
from parley.core.text import well_formed

RETRIES = 2  # after a server error
LONGEST_BACKOFF_SECONDS = 16
CONNECT_SECONDS = 10

_SERVER_ERRORS = (500, 502, 503, 504)
_STATUSES: dict[int, FailureKind] = {
    401: "not_logged_in",
    402: "out_of_credit",
    413: "prompt_too_large",
}


@asynccontextmanager
async def connect(base_url: str, key: str) -> AsyncIterator["ChatApi"]:
    """Open a client for the chat API at `base_url`."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with http_client(base_url, headers, None) as client:  # the run has its own deadline
        yield ChatApi(client)


@asynccontextmanager
async def http_client(
    base_url: str, headers: Mapping[str, str], seconds: float | None
) -> AsyncIterator[httpx.AsyncClient]:
    """Open an HTTP client that uses the user's proxy and certificates, and follows no redirect."""
    local = httpx.URL(base_url).host in ("localhost", "127.0.0.1", "::1")
    try:
        client = httpx.AsyncClient(
            base_url=base_url,
            headers=headers,
            timeout=httpx.Timeout(seconds, connect=CONNECT_SECONDS),
            follow_redirects=False,  # the key and the code go where the user said, and nowhere else
            trust_env=not local,  # nor does a local model's traffic go through a proxy
        )
    except (ValueError, httpx.InvalidURL):  # its message may hold the proxy's password
        problem = "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be used."
        remedy = "Write a proxy as http://HOST:PORT or socks5://HOST:PORT."
        raise AgentError("refused", problem, remedy) from None
    except OSError as cause:
        problem = f"The trusted certificates cannot be read: {cause.strerror}."
        raise AgentError("refused", problem, "Correct SSL_CERT_FILE or SSL_CERT_DIR.") from cause
    try:
        yield client
    finally:
        with anyio.CancelScope(shield=True):
            await client.aclose()


class _BusyError(TurnError):
    """A refusal after which the same request may succeed."""

    def __init__(self, words: str, kind: FailureKind | None, wait: float | None) -> None:
        super().__init__(words, kind, resets_at=None if wait is None else time.time() + wait)
        self.wait = wait or 0


class ChatApi:
    """A client for an OpenAI-compatible API."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    def chat(self, parameters: Json) -> TransportSession:
        return _Chat(self, parameters)

    async def models(self) -> list[str]:
        async with self.request("GET", "models") as response:
            listed = objects_at(parse_object(await _read_body(response)), "data")
        return [str(model["id"]) for model in listed if "id" in model]

    @asynccontextmanager
    async def request(
        self, method: str, path: str, body: Json | None = None
    ) -> AsyncIterator[httpx.Response]:
        """Send a request and yield its response, not yet read. Any failure is a `TurnError`."""
        try:
            async with self._client.stream(method, path, json=body) as response:
                if not response.is_success:
                    raise await _refusal_error(response)
                yield response
        except (httpx.HTTPError, SOCKSError) as error:
            raise TurnError(str(error) or type(error).__name__, "crashed") from None


class _Chat(TransportSession):
    def __init__(self, api: ChatApi, parameters: Json) -> None:
        self._api = api
        self._parameters = parameters | {"stream": True, "stream_options": {"include_usage": True}}
        self._history: list[Json] = []

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        for tries in itertools.count():
            try:
                async with aclosing(self._try(prompt)) as events:
                    async for event in events:
                        yield event
                return
            except _BusyError as error:
                # `CheckedConversation` decides how long a rate limit is waited out.
                is_hopeless = tries >= RETRIES or error.wait > RATE_LIMIT_WAIT_SECONDS
                if error.kind != "rate_limited" and is_hopeless:
                    raise
                yield retrying(error)
                await anyio.sleep(max(error.wait, min(2**tries, LONGEST_BACKOFF_SECONDS)))

    async def _try(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        messages = [*self._history, {"role": "user", "content": prompt}]
        body = self._parameters | {"messages": messages}
        reply = []
        ending = None
        usage = None
        async with (
            self._api.request("POST", "chat/completions", body) as response,
            aclosing(_chunks(response)) as chunks,
        ):
            async for chunk in chunks:
                match chunk:
                    case {"error": error} if error:
                        raise TurnError(json.dumps(error, ensure_ascii=False))
                    case None:  # some servers give no reason for stopping
                        ending = ending or "stop"
                        break
                    case {"choices": [dict(choice), *_]}:
                        ending = choice.get("finish_reason") or ending
                        said = object_at(choice, "delta") or object_at(choice, "message")
                        if said.get("reasoning") or said.get("reasoning_content"):
                            yield Working()
                        if isinstance(text := said.get("content"), str):
                            reply.append(text)
                            yield Text(text)
                usage = object_at(chunk, "usage") or usage
        if usage:
            yield _parse_usage(dict(usage))
        if ending in ("length", "content_filter", "error") or (reply and not ending):
            raise TurnError(f"it stopped early ({ending or 'the stream broke off'})", "crashed")
        self._history = [*messages, {"role": "assistant", "content": well_formed("".join(reply))}]


async def _chunks(response: httpx.Response) -> AsyncGenerator[Json | None]:
    """Yield the JSON chunks of a response, and None where the server marks the end of the reply."""
    if response.headers.get("Content-Type", "").startswith("application/json"):  # not streamed
        yield parse_object(await _read_body(response))
        yield None
        return
    # Not aiter_lines: it also ends a line at U+2028, which JSON can hold.
    line = bytearray()
    async for data in response.aiter_bytes():
        *ends, rest = data.split(b"\n")
        for end in ends:
            _extend_within_limit(line, end)
            for chunk in _parse_data_line(bytes(line)):
                yield chunk
            line.clear()
        _extend_within_limit(line, rest)
    for chunk in _parse_data_line(bytes(line)):
        yield chunk


def _parse_data_line(line: bytes) -> Iterator[Json | None]:
    if line.startswith(b"data:"):
        field = line[5:].strip()
        yield None if field == b"[DONE]" else parse_object(field)


def _extend_within_limit(buffer: bytearray, data: bytes) -> None:
    buffer += data
    if len(buffer) > OUTPUT_LIMIT:
        raise TurnError(f"more than {OUTPUT_LIMIT:,} bytes at once", "flooded")


async def _read_body(response: httpx.Response) -> bytes:
    body = bytearray()
    async for data in response.aiter_bytes():
        _extend_within_limit(body, data)
    return bytes(body)


async def _refusal_error(response: httpx.Response) -> TurnError:
    status = response.status_code
    if response.is_redirect:
        target = response.headers.get("Location", "elsewhere")
        return TurnError(f"it redirects to {target}, and Parley does not follow", "crashed")
    words = (await _read_body(response)).decode(errors="replace")
    words = f"{words} (status {status})"
    if status == 429:
        return _BusyError(words, rate_limit_error(words).kind, _retry_after(response))
    if status in _SERVER_ERRORS:
        return _BusyError(words, None, _retry_after(response))
    # A 404 that says nothing of a model is a wrong address.
    kind = "crashed" if status == 404 and "model" not in words.lower() else _STATUSES.get(status)
    return TurnError(words, kind)


def _retry_after(response: httpx.Response) -> float | None:
    """Return the wait in seconds that the Retry-After header gives, as a number or a date."""
    value = response.headers.get("Retry-After", "")
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with suppress(ValueError):
            if math.isfinite(seconds := read(value)):
                return max(seconds, 0)
    return None


def _parse_usage(usage: Json) -> Usage:
    return Usage(
        input_tokens=int_at(usage, "prompt_tokens"),
        output_tokens=int_at(usage, "completion_tokens"),
        cached_tokens=int_at(object_at(usage, "prompt_tokens_details"), "cached_tokens"),
        cost_usd=number_at(usage, "cost"),
    )
