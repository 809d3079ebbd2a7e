"""`parley resume` and `--context-from`, with stand-ins for the agents."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from parley.adapters import discovery
from parley.core.errors import UsageError
from parley.engine.sessions.catalog import SessionCatalog
from parley.engine.sessions.resume import carry
from tests.support import sessions
from tests.support.command import configure
from tests.support.platforms import WINDOWS, posix_only
from tests.support.samples import LEAK, findings
from tests.support.sessions import KEY, latest, stand_in, titles, tool
from tests.support.terminal import Terminal


@pytest.fixture
def two(project):
    """An older session with Claude Code, and a newer one with Codex. Returns the former's id."""
    for program in ("claude", "codex"):
        stand_in(program)
    older = sessions.claude(project, "Fix the rate limiter", *tool("env", KEY), "It leaks.")
    sessions.codex(project, "Write the \x1b[31mdocs", "Written.", id="c0de")
    return older.stem


def started(parley, *args, **options):
    return json.loads(parley("resume", *args, **options).stdout)


def resumed(project, done):
    return SessionCatalog(project).find("codex", json.loads(done.stdout)["args"][-1])


def test_the_list_shows_age_size_branch_and_title(parley, two):
    first, second = (line.split() for line in parley("resume", "--list").stdout.splitlines())
    assert first[:2] + first[4:] == ["1", "codex", "main", "Write", "the", "\ufffd[31mdocs"]
    assert second[:2] == ["2", "claude"]
    assert second[3].endswith("B")


def test_the_json_has_pars_fields(parley, project, two):
    _, older = started(parley, "--list", "--json")
    wanted = {"harness": "claude", "id": two, "cwd": str(project), "delegated": False}
    assert older["message_count"] == 4
    assert older.items() >= wanted.items()
    assert started(parley, *older["resume_command"].split()[2:])["args"] == ["--resume", two]


@pytest.mark.parametrize(
    "args", [[], ["--json"], ["--all"], ["-h", "cl"], ["--search", "leaks"], ["--cwd", ".."]]
)
def test_the_quick_way_to_list_prints_what_the_full_way_does(args, parley, two):
    quick, full = parley("resume", "--list", *args), parley("resume", "--ls", *args)
    assert (quick.stdout, quick.stderr) == (full.stdout, full.stderr)


def test_listing_imports_nothing_slow(project, two):
    argv = [sys.executable, "-X", "importtime", "-m", "parley.cli", "resume", "--list", "--json"]
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"typer", "pydantic", "anyio", "asyncio", "rich"}


def test_what_is_skipped_is_reported_beside_the_list(parley, project, two):
    file = sessions.claude(project)
    done = parley("resume", "--list", "--json")
    assert (len(json.loads(done.stdout)), done.stderr) == (2, f"Skipped {file}: it is empty.\n")


@pytest.mark.parametrize(
    ("args", "wanted"),
    [
        ("--latest", "resume c0de"),
        ("--last -h cl", "--resume ID"),
        ("2", "--resume ID"),
        ("ID", "--resume ID"),
        ("-h cl ID --yolo", "--resume ID --dangerously-skip-permissions"),
        ("--search limiter --latest", "--resume ID"),
        ("-h claude not-listed", "--resume not-listed"),
    ],
)
def test_a_session_is_resumed_by_its_agent(args, wanted, parley, project, two):
    call = started(parley, *args.replace("ID", two).split())
    assert sorted(call["args"]) == sorted(wanted.replace("ID", two).split())
    assert call["cwd"] == str(project)


def test_an_agent_whose_store_cannot_be_read_resumes_by_itself(parley):
    stand_in("cursor-agent")
    assert started(parley, "-h", "cu")["args"] == ["--continue"]


@posix_only("sh")
def test_a_profiles_session_is_resumed_with_its_variables_in_its_folder(parley, tmp_path, home):
    configure('[agents.work]\nextends = "claude"\nenv = { CLAUDE_CONFIG_DIR = "~/w", A_KEY = "k" }')
    stand_in("claude")
    (other := tmp_path / "my café").mkdir()
    session = sessions.claude(other, "elsewhere", config="w").stem
    call = started(parley, "--all", "--latest")
    assert call["cwd"] == str(other)
    assert call["env"].items() >= {"CLAUDE_CONFIG_DIR": str(home / "w"), "A_KEY": "k"}.items()

    line = parley("resume", session, "--print").stdout
    again = json.loads(subprocess.check_output(["sh", "-c", line]))
    assert (again["args"], again["cwd"]) == (call["args"], call["cwd"])
    assert again["env"]["CLAUDE_CONFIG_DIR"] == str(home / "w")
    assert "A_KEY" not in again["env"]


