"""The recipe that reviews files from `nvim --headless`."""

import subprocess

import pytest

from tests.support.neovim import PLUGIN, headless
from tests.support.samples import CLEAN, DIVISION, LEAK, LEDGER, findings

pytestmark = pytest.mark.sealed

LEAK_LINE = f"ledger.py:5:5: warning: {LEAK['message']} [ann]"


@pytest.fixture
def review(home, project):
    def run(*files, status):
        argv = [*headless(home), "--clean", "-l", PLUGIN / "scripts" / "review.lua", *files]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(argv, cwd=project, encoding="utf-8", **pipes) as nvim:
            output = nvim.stdout.read().splitlines()  # stdin stays open, so a prompt would hang
            messages = nvim.stderr.read()
        assert nvim.returncode == status, messages
        return output, messages

    return run


@pytest.mark.parametrize(
    ("scripts", "status", "printed", "said"),
    [
        ({"ann": {"reply": CLEAN}}, 0, [], "No findings in 1 file"),
        ({"ann": {"reply": findings(LEAK)}}, 3, [LEAK_LINE], "1 finding in 1 file"),
        ({"ann": {"fault": 401}}, 1, [], "Review failed."),
        (
            {"ann": {"reply": findings(LEAK)}, "bob": {"fault": "crash"}},
            1,
            [LEAK_LINE],
            "bob failed",
        ),
        (
            {"ann": {"reply": findings({"quote": "absent()", "message": "A\x1b[2J\n\x9bB"})}},
            3,
            ["ledger.py: warning: A^[[2J <9b>B [ann]"],
            "1 unplaced",
        ),
    ],
)
def test_the_exit_status_tells_the_outcome(review, agents, scripts, status, printed, said):
    for name, script in scripts.items():
        agents.add(name, **script)
    output, messages = review("ledger.py", status=status)
    assert output == printed
    assert said in messages


def test_several_files(review, agents, project):
    agents.add("ann", findings(DIVISION))
    (project / "sub").mkdir()
    (project / "sub" / "né %.py").write_bytes(LEDGER.replace("\n", "\r\n").encode("utf-8-sig"))
    output, _ = review("ledger.py", "sub/né %.py", status=3)
    assert [line.partition(": ")[0] for line in output] == ["ledger.py:10:12", "sub/né %.py:10:12"]


def test_bad_usage_spends_nothing(review, agents):
    agents.add("ann")
    assert "usage" in review(status=2)[1]
    assert "absent.py is not a file" in review("ledger.py", "absent.py", status=2)[1]
    assert agents.started("ann") == 0


def test_a_mistake_in_the_config_is_no_clean_review(review, project):
    (project / ".parley.toml").write_text("panel = ")
    assert "not valid TOML" in review("ledger.py", status=1)[1]
