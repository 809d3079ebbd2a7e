"""Agents that a server starts ahead of need."""

import asyncio
import os
import signal
from contextlib import aclosing, asynccontextmanager, closing

import psutil
import pytest

from parley.adapters.running.sign_in import SignInWatch
from parley.api import FakeAgent
from parley.engine.agents.roster import Panelist
from parley.engine.agents.targets import Target
from parley.engine.execution import pool
from parley.engine.execution.launcher import warm_pool
from parley.engine.host import RunHost
from parley.engine.operations import plan
from parley.engine.project import Project
from parley.engine.requests import AskRequest, CompareRequest, FuseRequest, ReviewRequest
from parley.engine.settings.config import PoolSettings
from parley.engine.storage.database import Database
from tests.support.command import configure
from tests.support.editor import until
from tests.support.platforms import posix_only
from tests.support.real_clis import started

pytestmark = posix_only("exec, so an agent and its shim have different process ids")


class Server:
    def __init__(self, database, folder, home, impostors):
        self.host, self._database, self.folder = RunHost(database), database, folder
        self._home, self._impostors = home, impostors

    @property
    def project(self):
        return Project(self.folder, self._database)

    async def waiting(self, count):
        """The process ids of the agents, once there are that many."""
        await until(lambda: len(started(self._home)) == count)
        return set(started(self._home))

    async def prepared(self, count=4):
        self.host.prepare(self.project)
        return await self.waiting(count)

    async def served(self, request):
        """The process ids of those that got a prompt."""
        before = len(self._impostors.calls)
        run = await plan(request, self.folder, self._database)
        await self.host.start(run).wait()
        assert not [a.error for a in run.result.failures if a.failure != "unreadable"]
        return {call["pid"] for call in self._impostors.calls[before:]}

    async def starts_nobody(self):
        """Ask claude last, so that a process for it shows that the pool has had its turn."""
        (used,) = await self.served(AskRequest(prompt="Why?", agent="claude:last"))
        await until(lambda: not psutil.pid_exists(used))
        await until(lambda: ["last" in argv for argv in started(self._home).values()] == [True])


@pytest.fixture
async def server(project, home, impostors):
    with closing(Database()) as database:
        yield (server := Server(database, project, home, impostors))
        await server.host.end_all()
    assert not started(home)


FUSE = FuseRequest(prompt="Why?")


async def test_each_agent_serves_one_run_and_is_replaced(server, impostors):
    first = await server.prepared()
    assert await server.prepared() == first
    assert not impostors.calls
    assert await server.served(FUSE) == first

    await until(lambda: not any(map(psutil.pid_exists, first)))
    second = await server.waiting(4)
    assert await server.served(FUSE) == second


async def test_a_target_named_twice_gets_two(server):
    configure('panel = ["codex", "codex"]')
    waiting = await server.prepared(3)
    assert await server.served(FUSE) == waiting


async def test_one_that_has_died_is_started_anew(server):
    waiting = await server.prepared()
    for pid in waiting:
        os.kill(pid, signal.SIGKILL)
    await until(lambda: not any(map(psutil.pid_exists, waiting)))
    assert len(await server.served(FUSE) - waiting) == 4


async def test_one_that_died_while_it_was_being_opened_is_started_anew(server, monkeypatch):
    running, may_open = SignInWatch.running, asyncio.Event()

    @asynccontextmanager
    async def held_up(self):
        await may_open.wait()
        async with running(self) as watch:
            yield watch

    monkeypatch.setattr(SignInWatch, "running", held_up)
    waiting = await server.prepared()
    for pid in waiting:
        os.kill(pid, signal.SIGKILL)
    await until(lambda: not any(map(psutil.pid_exists, waiting)))
    asyncio.get_running_loop().call_later(0.5, may_open.set)
    assert len(await server.served(FUSE) - waiting) == 4


async def test_a_run_does_not_wait_for_one_that_is_out_of_date_to_open(server, home, monkeypatch):
    running = SignInWatch.running

    @asynccontextmanager
    async def never_opens(self):
        await asyncio.Event().wait()
        yield

    monkeypatch.setattr(SignInWatch, "running", never_opens)
    waiting = await server.prepared()
    monkeypatch.setattr(SignInWatch, "running", running)
    for name in ("claude", "codex", "gemini"):
        with (home / "bin" / name).open("a") as program:
            program.write("# a new release")
    assert len(await asyncio.wait_for(server.served(FUSE), 30) - waiting) == 4


