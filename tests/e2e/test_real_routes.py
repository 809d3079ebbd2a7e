"""The command lines that `route` spells, given to the real CLIs."""

import pytest

from parley.adapters.base import Route
from parley.core.process import run
from tests.support.mock_model import Script
from tests.support.real_clis import EVERY_NAME
from tests.support.turns import load

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]


async def start(name, route):
    call = load(name, env={"IS_SANDBOX": "1"}).route(route)  # or Claude refuses bypass to root
    with call.staged():
        argv, stdin = [call.command, *call.args], (call.stdin or "").encode()
        finished = await run(argv, cwd=route.folder, env=call.environment, stdin=stdin)
    assert (finished.returncode, call.ignored) == (0, []), finished
    return finished.stdout.decode()


@pytest.mark.parametrize("name", EVERY_NAME)
async def test_a_long_prompt_is_answered_and_the_session_resumed(name, model, project):
    prompt = f"--first-marker {'żółć words ' * 10_000}End."
    assert len(prompt.encode()) > 128 * 1024
    unsummarised = "--max-chat-history-tokens=1000000"
    extra = {"codex": ["--skip-git-repo-check"], "aider": ["--no-git", unsummarised]}
    common = {"folder": project, "extra": extra.get(name, [])}
    assert Script.text in await start(name, Route(prompt, **common))
    assert any(prompt in request.text for request in model.requests)

    output = await start(name, Route("second-marker", resume_id="latest", yolo=True, **common))
    sent = [request.text for request in model.requests if "second-marker" in request.text]
    assert any("first-marker" in text or "Hello from" in text for text in sent), output
