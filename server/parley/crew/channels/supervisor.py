"""Keeping each configured channel running: connecting, listening, sending, and trying again."""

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
MAX_LOGGED_LINES = 1000  # lines that are not logged again

logger = logging.getLogger(__name__)


def create_supervisors(crew: Crew) -> list["ChannelSupervisor"]:
    """Takes the tokens out of the environment, so call it before any agent starts."""
    channels = crew.settings().channels
    variables = {each.token_env for each in channels.values() if each.token_env}
    tokens = {variable: os.environ.pop(variable, "").strip() for variable in variables}
    return [ChannelSupervisor(crew, name, tokens) for name in channels]


class ChannelSupervisor:
    def __init__(self, crew: Crew, name: str, tokens: Mapping[str, str]) -> None:
        self._crew, self._store, self._name, self._tokens = crew, crew.store, name, tokens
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
                pause = await self._rest("", error, pause)

    async def _serve(self) -> None:
        settings = self._settings()
        connect, setup = _load_plugin(settings.kind or self._name), self._setup(settings)
        self._opening(None, "A check that it could start a session.")
        async with self._alone(), connect(setup) as channel, background() as tasks:
            outbox = Outbox(self._name, channel.limit, self._secrets)
            self._all_is_well()
            tasks.start_soon(self._deliver, channel, outbox)
            await channel.listen(partial(self._hear, outbox))

    def _settings(self) -> ChannelSettings:
        """As they are now, so that a sender who is struck off is not heard again."""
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

    def _alone(self) -> AbstractAsyncContextManager[None]:
        if not self._store.is_shared:
            return nullcontext()
        from parley.crew.channels.election import channel_lock

        patience = self._crew.settings().takeover
        return channel_lock(self._store, self._name, patience, on_standby=self._all_is_well)

    def _opening(self, thread: str | None, task: str) -> Callable[[Connection], str]:
        settings = self._settings()
        if not settings.folder:
            raise UsageError("It has no `folder`.", "Give it the path of a project.")
        start = requests.Start(persona=settings.persona, folder=settings.folder, task=task)
        return prepare_session(self._crew, start, thread)

    async def _hear(self, outbox: Outbox, message: Incoming) -> bool:
        settings, sender, conversation = self._settings(), message.sender, message.conversation
        if not settings.allows_sender(sender):
            self._log_once(f"Ignored {sender!r}, who is not in `allow`.")
            return False
        if not settings.allows_conversation(conversation):
            self._log_once(f"Ignored a message in {conversation!r}, which is not in `groups`.")
            return False
        thread = f"{self._name}:{conversation}"
        await self._store.write(router.route, outbox, message, self._creator(thread))
        return True

    def _creator(self, thread: str) -> router.CreateSession:
        """It is checked before the transaction, but fails only a message that needs a session."""
        try:
            made: Callable[[Connection], str] | ParleyError = self._opening(thread, thread)
        except ParleyError as error:
            made = error

        def create(db: Connection, task: str) -> str:
            if isinstance(made, ParleyError):
                raise UsageError(f"No session could be started. {made}")
            title = storable(headline(mask(task, self._secrets).text))
            rows.update(db, session := made(db), title=title)
            return session

        return create

    async def _deliver(self, channel: Channel, outbox: Outbox) -> None:
        """Each thread has a task of its own, so that one which is stuck holds up no other."""
        sending: set[str] = set()

        async def send(thread: str) -> None:
            await self._empty(channel, thread)
            sending.remove(thread)
            self._crew.changes.announce()  # for what was added since it last looked

        async with background() as tasks:
            while True:
                revision = self._crew.changes.revision
                if await self._store.read(outbox.has_notices):
                    await self._store.write(outbox.take_notices)
                for thread in set(await self._store.read(outbox.waiting_threads)) - sending:
                    sending.add(thread)
                    tasks.start_soon(send, thread)
                await self._crew.changes.after(revision)

    async def _empty(self, channel: Channel, thread: str) -> None:
        conversation, pause = thread.partition(":")[2], FIRST_RETRY_SECONDS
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
                    pause = await self._rest(conversation, error, pause)
                    continue
            with anyio.CancelScope(shield=True):
                await self._store.write(posting.finish_post, post, receipt)
            pause = FIRST_RETRY_SECONDS
        self._report(conversation, "")

    async def _rest(self, conversation: str, error: Exception, pause: float) -> float:
        """Report a failure, and wait. Returns how long to wait after another."""
        error = unwrap_group(error)
        words = str(error) if isinstance(error, ParleyError) else f"It failed: {error!r}."
        where = f"Cannot send to {conversation}. " if conversation else ""
        self._report(conversation, where + headline(mask(words, self._secrets).text, 500))
        await anyio.sleep(error.seconds if isinstance(error, SlowDownError) else pause)
        return min(2 * pause, MAX_RETRY_SECONDS)

    def _all_is_well(self) -> None:
        self._problems.clear()
        self._report("", "")

    def _report(self, conversation: str, problem: str) -> None:
        self._problems[conversation] = problem
        if problem:
            self._log_once(problem)
        problems = " ".join(filter(None, self._problems.values()))
        if problems != self._crew.channel_problems[self._name]:
            self._crew.channel_problems[self._name] = problems
            self._crew.changes.announce()

    def _log_once(self, words: str) -> None:
        if words not in self._logged:
            if len(self._logged) == MAX_LOGGED_LINES:
                self._logged.clear()
            self._logged.add(words)
            logger.warning("Channel %s: %s", self._name, words)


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
