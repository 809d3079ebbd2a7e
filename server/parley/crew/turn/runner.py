"""Runs a session's agent for one turn."""

import logging
import os
import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
from sqlalchemy import Connection

from parley.adapters.base import (
    AgentError,
    PermissionDecision,
    Supervision,
    ToolAction,
    ToolServer,
    ToolUse,
    Waiting,
)
from parley.core.errors import ParleyError, unwrap_group
from parley.core.process import background
from parley.core.storage import StorageError
from parley.core.text import storable
from parley.crew import memory, personas
from parley.crew.context import Crew, retry
from parley.crew.edits import records
from parley.crew.edits.guard import EditGuard
from parley.crew.settings import CrewSettings
from parley.crew.state import inbox, rows, turns
from parley.crew.state.turns import SupersededError, TurnLease
from parley.crew.turn import history, prompt
from parley.crew.turn.launch import choose_target, lowest_access, open_project, supervised_spec
from parley.crew.turn.tool import ToolCaller
from parley.engine.agents.quotas import Quotas, reset_time
from parley.engine.agents.roster import Panelist
from parley.engine.execution.reply import Progress, Reply
from parley.engine.project import empty_folder
from parley.engine.prompts.instructions import project_instructions
from parley.engine.reporting.phrases import waiting
from parley.engine.results import Attempt

SAVE_SECONDS = 0.25
USAGE_SECONDS = 5
MAX_CHARACTERS = 1_000_000  # of all that an agent says in a turn

logger = logging.getLogger(__name__)


