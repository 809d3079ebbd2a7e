"""The real agent CLIs, reading a revision that is not checked out."""

import pytest

from tests.support.mock_model import Script
from tests.support.real_clis import read_call
from tests.support.samples import LEAK, LEDGER, findings

pytestmark = pytest.mark.sealed


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_an_agent_reads_the_commit_under_review(name, parley, repo, home, model, real_agents):
    repo.commit({"notes.txt": "stored-marker"})
    repo.commit({"ledger.py": LEDGER.replace("json.load", "json.loads")})
    repo.write({"notes.txt": "working-marker"})

    def script(request):
        (copy,) = (home / "parley" / "copies").glob("*/")
        claim = LEAK | {"path": str(copy / "ledger.py")}
        return Script(findings(claim), calls=[read_call(name, copy / "notes.txt")])

    model.script = script
    result = parley.json("review", "--commit", "HEAD", "--panel", name)

    assert [(f["path"], f["start_line"]) for f in result["findings"]] == [("ledger.py", 5)]
    assert "stored-marker" in model.requests[-1].text
