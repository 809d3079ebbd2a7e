import json

import pytest

from parley.core.editing import SettingsFile


@pytest.mark.parametrize("name", ["#", "@scope/server", 'a"]', "https://example.com"])
def test_a_table_with_a_quoted_name_is_replaced_and_removed(name):
    other = "# Mine.\n[servers.other]\na = 1\n"
    file = SettingsFile("a.toml", f"[servers.{json.dumps(name)}]\na = 1\n{other}".encode())
    file.assign(["servers", name], {"a": 2})
    assert file.content().decode() == f"[servers.{json.dumps(name)}]\na = 2\n{other}"
    file.delete(["servers"], name)
    assert file.content().decode() == other