class TurnRunner:
    """Runs one turn: it builds the prompt, follows the agent, and records the outcome."""

    def __init__(self, crew: Crew, lease: TurnLease, settings: CrewSettings) -> None:
        self._crew = crew
        self._store = crew.store
        self._lease = lease
        self._settings = settings
        self._session = lease.session
        self._started = time.monotonic()
        self._replies: list[Reply] = []  # those of compaction, and then the turn's own
        self._reply: Reply | None = None  # its own
        self._wait_reason = ""  # why its agent is waiting to try again, while it is
        self._changed_files = False
        self._has_ended = False

    async def run(self) -> None:
        """Run the turn. However it ends, the session is left in a state from which it can go on."""
        try:
            async with background() as tasks:
                tasks.start_soon(self._keep_saving)
                with anyio.fail_after(self._settings.turn_timeout):
                    await self._run_agent()
        except Exception as error:
            await self._fail(unwrap_group(error))
        except anyio.get_cancelled_exc_class():  # the daemon is closing
            with anyio.CancelScope(shield=True):
                await self._end(lambda db: turns.release(db, self._lease))
            raise

    async def _run_agent(self) -> None:
        session = self._session
        persona = personas.load(self._session.persona)
        project = open_project(session.folder, self._crew.database)
        panelist = choose_target(project, session.target or persona.target)
        project.check_provider(panelist)
        access = lowest_access(session.access, persona.access)
        caller = ToolCaller(self._store, self._settings, project, self._lease, persona, access)
        server = ToolServer("crew", f"{self._crew.url}/mcp", secrets.token_urlsafe(32))
        seen = await self._store.read(records.seen_by, session.id)
        guard = EditGuard(self._store, self._lease, project, seen, self._write)
        supervision = Supervision(server, self._approve, guard)
        spec = await supervised_spec(project, panelist, access, supervision)
        self._crew.callers[server.token] = caller
        try:
            async with panelist.agent.open(spec) as agent:  # it starts while its prompt is prepared
                question = await self._build_prompt(caller, panelist)
                self._reply = reply = self._new_reply(panelist)
                async with aclosing(reply.read(agent, question)) as steps:
                    await self._follow_reply(reply, steps, guard, project.folder)
                with anyio.CancelScope(shield=True):
                    await guard.close()
                    caller.effects.append(guard.explain_refusals)
                    await self._finish(caller, reply)
        finally:
            del self._crew.callers[server.token]
            await guard.close()

    async def _build_prompt(self, caller: ToolCaller, panelist: Panelist) -> str:
        """Build the turn's prompt. A log that is too long is compacted first."""
        session = self._session
        messages = self._lease.messages
        memories = []
        agent = panelist.agent.name  # `panelist` may become the compactor's
        brief = session.brief
        briefed = session.briefed
        log = await self._store.read(history.since_brief, session)
        for older in history.batches_to_compact(session, log, self._settings.context):
            if compactor := self._settings.compactor:
                panelist = caller.project.roster.panelist(compactor)
                caller.project.check_provider(panelist)
            brief = await self._compact(panelist, brief, older)
            briefed = older[-1].number
        if caller.persona.may("memory"):
            about = " ".join(entry.text for entry in messages) or session.title
            owner = caller.memory_owner
            memories = await anyio.to_thread.run_sync(memory.recall, self._store, *owner, about)
        sections = [
            *prompt.fixed_sections(session, caller.persona, caller.access),
            await project_instructions(caller.project, [], []),
            *prompt.history_sections(session, brief, history.already_read(session, log, briefed)),
            *await self._store.read(prompt.status_sections, session),
            *prompt.new_sections(session, messages, memories),
        ]
        text = "\n\n".join(filter(None, sections))
        return caller.project.restricted.for_agent(agent, text)

    async def _compact(self, panelist: Panelist, brief: str, older: Sequence[rows.EntryRow]) -> str:
        """Have an agent fold `older` entries into the brief. Save and return the new brief."""
        spec = replace(panelist.spec(empty_folder(self._crew.database)), tools=False)
        question = history.compaction_prompt(self._session, brief, older)
        async with panelist.agent.open(spec) as agent:
            summary = await self._new_reply(panelist).read_all(agent, question)
        return await self._store.write(
            history.save_brief, self._lease, summary, older[-1].number, panelist.label
        )

    def _new_reply(self, panelist: Panelist) -> Reply:
        attempt = Attempt(target=panelist.label, agent=panelist.agent.name)
        self._replies.append(Reply(attempt, Quotas(self._crew.database)))
        return self._replies[-1]

    @property
    def _draft(self) -> str:
        """What the agent has said since its last use of a tool."""
        if self._wait_reason:
            return f"({waiting(self._wait_reason)})"
        return self._reply.message if self._reply else ""

    async def _follow_reply(
        self, reply: Reply, steps: AsyncGenerator[Progress], guard: EditGuard, folder: Path
    ) -> None:
        """Read the agent's reply to its end, and log each use of a tool."""
        async for step in steps:
            self._wait_reason = step.reason if isinstance(step, Waiting) else ""
            if len(reply.attempt.text) > MAX_CHARACTERS:
                raise ParleyError(
                    f"Its agent said more than {MAX_CHARACTERS:,} characters in a turn."
                )
            if isinstance(step, ToolUse):
                self._changed_files |= bool(step.changes)
                await guard.note_reads(step.reads)
                await self._write(
                    partial(self._log_tool_use, reply.message_before_tool, step, folder)
                )

    def _log_tool_use(self, said: str, use: ToolUse, folder: Path, db: Connection) -> None:
        session = self._lease.check(db)
        files = {
            storable(name.removeprefix(f"{folder}{os.sep}")): how
            for how, names in (("read", use.reads), ("changed", use.changes))
            for name in names
        }
        if said:
            rows.log(db, session.id, "reply", said, sender=rows.label(session))
        rows.log(db, session.id, "tool", use.summary, sender=rows.label(session), files=files)
        rows.update(db, session.id, draft="")

    async def _approve(self, action: ToolAction) -> PermissionDecision:
        lease = self._lease
        return await self._store.write(
            lambda db: inbox.check_approval(db, lease.check(db), action, lease.granted)
        )

    async def _keep_saving(self) -> None:
        """Keep saving the draft and the usage.

        This raises, which ends the turn, if the lease is lost or the database has been down for
        longer than `takeover`.
        """
        draft = ""
        revision = self._crew.changes.revision
        saved = time.monotonic()
        while True:
            await anyio.sleep(SAVE_SECONDS)
            if self._has_ended:
                return
            try:
                if draft != self._draft or time.monotonic() - saved > USAGE_SECONDS:
                    draft = await self._store.write(self._save_draft)
                    saved = time.monotonic()
                elif revision != self._crew.changes.revision:
                    revision = self._crew.changes.revision
                    await self._store.read(self._lease.check)
            except StorageError:
                if time.monotonic() - saved > self._settings.takeover:
                    raise

    def _save_draft(self, db: Connection) -> str:
        draft = self._draft
        rows.update(db, self._lease.check(db).id, draft=storable(draft))
        self._record_usage(db)
        return draft

    def _record_usage(self, db: Connection) -> None:
        usages = filter(None, (reply.attempt.usage for reply in self._replies))
        cost = sum(usage.cost_usd or 0 for usage in usages)
        turns.record_usage(db, self._lease, time.monotonic() - self._started, cost)

    async def _finish(self, caller: ToolCaller, reply: Reply) -> None:
        outcome = turns.TurnOutcome(
            reply.message,
            answer=reply.last_words,
            effects=caller.effects,
            progressed=self._changed_files or bool(caller.children),
        )
        await self._end(lambda db: turns.finish(db, self._lease, outcome, self._settings.pause))

    async def _fail(self, error: Exception) -> None:
        problem = str(error)
        retry_in = None
        if isinstance(error, TimeoutError):
            problem = f"Its turn took over {self._settings.turn_timeout:g} s, which is the limit."
        elif isinstance(error, AgentError) and error.kind == "rate_limited":
            retry_in = max(reset_time(error) - time.time(), self._settings.pause)
        elif isinstance(error, StorageError):  # storage works again once this is recorded
            retry_in = self._settings.pause
        elif not isinstance(error, ParleyError | SupersededError):
            logger.warning("A turn of %s failed.", self._session.id, exc_info=error)
            problem = f"Its turn failed: {error!r}."
        await self._end(lambda db: turns.fail(db, self._lease, problem, retry_in=retry_in))

    async def _end(self, change: turns.Effect) -> None:
        """Record the turn's usage, and apply `change` unless the lease is lost."""

        def record(db: Connection) -> None:
            self._record_usage(db)
            with suppress(SupersededError):
                change(db)

        self._has_ended = True
        await self._write(record)

    async def _write(self, change: turns.Effect) -> None:
        """Write to the store, and retry until that works, because the turn has been paid for."""
        await retry(partial(self._store.write, change), self._crew.closing, StorageError)
