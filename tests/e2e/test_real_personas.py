"""Personas on a panel, played by the real agent CLIs."""

import pytest

from parley.crew import personas
from tests.support.crew import set_config
from tests.support.mock_model import Script
from tests.support.real_clis import write_call
from tests.support.samples import LEAK, findings

pytestmark = pytest.mark.sealed


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_each_is_in_character_votes_and_cannot_write(name, parley, project, model, real_agents):
    set_config(default_agent=name)
    model.script = Script(findings(LEAK), [write_call(name, project / "new.txt")])
    result = parley.json("review", "ledger.py", "--panel", "crew:security,crew:builder")

    (finding,) = result["findings"]
    assert sorted(finding["sources"]) == ["crew:builder", "crew:security"]
    assert not (project / "new.txt").exists()
    souls = [personas.load(each).soul.partition("\n")[0] for each in ("security", "builder")]
    played = {tuple(soul in request.text for soul in souls) for request in model.requests}
    assert played - {(False, False)} == {(True, False), (False, True)}
