"""What proves a finding, and what proves nothing."""

import pytest

from parley.api import AsyncParley, FakeAgent, ProveRequest, UsageError
from tests.support.engine import carry_out, review
from tests.support.proofs import BAD, FIX, GOOD, SKIPS, TEST, written
from tests.support.samples import DIVISION, GITHUB_TOKEN, LEDGER, findings
from tests.support.sandboxes import install_editable, install_workspace, needs_sandbox

pytestmark = needs_sandbox


@pytest.fixture
def change(repo):
    """An uncommitted change that breaks `total`."""
    repo.commit({"shop.py": GOOD})
    repo.write({"shop.py": BAD})
    return repo


@pytest.fixture
def prove(project, agents):
    """Review with --prove, where the prover gives these replies. Returns the finding's proof."""

    async def prove(*replies, paths=(), finding=SKIPS, **fields):
        agents.add("ann", findings(finding))
        agents.add("pat", turns=replies)
        result = await review(project, *paths, panel=["ann"], prove=True, prover="pat", **fields)
        return result.findings[0].proof

    return prove


async def prove_by_id(project, result, **fields):
    request = ProveRequest(finding=result.findings[0].id, agent="pat", **fields)
    return (await carry_out(request, project)).finding.proof


async def test_a_test_that_fails_now_and_passed_before(change, prove, agents):
    before = change.snapshot()
    proof = await prove(written(), intent="Tidy up.")
    assert (proof.status, proof.command) == ("proved", ["python3", "check_total.py"])
    assert "AssertionError: got 2" in proof.output
    (prompt,) = agents.prompts("pat")
    assert all(part in prompt for part in ("Tidy up.", "-    return sum(prices)", SKIPS["message"]))
    assert change.snapshot() == before


READS = "text = open('shop.py').read()\n"
NOTHING = {
    "passes": ("import shop", "passes on the reviewed code"),
    "fails everywhere": ("import shop; assert False", "and fails on the code before"),
    "searches text": (READS + "assert '[1:]' not in text", "inspects source text"),
    "imports, then searches": (f"import shop\n{READS}assert '[1:]' not in text", "source text"),
    "imports, then finds": (f"import shop\n{READS}assert 'sum(prices)' in text", "source text"),
    "parses": (
        f"import ast\n{READS}assert 'Slice' not in ast.dump(ast.parse(text))",
        "source text",
    ),
    "imports, then reads a line": (
        f"import shop\n{READS}assert '[1:]' not in text.splitlines()[1]",
        "source text",
    ),
    "imports, then parses": (
        "import ast, shop\nassert 'Slice' not in ast.dump(ast.parse(open(shop.__file__).read()))",
        "source text",
    ),
    "asks for source": (
        "import inspect, shop\nassert '[1:]' not in inspect.getsource(shop.total)",
        "source text",
    ),
}


@pytest.mark.parametrize(("code", "reason"), NOTHING.values(), ids=NOTHING)
async def test_what_proves_nothing(change, prove, code, reason):
    proof = await prove(written(code))
    assert (proof.status, proof.disputed) == ("not_proved", False)
    assert reason in proof.reason


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["no-such-program"], "could not start"),
        (["sh", "-c", "! grep -q 1: shop.py"], "inspects source text"),
        (["sleep", "600"], "timed out"),
    ],
)
async def test_commands_that_prove_nothing(change, prove, command, reason):
    proof = await prove(written(command=command), timeout=3)
    assert (proof.status, reason in proof.reason) == ("not_proved", True)


@pytest.mark.parametrize("odd_run", [4, 5, 8])
async def test_a_flaky_test(change, prove, monkeypatch, odd_run):
    """No state outlasts a run, so the test is told which one to get wrong."""
    from parley.engine.sandbox.runner import Sandbox

    runs, run = [], Sandbox.run

    def counted(self, command, **options):
        runs.extend([command] * ("check_total.py" in command))
        return run(self, [*command, *["odd"] * (len(runs) == odd_run)], **options)

    monkeypatch.setattr(Sandbox, "run", counted)
    monkeypatch.setattr("parley.engine.proof.checker.REPEAT_SECONDS", 600)
    code = "import shop, sys\nassert (shop.total([1, 2]) == 3) != ('odd' in sys.argv)"
    assert "flaky" in (await prove(written(code))).reason


async def test_a_name_that_the_change_removed(repo, prove):
    repo.commit({"shop.py": GOOD + "def count(prices):\n    return len(prices)\n"})
    repo.write({"shop.py": BAD})
    proof = await prove(written("from shop import count\nassert count([1]) == 1"))
    assert (proof.status, "it uses count" in proof.reason) == ("not_proved", True)


