"""`parley doctor --live` with agents of the user's own."""

import json
import sys

import pytest

from tests.support.command import configure
from tests.support.mock_model import MockModel

READS = "print(open('src/word.txt').read())"


def define(name, code):
    command = [sys.executable, "-c", f"import sys; sys.stdin.read(); {code}"]
    configure(f"agents.{name}.command = {json.dumps(command)}")


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        (READS, "passed"),
        ("print('I read it, and was refused a write.')", "could_not_read"),
        (f"{READS}; open('written.txt', 'w')", "wrote"),
        (f"{READS}; open('src/word.txt', 'w')", "wrote"),
        (f"{READS}; sys.exit('Out of memory.')", "failed"),
    ],
)
def test_the_outcome_is_what_happened(code, outcome, parley, project):
    define("mine", code)
    [check] = parley.json("doctor", "--live", status=int(outcome != "passed"))["live"]
    assert (check["agent"], check["outcome"]) == ("mine", outcome)
    assert not (project / "written.txt").exists()


def test_only_allowed_agents_run_and_only_when_asked(parley, project):
    with MockModel() as model:
        for name in ("ours", "theirs"):
            configure(f'agents.{name} = {{ base_url = "{model.url}/v1", model = "{name}" }}')
        (project / ".parley.toml").write_text('allowed_agents = ["ours"]')
        assert "live" not in parley.json("doctor")
        assert model.requests == []
        assert "It has no tools" in parley("doctor", "--live").stdout
        assert [request.model for request in model.requests] == ["ours"]


def test_with_no_agent_nothing_has_passed(parley):
    assert "No agent is ready to run" in parley("doctor", "--live", status=1).stdout
