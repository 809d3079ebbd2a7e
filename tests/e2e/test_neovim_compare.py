"""Comparing patches in real Neovim."""

import pytest

from tests.support.editing import add_editor, writing
from tests.support.neovim import WITH_PLUGIN, neovim, text

pytestmark = pytest.mark.sealed


def test_compare_edits_retry_the_one_that_failed_and_apply_it(home, repo, project, agents):
    agents.add("cy")
    add_editor("ann", writing("ledger.py", "one\n"))
    add_editor("bob", "sys.exit('Not now.')")
    with neovim(home, project, WITH_PLUGIN) as editor:
        editor.edit("ledger.py")
        editor.command("Parley compare panel=cy Why?")
        editor.window_with("# Compare: Why?")

        editor.command("Parley edit panel=ann,bob Count.")
        editor.answer("grep two ledger.py")
        editor.window_with("the check passed for none")
        add_editor("bob", writing("ledger.py", "two\n"))
        editor.command("Parley retry")
        assert "+one" in text(editor.window_with("+two"))

        editor.command("Parley apply")
        editor.choose("bob, check passed: ledger.py")
        editor.told("The patch of bob is applied.")
        assert editor.nvim.current.buffer[:] == ["two"]
