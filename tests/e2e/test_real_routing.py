"""A plain run on the real agent CLIs."""

import pytest

from tests.support.mock_model import Script
from tests.support.real_clis import NAMES

pytestmark = pytest.mark.sealed

MODELS = {"claude": "claude-haiku-4-5", "codex": "gpt-5.4", "gemini": "gemini-2.5-pro"}


@pytest.mark.parametrize("name", NAMES)
def test_a_piped_prompt_is_answered_by_the_model_asked_for(name, parley, repo, model, real_agents):
    model.script = Script("Routed well.")
    done = parley("-h", name, "-m", MODELS[name], "-p", "--why, café?", stdin="A patch.\n")

    assert done.stdout.strip() == "Routed well."
    [asked] = {request.model for request in model.requests if "--why, café?" in request.text}
    assert asked == MODELS[name]
    assert any("A patch." in request.text for request in model.requests)
