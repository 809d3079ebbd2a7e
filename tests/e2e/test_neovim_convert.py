"""Converting, and a pack's references, in real Neovim."""

import pytest

from tests.support.command import wait_until
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.packs import PACK, lay

pytestmark = pytest.mark.sealed


@pytest.fixture
def editor(home, project):
    with neovim(home, lay(project, PACK | {".parley.toml": ""}), WITH_PLUGIN) as editor:
        editor.edit("CLAUDE.md")
        yield editor


def test_the_plan_is_shown_and_nothing_is_written_before_a_yes(editor, project):
    editor.command("Parley convert to=codex,gemini")
    editor.window_with("- create GEMINI.md")
    assert editor.menu() == ["Write", "Cancel"]
    assert not (project / "GEMINI.md").exists()
    editor.choose("Write")
    editor.told("files created")
    assert "seven spaces" in (project / "GEMINI.md").read_text("utf-8")
    assert not (project / ".qwen").exists()

    editor.command("Parley convert to=qwen")  # from the plan's own buffer
    editor.window_with("- create .qwen")


def test_a_reference_is_checked_as_it_is_typed_and_can_be_followed(editor):
    editor.press("GoThen /db:migrat<Esc>")
    (problem,) = wait_until(lambda: editor.value("vim.diagnostic.get(0)"))
    assert "Did you mean /db:migrate?" in problem["message"]
    editor.press("ae<Esc>")
    wait_until(lambda: not editor.value("vim.diagnostic.get(0)"))
    editor.command("lua vim.lsp.buf.definition()")
    wait_until(lambda: editor.nvim.current.buffer.name.endswith("db/migrate.md"))