async def test_a_removed_name_that_the_project_still_uses_is_a_defect(repo, prove):
    caller = "def total(prices):\n    return add(prices)\n"
    repo.commit({"shop.py": f"add = sum\n{caller}"})
    repo.write({"shop.py": f"add_up = sum\n{caller}"})
    code = f'"""It calls add, which is gone."""\n# See add.\n{TEST}'
    proof = await prove(written(code), finding=SKIPS | {"quote": "add_up = sum"})
    assert (proof.status, "NameError" in proof.output) == ("proved", True)


@pytest.mark.parametrize("line", ["import rounding", "open('/usr/shop.log', 'w')"])
async def test_a_failure_that_the_sandbox_causes(change, prove, line):
    change.write({"shop.py": f"{line}\n{BAD}"})
    proof = await prove(written())
    assert (proof.status, "The sandbox may be the cause" in proof.reason) == ("not_proved", True)


async def test_a_claim_that_an_import_is_wrong(change, prove):
    change.write({"shop.py": f"import rounding\n{GOOD}"})
    finding = SKIPS | {"quote": "import rounding", "message": "There is no such module."}
    assert (await prove(written(), finding=finding)).status == "proved"


@pytest.mark.parametrize("start", ["\ufeff", "#!/usr/bin/python3\n# coding: utf-8\n"])
async def test_a_file_whose_start_must_stay_first(repo, prove, start):
    repo.commit({"shop.py": start + GOOD})
    repo.write({"shop.py": start + BAD})
    assert (await prove(written())).status == "proved"


async def test_a_name_that_the_change_added_needs_a_fix(repo, prove, agents):
    repo.commit({"shop.py": "TAX = 0\n"})
    repo.write({"shop.py": BAD})
    proof = await prove(written(), written(fix=FIX))
    assert (proof.status, proof.reason.endswith("passes with the fix.")) == ("proved", True)
    assert "It uses total, which the change added. It needs a fix" in agents.prompts("pat")[1]


SLOPPY = (
    "--- a/shop.py\n+++ b/shop.py\n@@ {}@@\n-    return sum(prices[1:])\n+    return sum(prices)"
)
SECOND_FILE = "--- a/ledger.py\n+++ b/ledger.py\n@@ -1 +1 @@\n-import json\n+import json, os\n"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("fix", [FIX + SECOND_FILE, SLOPPY.format("-9,7 +9,7 "), SLOPPY.format("")])
async def test_code_with_no_base_is_proved_by_a_fix(project, prove, fix, end):
    (project / "shop.py").write_bytes(BAD.replace("\n", end).encode())
    assert (await prove(written(fix=fix), paths=["shop.py"])).status == "proved"


async def test_the_reviewers_replacement_serves_as_a_fix(project, prove):
    (project / "shop.py").write_text(BAD)
    finding = SKIPS | {"replacement": "sum(prices)"}
    proof = await prove(written(), paths=["shop.py"], finding=finding)
    assert (proof.status, "suggested fix" in proof.reason) == ("proved", True)


def new_file(name, line="pass", mode="100644"):
    header = f"diff --git a/{name} b/{name}\nnew file mode {mode}\n"
    return f"{header}--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"


@pytest.mark.parametrize(
    ("fix", "reason"),
    [
        (None, "needs a fix"),
        (FIX.replace("shop.py", "check_total.py"), "may not touch a test"),
        (new_file("check_total.py"), "may not touch a test"),
        (new_file("tests/conftest.py"), "may not touch a test"),
        (new_file("marker"), "none of the project's files"),
        (new_file("out", "/tmp", "120000"), "symbolic link"),
        (new_file("../outside"), "does not apply"),
        (FIX.replace("def total", "def other"), "does not apply"),
    ],
)
async def test_fixes_that_prove_nothing(project, prove, fix, reason):
    (project / "shop.py").write_text(BAD)
    proof = await prove(written(fix=fix), paths=["shop.py"])
    assert (proof.status, reason in proof.reason) == ("not_proved", True)


@pytest.mark.parametrize(
    "name", ["shop.py", "../out.py", "{outside}/out.py", ".git/hooks/x", "link/out.py", "shop.py/x"]
)
async def test_files_must_be_new_and_inside_the_copy(change, prove, tmp_path, name):
    change.write({"real/file": ""})
    (change.folder / "link").symlink_to("real")
    proof = await prove(written(name=name.format(outside=tmp_path)))
    assert (proof.status, proof.output) == ("not_proved", "")
    assert not list(tmp_path.rglob("out.py"))


async def test_a_dispute_goes_to_the_user(change, prove, agents):
    proof = await prove('{"wrong": "The first price is a header."}')
    assert (proof.status, proof.disputed) == ("not_proved", True)
    assert proof.reason == "The first price is a header."
    assert len(agents.prompts("pat")) == 1