@pytest.mark.parametrize(
    ("file", "text", "replaced"),
    [
        (".claude/settings.json", "{}", 2),  # a panelist and the judge
        (".claude/.credentials.json", "{}", 2),
        (".claude.json", '{"oauthAccount": {"accountUuid": "another"}}', 2),
        (".claude.json", '{"numStartups": 2}', 0),
        (".codex/auth.json", "{}", 1),
        (".codex/AGENTS.md", "Be brief.", 1),
        (".gemini/settings.json", "{}", 1),
        (".gemini/oauth_creds.json", '{"refresh_token": "another"}', 1),
        (".gemini/oauth_creds.json", '{"access_token": "renewed"}', 0),
        ("bin/gemini", "# a new release", 1),
        ("parley/config.toml", '[agents.codex]\nenv = { A = "b" }', 1),
    ],
)
async def test_one_that_is_out_of_date_gets_no_prompt(server, home, file, text, replaced):
    waiting = await server.prepared()
    (home / file).parent.mkdir(exist_ok=True)
    with (home / file).open("a") as changed:
        changed.write(text)
    assert len(await server.served(FUSE) - waiting) == replaced
    await until(lambda: not any(map(psutil.pid_exists, waiting)))


@pytest.mark.parametrize(
    ("file", "text", "replaced"),
    [
        ("new.py", "", 0),
        (".env", "", 3),
        (".geminiignore", "ledger.py", 1),
    ],  # a judge reads nothing
)
async def test_one_whose_read_policy_has_changed_is_replaced(server, project, file, text, replaced):
    waiting = await server.prepared()
    (project / file).write_text(text)
    assert len(await server.served(FUSE) - waiting) == replaced
    await until(lambda: not any(map(psutil.pid_exists, waiting)))


async def test_none_is_left_in_a_folder_that_has_been_replaced(server, project):
    waiting = await server.prepared()
    project.rename(project.with_name("old"))
    project.mkdir()
    assert not await server.served(FUSE) & waiting


async def test_one_that_cannot_start_does_not_hold_up_the_rest(server, project, home):
    (home / ".qwen").mkdir()
    (home / ".qwen/.env").touch()
    configure('panel = ["qwen", "codex"]\njudge = "gemini"')
    server.folder = project.rename(project.with_name("a, which Qwen refuses"))
    await server.prepared(2)


async def test_a_remote_panelist_does_not_hold_up_the_rest(server, project):
    remote = Panelist("hub:team", FakeAgent("hub:team", "Hello."), Target("hub:team", None, None))
    panelists = remote, server.project.roster.panelist("codex")
    async with aclosing(pool.Pool()) as own:
        await warm_pool(own, server.project, [(panelist, project) for panelist in panelists])
        await server.waiting(1)


async def test_the_latest_wanted_take_the_places(server):
    configure("pool = { size = 2 }")
    first = await server.prepared(2)
    await server.served(AskRequest(prompt="Why?", agent="gemini"))
    await until(lambda: sum(map(psutil.pid_exists, first)) == 1)
    assert len(await server.waiting(2) & first) == 1


async def test_they_end_when_idle(server):
    waiting = await server.prepared()
    configure('pool = { idle = "1ms" }')
    assert not await server.prepared(0) & waiting


async def test_switching_it_off_ends_them(server):
    await server.prepared()
    configure("pool = { enabled = false }")
    await server.prepared(0)
    assert len(await server.served(FUSE)) == 4


@pytest.mark.parametrize("line", ["pool = { enabled = false }", 'allowed_agents = ["codex"]'])
async def test_a_rule_made_during_a_run_binds_the_refill(server, home, line):
    run = await plan(
        AskRequest(prompt="Why?", agent="claude"), server.folder, server.project.database
    )
    configure(line)
    before = asyncio.all_tasks()
    await server.host.start(run).wait()
    await until(lambda: asyncio.all_tasks() <= before)  # a waiting agent would have one
    assert not started(home)


async def test_they_are_held_to_a_limit_of_memory(server, project, home, monkeypatch):
    monkeypatch.setattr(pool, "MEMORY_CHECK_SECONDS", 0.5)
    panelist, small = server.project.roster.panelist("claude"), pool.Pool(max_bytes=1)
    small.warm([(panelist.agent, panelist.spec(project))], PoolSettings())
    await server.waiting(1)
    await server.waiting(0)
    await small.aclose()


async def test_no_program_of_the_users_own_is_started_ahead(server, home):
    configure(f'panel = ["mine", "mine"]\nagents.mine.command = ["{home}/bin/codex"]')
    server.host.prepare(server.project)
    await server.served(FUSE)
    await server.starts_nobody()


@pytest.mark.parametrize(
    "wanted",
    [
        CompareRequest(prompt="Add it.", panel=["claude"], write=True),
        ReviewRequest(scope="staged", panel="claude"),
    ],
    ids=["worktree", "export"],
)
async def test_nobody_waits_in_a_folder_that_goes_with_its_run(server, repo, project, wanted):
    (project / "new.py").write_text("x = 1\n")
    repo.git("add", "new.py")
    assert await server.served(wanted)
    await server.starts_nobody()
