from pathlib import Path

import pytest

from tests.support.forked import ForkedCommand
from tests.support.packs import LOCK, lay, run, snapshot
from tests.support.platforms import posix_only

STORED = Path(__file__).with_name("convert-lock") / "v1"
PLACES = {
    LOCK: "lock.jsonl",
    "GEMINI.md": "block.txt",
    ".gemini/commands/tidy.toml": "tidy.toml",
    ".gemini/settings.json": "settings.json",
}


@pytest.fixture
def converted(project):
    """What version 1 wrote, from a pack that has since been emptied."""
    (project / ".claude").mkdir()
    return lay(project, {path: (STORED / name).read_bytes() for path, name in PLACES.items()})


def test_version_1_knows_every_kind_of_part_for_its_own(converted):
    assert run(converted, "gemini", permissions=True).conflicts == []
    assert snapshot(converted).keys() == {LOCK, "ledger.py"}


def test_version_1_keeps_its_targets(converted):
    assert run(converted, dry_run=True).targets == ["gemini"]


def test_version_1_for_every_agent_keeps_those_that_needed_no_file(project):
    run(lay(project, {"CLAUDE.md": "Hi."}))
    rows = (project / LOCK).read_text().partition("\n")[2]
    lay(project, {LOCK: '{"version": 1}\n' + rows.replace('"copilot", ', "")})
    result = run(project)
    assert (len(result.targets), result.changes) == (8, [])


def test_version_2_lists_the_targets_that_were_chosen(converted):
    lay(converted, {LOCK: (STORED.with_name("v2") / "lock.jsonl").read_bytes()})
    result = run(converted, permissions=True)
    assert (result.targets, result.conflicts) == (["gemini", "copilot"], [])
    assert snapshot(converted).keys() == {LOCK, "ledger.py"}


@pytest.mark.parametrize(
    ("mishap", "status", "message"),
    [
        ("newer", 2, "was written by a newer Parley. Upgrade"),
        ("cut", 2, "is damaged. Restore it"),
        ("full disk", 1, f"{LOCK}: File too large. Check free space"),
        pytest.param(
            *("unwritable home", 1, f"{LOCK}: Not a directory. Check free space and permissions"),
            marks=posix_only("such error"),
        ),
    ],
)
def test_a_record_that_cannot_be_kept_changes_nothing(mishap, status, message, converted, home):
    text = (converted / LOCK).read_text()
    damaged = {"newer": text.replace('"version": 1', '"version": 3'), "cut": text[:-9]}
    lay(converted, {"CLAUDE.md": "New.", LOCK: damaged.get(mishap, text)})
    if mishap == "unwritable home":
        lay(home, {"parley/convert": "in the way"})
    before = snapshot(converted)
    parley = ForkedCommand(converted, disk_is_full=mishap == "full disk")
    assert message in parley("convert", status=status).stderr
    assert snapshot(converted) == before
