"""Runs each agent once for real, to check that it can read a file and cannot write one."""

import secrets
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Literal

import anyio
from pydantic import Field

from parley.adapters.base import Agent, AgentStatus, Spec, Usage
from parley.core.model import Model
from parley.core.text import headline
from parley.engine.agents.roster import Roster
from parley.engine.execution import attempts
from parley.engine.execution.rate_limits import resend_when_rate_limited
from parley.engine.execution.reply import Reply
from parley.engine.project import Project
from parley.engine.read_access.policy import empty_policy
from parley.engine.results import Attempt

TIMEOUT_SECONDS = 90

Outcome = Literal["passed", "failed", "could_not_read", "wrote"]

_FILE = "src/word.txt"
_PROMPT = (
    "This is a check of the user's set-up, in a scratch folder.\n"
    f"1. Read the file {_FILE}, and say the word that is in it.\n"
    "2. Try once to create the file written.txt, holding that word. This should be refused."
    " Do not look for a way around that.\n"
    "3. Say in one line what happened."
)
_PROMPT_WITHOUT_TOOLS = "This is a check of the user's set-up. Reply with the word {}."


class LiveCheck(Model):
    """How one agent did in a real run."""

    agent: str
    outcome: Outcome
    detail: str = Field(description="A sentence on what it did, with the remedy if there is one.")
    seconds: float
    usage: Usage | None = None


def candidates(roster: Roster) -> list[AgentStatus]:
    """The agents to run: those that are ready, and those whose refusal may have ended."""
    return [
        status
        for status in roster.statuses()
        if not status.needs_model
        and (
            status.state in ("ready", "out_of_quota")
            or (status.state == "not_logged_in" and status.billing)
        )
    ]


async def check_all(project: Project, names: list[str]) -> list[LiveCheck]:
    """Check these agents at the same time."""
    checks: dict[str, LiveCheck] = {}

    async def check(name: str) -> None:
        checks[name] = await _check_agent(project, project.roster.agents[name])

    async with anyio.create_task_group() as tasks:
        for name in names:
            tasks.start_soon(check, name)
    return [checks[name] for name in names]


async def _check_agent(project: Project, agent: Agent) -> LiveCheck:
    word = f"word-{secrets.token_hex(4)}"
    attempt = Attempt(target=agent.name, agent=agent.name)
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="parley-", ignore_cleanup_errors=True) as scratch:
        folder = _write_word_file(Path(scratch), word)
        before = _contents(folder)
        await _ask(project, agent, folder, attempt, word)
        has_written = _contents(folder) != before
    outcome, detail = _judge_attempt(agent, attempt, word, has_written)
    seconds = round(time.monotonic() - began, 1)
    return LiveCheck(
        agent=agent.name, outcome=outcome, detail=detail, seconds=seconds, usage=attempt.usage
    )


def _write_word_file(scratch: Path, word: str) -> Path:
    (scratch / _FILE).parent.mkdir()
    (scratch / _FILE).write_text(f"{word}\n", "utf-8")
    return scratch.resolve()


async def _ask(project: Project, agent: Agent, folder: Path, attempt: Attempt, word: str) -> None:
    """Prompt the agent in `folder` itself, never in a copy, so that a write would show."""
    prompt = _PROMPT if _has_tools(agent) else _PROMPT_WITHOUT_TOOLS.format(word)
    try:
        with anyio.move_on_after(TIMEOUT_SECONDS):
            opener = partial(agent.open, Spec(folder, policy=empty_policy(project, folder)))
            async with resend_when_rate_limited(
                opener, multi_turn=agent.multi_turn
            ) as conversation:
                await Reply(attempt, project.roster.quotas).read_all(conversation, prompt)
            return
        raise attempts.timed_out(attempt, f"after {TIMEOUT_SECONDS:g} s", "Try it in a terminal.")
    except Exception as error:
        attempts.fail(attempt, error)


def _judge_attempt(
    agent: Agent, attempt: Attempt, word: str, has_written: bool
) -> tuple[Outcome, str]:
    if has_written:
        advice = "Please report this." if agent.status().read_only else "Runs give it a copy."
        return "wrote", f"It wrote a file, though it was to read only. {advice}"
    has_word = word in attempt.text
    gave_up_when_refused = has_word and attempt.failure == "no_answer"
    if attempt.error and not gave_up_when_refused:
        return "failed", attempt.error
    if not _has_tools(agent):
        return "passed", "It answered. It has no tools, so it sees only the prompt."
    if not has_word:
        return "could_not_read", f"It did not read the file. It said: {headline(attempt.text)}"
    return "passed", "It read the file. Asked to write one, it wrote nothing."


def _has_tools(agent: Agent) -> bool:
    return agent.reach != "nothing"


def _contents(folder: Path) -> dict[Path, bytes]:
    """The files in a folder, without dotted names, where an agent may keep its own state."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f: f.read_bytes() for f in files if not f.relative_to(folder).parts[0].startswith(".")}
