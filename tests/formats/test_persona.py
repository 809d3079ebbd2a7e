import shutil
from pathlib import Path

from parley.crew import personas


def test_version_1_opens_whole_and_is_saved_as_it_was():
    stored = Path(__file__).with_name("persona") / "v1"
    shutil.copytree(stored, personas.user_folder())
    persona = personas.load("dba")
    assert persona.model_dump() == {
        "name": "dba",
        "description": "Tunes queries and reviews migrations.",
        "soul": "You are a patient database administrator.",
        "instructions": "- Read the query plan first.",
        "target": "codex:default@high",
        "access": "edit",
        "allow": ["sql-*", "wiki"],
        "deny": ["sql-drop"],
    }
    personas.save(persona)
    for file in stored.glob("dba/*"):
        assert (personas.user_folder() / "dba" / file.name).read_text() == file.read_text()
