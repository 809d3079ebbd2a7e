"""HTTP requests to a site's API, with paging, retries, rate limits and error messages."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
import httpx
from socksio import SOCKSError

from parley.adapters.transports.chat import http_client
from parley.core.errors import ParleyError, reason
from parley.core.secrets import mask, secret_values
from parley.core.text import headline

TIMEOUT_SECONDS = 60
LONGEST_WAIT_SECONDS = 90
PAUSE_SECONDS = 1
TRIES = 4
PAGE_SIZE = 100
MAX_PAGES = 100


class ForgeError(ParleyError):
    """The host refused, or could not be reached."""

    def __init__(self, cause: str, remedy: str = "", status: int | None = None) -> None:
        super().__init__(cause, remedy)
        self.status = status


class LostReplyError(ForgeError):
    """No reply came, so the site may or may not have carried out the request."""


class PendingReviewError(ForgeError):
    """The user has begun a review by hand, which posting must not publish or discard."""

    def __init__(self) -> None:
        super().__init__(
            "You have a pending review of your own on this pull request.", "Submit or discard it."
        )


@dataclass(frozen=True)
class ApiAccess:
    """Where an API is, and the token that is meant for it."""

    url: str
    token: str = field(repr=False)
    remedy: str  # how to give a token


class ForgeApi:
    """An HTTP client that sends its token to one origin, wherever a link or redirect points."""

    def __init__(self, client: httpx.AsyncClient, access: ApiAccess) -> None:
        self._client = client
        self.access = access
        self.host = httpx.URL(access.url).host

    def masked(self, text: str) -> str:
        """Mask the secrets in `text`, including a token that is in no variable."""
        return mask(text, [self.access.token, *secret_values()]).text

    async def get(self, path: str, **query: str | int) -> Any:
        return (
            await self._request_with_retries("GET", self._url(path, query), None, is_safe=True)
        ).json()

    async def pages(self, path: str) -> list[Any]:
        """Fetch every item of a paged list."""
        url = self._url(path, {"per_page": PAGE_SIZE})
        items = []
        for _ in range(MAX_PAGES):
            response = await self._request_with_retries("GET", url, None, is_safe=True)
            items += response.json()
            if link := response.links.get("next"):
                url = url.copy_with(query=httpx.URL(link["url"]).query)
            elif page := response.headers.get("x-next-page"):
                url = url.copy_set_param("page", page)
            else:
                return items
        raise ForgeError(f"{self.host} lists more than {MAX_PAGES} pages, which is the limit.")

    async def send(
        self, method: str, path: str, body: object = None, *, is_safe: bool = False
    ) -> httpx.Response:
        """Send a request.

        Unless it `is_safe` to repeat, a request with no reply raises `LostReplyError`.
        """
        return await self._request_with_retries(method, self._url(path, {}), body, is_safe=is_safe)

    def _url(self, path: str, query: Mapping[str, str | int]) -> httpx.URL:
        whole = path if "://" in path else f"{self.access.url}/{path}"
        return httpx.URL(whole, params=query or None)

    async def _request_with_retries(
        self, method: str, url: httpx.URL, body: object, *, is_safe: bool
    ) -> httpx.Response:
        for tries_left in reversed(range(TRIES)):
            try:
                response = await self._request(method, url, body)
            except LostReplyError:
                if not (is_safe and tries_left):
                    raise
                await anyio.sleep(PAUSE_SECONDS)
                continue
            wait = _rate_limit_wait(response)
            if wait is not None:
                if wait > LONGEST_WAIT_SECONDS or not tries_left:
                    remedy = f"Try again in {max(round(wait / 60), 1)} min."
                    raise ForgeError(f"The rate limit of {self.host} has been reached.", remedy)
                await anyio.sleep(wait)
            elif response.is_success:
                return response
            elif moved := _redirect_target(response, url):
                url = moved
            else:
                break
        raise self._error_for(response)

    async def _request(self, method: str, url: httpx.URL, body: object) -> httpx.Response:
        try:
            response = await self._client.request(method, url, json=body)
        except (httpx.HTTPError, SOCKSError) as error:
            is_unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | SOCKSError)
            kind = ForgeError if is_unsent else LostReplyError
            cause = f"{self.host} did not answer: {self.masked(reason(error))}."
            raise kind(cause, "Check the connection.") from None
        if response.is_server_error:
            raise LostReplyError(f"{self.host} answered {response.status_code}.", "Try again.")
        return response

    def _error_for(self, response: httpx.Response) -> ForgeError:
        status = response.status_code
        words = response.reason_phrase
        with suppress(ValueError, AttributeError):
            said = response.json()
            parts = (said.get(key) for key in ("message", "error", "errors"))
            words = " ".join(str(part) for part in parts if part) or words
        remedy = ""
        if status == 401 or (status in (403, 404) and not self.access.token):
            remedy = self.access.remedy
        elif status == 403:
            remedy = "The token lacks that permission. In CI, the token for a fork is read-only."
        elif status == 404:
            remedy = "Check the number, and that the token may see the repository."
        words = headline(self.masked(words), 300).rstrip(".")
        return ForgeError(f"{self.host} answered {status}: {words}.", remedy, status)


@asynccontextmanager
async def open_api(access: ApiAccess, headers: Mapping[str, str]) -> AsyncIterator[ForgeApi]:
    async with http_client(access.url, headers, TIMEOUT_SECONDS) as client:
        yield ForgeApi(client, access)


@contextmanager
def expecting_json() -> Iterator[None]:
    """Explain a reply that is not what the API describes, such as a proxy's login page."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as cause:
        problem = "The host's reply is not what its API describes."
        raise ForgeError(problem, "Check the API's address, and any proxy.") from cause


def _redirect_target(response: httpx.Response, url: httpx.URL) -> httpx.URL | None:
    """Where a renamed repository now is, if that is on the same host."""
    if not response.has_redirect_location:
        return None
    target = url.join(response.headers["location"])
    return target if (target.scheme, target.netloc) == (url.scheme, url.netloc) else None


def _rate_limit_wait(response: httpx.Response) -> float | None:
    """How many seconds to wait, if the request was refused for coming too soon."""
    headers = response.headers
    status = response.status_code
    is_spent = headers.get("x-ratelimit-remaining") == "0"
    is_said = status == 403 and ("retry-after" in headers or "rate limit" in response.text.lower())
    # GraphQL refuses with a 200.
    is_used_up = is_spent and (status == 403 or '"RATE_LIMITED"' in response.text)
    if not (status == 429 or is_said or is_used_up):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return int(after)
    reset = headers.get("x-ratelimit-reset", "") if is_spent else headers.get("ratelimit-reset", "")
    return max(int(reset) - time.time(), 0) + 1 if reset.isdecimal() else 60
