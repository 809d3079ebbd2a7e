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


JSON = '{\n\t// Mine.\n\t"list": ["a", "b"], /* , */\n\t"servers": {\n\t\t"old": {"a": 1}\n\t}\n}\n'
TOML = "list = [{a = 1}, {a = 2}]\n\n[servers.old]\na = 1\n\n# Mine.\n[other]\n"


@pytest.mark.parametrize(("path", "text"), [("a.json", JSON), ("a.toml", TOML)])
def test_edits_give_the_same_text_together_as_one_at_a_time(path, text):
    edits = [
        (SettingsFile.assign, ["servers", "new"], {"a": 1}),
        (SettingsFile.append, ["list"], {"a": 3}),
        (SettingsFile.delete, ["servers"], "old"),
        (SettingsFile.assign, ["servers", "brief"], {"a": 2}),
        (SettingsFile.assign, ["servers", "new"], {"a": 3}),
        (SettingsFile.delete, ["servers"], "brief"),
        (SettingsFile.delete, ["list"], 0),
        (SettingsFile.append, ["hooks"], {"a": 4}),
        (SettingsFile.append, ["hooks"], {"a": 5}),
        (SettingsFile.delete, ["hooks"], 0),
    ]
    data = text.encode()
    together = SettingsFile(path, data)
    for edit, *arguments in edits:
        edit(together, *arguments)
        edit(alone := SettingsFile(path, data), *arguments)
        data = alone.content()
    assert together.content() == data
    values = SettingsFile(path, data).values
    assert (values["servers"], values["hooks"]) == ({"new": {"a": 3}}, [{"a": 5}])
    assert b"Mine." in data
