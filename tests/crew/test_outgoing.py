"""What a crew's agent is sent."""

from tests.support.command import wait_until
from tests.support.crew import say
from tests.support.packs import lay


def test_a_turn_holds_no_secret_and_no_barred_instructions(daemon, cast, project):
    files = {
        "AGENTS.md": "Run DB_PASS=swordfish make. See @vault/rules.md",
        "vault/.parley.toml": 'allowed_agents = ["other"]',
        "vault/rules.md": "BARRED",
    }
    lay(project, files)
    cast.on("lead", "Go", say("Done."))
    daemon.task("Go.")
    prompt = wait_until(lambda: cast.notes("began"))[0]["prompt"]
    assert "DB_PASS=[secret] make" in prompt
    assert "BARRED" not in prompt
