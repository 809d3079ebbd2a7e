import shutil

import pytest

from parley.api import Parley
from tests.support.forges import GitHub, GitLab
from tests.support.pull_samples import BASE


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    for module in ("adapters.forges.http", "adapters.forges.gitlab", "engine.pulls.posting"):
        monkeypatch.setattr(f"parley.{module}.PAUSE_SECONDS", 0)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, tmp_path, monkeypatch):
    forge = request.param(tmp_path / "host", BASE)
    for name, value in forge.env.items():
        monkeypatch.setenv(name, value)
    yield forge
    forge.close()
    assert not forge.violations


@pytest.fixture
def other(tmp_path):
    other = GitHub(tmp_path / "other", BASE)
    yield other
    other.close()


@pytest.fixture
def clone(forge, project):
    """`project`, as a clone of the base."""
    shutil.rmtree(project)
    return forge.clone(project)


@pytest.fixture
def client(clone):
    with Parley(clone.folder) as client:
        yield client
