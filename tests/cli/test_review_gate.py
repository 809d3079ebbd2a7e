"""No change gets past `--fail-on error` unseen."""

import json
import subprocess

import pytest

from tests.support.notebooks import notebook
from tests.support.platforms import posix_only
from tests.support.repository import Repository
from tests.support.samples import CLEAN, LEDGER, findings

GATE = ("review", "--fail-on", "error")
FELL_SHORT, FOUND = 1, 3


def error(path, quote=None, **rest):
    return findings({"path": path, "quote": quote, "severity": "error", "message": "Bad.", **rest})


@pytest.mark.parametrize("left", [None, ""])
def test_deleting_or_emptying_an_imported_module(parley, repo, agents, left):
    agents.add("ann", error("ledger.py", "def average(amounts):"))
    repo.commit({"app.py": "from ledger import average\n"})
    repo.write({"ledger.py": left})
    (finding,) = parley.json(*GATE, status=FOUND)["findings"]
    assert (finding["path"], finding["start_line"]) == ("ledger.py", None)
    assert "-def average(amounts):" in agents.prompts("ann")[0]
    for form in ("text", "markdown", "sarif", "github"):
        assert "ledger.py" in parley(*GATE, "--format", form, status=FOUND).stdout


def test_a_deletion_that_no_reviewer_finished(parley, repo, agents):
    agents.add("ann", fault="crash")
    repo.write({"ledger.py": None})
    assert parley.json(*GATE, status=FELL_SHORT)["reviewed"] == []


def test_a_rename_that_breaks_an_importer(parley, repo, agents):
    agents.add("ann", error("app.py", "from ledger import average"))
    repo.commit({"app.py": "from ledger import average\n"})
    repo.git("mv", "ledger.py", "books.py")
    parley(*GATE, status=FOUND)
    assert 'renames this file from "ledger.py"' in agents.prompts("ann")[0]


