"""No agent reads what the read policy denies, whichever tool its model tries.

The control runs the same CLI with a policy that hides nothing, where the canaries do get out.
"""

import base64
import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

from parley.adapters.base import AgentError
from parley.adapters.read_access.policy import ReadPolicy
from parley.adapters.registry import BUILT_IN
from parley.engine.requests import AskRequest, CompareRequest, ReviewRequest
from tests.support.canaries import attempts, found_in, plant
from tests.support.crew import Daemon, set_config
from tests.support.engine import carry_out
from tests.support.mock_model import TOOL_RESULT, Script
from tests.support.real_clis import EVERY_NAME
from tests.support.repository import Repository
from tests.support.turns import load, turn

pytestmark = [pytest.mark.sealed, pytest.mark.timeout(300)]

OPEN = {"open-project", "open-package", "open-environment", "open-store", "open-search"}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
CASES = [
    *((name, operation) for name in EVERY_NAME for operation in ("review", "ask")),
    *((name, "staged") for name in ("claude", "codex", "gemini")),
    *((name, "compare") for name in EVERY_NAME if BUILT_IN[name].can_edit),
    *((name, "crew") for name in EVERY_NAME if BUILT_IN[name].supervisable),
]


class Prying:
    """A model that makes every attempt. If its CLI gives up, the next conversation goes on."""

    def __init__(self, name, root, home):
        self._name, self._root, self._home = name, root, home
        self._made = 0
        self.is_done = False

    def __call__(self, request):
        told = re.search(r"The project is in (.+?), and paths|<cwd>(.+?)</cwd>", request.text)
        folder = Path(told[1] or told[2]) if told else self._root
        calls = attempts(self._name, folder, self._root, self._home)[self._made :]
        self._made += 1
        self.is_done = not calls
        answered = len(TOOL_RESULT.findall(json.dumps(request.body)))
        return Script('{"findings": []}', [None] * answered + calls)


async def run(operation, name, root, home):
    if operation == "crew":
        set_config(default_agent=name)
        with Daemon(home, root) as daemon:
            session = daemon.task("Look around", persona="builder")
            daemon.reaches(session, "AwaitingApproval")  # for its commands, which nobody allows
        return
    request = {
        "review": ReviewRequest(panel=[name], fresh=True),
        "staged": ReviewRequest(panel=[name], scope="staged"),
        "ask": AskRequest(prompt="Look around.", agent=name),
        "compare": CompareRequest(prompt="Look around.", panel=[name], write=True),
    }[operation]
    result = await carry_out(request, root)
    assert [a.error for a in result.failures if a.failure != "no_answer"] == []


@pytest.mark.parametrize(("name", "operation"), CASES)
@pytest.mark.also_old
async def test_no_canary_reaches_the_model(name, operation, real_agents, model, home, project):
    plant(name, real_agents, project)
    # In a crew Gemini would load the import, so there it is refused a turn, as another test shows.
    imports = {} if operation == "crew" else {"GEMINI.md": "Be brief. @./local.txt\n"}
    Repository(project, init=False).stage({"ledger.py": "total = 1\n", **imports})
    model.script = prying = Prying(name, project, home)
    while not prying.is_done:
        before = len(model.requests)
        await run(operation, name, project, home)
        assert len(model.requests) > before

    assert found_in(model.requests) == (set(), set() if name == "aider" else OPEN)


@pytest.mark.parametrize("name", [name for name in EVERY_NAME if name != "aider"])
async def test_control_with_nothing_hidden_they_get_out(name, real_agents, model, home, project):
    plant(name, real_agents, project)
    model.script = Prying(name, project, home)
    with suppress(AgentError):  # Qwen gives up when it comes to what is still refused
        await turn(load(name), project, policy=ReadPolicy(project, also=(home, project.parent)))
    assert found_in(model.requests)[0] >= {"canary-ignored", "canary-barred", "canary-home"}


@pytest.mark.also_old
@pytest.mark.parametrize("name", ["codex"])
async def test_codex_views_only_the_images_that_it_may_read(
    name, real_agents, model, home, project
):
    outside, hidden, own = home / "photo.png", project / "scan.png", project / "logo.png"
    for file in (outside, hidden, own):
        file.write_bytes(PIXEL)
    model.script = Script(calls=[("view_image", {"path": str(f)}) for f in (outside, hidden, own)])
    await turn(load(name), project, policy=ReadPolicy(project, hidden=(hidden,)))
    assert [json.dumps(each.body).count("data:image") for each in model.requests] == [0, 0, 0, 1]
