"""What an agent's hook stores: its entries in the agent's settings, and its state."""

import hashlib
import os
import shutil
from pathlib import Path

from parley.engine.turns.state import CheckoutState
from tests.support.hooked import HookedSession
from tests.support.repository import Repository
from tests.support.samples import DIVISION, LEDGER, findings

V1 = Path(__file__).parent / "turn-hook/v1"


def test_v1(project, parley, agents, home):
    agents.add("ann", findings(DIVISION))
    (project / "ledger.py").unlink()
    repo = Repository(project)
    repo.write({".git/info/exclude": ".claude\n", "new.py": f"mine = 1\n{LEDGER}"})
    repo.write({".claude/settings.local.json": (V1 / "settings.local.json").read_bytes()})
    name = hashlib.sha256(os.fsencode(project)).hexdigest()[:32]
    shutil.copytree(V1 / "state", home / "parley/turns-v1" / name)

    status = parley.json("hook", "status", "--agent", "claude")
    assert status["last"] == "No findings in 1 file, reviewed by ann."
    assert "/opt/gone/bin/parley, which is gone" in status["problems"][0]
    assert CheckoutState(project).log().changes == [("old.py", "aa", "bb")]

    assert "After 2 rounds" in HookedSession(parley, home, "claude").end().message
    assert "\n mine = 1\n" in agents.prompts("ann")[0]

    assert "reviewed by ann" in parley("hook", "install", "--agent", "claude").stdout
    parley("hook", "remove", "--agent", "claude")
    assert not (project / ".claude").exists()