async def test_three_tries_each_with_the_masked_output(change, prove, agents):
    leaky = written(f"print({GITHUB_TOKEN[:9]!r} + {GITHUB_TOKEN[9:]!r})")
    proof = await prove("I would rather talk.", leaky, written("print('third')"), written())
    assert (proof.status, proof.output) == ("not_proved", "third\n")
    first, second, third = agents.prompts("pat")
    assert second.startswith(first)
    assert third.startswith(second)
    assert "no valid JSON object" in second
    assert "[secret]" in third
    assert GITHUB_TOKEN not in third


async def test_an_agent_with_a_live_conversation_is_sent_only_what_is_new(change, project):
    replies = iter([written("pass"), written(), "It skips one."])
    pat = FakeAgent("pat", lambda _: next(replies))
    pat.multi_turn = True
    with AsyncParley(project, agents=[FakeAgent("ann", findings(SKIPS)), pat]) as parley:
        (finding,) = (await parley.review(panel="ann")).findings
        result = await parley.prove(finding, "pat")
        await parley.follow_up(result, "Why does it fail?")
        assert await parley.add_test(finding) == [project / "check_total.py"]
    assert [(a.role, a.round) for a in result.attempts] == [("prover", 1), ("prover", 2)]
    assert pat.prompts[1].startswith("That proved nothing.")
    assert TEST in pat.prompts[2]
    assert (project / "check_total.py").read_text() == TEST


async def test_the_copy_holds_nothing_private(change, prove):
    private = {".env": "A=1", "notes.log": "mine", "barred/a.py": "pass", "vendor/a.go": ""}
    rules = {".gitignore": "*.log", "barred/.parley.toml": 'allowed_agents = ["ann"]'}
    rules |= {"go.mod": "", "vendor/.parley.toml": rules["barred/.parley.toml"]}
    change.write(private | rules)
    proof = await prove(
        written(command=["find", ".", "-type", "f"]), scope="uncommitted", paths=["shop.py"]
    )
    assert set(proof.output.split()) == {
        "./.gitignore",
        "./check_total.py",
        "./go.mod",
        "./ledger.py",
        "./shop.py",
    }


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("scope", ["unsaved", "staged", "commit", "diff"])
async def test_the_reviewed_code_is_tested_whatever_is_on_disk(
    change, project, agents, scope, by_id
):
    fields = {"buffers": {"shop.py": BAD}} if scope == "unsaved" else {"scope": scope}
    if scope == "diff":
        fields["diff"] = change.git("diff")
    elif scope == "staged":
        change.stage({})
    elif scope == "commit":
        change.commit({})
    proving = {} if by_id else {"prove": True, "prover": "pat"}
    change.write({"shop.py": GOOD})
    agents.add("ann", findings(SKIPS))
    agents.add("pat", written())
    result = await review(project, panel=["ann"], **proving, **fields)
    proof = result.findings[0].proof
    if by_id:
        if scope == "commit":
            change.commit({"later.py": ""})
        proof = await prove_by_id(project, result, buffers=fields.get("buffers", {}))
    assert proof.reason.endswith("passes on the code before the change.")


@pytest.mark.parametrize("scope", ["uncommitted", "staged"])
async def test_the_base_is_remembered_after_a_commit(change, project, agents, scope):
    change.stage({})
    agents.add("ann", findings(SKIPS))
    agents.add("pat", written())
    result = await review(project, panel=["ann"], scope=scope)
    change.commit({})
    assert (await prove_by_id(project, result)).status == "proved"


async def test_a_proved_finding_leads_and_stays_proved(change, project, agents):
    change.write({"ledger.py": LEDGER.replace("/ len(amounts)", "/ len(amounts)  # mean")})
    division = DIVISION | {"path": "ledger.py", "severity": "warning"}
    agents.add("ann", findings(SKIPS, division))
    agents.add("bob", findings(division))
    agents.add("pat", written())
    first = await review(project, panel=["ann", "bob"], prove=True, prover="pat", verify=True)
    assert not any(attempt.role == "verifier" for attempt in first.attempts)
    change.write({"shop.py": f"TAX = 0\n{BAD}"})
    again = await review(project, panel=["ann", "bob"])
    afresh = await review(project, panel=["ann", "bob"], fresh=True)
    for result in (first, again, afresh):
        ranked = [(f.is_proved, f.votes, f.demoted) for f in result.findings]
        assert ranked == [(True, 1, False), (False, 2, False)]


