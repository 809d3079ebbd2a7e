"""Keeps each configured channel running: it connects, listens, sends and retries."""

import logging
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from importlib.metadata import entry_points

import anyio
from sqlalchemy import Connection

from parley.core.errors import ParleyError, UsageError, unwrap_group
from parley.core.process import background
from parley.core.secrets import mask, secret_values
from parley.core.text import headline, storable
from parley.crew import requests
from parley.crew.channels import outbox as posting
from parley.crew.channels import router
from parley.crew.channels.base import GROUP, Channel, Connect, Incoming, Setup, SlowDownError
from parley.crew.channels.outbox import Outbox
from parley.crew.context import Crew
from parley.crew.operations.sessions import prepare_session
from parley.crew.settings import ChannelSettings
from parley.crew.state import rows

FIRST_RETRY_SECONDS = 1.0
MAX_RETRY_SECONDS = 60.0
MAX_LOGGED_LINES = 1000  # how many lines are remembered, so that none is logged twice

logger = logging.getLogger(__name__)


def create_supervisors(crew: Crew) -> list["ChannelSupervisor"]:
    """Make a supervisor for each configured channel.

    This removes the channels' tokens from the environment, so call it before any agent starts.
    """
    channels = crew.settings().channels
    variables = {each.token_env for each in channels.values() if each.token_env}
    tokens = {variable: os.environ.pop(variable, "").strip() for variable in variables}
    return [ChannelSupervisor(crew, name, tokens) for name in channels]


