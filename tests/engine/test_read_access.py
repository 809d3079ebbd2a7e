"""What the read policy allows, and how an agent is held to it."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest
import tomlkit

from parley.adapters.base import AgentError, Route, Spec
from parley.adapters.read_access.search_tool import search
from parley.core.errors import UsageError
from parley.engine.project import Project
from parley.engine.read_access.policy import project_view
from parley.engine.read_access.survey import survey
from parley.engine.requests import AskRequest, CompareRequest, ReviewRequest
from parley.engine.storage.database import Database
from tests.support.command import configure
from tests.support.engine import carry_out
from tests.support.platforms import posix_only
from tests.support.repository import Repository
from tests.support.supervisor import Supervisor
from tests.support.turns import load

BARRED = {"vault/.parley.toml": 'allowed_agents = ["codex"]', "vault/plan.txt": "Secret."}


def view(folder, agent="claude"):
    with closing(Database()) as database:
        project = Project(folder, database)
        return project_view(project, project.roster.find(agent), project.folder)


def readable(folder, names, agent="claude"):
    policy = view(folder, agent).policy
    return [name for name in names if policy.allows(folder / name)]


def lay(folder, files):
    Repository(folder, init=False).write(files)


@pytest.mark.parametrize("in_git", [True, False])
def test_own_files_and_dependencies_are_readable_and_nothing_else(project, in_git):
    site = "env/Lib/site-packages" if os.name == "nt" else "env/lib/python3.11/site-packages"
    open_ = ["ledger.py", ".env.example", "a/new.py", "node_modules/x/a.js", f"{site}/x.py"]
    open_ += ["composer.json", "vendor/x/a.php"]
    closed = [".env", "a/id_rsa", "a/b.log", "out/a.js", "env/pip.conf", "env/pyvenv.cfg"]
    closed += ["node_modules/x/.npmrc", "a/vendor/a.txt", "../beside.txt", ".ssh/config"]
    lay(project, dict.fromkeys(open_ + closed, "") | {".gitignore": "*.log\nout\nenv\nvendor\n"})
    if in_git:
        Repository(project)
    assert readable(project, [*open_, *closed, ".git/config"]) == open_


def test_a_repository_within_the_project_has_its_own_ignored_files(repo, project):
    Repository(project / "inner").commit({".gitignore": "local\n", "a.py": "", "local": ""})
    assert readable(project, ["inner/a.py", "inner/local", "inner/.git/config"]) == ["inner/a.py"]


def test_an_ignored_folder_that_the_user_works_in_is_the_project(repo, project):
    lay(project, {".gitignore": "scratch\n", "scratch/a.py": "", "scratch/.env": ""})
    assert readable(project / "scratch", ["a.py", ".env", "../ledger.py"]) == ["a.py"]


def test_dependencies_elsewhere_are_readable_but_not_their_tools_logins(project, home, monkeypatch):
    site = "Lib/site-packages" if os.name == "nt" else "lib/python3.12/site-packages"
    open_ = ["go/pkg/mod/x/a.go", ".m2/repository/x.pom", f"active/{site}/x.py"]
    open_ += [f".virtualenvs/project-a1B2c3D4/{site}/x.py"]
    closed = [".m2/settings.xml", ".cargo/credentials.toml", f".virtualenvs/other/{site}/x.py"]
    lay(home, dict.fromkeys(open_ + closed, ""))
    monkeypatch.setenv("VIRTUAL_ENV", str(home / "active"))
    assert readable(project, [home / n for n in open_ + closed]) == [home / n for n in open_]


def test_a_link_named_like_dependencies_opens_nothing(project, home):
    lay(home, {"private/diary.txt": ""})
    (project / "node_modules").symlink_to(home / "private")
    assert readable(project, ["node_modules/diary.txt"]) == []
    assert view(project).policy.links == (project / "node_modules",)


@pytest.mark.parametrize("text", ['allowed_agents = ["codex"]', "not toml ["])
def test_a_folder_is_hidden_from_those_that_it_bars_or_may_bar(project, text):
    lay(project, BARRED | {"vault/.parley.toml": text, "vault/node_modules/x/a.js": ""})
    names = ["vault/plan.txt", "vault/node_modules/x/a.js"]
    assert readable(project, names) == []
    assert readable(project, names, "codex") == (names if "codex" in text else [])


def test_only_the_user_can_widen_it_and_not_past_a_bar_or_a_rule(repo, project, home):
    names = ["out/api/a.py", ".env.test", home / "shared/a.py", "out/b.py", "vault/plan.txt", "no"]
    rule = json.dumps({"permissions": {"deny": ["Read(no)"]}})
    lay(project, dict.fromkeys(names, "") | BARRED | {".gitignore": "out\nno\n"})
    lay(home, {".claude/settings.json": rule})
    configure('read.allow = ["out/api", ".env.t*", "~/shared", "vault", "no", ".git"]')
    assert readable(project, [*names, ".git/HEAD"]) == names[:3]
    assert readable(project, [".git/HEAD"], "codex") == [".git/HEAD"]
    lay(project, {".parley.toml": 'read.allow = ["out"]'})
    with pytest.raises(UsageError, match="only your own config"):
        view(project)


def test_allowing_a_wide_folder_opens_neither_the_project_nor_a_bar_in_it(project):
    names = ["../beside.txt", "out/a.py", ".env", "out/vault/plan.txt"]
    lay(project, dict.fromkeys(names, "") | {f"out/{name}": text for name, text in BARRED.items()})
    lay(project, {".gitignore": "out\n"})
    configure('read.allow = ["..", "out"]')
    assert readable(project, names) == names[:2]
    # An agent in a copy is given these folders whole.
    assert set(view(project).policy.also).isdisjoint([project.parent, project / "out"])


def test_a_projects_link_cannot_redirect_what_the_user_allows(project, home):
    lay(home, {"private/diary.txt": ""})
    (project / "dist").symlink_to(home / "private")
    configure('read.allow = ["dist"]')
    assert readable(project, ["dist/diary.txt"]) == []


def denying(*rules):
    return {"permissions": {"deny": list(rules)}}


def profile(filesystem, **more):
    return {"default_permissions": "p", "permissions": {"p": {"filesystem": filesystem, **more}}}


@pytest.mark.parametrize(
    ("agent", "file", "content"),
    [
        ("claude", ".claude/settings.local.json", denying("Read(./a/**)", "Bash(rm *)")),
        ("claude", ".claude/settings.json", {"permissions": {"ask": ["Read", "Read(x.*)"]}}),
        ("claude", "~/.claude/settings.json", denying("Read(//**/project/a)")),
        ("qwen", "~/.qwen/settings.json", denying("ReadFile(a/x.txt)")),
        ("qwen", ".aiignore", "\ufeffa/\r\n"),
        ("gemini", ".geminiignore", "# Text\n*.txt\n!y.txt\n"),
        ("codex", "~/.codex/config.toml", profile({":workspace_roots": {"b": "read"}})),
        ("codex", ".codex/config.toml", profile({"/**/x.*": "none"}, extends=":read-only")),
        ("opencode", "opencode.jsonc", {"permission": {"read": {"*": "deny", "b/*": "allow"}}}),
        ("kimi", "~/.kimi-code/config.toml", {"permission": {"rules": [
            {"decision": "deny", "pattern": "Read(!b/**)"}]}}),
    ],
)  # fmt: skip
def test_an_agents_own_rules_hide_files_from_it_alone(project, agent, file, content):
    syntax = tomlkit if file.endswith(".toml") else json
    text = content if isinstance(content, str) else syntax.dumps(content)
    lay(project, {"a/x.txt": "", "b/y.txt": "", Path(file).expanduser(): text})
    assert readable(project, ["a/x.txt", "b/y.txt"], agent) == ["b/y.txt"]
    assert readable(project, ["a/x.txt"], "copilot") == ["a/x.txt"]


def test_a_projects_rule_does_not_undo_the_users(project, home):
    lay(home, {".config/opencode/opencode.json": '{"permission": {"read": {"*.py": "deny"}}}'})
    lay(project, {"opencode.json": '{"permission": {"read": "allow"}}'})
    assert readable(project, ["ledger.py"], "opencode") == []


def test_rules_that_cannot_be_read_stop_that_agent(project):
    lay(project, {".claude/settings.json": '{"permissions": {"deny": ["Read(a)"'})
    with pytest.raises(AgentError, match=r"settings\.json is not valid"):
        view(project)


def test_a_survey_is_kept_until_a_name_or_a_rule_changes(repo, project):
    lay(project, {".gitignore": "*.log\n", "a.txt": "", "b.txt": ""})
    first = survey(project)
    lay(project, {"draft": "Saved."})
    (project / "draft").replace(project / "ledger.py")
    assert survey(project) is first
    names = ["a.txt", "b.txt", "ledger.py", "new.log"]
    lay(project, {"new.log": ""})
    assert readable(project, names) == names[:3]
    lay(project, {".gitignore": "*.log\n*.py\na.txt\n"})
    assert readable(project, names) == ["b.txt", "ledger.py"]
    repo.git("rm", "--cached", "ledger.py")
    assert readable(project, names) == ["b.txt"]
    lay(project, {".git/info/exclude": "b.txt\n"})
    assert readable(project, names) == []


def test_the_search_tool_finds_only_what_may_be_read(repo, project, home):
    texts = dict.fromkeys(["a/x.ts", "a/y.py", "a/z.log", "node_modules/p/x.ts"], "one\nNeedle\n")
    lay(project, texts | {".gitignore": "*.log\n", home / "diary.ts": "needle"})
    (project / "a/link.ts").symlink_to(home / "diary.ts")
    policy = view(project).policy

    def found(**arguments):
        return search(project, policy, arguments).replace(os.sep, "/").split("\n")

    root = project.as_posix()
    assert found(pattern="needle") == [f"{root}/a/x.ts:2:Needle", f"{root}/a/y.py:2:Needle"]
    assert found(glob="*.{ts,log}") == [f"{root}/a/x.ts"]
    assert found(path="node_modules") == [f"{root}/node_modules/p/x.ts"]
    assert "may not be read" in found(pattern="needle", path="a/link.ts")[0]
    assert "not valid" in found(pattern="(")[0]


LOOK = "import os; print(sorted(os.listdir()), sorted(os.environ), '{\"findings\": []}')"


def add_looker():
    configure(f"agents.ann.command = {json.dumps([sys.executable, '-c', LOOK])}")


@pytest.mark.parametrize(
    "request_",
    [
        AskRequest(prompt="Look.", agent="ann"),
        ReviewRequest(panel=["ann"], scope="staged"),
        CompareRequest(prompt="Look.", panel=["ann"], write=True),
    ],
    ids=lambda request: request.kind,
)
async def test_a_barred_command_gets_a_copy_without_the_folder_or_its_history(
    repo, project, request_
):
    repo.commit(BARRED)
    repo.stage({"ledger.py": "total = 1\n"})
    add_looker()
    assert (await carry_out(request_, project)).attempts[0].text.startswith("['ledger.py'] ")


@posix_only("sh")
async def test_a_check_has_the_files_that_its_agent_did_not(repo, project):
    repo.commit(BARRED | {"test.pem": "Fixture."})
    add_looker()
    check = "cat vault/plan.txt test.pem; git status --short"
    request = CompareRequest(prompt="Look.", panel=["ann"], write=True, check=check)
    (patch,) = (await carry_out(request, project)).patches
    assert (patch.files, patch.check.output) == ([], "Secret.Fixture.")


async def test_no_agent_gets_parleys_own_secrets_except_in_a_plain_run(project, monkeypatch):
    own = ("PARLEY_HUB_SECRET", "PARLEY_HUB_KEY", "PARLEY_CREW_DATABASE", "BOT")
    for name in (*own, "ITS_KEY"):
        monkeypatch.setenv(name, "dummy")
    add_looker()
    configure('crew.channels.phone = { kind = "telegram", token_env = "BOT" }')
    text = (await carry_out(AskRequest(prompt="Look.", agent="ann"), project)).attempts[0].text
    assert [name for name in (*own, "ITS_KEY") if f"'{name}'" in text] == ["ITS_KEY"]
    assert set(own) <= load("claude").route(Route()).environment.keys()


async def test_a_home_folder_is_not_opened_to_an_agent(home, impostors):
    result = await carry_out(AskRequest(prompt="Look.", agent="claude"), home)
    assert "holds your home" in result.notes[0]
    assert Path(impostors.calls[-1]["cwd"]).name == "empty"


async def test_a_revision_hides_what_the_checkout_would(repo, project, impostors):
    repo.commit({"test.pem": "Fixture."})
    repo.stage({"ledger.py": "total = 1\n"})
    await carry_out(ReviewRequest(panel=["codex"], scope="staged"), project)
    call = impostors.calls[0]
    assert f'{json.dumps(str(Path(call["cwd"], "test.pem")))}="deny"' in " ".join(call["argv"])
    assert call["cwd"] != str(project)


async def test_with_too_many_hidden_paths_an_agent_gets_a_copy(project, impostors):
    lay(project, {f"{number}.o": "" for number in range(201)} | {".gitignore": "*.o\n"})
    await carry_out(CompareRequest(prompt="Look.", panel=["claude", "codex"]), project)
    assert sorted(call["cwd"] == str(project) for call in impostors.calls) == [False, True]


def test_gemini_is_refused_a_crews_turn_if_it_would_import_a_hidden_file(project, impostors):
    lay(project, {".gitignore": "local.md", "GEMINI.md": "@a/b.md", "a/b.md": "", "local.md": ""})
    spec = Spec(project, supervision=Supervisor().supervision, policy=view(project).policy)
    assert load("gemini").invocation(spec).args
    lay(project, {"a/b.md": "See @../local.md"})
    with pytest.raises(AgentError, match=r"local\.md as instructions"):
        load("gemini").invocation(spec)