async def test_a_proof_lapses_with_its_code_and_its_test_is_run_again(
    change, prove, project, agents
):
    await prove(written())
    with AsyncParley(project) as parley:
        change.write({"shop.py": BAD.replace("[1:]", "[2:]")})
        (finding,) = await parley.findings()
        assert (finding.proof.status, finding.proof.lapsed) == ("not_run", True)
        with pytest.raises(UsageError, match="has changed"):
            await parley.prove(finding)
        change.write({"shop.py": BAD})
        assert (await parley.findings())[0].is_proved
    change.write({"shop.py": BAD.replace("[1:]", "[2:]")})
    proof = await prove(written("pass"), finding=SKIPS | {"quote": "sum(prices[2:])"})
    assert (proof.status, "got 0" in proof.output) == ("proved", True)
    assert len(agents.prompts("pat")) == 1


async def test_a_proof_outlasts_its_base_and_the_adding_of_its_test(change, prove, agents):
    await prove(written())
    change.commit({"check_total.py": TEST})
    assert (await prove(written("pass"), paths=["shop.py"])).status == "proved"
    assert len(agents.prompts("pat")) == 1


async def test_a_proof_ends_when_its_test_passes(change, prove):
    await prove(written())
    change.write({"shop.py": f"{BAD}\n\ntotal = sum\n"})
    assert (await prove('{"wrong": "It has been fixed."}')).disputed


async def test_a_failed_try_is_not_paid_for_again(change, prove, agents):
    await prove('{"wrong": "It is meant."}')
    assert (await prove(written())).disputed
    assert len(agents.prompts("pat")) == 1


async def test_a_prover_that_fails(change, project, agents):
    agents.add("ann", findings(SKIPS))
    agents.add("pat", fault="crash")
    result = await review(project, panel=["ann"], prove=True, prover="pat")
    assert (result.status, result.findings[0].proof.status) == ("partial", "not_run")


async def test_with_no_sandbox_nothing_is_run_or_spent(change, prove, agents, monkeypatch):
    monkeypatch.setattr("parley.engine.sandbox.self_test.search_path", lambda _: [])
    proof = await prove(written())
    assert (proof.status, "apt install bubblewrap" in proof.reason) == ("not_run", True)
    assert agents.prompts("pat") == []


@pytest.mark.parametrize("setting", ["prove = true", "[review]\nprove = true"])
async def test_a_project_cannot_ask_for_a_proof(change, project, agents, setting):
    agents.add("ann", findings(SKIPS))
    change.write({".parley.toml": setting})
    with pytest.raises(UsageError, match="prove"):
        await review(project)


async def test_an_editable_python_project(repo, project, prove):
    repo.commit({".gitignore": ".venv", "src/shop/__init__.py": f"import rounding\n{GOOD}"})
    repo.write({"src/shop/__init__.py": f"import rounding\n{BAD}"})
    install_editable(project)
    reply = written(name="tests/test_total.py")
    proof = await prove(reply, finding=SKIPS | {"path": "src/shop/__init__.py"})
    assert proof.status == "proved"


@pytest.mark.slow
async def test_a_node_workspace(repo, project, prove):
    code = "exports.total = (prices) => prices{}.reduce((a, b) => a + b, 0);\n"
    files = {
        ".gitignore": "node_modules",
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/money/package.json": '{"name": "@shop/money"}',
        "packages/money/index.js": code.format(""),
        "packages/cart/package.json": '{"name": "cart", "dependencies": {"@shop/money": "*"}}',
        "packages/cart/index.js": "exports.due = require('@shop/money').total;\n",
    }
    repo.commit(files)
    install_workspace(project)
    repo.write({"packages/money/index.js": code.format(".slice(1)")})
    name = "packages/cart/due.test.js"
    test = "require('node:assert').equal(require('cart').due([1, 2]), 3);\n"
    finding = SKIPS | {"path": "packages/money/index.js", "quote": "prices.slice(1)"}
    proof = await prove(written(test, name, command=["node", "--test", name]), finding=finding)
    assert (proof.status, "2 == 3" in proof.output) == ("proved", True)


@pytest.mark.slow
async def test_a_compiled_project(repo, prove):
    code = (
        "int total(int *p, int n) {{ int t = 0, i = {}; while (i < n) t += p[i++]; return t; }}\n"
    )
    rules = "libshop.a: shop.o\n\tar rcs $@ $^\n"
    repo.commit({".gitignore": "*.[oa]", "Makefile": rules, "shop.c": code.format(0)})
    repo.write({"shop.c": code.format(1), "shop.o": "stale"})
    test = """\
#include <assert.h>
int total(int *p, int n);
int main(void) { assert(total((int[]){1, 2}, 2) == 3); }
"""
    command = ["sh", "-c", "make && cc tests/total.c libshop.a -o check && ./check"]
    finding = SKIPS | {"path": "shop.c", "quote": "i = 1"}
    proof = await prove(written(test, "tests/total.c", command=command), finding=finding)
    assert (proof.status, "Assertion" in proof.output) == ("proved", True)
