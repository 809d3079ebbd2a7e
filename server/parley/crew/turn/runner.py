"""Running a session's agent for one turn."""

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
from parley.crew.state.rows import SessionRow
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
    def __init__(self, crew: Crew, lease: TurnLease, settings: CrewSettings) -> None:
        self._crew, self._store, self._lease, self._settings = crew, crew.store, lease, settings
        self._session = lease.session
        self._started = time.monotonic()
        self._replies: list[Reply] = []  # those that shorten its log, and then its own
        self._reply: Reply | None = None  # its own
        self._wait = ""  # why its agent is waiting to try again, while it is
        self._changed_files = False
        self._is_settled = False

    async def take(self) -> None:
        """However it ends, the session is left in a state from which it can go on."""
        try:
            async with background() as tasks:
                tasks.start_soon(self._keep_saving)
                with anyio.fail_after(self._settings.turn_timeout):
                    await self._work()
        except Exception as error:
            await self._fail(unwrap_group(error))
        except anyio.get_cancelled_exc_class():  # the daemon is closing
            with anyio.CancelScope(shield=True):
                await self._settle(lambda db: turns.release(db, self._lease))
            raise

    async def _work(self) -> None:
        session, persona = self._session, personas.load(self._session.persona)
        project = open_project(session.folder, self._crew.database)
        panelist = choose_target(project, session.target or persona.target)
        project.check_provider(panelist)
        access = lowest_access(session.access, persona.access)
        caller = ToolCaller(self._store, self._settings, project, self._lease, persona, access)
        server = ToolServer("crew", f"{self._crew.url}/mcp", secrets.token_urlsafe(32))
        seen = await self._store.read(records.seen_by, session.id)
        guard = EditGuard(self._store, self._lease, project, seen, self._record)
        supervision = Supervision(server, self._approve, guard)
        spec = await supervised_spec(project, panelist, access, supervision)
        self._crew.callers[server.token] = caller
        try:
            async with panelist.agent.open(spec) as agent:  # it starts while its prompt is prepared
                question = await self._prompt(caller, panelist)
                self._reply = reply = self._new_reply(panelist)
                async with aclosing(reply.read(agent, question)) as steps:
                    await self._listen(reply, steps, guard, project.folder)
                with anyio.CancelScope(shield=True):
                    await guard.close()
                    caller.effects.append(guard.explain_refusals)
                    await self._finish(caller, reply)
        finally:
            del self._crew.callers[server.token]
            await guard.close()

    async def _prompt(self, caller: ToolCaller, panelist: Panelist) -> str:
        session, news, memories = self._session, self._lease.news, []
        agent = panelist.agent.name  # `seat` may become the compactor's
        brief, briefed = session.brief, session.briefed
        log = await self._store.read(history.since_brief, session)
        for older in history.batches_to_compact(session, log, self._settings.context):
            if compactor := self._settings.compactor:
                panelist = caller.project.roster.panelist(compactor)
                caller.project.check_provider(panelist)
            brief, briefed = await self._compact(panelist, brief, older), older[-1].number
        if caller.persona.may("memory"):
            about = " ".join(entry.text for entry in news) or session.title
            owner = caller.memory_owner
            memories = await anyio.to_thread.run_sync(memory.recall, self._store, *owner, about)
        sections = [
            *prompt.fixed_sections(session, caller.persona, caller.access),
            await project_instructions(caller.project, [], []),
            *prompt.history_sections(session, brief, history.already_read(session, log, briefed)),
            *await self._store.read(prompt.status_sections, session),
            *prompt.new_sections(session, news, memories),
        ]
        text = "\n\n".join(filter(None, sections))
        return caller.project.restricted.for_agent(agent, text)

    async def _compact(self, panelist: Panelist, brief: str, older: Sequence[SessionRow]) -> str:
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
        if self._wait:
            return f"({waiting(self._wait)})"
        return self._reply.message if self._reply else ""

    async def _listen(
        self, reply: Reply, steps: AsyncGenerator[Progress], guard: EditGuard, folder: Path
    ) -> None:
        async for step in steps:
            self._wait = step.reason if isinstance(step, Waiting) else ""
            if len(reply.attempt.text) > MAX_CHARACTERS:
                raise ParleyError(
                    f"Its agent said more than {MAX_CHARACTERS:,} characters in a turn."
                )
            if isinstance(step, ToolUse):
                self._changed_files |= bool(step.changes)
                await guard.note_reads(step.reads)
                await self._record(partial(self._log_use, reply.message_before_tool, step, folder))

    def _log_use(self, said: str, use: ToolUse, folder: Path, db: Connection) -> None:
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
        """Also ends the turn once it is another's, or would be if the database could say."""
        draft, revision, saved = "", self._crew.changes.revision, time.monotonic()
        while True:
            await anyio.sleep(SAVE_SECONDS)
            if self._is_settled:
                return
            try:
                if draft != self._draft or time.monotonic() - saved > USAGE_SECONDS:
                    draft = await self._store.write(self._save)
                    saved = time.monotonic()
                elif revision != (revision := self._crew.changes.revision):
                    await self._store.read(self._lease.check)
            except StorageError:
                if time.monotonic() - saved > self._settings.takeover:
                    raise

    def _save(self, db: Connection) -> str:
        rows.update(db, self._lease.check(db).id, draft=storable(draft := self._draft))
        self._bill(db)
        return draft

    def _bill(self, db: Connection) -> None:
        usages = filter(None, (reply.attempt.usage for reply in self._replies))
        cost = sum(usage.cost_usd or 0 for usage in usages)
        turns.record_usage(db, self._lease, time.monotonic() - self._started, cost)

    async def _finish(self, caller: ToolCaller, reply: Reply) -> None:
        ending = turns.TurnOutcome(
            reply.message,
            answer=reply.last_words,
            effects=caller.effects,
            progressed=self._changed_files or bool(caller.children),
        )
        await self._settle(lambda db: turns.finish(db, self._lease, ending, self._settings.pause))

    async def _fail(self, error: Exception) -> None:
        problem, retry_in = str(error), None
        if isinstance(error, TimeoutError):
            problem = f"Its turn took over {self._settings.turn_timeout:g} s, which is the limit."
        elif isinstance(error, AgentError) and error.kind == "rate_limited":
            retry_in = max(reset_time(error) - time.time(), self._settings.pause)
        elif isinstance(error, StorageError):  # mended by the time that this is recorded
            retry_in = self._settings.pause
        elif not isinstance(error, ParleyError | SupersededError):
            logger.warning("A turn of %s failed.", self._session.id, exc_info=error)
            problem = f"Its turn failed: {error!r}."
        await self._settle(lambda db: turns.fail(db, self._lease, problem, retry_in=retry_in))

    async def _settle(self, outcome: turns.Effect) -> None:
        def record(db: Connection) -> None:
            self._bill(db)
            with suppress(SupersededError):
                outcome(db)

        self._is_settled = True
        await self._record(record)

    async def _record(self, change: turns.Effect) -> None:
        """The turn has been paid for, so it is held until the database takes it."""
        await retry(partial(self._store.write, change), self._crew.closing, StorageError)
