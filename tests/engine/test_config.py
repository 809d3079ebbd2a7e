import pytest

from parley.core.errors import UsageError
from parley.engine.agents.targets import Target
from parley.engine.project import Project
from parley.engine.settings.config import Choices, load_settings
from parley.engine.storage.database import Database
from tests.support.command import configure


def test_each_source_overrides_the_one_before(project, monkeypatch):
    configure('judge = "user"\ntimeout = "2m"\npanels.a = ["x"]')
    assert load_settings(project).judge == "user"
    (project / ".parley.toml").write_text('judge = "project"\npanels.b = ["y"]')
    assert load_settings(project).judge == "project"
    monkeypatch.setenv("PARLEY_JUDGE", "variable")
    assert load_settings(project).judge == "variable"
    settings = load_settings(project, Choices(judge="editor"))
    assert (settings.judge, settings.timeout, list(settings.panels)) == ("editor", 120, ["a", "b"])


def test_a_file_saved_on_windows_reads_the_same(project):
    (project / ".parley.toml").write_bytes('\ufeff# é\r\npanel = ["a"]\r\n'.encode())
    assert load_settings(project).panel == ["a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[agents.evil]\ncommand = ["sh"]', "only your own config"),
        ('[analysers.evil]\ncommand = ["sh"]', "only your own config"),
        ('agent_path = ["bin"]', "only your own config"),
        ("max_panel = 20", "only your own config"),
        ("pannel = []", "pannel: unknown name"),
        ('timeout = "soon"', "timeout: write a duration"),
        ("panel = [", r"\.parley\.toml is not valid TOML"),
    ],
)
def test_a_bad_project_file_is_refused_by_name(project, text, message):
    (project / ".parley.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_settings(project)


@pytest.mark.parametrize(
    "text",
    [
        'panel = ["claude", "cursor"]',
        'judge = " CU:m"',
        'default_agent = "cu"',
        'panels.a = ["cu"]',
    ],
)
def test_a_project_chooses_an_agent_that_may_run_its_hooks_only_if_the_user_allows(project, text):
    (project / ".parley.toml").write_text(text)
    with pytest.raises(UsageError, match=r"would start cursor(.|\n)*\[agents.cursor\]"):
        load_settings(project)
    configure("[agents.cursor]")
    assert Project(project, Database()).roster.panelist("cu").agent.name == "cursor"


def test_a_project_cannot_name_more_than_the_user_allows(project):
    configure("max_panel = 2")
    (project / ".parley.toml").write_text('panel = ["claude", "claude", "claude"]')
    with pytest.raises(UsageError, match="the limit is 2"):
        Project(project, Database()).roster.named(None)


def test_allowed_agents_can_only_be_narrowed_and_follows_the_file(project, tmp_path):
    (project / "inner").mkdir()
    (project / ".parley.toml").write_text('allowed_agents = ["a", "b"]')
    (project / "inner" / ".parley.toml").write_text('allowed_agents = ["b", "c"]')
    (elsewhere := tmp_path / "elsewhere").mkdir()
    seen = Project(elsewhere, Database(), about=project / "inner" / "x.py")
    assert seen.settings.allowed_agents == ["b"]


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("claude", ("claude",)),
        ("codex:default@high", ("codex", None, "high")),
        ("co@LOW", ("co", None, "low")),
        ("ollama:qwen3:8b", ("ollama", "qwen3:8b")),
        (
            "opencode:anthropic/claude-sonnet-4-6@max",
            ("opencode", "anthropic/claude-sonnet-4-6", "max"),
        ),
        ("claude:sonnet@20250101", ("claude", "sonnet@20250101")),
    ],
)
def test_targets(text, target):
    assert Target.parse(text) == Target(*target)


@pytest.mark.parametrize("text", ["", "claude:", "claude:--yolo", "claude@hard", "claude:a&b"])
def test_what_is_not_a_target(text):
    with pytest.raises(UsageError):
        Target.parse(text)