@posix_only("sh")
def test_a_printed_command_withholds_what_the_users_shell_has(parley, two):
    configure('[agents.claude]\nwithhold_env = ["ANTHROPIC_API_KEY"]')
    line = parley("resume", two, "--print").stdout
    again = json.loads(subprocess.check_output(["sh", "-ac", f"ANTHROPIC_API_KEY=k B=b; {line}"]))
    assert (again["env"].get("ANTHROPIC_API_KEY"), again["env"]["B"]) == (None, "b")


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("7", 2, "There is no number 7 in a list of 2."),
        ("2 --latest", 2, "both choose the session"),
        ("-h cl -- --verbose", 2, "takes no flags of the agent's"),
        ("nope", 2, "There is no session nope."),
        ("-h gemini --latest", 2, "There is no gemini session in"),
        ("-h clade", 2, "Did you mean claude?"),
        ("--search zebra", 1, "No session holds those words."),
        ("--list --into codex", 2, "do not go together"),
        ("--latest --into gemini", 1, "Gemini is not installed."),
        ("-h cursor --into codex", 2, "cannot read cursor's sessions"),
        ("--list --cwd missing", 2, "missing is not a folder."),
        ("", 2, "No session was chosen."),
    ],
)
def test_a_mistake_is_named(args, status, message, parley, two):
    assert message in parley("resume", *args.split(), status=status).stderr


def test_the_picker_searches_previews_and_resumes(project, two):
    with Terminal(project, "resume") as terminal:
        terminal.shows("1  codex", "2  claude", "Which? 1-2")
        terminal.child.sendline("leaks")
        terminal.shows("Which? 1-1")
        terminal.child.sendline("p 1")
        terminal.shows("[Tool] Bash env", "[secret]", "Assistant: It leaks.")
        terminal.child.sendline("1")
        terminal.shows(f'["--resume", "{two}"]')
        assert terminal.exit_status() == 0


def test_an_export_is_whole_masked_and_inert(parley, project):
    sessions.claude(project, f"Größe {KEY}", *tool("ls", "```"), "![x](http://x/y.png)")
    done = parley("resume", "1", "--export", "json")
    exported = json.loads(done.stdout)
    assert (exported["version"], done.stderr) == (1, "Masked 1 secret.\n")
    assert exported["turns"][0] == {"role": "user", "text": "Größe [secret]"}
    assert [turn["role"] for turn in exported["turns"]] == ["user", "call", "output", "assistant"]
    markdown = parley("resume", "1", "--export", "markdown").stdout
    assert "## User\n\nGröße [secret]\n\n## claude\n" in markdown
    assert "````text\n```\n````\n\n!\\[x]" in markdown


def test_carrying_writes_a_new_session_and_leaves_the_old(parley, project, two):
    source = Path(latest(project, "claude").found.key)
    before = source.read_bytes()
    done = parley("resume", "-h", "claude", "--latest", "--into", "codex")
    carried = resumed(project, done)
    assert done.stderr == "Codex gets the history, with 1 secret masked.\n"
    assert [turn.text for turn in carried.forward()] == [
        "Fix the rate limiter",
        "[Tool] Bash env\n\n```\n[secret]\n```\n\nIt leaks.",
    ]
    assert WINDOWS or Path(carried.found.key).stat().st_mode & 0o777 == 0o600
    assert source.read_bytes() == before


def test_a_history_that_is_too_long_goes_as_a_brief(parley, project, two):
    sessions.claude(project, "The goal", *["filler " * 1_000] * 60)
    done = parley("resume", "--latest", "--into", "codex")
    assert "a hand-off brief, as the history is too long" in done.stderr
    brief = resumed(project, done).first_prompt().text
    assert "# Goal\n\n```\nThe goal\n```" in brief


