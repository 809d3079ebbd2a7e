"""Proofs from the command line."""

import json

import pytest

from tests.support.platforms import install_script
from tests.support.proofs import BAD, GOOD, SKIPS, TEST, written
from tests.support.samples import CLEAN, findings
from tests.support.sandboxes import needs_sandbox

pytestmark = needs_sandbox


@pytest.fixture(autouse=True)
def change(repo):
    repo.commit({"shop.py": GOOD})
    repo.write({"shop.py": BAD})


def listed(parley):
    return json.loads(parley("findings", "--format", "json").stdout)["findings"]


def test_a_proved_finding_passes_min_votes_and_fails_the_gate(parley, agents):
    agents.add("ann", findings(SKIPS))
    agents.add("bob", turns=[CLEAN, written()])
    gate = ("review", "--panel", "ann,bob", "--min-votes", 2, "--fail-on", "error")
    assert "1 hidden finding" in parley(*gate).stdout
    assert listed(parley)[0]["proof"] is None
    shown = parley(*gate, "--prove", status=3).stdout
    assert "Proved by a test: The test fails on the reviewed code, and passes" in shown
    assert "1 proved" in shown
    assert listed(parley)[0]["proof"]["prover"] == "bob"


def test_prove_a_finding_then_fix_it_and_add_its_test(parley, agents, project):
    agents.add("ann", findings(SKIPS | {"severity": "warning", "replacement": "sum(prices)"}))
    agents.add("pat", written())
    parley("review", "--panel", "ann")
    id_ = listed(parley)[0]["id"]
    assert "No test has proved" in parley("findings", "add-test", id_, status=2).stderr
    assert "# prover: pat" in parley("findings", "prove", id_, "--with", "pat", "--dry-run").stdout
    assert agents.prompts("pat") == []

    shown = parley("findings", "prove", id_, "--with", "pat").stdout
    for part in ("from shop import total", "python3 check_total.py", "AssertionError: got 2"):
        assert part in shown
    assert TEST in parley("findings", "fix", id_).stdout

    parley("findings", "apply", id_)
    (test := project / "check_total.py").write_text("mine")
    assert "already exists" in parley("findings", "add-test", id_, status=2).stderr
    assert test.read_text() == "mine"
    test.unlink()
    assert parley("findings", "add-test", id_).stdout == "Added check_total.py.\n"
    assert test.read_text() == TEST


def test_doctor_says_whether_the_sandbox_works(parley, home, monkeypatch):
    assert "Sandbox for proofs: bubblewrap, ready" in parley("doctor").stdout
    install_script(home / "bin/bwrap", "import sys; sys.exit('bwrap: No permissions')")
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    assert "No permissions. It needs user namespaces." in parley("doctor").stdout


def test_a_failed_prover_can_be_replaced(parley, agents):
    agents.add("ann", turns=[findings(SKIPS), None])
    agents.add("pat", written())
    parley("review", "--panel", "ann")
    failed = parley("findings", "prove", listed(parley)[0]["id"], "--format", "json", status=1)
    parley("runs", "retry", json.loads(failed.stdout)["run"], "--with", "pat")
    assert listed(parley)[0]["proof"]["status"] == "proved"
