import pytest

from parley.crew.channels import supervisor
from tests.support.channels import Slate
from tests.support.crew import set_config


@pytest.fixture
def configure(cast, project, monkeypatch):
    """`configure(chat={...})` sets the channels."""
    monkeypatch.setattr(supervisor, "FIRST_RETRY_SECONDS", 0.01)

    def configure(**channels):
        folder = {"folder": str(project)}
        set_config(crew={"channels": {name: folder | keys for name, keys in channels.items()}})

    return configure


@pytest.fixture
def slate(tmp_path, monkeypatch, configure):
    """An installed plugin, as the channel `chat`, which hears ann and bob."""
    record = tmp_path / "site" / "slate-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: slate\nVersion: 1\n")
    points = "[parley.channels]\nslate = tests.support.channels:connect\nbroken = absent:connect\n"
    (record / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.setattr(Slate, "current", Slate())
    configure(chat={"kind": "slate", "allow": ["ann", "bob"], "groups": ["team"]})
    return Slate.current
