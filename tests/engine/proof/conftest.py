import os
from pathlib import Path

import pytest

from tests.support.sandboxes import TOOLS


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    """A recent Node, and the system's Python, which starts faster than one behind a shim."""
    folders = [TOOLS / "conda/bin", *[Path("/usr/bin")] * (os.name == "posix"), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