class ChannelSupervisor:
    """Runs one channel, reconnects it after a failure, and reports its problems in the status."""

    def __init__(self, crew: Crew, name: str, tokens: Mapping[str, str]) -> None:
        self._crew = crew
        self._store = crew.store
        self._name = name
        self._tokens = tokens
        self._secrets = [*filter(None, tokens.values()), *secret_values()]
        self._problems: dict[str, str] = {}  # by conversation; the channel's own is under ""
        self._logged: set[str] = set()
        crew.channel_problems[name] = "Connecting."

    async def run(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            began = time.monotonic()
            try:
                await self._serve()
            except Exception as error:
                if time.monotonic() - began > MAX_RETRY_SECONDS:
                    pause = FIRST_RETRY_SECONDS
                pause = await self._back_off("", error, pause)

    async def _serve(self) -> None:
        settings = self._settings()
        connect = _load_plugin(settings.kind or self._name)
        setup = self._setup(settings)
        self._prepare_session(None, "A check that it could start a session.")
        async with self._lock(), connect(setup) as channel, background() as tasks:
            outbox = Outbox(self._name, channel.limit, self._secrets)
            self._clear_problems()
            tasks.start_soon(self._send_forever, channel, outbox)
            await channel.listen(partial(self._receive, outbox))

    def _settings(self) -> ChannelSettings:
        """Read the channel's settings again, so that removing a sender takes effect at once."""
        if not (settings := self._crew.settings().channels.get(self._name)):
            raise UsageError("It is no longer in your config.")
        return settings

    def _setup(self, settings: ChannelSettings) -> Setup:
        if not re.fullmatch(r"[a-z][a-z\d_-]{0,23}", self._name) or self._name == "mission":
            raise UsageError("That name cannot be used.", "Use up to 24 small letters and digits.")
        token = self._tokens.get(settings.token_env or "", "")
        if settings.token_env and not token:  # its value is not echoed: it may be the token
            problem = "The variable that token_env names was not set when the crew started."
            raise UsageError(problem, "Set it, and restart the crew.")
        return Setup(self._name, token, settings.model_extra or {})

    def _lock(self) -> AbstractAsyncContextManager[None]:
        """Make sure that only one of the workers on a shared database runs this channel."""
        if not self._store.is_shared:
            return nullcontext()
        from parley.crew.channels.election import channel_lock

        takeover = self._crew.settings().takeover
        return channel_lock(self._store, self._name, takeover, on_standby=self._clear_problems)

    def _prepare_session(self, thread: str | None, task: str) -> Callable[[Connection], str]:
        settings = self._settings()
        if not settings.folder:
            raise UsageError("It has no `folder`.", "Give it the path of a project.")
        start = requests.Start(persona=settings.persona, folder=settings.folder, task=task)
        return prepare_session(self._crew, start, thread)

    async def _receive(self, outbox: Outbox, message: Incoming) -> bool:
        """Route a message if its sender and conversation are allowed. Return whether they are."""
        settings = self._settings()
        sender = message.sender
        conversation = message.conversation
        if not settings.allows_sender(sender):
            self._log_once(f"Ignored {sender!r}, who is not in `allow`.")
            return False
        if not settings.allows_conversation(conversation):
            self._log_once(f"Ignored a message in {conversation!r}, which is not in `groups`.")
            return False
        thread = f"{self._name}:{conversation}"
        await self._store.write(router.route, outbox, message, self._session_creator(thread))
        return True

    def _session_creator(self, thread: str) -> router.CreateSession:
        """Return a function that creates the thread's session inside a transaction.

        The checks run now, but their error is raised only if the message needs a new session.
        """
        try:
            prepared: Callable[[Connection], str] | ParleyError = self._prepare_session(
                thread, thread
            )
        except ParleyError as error:
            prepared = error

        def create(db: Connection, task: str) -> str:
            if isinstance(prepared, ParleyError):
                raise UsageError(f"No session could be started. {prepared}")
            title = storable(headline(mask(task, self._secrets).text))
            session = prepared(db)
            rows.update(db, session, title=title)
            return session

        return create

    async def _send_forever(self, channel: Channel, outbox: Outbox) -> None:
        """Send posts as they are queued. Each thread has its own task, so none blocks another."""
        sending: set[str] = set()

        async def send(thread: str) -> None:
            await self._send_posts(channel, thread)
            sending.remove(thread)
            self._crew.changes.announce()  # for what was added since it last looked

        async with background() as tasks:
            while True:
                revision = self._crew.changes.revision
                if await self._store.read(outbox.has_notices):
                    await self._store.write(outbox.queue_notices)
                for thread in set(await self._store.read(outbox.waiting_threads)) - sending:
                    sending.add(thread)
                    tasks.start_soon(send, thread)
                await self._crew.changes.wait(revision)

    async def _send_posts(self, channel: Channel, thread: str) -> None:
        """Send a thread's queued posts in order, and retry each until it is sent."""
        conversation = thread.partition(":")[2]
        pause = FIRST_RETRY_SECONDS
        while post := await self._store.read(posting.next_post, thread):
            receipt = None
            if not self._settings().allows_conversation(conversation):
                self._log_once(f"Sent nothing to {conversation!r}: not in `allow` or `groups`.")
            elif post.status in (None, "open"):
                commands = {"Approve": f"/approve {post.ask}", "Deny": f"/deny {post.ask}"}
                buttons = commands if post.offer else {}
                try:
                    receipt = await channel.send(conversation, post.text, buttons)
                except Exception as error:
                    pause = await self._back_off(conversation, error, pause)
                    continue
            with anyio.CancelScope(shield=True):
                await self._store.write(posting.finish_post, post, receipt)
            pause = FIRST_RETRY_SECONDS
        self._report(conversation, "")

    async def _back_off(self, conversation: str, error: Exception, pause: float) -> float:
        """Report a failure and wait. Return the pause to use after the next failure."""
        error = unwrap_group(error)
        text = str(error) if isinstance(error, ParleyError) else f"It failed: {error!r}."
        where = f"Cannot send to {conversation}. " if conversation else ""
        self._report(conversation, where + headline(mask(text, self._secrets).text, 500))
        await anyio.sleep(error.seconds if isinstance(error, SlowDownError) else pause)
        return min(2 * pause, MAX_RETRY_SECONDS)

    def _clear_problems(self) -> None:
        self._problems.clear()
        self._report("", "")

    def _report(self, conversation: str, problem: str) -> None:
        """Set a conversation's problem in the crew's status. An empty one clears it."""
        self._problems[conversation] = problem
        if problem:
            self._log_once(problem)
        problems = " ".join(filter(None, self._problems.values()))
        if problems != self._crew.channel_problems[self._name]:
            self._crew.channel_problems[self._name] = problems
            self._crew.changes.announce()

    def _log_once(self, text: str) -> None:
        if text not in self._logged:
            if len(self._logged) == MAX_LOGGED_LINES:
                self._logged.clear()
            self._logged.add(text)
            logger.warning("Channel %s: %s", self._name, text)


def _load_plugin(name: str) -> Connect:
    known = entry_points(group=GROUP)
    if name not in known.names:
        choices = ", ".join(sorted(known.names))
        raise UsageError(f"There is no kind of channel called {name!r}.", f"Choose from {choices}.")
    try:
        connect: Connect = known[name].load()
    except ImportError as cause:
        remedy = f"Install all that {known[name].module} needs."
        raise ParleyError(f"{name} channels cannot be loaded: {cause}.", remedy) from cause
    return connect
