import pytest

from tests.support.editor import editor_on


@pytest.fixture
async def editor(project):
    async with editor_on(project) as editor:
        yield editor


@pytest.fixture
def uri(editor, project):
    """ledger.py, open in the editor."""
    return editor.open(project / "ledger.py")
