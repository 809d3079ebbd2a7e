"""Runs the crew's operations from another process: through the daemon, or directly on files."""

import html
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
from filelock import Timeout
from pydantic import ValidationError

from parley.core import nesting
from parley.core.detached import start_detached
from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, rewrite
from parley.core.storage import storage_errors
from parley.crew import requests as r
from parley.crew.daemon_files import DaemonAddress, address_file, crew_folder, daemon_lock
from parley.crew.operations import files
from parley.crew.requests import CrewRequest, R
from parley.crew.results import Ask, Transcript

TIMEOUT_SECONDS = 60


class DaemonDownError(ParleyError):
    """The operation needs the daemon, and none is running."""

    def __init__(self) -> None:
        super().__init__("The crew is not running.", "Start it with `parley crew up --detach`.")


class OtherVersionError(ParleyError):
    """The daemon has been running since before Parley was upgraded or downgraded."""

    def __init__(self) -> None:
        super().__init__(
            "The running crew is of another version of Parley.",
            "Run `parley crew down`, and start it again.",
        )


class AskClosedError(UsageError):
    """No open question or approval has that id."""

    def __init__(self, ask: str) -> None:
        super().__init__(f"No request {ask!r} is waiting.", "It may have been settled already.")


def daemon_address() -> DaemonAddress | None:
    """Return the running daemon's address, or None.

    The file counts only while the daemon's lock is held, because another program may have a dead
    daemon's port.
    """
    try:
        found = DaemonAddress.model_validate_json(address_file().read_bytes())
    except (OSError, ValidationError):
        return None
    return found if _is_daemon_locked() else None


def require_human() -> None:
    """Refuse if this process was started by an agent.

    An agent with a shell must not approve its own actions, or gain access through other sessions.
    """
    if nesting.depth():
        raise UsageError(
            "This is for the user to do, and it was asked for from inside an agent.",
            "The user can do it in a terminal of their own.",
        )


async def perform(request: CrewRequest[R]) -> R:
    """Run an operation. From inside an agent, allow only reads and messages sent as the agent."""
    is_from_agent = isinstance(request, r.Start | r.Send) and request.sender != "user"
    if not (is_from_agent or isinstance(request, r.READ_ONLY)):
        require_human()
    if operation := files.OPERATIONS.get(type(request)):
        result: R = await operation(request)
        return result
    if not (daemon := daemon_address()):
        raise DaemonDownError
    return await _post(daemon, request)


async def _post(daemon: DaemonAddress, request: CrewRequest[R]) -> R:
    import httpx

    try:
        # No certificates are loaded, nor a proxy asked, for plain HTTP on loopback.
        async with httpx.AsyncClient(verify=False, trust_env=False) as http:
            response = await http.post(
                f"{daemon.url}/api/{type(request).__name__}",
                content=request.model_dump_json(),
                headers={"Authorization": f"Bearer {daemon.token}"},
                timeout=TIMEOUT_SECONDS,
            )
    except httpx.TimeoutException as cause:
        raise ParleyError("The crew does not answer.", "Stop it, and start it again.") from cause
    except httpx.TransportError as cause:
        raise DaemonDownError from cause
    if response.is_error:
        kind = UsageError if response.is_client_error else ParleyError
        try:
            refusal = response.json()
        except ValueError:  # the web server's own, as for a request that is too large
            refusal = {"cause": f"The crew refused this: {response.reason_phrase}."}
        if _names_unknown_field(refusal["cause"], request):
            raise OtherVersionError
        raise kind(**refusal)
    try:
        return request.returns().model_validate_json(response.content)
    except ValidationError as cause:
        raise OtherVersionError from cause


def _names_unknown_field(refusal: str, request: CrewRequest[R]) -> bool:
    """Return whether the daemon refused a request because it does not know one of its fields."""
    field, _, problem = refusal.removeprefix("Bad input: ").partition(": ")
    return field in type(request).model_fields and problem.startswith("unknown name")


async def changes() -> AsyncIterator[None]:
    """Yield at once, and again whenever something in the crew has changed."""
    seen = None
    while True:
        revision = (await perform(r.Watch(after=seen))).revision
        if revision != seen:
            yield
            await anyio.sleep(0.1)  # an agent that is writing changes its draft all the time
        seen = revision


async def transcript(session: str, after: int = 0) -> Transcript:
    """Return a session's transcript with every entry after number `after`, from all pages."""
    whole = await perform(r.Show(session=session, after=after))
    while whole.more:
        earlier = whole.entries
        whole = await perform(r.Show(session=whole.session.id, after=earlier[-1].number))
        whole.entries[:0] = earlier
    return whole


async def updates(session: str) -> AsyncIterator[Transcript]:
    """Yield a session's transcript at each change in the crew, with only the new entries."""
    last = 0
    async for _ in changes():
        found = await transcript(session, last)
        session = found.session.id
        if found.entries:
            last = found.entries[-1].number
        yield found


async def find_open_ask(prefix: str) -> Ask:
    """Return the open question or approval whose id starts with `prefix`."""
    found = [ask for ask in (await perform(r.Inbox())).asks if prefix and ask.id.startswith(prefix)]
    if len(found) > 1:
        raise UsageError(f"Several requests start with {prefix!r}.", "Give more of its id.")
    if not found:
        raise AskClosedError(prefix)
    return found[0]


def log_file() -> Path:
    return crew_folder() / "daemon.log"


async def start_daemon(port: int = 0) -> None:
    """Start a daemon that outlives this process, and wait until it is ready."""
    require_human()
    with storage_errors(log_file()):
        private_folder(crew_folder())
        failure = await anyio.to_thread.run_sync(
            start_detached, ["crew", "up", "--port", str(port)], log_file(), abandon_on_cancel=True
        )
    if failure and _is_daemon_locked():  # another client has just started one
        with anyio.move_on_after(TIMEOUT_SECONDS):
            while _is_daemon_locked() and not daemon_address():  # noqa: ASYNC110
                await anyio.sleep(0.1)
    if failure and not daemon_address():
        raise ParleyError("The crew did not start.", failure)


async def stop_daemon() -> None:
    """Tell the daemon to stop, and wait until it has."""
    await perform(r.Shutdown())
    with anyio.move_on_after(TIMEOUT_SECONDS):
        while _is_daemon_locked():  # noqa: ASYNC110
            await anyio.sleep(0.05)
        return
    raise ParleyError("The crew was told to stop, and is still running.")


def _is_daemon_locked() -> bool:
    try:
        with daemon_lock():
            return False
    except Timeout:
        return True


def console_link() -> tuple[str, Path]:
    """Return the console's link, and a private HTML file that redirects to it.

    A browser is given the file, because other users can read its command line.
    """
    require_human()
    if not (daemon := daemon_address()):
        raise DaemonDownError
    page = crew_folder() / "console.html"
    refresh = f'<meta http-equiv="refresh" content="0; url={html.escape(daemon.console)}">'
    rewrite(page, f"<!doctype html>\n<title>Parley crew</title>\n{refresh}\n")
    return daemon.console, page
