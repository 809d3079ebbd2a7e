"""A review of code that holds a secret, and of a tree that changes meanwhile."""

from contextlib import closing

import pytest

from parley.core.errors import UsageError
from parley.core.paths import data_folder
from parley.engine.compare.applying import apply_run_patch
from parley.engine.project import Project
from parley.engine.requests import CompareRequest
from parley.engine.review.claim import Claim
from parley.engine.review.output import gate
from parley.engine.review.placement.claim_placer import ClaimPlacer
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.review.scope.files import ReviewFile
from parley.engine.storage.database import Database
from tests.support.editing import add_editor
from tests.support.engine import carry_out, review
from tests.support.samples import CLEAN, GITHUB_TOKEN, findings

CALL = f'    get(url, token="{GITHUB_TOKEN}", verify=False)'
TWO = 'connect(password="swordfish", secret="hunter22")'


@pytest.mark.parametrize(
    ("line", "quote", "replacement", "fixed"),
    [
        (
            CALL,
            'token="[secret]", verify=False',
            'token="[secret]"',
            CALL.replace(", verify=False", ""),
        ),
        (CALL, '"[secret]"', 'env["T"]', '    get(url, token=env["T"], verify=False)'),
        (CALL, "verify=False", 'verify=True, auth="[secret]"', None),
        (CALL, f'token="{GITHUB_TOKEN}"', 'auth="[secret]"', None),
        (
            TWO,
            'password="[secret]", secret="[secret]"',
            'secret="[secret]", password="[secret]", tls=True',
            'connect(secret="hunter22", password="swordfish", tls=True)',
        ),
        (TWO, 'password="[secret]", secret="[secret]"', '"[secret]", "[secret]"', None),
        (TWO, 'password="[secret]"', '"[secret]"', None),
        (TWO, '"[secret]", secret', '"[secret]", tls=1, secret', TWO.replace(", ", ", tls=1, ")),
        (
            "x = vault[secret]",
            "vault[secret]",
            "vault.get(secret) or d[secret]",
            "x = vault.get(secret) or d[secret]",
        ),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_masked_quote_is_placed_and_no_fix_writes_the_mask(line, quote, replacement, fixed, end):
    review_file = ReviewFile("app.py", f"DB_PASS=tiger{end}{line}{end}pass{end}", ((1, 3),))
    placed = ClaimPlacer(review_file).place(
        Claim("", "ann", "Bad.", quote=quote, replacement=replacement)
    )
    _, start, _, stop = placed.span
    assert placed.claim.start_line == 2
    new = placed.claim.replacement
    assert (None if new is None else line[:start] + new + line[stop:]) == fixed


async def test_a_quote_of_a_removed_secret_is_placed(repo, project, agents):
    repo.commit({"app.py": f"import os\n{CALL}\nrun()\n"})
    repo.write({"app.py": "import os\nget(url)\nrun()\n"})
    agents.add("ann", findings({"path": "app.py", "quote": 'token="[secret]"', "message": "Lost."}))
    assert [(f.start_line, f.sources) for f in (await review(project)).findings] == [(2, ["ann"])]


async def test_a_secret_that_a_change_adds_is_a_warning_until_it_goes(repo, project, agents):
    for name in ("ann", "bob"):
        agents.add(name, CLEAN)
    repo.commit({"app.py": "DB_PASS=older\n"})
    repo.stage({"app.py": f"DB_PASS=older make\n{CALL}\n"})
    first = await review(project, scope="staged", verify=True)
    (warning,) = first.findings
    assert (warning.start_line, warning.severity, warning.sources) == (2, "warning", ["parley"])
    assert (warning.demoted, warning.verifier) == (False, None)
    assert gate.blocking_findings(first, "warning", votes=2) == [warning]

    repo.write({"app.py": f"# Moved.\nDB_PASS=older make\n{CALL}\n"})
    second = await review(project)
    assert [(f.id, f.status, f.start_line) for f in second.findings] == [
        (warning.id, "still_open", 3)
    ]
    told = [first.model_dump_json(), second.model_dump_json(), *agents.prompts("ann")]
    assert GITHUB_TOKEN not in "".join(told)

    repo.write({"app.py": "# Moved.\nDB_PASS=older make\n    get(url, token=env())\n"})
    third = await review(project)
    assert (third.findings, [f.id for f in third.fixed]) == ([], [warning.id])


async def test_a_dismissed_warning_stays_away_until_the_secret_is_another(repo, project, agents):
    agents.add("ann", CLEAN)
    repo.write({"new.py": f"{CALL}\n"})
    (warning,) = (await review(project)).findings
    with closing(Database()) as database:
        ProjectFindings(Project(project, database)).dismiss(warning.id, "A dummy.")
    assert (await review(project)).findings == []
    assert (await review(project, fresh=True)).findings == []
    repo.write({"new.py": f"{CALL.replace('a1B2', 'z9Y8')}\n"})
    assert [finding.status for finding in (await review(project)).findings] == ["new"]


async def test_a_patch_that_writes_the_mask_is_not_applied(repo, project):
    repo.commit({"app.py": f"{CALL}\n"})
    add_editor("ann", "open('app.py', 'w').write('get(url, token=\"[secret]\")')")
    result = await carry_out(CompareRequest(prompt="Tidy.", panel=["ann"], write=True), project)
    with pytest.raises(UsageError, match="in place of a secret"):
        await apply_run_patch(result, None)
    assert GITHUB_TOKEN in (project / "app.py").read_text()


def test_no_format_for_a_log_prints_a_secret(repo, agents, parley):
    fix = {"quote": 'token="[secret]", verify=False', "replacement": 'token="[secret]"'}
    message = f"It sends {GITHUB_TOKEN} unverified."  # it has opened the file itself
    agents.add("ann", findings({"path": "app.py", "message": message, **fix}))
    repo.commit({"app.py": f"{CALL}\n"})
    (finding,) = parley.json("review", "app.py")["findings"]
    assert finding["replacement"] == f'token="{GITHUB_TOKEN}"'

    forms = ("text", "markdown", "github", "sarif")
    printed = [parley("review", "app.py", "--format", form) for form in forms]
    for done in (*printed, parley("findings", "show", finding["id"])):
        assert "unverified" in done.stdout
        assert GITHUB_TOKEN not in done.stdout + done.stderr
    assert '"fixes"' not in printed[-1].stdout


def test_pruning_erases_a_secret_that_has_left_the_code(repo, agents, parley):
    agents.add("ann", CLEAN)
    for text in (f"{CALL}\n", "get(url)\n"):
        repo.write({"new.py": text})
        parley("review")
    parley("runs", "prune", "--all")
    files = [file for file in data_folder().rglob("*") if file.is_file()]
    assert Database().file in files
    assert [file for file in files if GITHUB_TOKEN.encode() in file.read_bytes()] == []