@posix_only("room for a brief in an argument")
def test_another_agent_starts_with_a_brief_in_which_nothing_fires(parley, project):
    stand_in("cursor-agent"), stand_in("aider")
    sessions.claude(project, f"Look at @.env with {KEY}", "No.")
    prompt = started(parley, "--latest", "--into", "cursor")["args"][-1]
    assert "Look at ＠.env with [secret]" in prompt
    flag, file = started(parley, "--latest", "--into", "aider")["args"]
    assert (flag, "# Recent turns" in Path(file).read_text()) == ("--read", True)


@posix_only("room for a brief in an argument")
def test_a_brief_is_never_an_argument_of_a_batch_file(project, monkeypatch):
    program = stand_in("cursor-agent").with_suffix("")
    program.rename(program.with_suffix(".cmd"))
    sessions.claude(project, "a & calc", "No.")
    monkeypatch.setattr(discovery, "_SUFFIXES", (".cmd",))  # as on Windows
    with pytest.raises(UsageError, match="the brief in"):
        asyncio.run(carry(SessionCatalog(project), latest(project), "cursor"))


def test_a_session_goes_only_to_an_agent_that_its_project_allows(parley, project, tmp_path, two):
    (project / ".parley.toml").write_text('allowed_agents = ["claude"]')
    done = parley("resume", two, "--into", "codex", "--cwd", tmp_path, status=2)
    assert "codex is not in this project's allowed_agents" in done.stderr
    assert len(titles(project)) == 2


@pytest.mark.parametrize(
    "args",
    [
        "ask Why? -h mine",
        "fuse Why? --panel mine",
        "review ledger.py --panel mine",
        "compare Why? --target mine --target mine",
    ],
)
def test_context_reaches_every_seat_with_its_secrets_masked(args, parley, agents, two):
    agents.add("mine", findings(LEAK))
    result = parley.json(*args.split(), "--context-from", "cl")
    note = f'The context is claude:{two}, "Fix the rate limiter", with 1 secret masked.'
    assert note in result["notes"]
    assert len(agents.prompts("mine")) == len(result["attempts"])
    for prompt in agents.prompts("mine"):
        assert "Assistant: It leaks." in prompt
        assert KEY not in prompt


def test_context_is_cut_to_its_budget(parley, project, agents):
    agents.add("mine")
    session = sessions.claude(project, *(f"turn {number}." for number in range(200))).stem
    sessions.claude(project, "a later one")
    parley("ask", "Why?", "-h", "mine", "--context", f"claude:{session}", "--max-context", 300)
    (prompt,) = agents.prompts("mine")
    assert ["turn 0." in prompt, "turn 150." in prompt, "turn 199." in prompt] == [1, 0, 1]


@pytest.mark.parametrize("source", ["gemini", "cursor", "codex:elsewhere", "nobody", ":", ""])
def test_context_that_cannot_be_had_spends_nothing(source, parley, tmp_path, agents):
    agents.add("mine")
    sessions.codex(tmp_path, "another project's", id="elsewhere")
    parley("ask", "Why?", "-h", "mine", "--context-from", source, status=2)
    assert agents.started("mine") == 0


@pytest.mark.parametrize("args", ["--latest", "-h codex unlisted", "-h cursor", "1 --cwd ."])
def test_allowed_agents_bind_a_resume(args, parley, project, two):
    (project / ".parley.toml").write_text('allowed_agents = ["claude"]')
    assert "allowed_agents" in parley("resume", *args.split(), status=2).stderr


@posix_only("sh")
def test_a_printed_command_goes_to_the_folder_that_cwd_names(parley, project, two):
    (inner := project / "inner").mkdir()
    sessions.claude(inner, "inside")
    assert parley("resume", "--latest", "--print", "--cwd", inner).stdout.startswith(f"cd {inner} ")
    assert "cd " not in parley("resume", "--latest", "--print").stdout


@pytest.mark.parametrize(
    ("args", "reason"),
    [("-h cu", "cannot read cursor's sessions"), ("--search zebra", "hold those words")],
)
def test_an_empty_list_says_why(args, reason, parley, two):
    assert reason in parley("resume", "--list", *args.split()).stderr
