import shutil
from pathlib import Path

from parley.core.paths import own_command
from tests.support.platforms import posix_only


@posix_only("sh")
def test_version_1_is_known_as_parleys_own_and_replaced(parley, home):
    folder = shutil.copytree(Path(__file__).with_name("shim") / "v1", home / "shims")
    parley("shims", "install", "--dir", folder)
    assert own_command()[0] in (folder / "claudey").read_text()
