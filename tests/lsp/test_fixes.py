"""Fixing until clean, for a bare LSP client."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.support.editor import editor_on
from tests.support.fixes import FIXED, add_fixer, add_reviewer, prompts, put
from tests.support.proofs import BAD, SKIPS

TYPED = f"# Not saved yet.\n{BAD}"


@pytest.fixture(autouse=True)
def agents_that_fix(project):
    (project / "shop.py").write_text(BAD)
    add_reviewer("ann", SKIPS)
    add_fixer("fay", put("shop.py", FIXED))


async def test_a_patch_of_an_unsaved_file_waits_for_a_save(project):
    async with editor_on(project) as editor:
        uri = editor.open(project / "shop.py", TYPED)
        result = await editor.command("fix", uri=uri, panel=["ann"], agent="fay")
        assert result["ending"] == "clean"
        with pytest.raises(JsonRpcException, match="unsaved changes"):
            await editor.command("apply", run=result["run"])
        (project / "shop.py").write_text(TYPED)
        await editor.command("apply", run=result["run"])
    assert (project / "shop.py").read_text() == FIXED


async def test_an_untrusted_workspace_fixes_nothing(project):
    async with editor_on(project, trusted=False) as editor:
        uri = editor.open(project / "shop.py", BAD)
        with pytest.raises(JsonRpcException, match=r"(?i)trust"):
            await editor.command("fix", uri=uri, panel=["ann"], agent="fay", check="true")
    assert prompts("ann") == []