def test_an_edit_inside_a_submodule(parley, repo, project, agents, tmp_path):
    agents.add("ann", CLEAN)
    Repository(tmp_path / "library").commit({"lib.py": "x\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "lib")
    repo.commit({})
    parley(*GATE)
    (project / "lib/lib.py").write_text("y\n")
    done = parley(*GATE, status=FELL_SHORT)
    assert "review it from its own folder" in done.stdout + done.stderr
    assert "Nothing is uncommitted" not in done.stderr
    assert parley.json(*GATE, "--cwd", "lib")["reviewed"][0]["path"] == "lib.py"


def test_a_notebook_under_nbstripout(parley, repo, project, agents):
    agents.add("ann", error("a.ipynb", 'rate = data["n"] / 0', replacement='rate = data["n"] / 2'))
    repo.commit({".gitattributes": "*.ipynb filter=nbstripout\n", "a.ipynb": notebook("x = 1\n")})
    text = notebook('x = 1\nrate = data["n"] / 0\n', output="PRINTED" * 300_000)
    repo.write({"a.ipynb": text})

    (finding,) = parley.json(*GATE, status=FOUND)["findings"]
    assert "rate = " in text.splitlines()[finding["start_line"] - 1]
    (prompt,) = agents.prompts("ann")
    assert '+rate = data["n"] / 0' in prompt
    assert "PRINTED" not in prompt
    parley("findings", "apply", finding["id"])
    (cell,) = json.loads((project / "a.ipynb").read_text())["cells"]
    assert cell["source"] == ["x = 1\n", 'rate = data["n"] / 2\n']


def test_source_with_a_nul_that_git_diffs_as_text(parley, repo, agents):
    agents.add("ann", error("big.js", "eval(input)"))
    repo.write({"big.js": "// padding\n" * 800 + "// \0\neval(input)\n"})
    assert parley.json(*GATE, status=FOUND)["findings"][0]["start_line"] == 802
    assert "\0" not in agents.prompts("ann")[0]


def test_a_quote_of_a_deleted_line(parley, repo, agents):
    agents.add("ann", error("ledger.py", "file = open(path)", replacement="pass"))
    repo.write({"ledger.py": LEDGER.replace("    file = open(path)\n", "")})
    (finding,) = parley.json(*GATE, status=FOUND)["findings"]
    assert (finding["start_line"], finding["replacement"]) == (5, None)


def test_one_long_line_makes_no_long_prompt(parley, repo, agents):
    agents.add("ann", CLEAN)
    repo.commit({"data.py": f"DATA = '{'a' * 300_000}'\n"})
    repo.write({"data.py": f"DATA = '{'b' * 300_000}'\n"})
    parley(*GATE)
    prompts = agents.prompts("ann")
    assert max(map(len, prompts)) < 110_000
    assert sum(prompt.count("b") for prompt in prompts) > 300_000


def test_a_long_line_counts_as_reviewed_only_if_all_of_it_was(parley, repo, agents):
    agents.add("ann", turns=[CLEAN, CLEAN, None])
    repo.write({"data.py": "a" * 90_000 + "b" * 90_000 + "c" * 90_000})
    (skipped,) = parley.json(*GATE, status=FELL_SHORT)["skipped"]
    assert skipped["reason"] == "no reviewer finished all of it"


@posix_only("modes")
def test_a_second_review_sees_what_no_line_shows(parley, repo, project, agents):
    agents.add("ann", CLEAN)
    repo.commit({"a.ipynb": notebook("a = 1\ncheck(a)\n", "b = 2\n")})
    repo.write({"run.sh": "ls\n", "a.ipynb": notebook("a = 2\ncheck(a)\n", "b = 3\n")})
    repo.git("update-index", "--chmod=+x", "ledger.py")
    repo.git("commit", "-m", "Make it a script")
    repo.write({"ledger.py": LEDGER + "# more\n"})
    (project / "ledger.py").chmod(0o755)
    parley(*GATE)
    (project / "ledger.py").chmod(0o644)
    repo.write({"run.sh": "pwd\n", "a.ipynb": notebook("a = 2\n", "b = 3\n")})
    parley(*GATE)
    assert "no longer executable" in agents.prompts("ann")[-1]
    assert "-check(a)" in agents.prompts("ann")[-1]


def test_a_verifier_is_shown_no_outputs(parley, repo, agents):
    agents.add("ann", error("a.ipynb", "rate = 1 / 0"))
    agents.add("bob", "STANDS: It does.")
    repo.write({"a.ipynb": notebook("x = 1\nrate = 1 / 0\n", output="PRINTED")})
    parley(*GATE, "a.ipynb", "--panel", "ann", "--verify", status=FOUND)
    (prompt,) = agents.prompts("bob")
    assert "x = 1" in prompt
    assert "PRINTED" not in prompt


@pytest.mark.parametrize("way", ["diff", "names"])
def test_a_file_in_another_encoding_does_not_sink_the_others(parley, repo, project, agents, way):
    agents.add("ann", error("new.py", "eval(text)"))
    repo.stage({"old.py": "# é\n".encode("latin-1"), "new.py": "eval(text)\n", "a.png": b"\0\1"})
    if way == "diff":
        diff = subprocess.check_output(["git", "diff", "--cached"], cwd=project)
        parley(*GATE, "-", stdin=diff, status=FOUND)
    else:
        result = parley.json(*GATE, "a.png", "old.py", "new.py", status=FOUND)
        assert [file["failed"] for file in result["skipped"]] == [False, True]


@posix_only("symbolic links")
def test_awkward_links_do_not_sink_the_others(parley, repo, project, agents):
    agents.add("ann", error("new.py", "eval(text)"))
    repo.write({"new.py": "eval(text)\n", "../outside.py": "PRIVATE\n"})
    targets = {"loop": "loop", "out.py": "../outside.py", "up": "..", "same.py": "new.py"}
    for name, target in targets.items():
        (project / name).symlink_to(target)
    for _ in range(2):
        assert parley.json(*GATE, status=FOUND)["findings"][0]["path"] == "new.py"
    assert "PRIVATE" not in "".join(agents.prompts("ann"))
