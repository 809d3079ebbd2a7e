"""How many batches a reviewer gets at once."""

from contextlib import closing, nullcontext
from types import SimpleNamespace

import anyio
import pytest

from parley.adapters.base import HOSTED_TURNS_AT_ONCE, AgentError, Text, ToolUse, Waiting
from parley.adapters.fake import FakeAgent
from parley.engine.operations import plan
from parley.engine.requests import ReviewRequest, Selection
from parley.engine.review.prompting import batches
from parley.engine.storage.database import Database
from tests.support.samples import CLEAN

BATCHES = 12


class Provider(FakeAgent):
    """Takes `most` prompts at once. One more waits, or fails if it is `strict`."""

    turns_at_once = HOSTED_TURNS_AT_ONCE

    def __init__(
        self, most=BATCHES, *, crowd=HOSTED_TURNS_AT_ONCE, strict=False, is_temporary=True
    ):
        super().__init__("ann", "")
        self.most, self.strict, self.is_temporary = most, strict, is_temporary
        self.crowd = crowd  # nobody answers before this many have been at work
        self.gathered = anyio.Event()
        self.at_work = 0
        self.crowds = []  # how many were at work as each prompt came

    def open(self, spec):
        return nullcontext(self)

    async def send(self, prompt):
        self.at_work += 1
        self.crowds.append(self.at_work)
        is_limited = self.at_work > self.most
        if self.at_work == self.crowd:
            self.gathered.set()
        try:
            if is_limited and not self.strict:
                yield Waiting("rate limited")
            yield ToolUse("Read a.py")
            await self.gathered.wait()
            await anyio.lowlevel.checkpoint()
            if is_limited and self.strict:
                error = AgentError("rate_limited", "Too many.", "Wait.")
                error.is_temporary = self.is_temporary
                raise error
            yield Text(CLEAN)
        finally:
            self.at_work -= 1


@pytest.fixture
def review(project, monkeypatch):
    async def review(agent, free_bytes=10**11):
        memory = SimpleNamespace(available=free_bytes)
        monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
        request = ReviewRequest(selections=[Selection(path="many")])
        with closing(Database()) as database:
            run = await plan(request, project, database, agents=[agent])
            assert len(run.calls()) == BATCHES
            return await run.execute()

    (project / "many").mkdir()
    for number in range(BATCHES):
        lines = batches.BATCH_CHARACTERS * 2 // 3 // 100
        (project / f"many/{number}.py").write_text(f"# {'a ' * 48}\n" * lines)
    return review


@pytest.fixture
def no_resending(monkeypatch):
    """A limit ends a turn at once, as it does after the turn's own tries are spent."""
    monkeypatch.setattr("parley.engine.execution.rate_limits.MAX_INTERRUPTIONS", 0)


@pytest.mark.parametrize(("free_bytes", "widest"), [(10**11, 8), (4 * 10**9, 5), (10**8, 2)])
async def test_batches_run_as_widely_as_memory_allows(review, free_bytes, widest):
    await review(provider := Provider(crowd=widest), free_bytes)
    assert max(provider.crowds) == widest


async def test_a_wait_narrows_what_follows(review):
    result = await review(provider := Provider(most=4))
    assert (result.status, len(provider.crowds)) == ("complete", BATCHES)
    assert max(provider.crowds[HOSTED_TURNS_AT_ONCE:]) <= 4


async def test_a_crowd_that_is_cut_off_finishes(review, monkeypatch):
    monkeypatch.setattr("parley.engine.execution.rate_limits.FIRST_WAIT_SECONDS", 0.01)
    result = await review(Provider(most=2, strict=True))
    assert (result.status, result.failures, len(result.reviewed)) == ("complete", [], BATCHES)


async def test_batches_that_a_crowd_cost_are_asked_again(review, no_resending):
    result = await review(provider := Provider(most=2, strict=True))
    assert (result.status, result.failures, len(result.reviewed)) == ("complete", [], BATCHES)
    assert max(provider.crowds[HOSTED_TURNS_AT_ONCE:]) <= 2


@pytest.mark.parametrize(
    ("is_temporary", "most_prompts"), [(False, HOSTED_TURNS_AT_ONCE), (True, 2 * BATCHES)]
)
async def test_a_limit_that_stays_fails_the_review(
    review, no_resending, is_temporary, most_prompts
):
    result = await review(provider := Provider(most=0, strict=True, is_temporary=is_temporary))
    assert (result.status, len(provider.crowds) <= most_prompts) == ("failed", True)


async def test_one_batch_does_not_measure_memory(project, monkeypatch):
    monkeypatch.delattr("psutil.virtual_memory")
    request = ReviewRequest(selections=[Selection(path="ledger.py")])
    with closing(Database()) as database:
        run = await plan(request, project, database, agents=[Provider(crowd=1)])
        assert (await run.execute()).status == "complete"
