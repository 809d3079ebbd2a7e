"""Proving a finding from the editor."""

from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.support.editor import editor_on, span, until
from tests.support.engine import review
from tests.support.proofs import BAD, GOOD, SKIPS, TEST, written
from tests.support.samples import CLEAN, findings
from tests.support.sandboxes import needs_sandbox

pytestmark = needs_sandbox

ON_IT = span(1, 14, 1, 14)


async def test_prove_an_unsaved_bug_read_the_proof_and_keep_the_test(editor, repo, project, agents):
    repo.commit({"shop.py": GOOD})
    uri = editor.open(project / "shop.py", BAD)
    agents.add("ann", findings(SKIPS))
    agents.add("bob", turns=[CLEAN, written()])
    (finding,) = (await editor.command("review", panel=["ann", "bob"]))["findings"]
    await until(lambda: editor.diagnostics(uri))
    assert editor.diagnostics(uri)[0].severity == types.DiagnosticSeverity.Warning

    await editor.choose(uri, ON_IT, "Prove this")
    await until(lambda: "proved by a test" in editor.diagnostics(uri)[0].message)
    assert editor.diagnostics(uri)[0].severity == types.DiagnosticSeverity.Error
    assert "passes on the code before the change" in await editor.hover(uri, 1)
    offered = list(await editor.actions(uri, ON_IT))
    assert offered[:2] == ["Show the proof", "Add its test to the project"]
    assert "Prove this" not in offered

    (shown,) = (await editor.command("showProof", finding=finding["id"]))["uris"]
    document = Path(to_fs_path(shown)).read_text()
    assert TEST in document
    assert "AssertionError: got 2" in document
    await editor.choose(uri, ON_IT, "Add its test to the project")
    assert (project / "check_total.py").read_text() == TEST
    assert (project / "shop.py").read_text() == GOOD

    editor.edit(uri, span(1, 22, 1, 23), "2")
    await until(lambda: "proved before its code changed" in editor.diagnostics(uri)[0].message)
    assert "proved before its code changed" in await editor.hover(uri, 1)


async def test_an_untrusted_workspace_proves_nothing(project, agents):
    (project / "shop.py").write_text(BAD)
    agents.add("ann", turns=[findings(SKIPS), written()])
    (finding,) = (await review(project, "shop.py")).findings
    async with editor_on(project, trusted=False) as editor:
        uri = editor.open(project / "shop.py")
        assert not {"Prove this", "Fix until clean"} & set(await editor.actions(uri, ON_IT))
        for name, arguments in (
            ("prove", {"finding": finding.id}),
            ("addTest", {"finding": finding.id}),
            ("review", {"uri": uri, "prove": True}),
        ):
            with pytest.raises(JsonRpcException, match=r"(?i)trust"):
                await editor.command(name, **arguments)
    assert len(agents.prompts("ann")) == 1
