import subprocess

from parley.engine.requests import AskRequest, Selection
from tests.support.engine import carry_out


async def prompt_about(path, project, agents, files):
    agents.add("ann")
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    await carry_out(AskRequest(prompt="Why?", selection=Selection(path=path)), project)
    return agents.prompts("ann")[-1]


async def test_instructions_come_first_once_and_with_their_imports(project, agents):
    files = {
        "CLAUDE.md": "ROOT, see @docs/style.md",
        "AGENTS.md": "ROOT, see @docs/style.md",
        "docs/style.md": "STYLE, see @../CLAUDE.md",
        "api/AGENTS.md": "NESTED",
        "api/x.py": "pass\n",
        "web/AGENTS.md": "UNRELATED",
    }
    prompt = await prompt_about("api/x.py", project, agents, files)
    assert prompt.startswith("# Project instructions")
    assert [prompt.count(word) for word in ("ROOT", "STYLE", "NESTED", "UNRELATED")] == [1, 1, 1, 0]


async def test_nothing_private_is_attached_as_instructions(project, agents, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (tmp_path / "outside.md").write_text("PRIVATE")
    (project / "AGENTS.md").symlink_to(tmp_path / "outside.md")
    (project / "GEMINI.md").symlink_to(project / ".env")
    files = {
        ".env": "PRIVATE",
        ".gitignore": "notes.md",
        "notes.md": "PRIVATE",
        "CLAUDE.md": "PUBLIC @notes.md @../outside.md",
    }
    prompt = await prompt_about("ledger.py", project, agents, files)
    assert "PUBLIC" in prompt
    assert "PRIVATE" not in prompt
