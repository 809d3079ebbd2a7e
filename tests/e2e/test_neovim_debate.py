"""A debate that starts from the user's own plan, in real Neovim."""

import pytest

from tests.support.command import wait_until
from tests.support.neovim import WITH_PLUGIN, neovim
from tests.support.samples import AGREE

pytestmark = pytest.mark.sealed


def test_a_debate_starts_from_the_selected_plan(home, project, agents):
    (project / ".parley.toml").touch()
    (project / "plan.md").write_text("My shopping list.\nClose the file.\nName the encoding.\n")
    agents.add("ann", turns=[AGREE])
    agents.add("bob", turns=[AGREE])
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.command("Parley debate fromPlan=true")
        editor.told("This buffer is not a file")
        editor.edit("plan.md")
        editor.command("2,3Parley debate fromPlan=true")
        editor.window_with("# Debate")
        first_turn = wait_until(lambda: agents.prompts("bob"))[0]
    assert "Close the file.\nName the encoding." in first_turn
    assert "shopping" not in first_turn
