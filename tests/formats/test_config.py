"""The user's config.toml, and a project's .parley.toml."""

import codecs
from pathlib import Path

import pytest

from parley.engine.settings.config import load_settings
from parley.engine.settings.config_editing import editing_config
from tests.support.forked import ForkedCommand

V1 = Path(__file__).parent / "config/v1"


@pytest.fixture
def file(home):
    (file := home / "parley/config.toml").parent.mkdir()
    file.write_bytes((V1 / "config.toml").read_bytes())
    return file


def test_version_1_opens_whole(file, project):
    (project / ".parley.toml").write_bytes((V1 / "project.toml").read_bytes())
    settings = load_settings(project)
    assert (settings.timeout, settings.grace, settings.pool.idle) == (300, 30, 120)
    assert (settings.panels[settings.panel], settings.review.focus) == (
        ["work", "local"],
        "Déjà vu",
    )
    assert [*settings.agents, *settings.analysers] == ["mine", "work", "local", "lint"]


def test_an_edit_keeps_the_mark_and_the_line_ends(file):
    saved = codecs.BOM_UTF8 + file.read_text().replace("\n", "\r\n").encode()
    file.write_bytes(saved)
    with editing_config() as config:
        config["judge"] = "work"
    assert file.read_bytes() == saved.replace(b'judge = "mine"', b'judge = "work"')


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (b"version = 2\nfuture = true", 2, "newer Parley"),
        (b"judge = ", 2, "not valid TOML"),
        (b"judge = " + b"[" * 2000, 2, "not valid TOML"),
        (b"timeout = inf", 2, "finite"),
        ("judge = 'a'".encode("utf-16"), 2, "Save it as UTF-8"),
        (b"# The disk is full.", 1, "Cannot write"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_changed_is_left_alone(file, project, content, status, message):
    file.write_bytes(content)
    parley = ForkedCommand(project, disk_is_full=b"full" in content)
    assert message in parley("default", "claude", status=status).stderr
    assert file.read_bytes() == content
