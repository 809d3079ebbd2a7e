import pytest

from parley.core.errors import UsageError
from parley.crew import personas
from parley.crew.errors import ConflictError
from parley.crew.personas import Persona, skills


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def as_on_windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def test_the_built_in_ones_need_no_set_up_and_only_one_edits():
    found, problems = personas.load_all()
    assert {p.name: p.access for p in found} == dict.fromkeys(
        ("assistant", "lead", "perf", "security"), "read"
    ) | {"builder": "edit"}
    assert all(p.description and p.soul and p.instructions for p in found)
    assert problems == []


def test_every_file_is_optional_and_may_come_from_any_editor():
    write(
        personas.user_folder(),
        {"zoe/soul.md": as_on_windows("Née ici.\nCalm.\n"), "bare/notes": ""},
    )
    assert personas.load("zoe") == Persona(name="zoe", soul="Née ici.\nCalm.")
    assert personas.load("bare") == Persona(name="bare")


def test_a_folder_overrides_a_built_in_until_it_is_removed_with_nothing_lost():
    built_in = personas.load("builder")
    mine = {"persona.toml": 'access = "read"\nskills.deny = ["wiki"]', "SOUL.md": "Me", "a/b": "c"}
    write(personas.user_folder() / "builder", mine)
    changes = {"access": "read", "deny": ["wiki"], "soul": "Me"}
    assert personas.load("builder") == built_in.model_copy(update=changes)

    assert personas.origin("builder") == "built in, changed"
    kept = personas.remove("builder")
    assert personas.origin("builder") == "built in"
    assert {name: (kept / name).read_text() for name in mine} == mine
    assert personas.load("builder") == built_in
    assert personas.load_all()[1] == []
    for name, cause in (("builder", "built in"), ("..", "Choose from assistant, builder")):
        with pytest.raises(UsageError, match=cause):
            personas.remove(name)


@pytest.mark.parametrize("table", ["[skills]\ndeny = ['a']", "skills = { deny = ['a'] }", ""])
def test_saving_keeps_comments_and_line_ends(table):
    typed = f"# Mine\naccess = 'edit'  # on trial\ntarget = 'ann'\n{table}\n"
    write(personas.user_folder(), {"zoe/persona.toml": as_on_windows(typed)})
    changed = Persona(name="zoe", description='A "b"', instructions="Go.", allow=[], deny=["b"])
    personas.save(changed)
    assert personas.load("zoe") == changed
    saved = (personas.user_folder() / "zoe" / "persona.toml").read_bytes()
    assert saved.startswith(as_on_windows("# Mine\naccess = 'read'  # on trial\n"))


def test_a_text_that_has_not_changed_is_left_as_it_was_typed():
    write(personas.user_folder(), {"zoe/SOUL.md": (typed := as_on_windows("Calm.\n\n"))})
    personas.save(Persona(name="zoe", soul="Calm.", access="edit"))
    assert (personas.user_folder() / "zoe" / "SOUL.md").read_bytes() == typed


def test_a_change_undoes_none_that_was_made_meanwhile():
    base = Persona(name="zoe", soul="Old", access="full")
    personas.save(stored := Persona(name="zoe", soul="Theirs", access="read"))
    mine = base.model_copy(update={"instructions": "Mine"})
    assert personas.merge_changes(mine, base) == stored.model_copy(update={"instructions": "Mine"})
    assert personas.merge_changes(stored, base) == stored

    write(personas.user_folder(), {"broken/persona.toml": "="})
    for persona, read, cause in [
        (base.model_copy(update={"soul": "Mine"}), base, "The soul of zoe changed"),
        *((Persona(name=name), None, "already a persona") for name in ("zoe", "lead", "broken")),
        (Persona(name="gone"), Persona(name="gone"), "has been removed"),
    ]:
        with pytest.raises(ConflictError, match=cause):
            personas.merge_changes(persona, read)


def test_half_a_character_from_a_browser_is_saved_as_a_mark():
    texts = ("description", "soul", "instructions")
    personas.save(Persona(name="zoe", **dict.fromkeys(texts, "\ud800")))
    assert personas.load("zoe") == Persona(name="zoe", **dict.fromkeys(texts, "\ufffd"))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("bad/persona.toml", "access = ", "not valid TOML"),
        ("bad/persona.toml", 'acess = "edit"', "acess: unknown name"),
        ("bad/persona.toml", 'access = "root"', "access: Input should be 'read'"),
        ("bad/persona.toml", 'skills.deny = "wiki"', "skills.deny"),
        ("bad/persona.toml", "version = 2\nmood = 1", "newer Parley"),
        ("bad/persona.toml", 'target = "Crew:lead"', "another persona"),
        ("bad/persona.toml", 'target = "--yolo"', "not a target"),
        ("bad/SOUL.md", "é".encode("utf-16"), "not UTF-8"),
        pytest.param("bad/SOUL.md", "x" * 100_001, "100 kB", id="large"),
        ("My Expert/SOUL.md", "", "cannot be the name"),
    ],
)
def test_a_broken_one_is_explained_and_hides_no_other(file, content, cause):
    write(personas.user_folder(), {file: content})
    found, [problem] = personas.load_all()
    assert len(found) == 5
    assert cause in problem
    assert file.partition("/")[0] in problem


@pytest.mark.parametrize(
    "fields",
    [
        *({"name": name} for name in ("../up", "", "nul", "a\n", "a" * 41, "newer")),
        {"name": "zoe", "target": "crew:lead"},
        {"name": "zoe", "instructions": "x" * 100_001},
    ],
)
def test_what_could_not_be_loaded_again_is_not_saved(home, fields):
    write(personas.user_folder(), {"newer/persona.toml": "version = 2"})
    with pytest.raises(UsageError):
        personas.save(Persona(**fields))
    assert [file.read_text() for file in home.rglob("*.*")] == ["version = 2"]


def test_skills_are_chosen_by_globs_and_deny_wins(home, caplog):
    page = "---\nname: x\ndescription: Use when: tuning\n---\n\nExplain first.\n"
    files = {f"{name}/SKILL.md": as_on_windows(page) for name in ("sql-tune", "SQL-drop", "css")}
    write(home / "parley" / "skills", files | {"sql-bad/SKILL.md": b"\xff"})
    persona = Persona(name="zoe", allow=["sql-*", "wiki"], deny=["sql-drop"])
    assert skills.available(persona) == [("sql-tune", "Use when: tuning", "Explain first.")]
    assert "sql-bad" in caplog.text
    assert list(filter(persona.may, skills.BUILT_IN)) == ["wiki"]
