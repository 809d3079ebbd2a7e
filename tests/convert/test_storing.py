"""Nothing of the user's is destroyed."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parley.core import jsonc
from parley.core.errors import UsageError
from tests.support.packs import LOCK, PACK, TARGETS, lay, outcome, run, servers, snapshot, strictly

TIDY, COPY = ".claude/commands/tidy.md", ".gemini/commands/tidy.toml"


def changed(result):
    return {change.path: change.action for change in result.changes}


def conflicts(result):
    return [conflict.path for conflict in result.conflicts]


def test_a_second_run_touches_nothing(project):
    run(lay(project, PACK))
    stamps = {file: file.stat().st_mtime_ns for file in project.rglob("*")}
    for targets in ([], ["codex"], ["copilot"], ["gemini"]):
        assert run(project, *targets).changes == []
    assert {file: file.stat().st_mtime_ns for file in project.rglob("*")} == stamps


def test_only_its_own_unedited_files_are_replaced_or_removed(project):
    theirs = {".qwen/commands/tidy.md": "Mine.", ".agents/skills/invoices/SKILL.md": "Mine too."}
    result = run(lay(project, PACK | theirs))
    assert conflicts(result) == [".agents/skills/invoices/SKILL.md", ".qwen/commands/tidy.md"]
    assert outcome(result, "qwen", "tidy").status == "conflict"
    assert not (project / ".agents/skills/invoices/logo.png").exists()

    result = run(lay(project, {COPY: "edited = true", TIDY: "New."}))
    assert COPY in conflicts(result)
    assert changed(result)[".opencode/commands/tidy.md"] == "update"

    result = run(lay(project, {TIDY: None}), "gemini", "codex")
    assert changed(result) == {".codex/skills/tidy/SKILL.md": "remove"}
    assert not (project / ".codex/skills/tidy").exists()
    assert [(project / name).read_text() for name in (COPY, *theirs)] == [
        "edited = true",
        *theirs.values(),
    ]


HOOK = {"hooks": [{"type": "command", "command": "true"}]}
GUARDED = PACK | {
    ".claude/settings.json": json.dumps(
        {"permissions": {"deny": ["Write", "Bash(rm *)"]}, "hooks": {"Stop": [HOOK]}}
    )
}


@pytest.mark.parametrize("target", TARGETS)
def test_removing_a_target_is_as_if_it_had_never_been_one(project, tmp_path, target):
    never = shutil.copytree(lay(project, GUARDED), tmp_path / "never")
    others = [name for name in TARGETS if name != target]
    run(never, *others, hooks=True, permissions=True)
    run(project, "all", hooks=True, permissions=True)
    assert run(project, remove=[target]).conflicts == []
    left = snapshot(project)
    if target == "copilot":  # an emptied list stays in a file that has more
        left["opencode.json"] = left["opencode.json"].replace(b'  "instructions": [],\n', b"")
    assert left == snapshot(never)
    assert (run(project).targets, run(project).changes) == (others, [])


def test_removing_every_target_leaves_what_is_the_users(project):
    mine = {"AGENTS.md": "Mine.\n\n", ".cursor/mcp.json": servers(mine={"command": "x"})}
    before = snapshot(lay(project, GUARDED | mine))
    run(project, hooks=True, permissions=True)
    result = run(lay(project, {COPY: "edited = true"}), remove=["all"])
    assert conflicts(result) == [COPY]
    assert snapshot(lay(project, {LOCK: None})) == before | {COPY: b"edited = true"}


def test_a_target_that_a_teammate_removed_does_not_come_back(project, tmp_path):
    run(lay(project, PACK), "gemini", "codex")
    theirs = shutil.copytree(project, tmp_path / "teammate")
    run(theirs, remove=["gemini"])
    run(lay(project, {LOCK: (theirs / LOCK).read_bytes()}))
    assert snapshot(project) == snapshot(theirs)


def test_a_source_that_cannot_be_read_removes_nothing(project):
    run(lay(project, PACK))
    result = run(lay(project, {".mcp.json": '{"mcpServers": {'}))
    assert (result.failed, result.changes) == (True, [])


@pytest.mark.parametrize(
    ("links", "refused"),
    [
        ({"AGENTS.md": "-> CLAUDE.md"}, False),
        ({"GEMINI.md": "-> AGENTS.md"}, False),
        ({".agents/skills": "-> ../.claude/skills"}, False),
        ({".opencode/commands": "-> ../.claude/commands"}, True),
        ({".cursor/mcp.json": "-> ../.mcp.json"}, True),
        ({".gemini": "-> ../outside"}, True),
        ({"AGENTS.md": "-> ../outside/new.md"}, True),
        ({"AGENTS.md": "-> .git/config"}, True),
        ({".codex": "a file in the way"}, True),
    ],
)
def test_nothing_is_written_through_a_link_to_the_source_or_outside(project, links, refused):
    (project.parent / "outside").mkdir()
    before = snapshot(lay(project, PACK | {".git/HEAD": ""}))
    result = run(lay(project, links))
    assert bool(result.conflicts) == refused
    assert before.items() <= snapshot(project).items()
    assert [name for name in snapshot(project) if name.startswith(".claude/")] == [
        name for name in before if name.startswith(".claude/")
    ]
    assert [*(project.parent / "outside").iterdir(), *(project / ".git").glob("c*")] == []
    assert all((project / name).is_symlink() for name, to in links.items() if to[0] == "-")
    assert run(project).changes == []


def test_pars_files_are_adopted_and_a_copy_is_kept(project, home):
    files = {
        "AGENTS.md": "<!-- AUTO-GENERATED by par convert -->\nOld bundle.\n",
        ".codex/config.toml": '# AUTO-GENERATED by par convert\nmodel = "m"\n'
        '[mcp_servers.shop]\ncommand = "old"\n',
        ".agents/skills/invoices/SKILL.md": "# Invoices\n<!-- par-convert:generated -->\n",
    }
    result = run(lay(project, PACK | files), "codex")
    assert [changed(result)[name] for name in files] == ["adopt"] * 3
    assert "Old bundle." not in (project / "AGENTS.md").read_text()
    config = strictly(project / ".codex/config.toml")
    assert (config["model"], config["mcp_servers"]["shop"]["command"]) == ("m", "sh")
    assert sorted(file.read_text() for file in home.rglob("adopted/*")) == sorted(files.values())


@pytest.mark.parametrize("crlf", ["false", "true"])
def test_a_fresh_clone_behaves_the_same(project, tmp_path, monkeypatch, crlf):
    def git(*args):
        options = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *options, *args], cwd=project, check=True, capture_output=True)

    run(lay(project, PACK | {"AGENTS.md": "Mine.\n", "opencode.json": "{\n  // mine\n}\n"}))
    git("init")
    git("add", "-A")
    git("commit", "-m", "Convert")
    git("clone", "-c", f"core.autocrlf={crlf}", ".", clone := tmp_path / "clone")
    monkeypatch.setenv("PARLEY_HOME", str(tmp_path / "teammate"))
    before = snapshot(clone)
    assert (b"\r\n" in before[LOCK]) == (crlf == "true")
    assert (run(clone).conflicts, snapshot(clone)) == ([], before)
    edits = {TIDY: None, "docs/style.md": "Tabs.", ".mcp.json": servers(other={"command": "x"})}
    here, there = run(lay(project, edits)), run(lay(clone, edits))
    assert (changed(there), there.conflicts) == (changed(here), [])


def test_ignored_outputs_are_still_known_after_a_pull_brings_a_newer_record(project, tmp_path):
    run(lay(project, PACK))
    theirs = shutil.copytree(project, tmp_path / "teammate")
    run(lay(theirs, {TIDY: "New."}))
    result = run(lay(project, {TIDY: "New.", LOCK: (theirs / LOCK).read_bytes()}))
    assert (changed(result)[COPY], result.conflicts) == ("update", [])


def test_a_killed_run_is_finished_by_the_next_even_if_the_source_has_moved_on(
    project, parley, tmp_path
):
    many = {f".claude/commands/c{number}.md": "Old." for number in range(150)}
    lay(project, many)
    with parley.start("convert") as process:
        while not (project / ".gemini/commands/c1.toml").exists():
            assert process.poll() is None
        process.kill()
    newer = dict.fromkeys(many, "New.")
    assert run(lay(project, newer)).conflicts == []
    run(lay(tmp_path / "calm", newer | {"ledger.py": (project / "ledger.py").read_bytes()}))
    assert snapshot(project) == snapshot(tmp_path / "calm")


def test_a_commands_name_cannot_lead_out_of_its_folder(project):
    result = run(lay(project, {".claude/commands/..:..:up.md": "Hi."}), "gemini")
    assert list(changed(result)) == [".gemini/commands/up.toml"]


def test_a_record_cannot_have_just_any_file_removed(project):
    run(lay(project, PACK), "gemini")
    shutil.copy(project / COPY, project / "victim.toml")
    lock = (project / LOCK).read_text()
    run(lay(project, {LOCK: lock.replace(COPY, "victim.toml")}), "gemini")
    assert (project / "victim.toml").exists()


@pytest.mark.parametrize(
    ("record", "words"), [('{"version": 3}', "newer Parley"), ("[1]", "damaged")]
)
def test_a_record_that_cannot_be_used_stops_the_run(project, record, words):
    with pytest.raises(UsageError, match=words):
        run(lay(project, PACK | {LOCK: record}))


def is_within(old, new):
    """Whether `new` is `old` with only insertions."""
    rest = iter(new)
    return all(byte in rest for byte in old)


WORDS = st.text("ab é#/*\"'\\{}[],=@$-", max_size=8)
NAMES = st.lists(st.sampled_from(["shop", "mine", "a.b", "é"]), unique=True, max_size=3)


@st.composite
def users_json(draw, key):
    def gap():
        words = draw(WORDS).replace("*/", "")
        return draw(st.sampled_from(["", " ", "\n\t", f" // {words}\n", f"/* {words} */"]))

    def members(pairs):
        inner = ",".join(
            f"{gap()}{json.dumps(name)}:{gap()}{value}{gap()}" for name, value in pairs
        )
        return f"{{{inner}{draw(st.sampled_from(['', ','])) if inner else ''}{gap()}}}"

    own = members((name, json.dumps({"command": draw(WORDS)})) for name in draw(NAMES))
    pairs = [("theme", json.dumps(draw(WORDS))), (key, own)]
    return gap() + members(draw(st.lists(st.sampled_from(pairs), unique=True))) + gap()


@st.composite
def users_toml(draw):
    shape = draw(st.sampled_from(["[mcp_servers.{}]\ncommand = {}", "mcp_servers.{}.command = {}"]))
    lines = [shape.format(json.dumps(name), json.dumps(draw(WORDS))) for name in draw(NAMES)]
    return "".join(f"# {draw(WORDS)}\n{line}\n" for line in ["model = 'm'", *lines, "[tui]"])


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    files=st.fixed_dictionaries(
        {},
        optional={
            ".gemini/settings.json": users_json("mcpServers"),
            "opencode.jsonc": users_json("mcp"),
            ".codex/config.toml": users_toml(),
            "AGENTS.md": st.lists(WORDS).map("\n".join),
            COPY: WORDS,
        },
    ),
    start=st.sampled_from(["", "\ufeff"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    steps=st.lists(st.tuples(NAMES, WORDS), min_size=1, max_size=3),
)
def test_no_byte_that_the_user_wrote_is_lost(files, start, newline, steps):
    written = {name: (start + text.replace("\n", newline)).encode() for name, text in files.items()}
    with tempfile.TemporaryDirectory() as folder:
        root = lay(Path(folder), written)
        for number, (names, words) in enumerate([*steps, ([], "")]):
            listed = servers(**{name: {"command": f"x{words}"} for name in names})
            lay(root, {".mcp.json": listed, "CLAUDE.md": words, TIDY: words})
            result = run(root, "gemini", "codex", "opencode")
            now = snapshot(root)
            assert [name for name, old in written.items() if not is_within(old, now[name])] == []
            assert all(
                "did not write" in conflict.reason or conflict.path == COPY
                for conflict in result.conflicts
            )
            assert run(root, "gemini", "codex", "opencode").changes == []
            for name, mark in (
                (".codex/config.toml", "#"),
                ("opencode.jsonc", "//"),
                ("AGENTS.md", ""),
            ):
                if name in files:  # the user goes on writing between runs
                    later = f"{newline}{mark} note {number}{newline}".encode()
                    lay(root, {name: now[name] + later})
                    written[name] += later.strip()
        for name in files.keys() & {".gemini/settings.json", "opencode.jsonc"}:
            before, after = jsonc.loads(files[name]), jsonc.loads(now[name].decode("utf-8-sig"))
            assert {key: value for key, value in after.items() if key in before or value} == before


@pytest.mark.parametrize(
    "mine", ['{"mcpServers": {"shop": null}}', '{"permissions": {"deny": null}}']
)
def test_a_null_is_the_users_too(project, mine):
    denied = {".claude/settings.json": '{"permissions": {"deny": ["Bash"]}}'}
    lay(project, PACK | denied | {".qwen/settings.json": mine})
    assert conflicts(run(project, "qwen", permissions=True)) == [".qwen/settings.json"]
    assert "null" in (project / ".qwen/settings.json").read_text()


def test_a_block_in_a_linked_dotfiles_folder_stays_generated(home, project):
    own = {"dot/codex/AGENTS.md": "Mine.\n", ".codex": "-> dot/codex"}
    lay(home, own | {".claude/CLAUDE.md": "Be brief.", ".claude/commands/a.md": "A."})
    run(project, "codex", user=True)
    run(project, "qwen", source="codex", user=True)
    assert "Be brief." not in (home / ".qwen/QWEN.md").read_text()
    lay(home, {".claude/CLAUDE.md": None})
    run(project, "codex", user=True)
    assert (home / ".codex/AGENTS.md").read_text().strip() == "Mine."


def test_servers_in_an_inline_table_are_merged(project):
    mine = 'mcp_servers = { mine = { command = "x" } }  # all of them\n'
    run(lay(project, PACK | {".codex/config.toml": mine}), "codex")
    assert list(strictly(project / ".codex/config.toml")["mcp_servers"]) == ["mine", "shop"]


def test_a_comment_next_to_a_generated_entry_outlives_it(project):
    run(lay(project, PACK), "codex")
    config = project / ".codex/config.toml"
    config.write_text(config.read_text() + "\n# About the screen\n[tui]\ntheme = 'dark'\n")
    for listed in (servers(shop={"command": "new"}), servers()):
        assert run(lay(project, {".mcp.json": listed}), "codex").conflicts == []
        assert "# About the screen" in config.read_text()
    assert strictly(config) == {"tui": {"theme": "dark"}}
