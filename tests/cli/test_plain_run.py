"""The plain run, through the real command."""

import json
import re
import shlex
import signal
import socket

import psutil
import pytest

from parley.cli.root import COMMANDS
from tests.support.command import Command, configure, wait_until
from tests.support.packs import lay
from tests.support.platforms import posix_only
from tests.support.terminal import Terminal

BYPASS = "--dangerously-skip-permissions"


@pytest.fixture
def run(parley, monkeypatch, impostors):
    """Run a line, which may start with variables as in a shell."""

    def run(line, **options):
        words = shlex.split(line)
        while words and words[0].startswith("PARLEY_"):
            monkeypatch.setenv(*words.pop(0).split("="))
        return parley(*words, **options)

    return run


@pytest.mark.parametrize(
    ("line", "argv", "prompt"),
    [
        ("'one phrase'", "claude -p", "one phrase"),
        ("'one phrase' -h CO", "codex exec", "one phrase"),
        ("-h co review my code", "codex exec", "review my code"),
        ("-p --model=opus review", "claude -p --model opus", "review"),
        ("--print --prompt=--help", "claude -p", "--help"),
        ("-p '--force is broken, é?'", "claude -p", "--force is broken, é?"),
        ("-h cl '- a list'", "claude -p", "- a list"),
        ("-h cl:opus@high -m haiku x", "claude -p --model haiku --effort high", "x"),
        ("-p x -- -p -h --", "claude -p -p -h --", "x"),
        (
            "-p x --agent a --output-format json --max-turns 2 --permission-mode plan"
            " --session-id s",
            "claude -p --agent a --permission-mode plan --session-id s --output-format json"
            " --max-turns 2",
            "x",
        ),
        ("-h co -p x --resume-id last", "codex exec resume --last", "x"),
        ("-i -h cl 'go on'", "claude -- 'go on'", ""),
    ],
)
def test_a_line_reaches_the_agent(run, impostors, line, argv, prompt):
    done = run(line)
    assert impostors.received == [(argv, prompt)]
    assert (done.stdout, done.stderr) == (f"The answer of {argv.split()[0]}.\n", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("revew", "Did you mean review?"),
        ("fsue -p 'a design'", "Did you mean fuse?"),
        ("aks 'a question' -h g", "Did you mean ask?"),
        ("fix the tests", "There is no command 'fix'"),
        ("'fix the' tests", "in several pieces"),
        ("--cwd . review", "goes before its options"),
        ("hook uninstall", "Its commands are install, remove,"),
        ("crew persona lsit", "`parley crew persona` has no command 'lsit'. Its commands are"),
        ("findings list", "It also runs with no command."),
        ("runs follow-up 'Are you sure?'", "The run goes before the question."),
        ("-p x --dryrun", "Did you mean --dry-run?"),
        ("-p --verbose x", "go after --"),
        ("-h clade x", "Did you mean claude?"),
        ("-p", "There is no prompt"),
        ("-p ''", "There is no prompt"),
        ("-p x -i", "do not go together"),
        ("-p x --cwd nowhere", "not a folder"),
        ("-p x --yolo --permission-mode plan", "do not go together"),
        ("-h oc x --permission-mode plan", "cannot take --permission-mode plan"),
        ("-h aider x --resume-id 7", "cannot take --resume-id 7"),
        ("-h aider -i x", "cannot take an opening prompt"),
        ("PARLEY_YOLO=maybe -p x", "PARLEY_YOLO"),
    ],
)
def test_a_slip_starts_nothing(run, impostors, line, message):
    assert message in run(line, status=2).stderr
    assert impostors.calls == []


@pytest.mark.parametrize("line", ["-h", "--help", "revew --help"])
def test_help_lists_every_command_with_review_first(run, impostors, line):
    sections = run(line).stdout.partition("Review code:")[2]
    listed = re.findall(r"(?m)^  (\w+)  ", sections)
    assert (listed[0], sorted(listed)) == ("review", sorted(COMMANDS))
    assert "--harness" not in sections
    assert impostors.calls == []


@pytest.mark.parametrize("line", ["-p --help", "-h --dry-run", "-p x -h"])
def test_a_plain_run_has_a_help_of_its_own(run, impostors, line):
    words = set(run(line).stdout.split())
    assert {"--harness", "--resume-id"} <= words
    assert "shims" not in words
    assert impostors.calls == []


@pytest.mark.parametrize("line", ["hook", "hub", "crew", "crew wiki"])
def test_a_group_with_no_command_lists_its_commands(run, line):
    assert "Commands:" in run(line, status=2).stderr


def test_a_groups_help_cuts_off_no_summary(run):
    commands = run("findings --help").stdout.partition("Commands:")[2]
    assert "sandbox." in commands
    assert "..." not in commands


def test_help_loads_no_engine(project, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    timings = Command(project)("--help").stderr
    loaded = {line.split("|")[-1].strip() for line in timings.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"pydantic", "anyio", "rich"}


@pytest.mark.parametrize(
    ("saved", "line", "argv"),
    [
        ("yolo = true", "-p x", f"claude -p {BYPASS}"),
        ("yolo = true", "-p x --no-yolo", "claude -p"),
        ("yolo = true", "PARLEY_YOLO=off -p x", "claude -p"),
        ("yolo = true", "-p x --permission-mode plan", "claude -p --permission-mode plan"),
        ("", "PARLEY_YOLO=1 -p x", f"claude -p {BYPASS}"),
        ("", "PARLEY_YOLO=0 -p x --yolo", f"claude -p {BYPASS}"),
        ("default_agent = 'co:m'", "-p x", "codex exec --model m"),
        ("default_agent = 'co:m'", "-h codex x", "codex exec --model m"),
        ("default_agent = 'co:m'", "-h codex:default x", "codex exec"),
        ("default_agent = 'co:m'", "PARLEY_MODEL=n -p x", "codex exec --model n"),
        ("default_agent = 'oc:m'\ndefault_provider = 'p'", "-p x", "opencode run --model p/m"),
        ("default_agent = 'oc:m'\ndefault_provider = 'p'", "-h co x", "codex exec"),
        ("default_agent = 'co:m'", "PARLEY_HARNESS=cl -p x", "claude -p"),
        ("", "PARLEY_HARNESS=co PARLEY_MODEL=m -h cl x", "claude -p"),
        ("", "PARLEY_MODEL=m -h cl x", "claude -p --model m"),
        ("allowed_agents = ['g']", "-p x", "gemini --skip-trust"),
    ],
)
def test_defaults(run, impostors, saved, line, argv):
    configure(saved)
    run(line)
    assert impostors.received == [(argv, "x")]


@pytest.mark.parametrize(
    ("rule", "line", "message"),
    [
        ("yolo = true", "-p x", "only your own config may set"),
        ("allowed_agents = ['codex']", "-h cl x", "not in this project's allowed_agents"),
        ("allowed_agents = []", "", "It allows no agent"),
        ("default_agent = 'claude:--yolo'", "-p x", "is not a target"),
    ],
)
def test_a_project_can_only_restrict(run, project, impostors, rule, line, message):
    (project / "inner").mkdir()
    (project / "inner" / ".parley.toml").write_text(rule)
    assert message in run(f"--cwd inner {line}", status=2).stderr
    assert impostors.calls == []


def test_the_default_is_an_agent_that_is_there(run, impostors):
    impostors.remove("claude")
    run("-p x")
    assert impostors.received == [("codex exec", "x")]
    assert "Claude is not installed. Run `npm" in run("-h cl x", status=1).stderr


def test_what_an_agent_cannot_honour_is_reported(run, impostors):
    assert run("-h g@high x --max-turns 3").stderr.splitlines() == [
        "Gemini cannot take the effort high here, so that is left out.",
        "Gemini cannot take --max-turns 3 here, so that is left out.",
    ]
    assert impostors.received == [("gemini --skip-trust", "x")]


@pytest.mark.parametrize(
    ("line", "piped", "argv", "prompt"),
    [
        ("", "\ufeffpiped\r\n", "claude -p", "piped\r\n"),
        ("-p", "é" * 300_000, "claude -p", "é" * 300_000),
        ("-p x", "piped\n", "claude -p", "piped\n\nx"),
        ("-p --input-format stream-json", "\ufeff{}", "claude -p --input-format stream-json", None),
        ("-i -- -p x", "\ufeffpiped", "claude -p x", None),
    ],
    ids=["alone", "large", "before a prompt", "a stream", "interactive"],
)
def test_piped_input(run, impostors, line, piped, argv, prompt):
    run(line, stdin=piped)
    assert impostors.received == [(argv, prompt or piped)]


def test_a_silent_pipe_does_not_hang_a_prompt(parley, impostors):
    ours, theirs = socket.socketpair()  # what Node gives a child; a real pipe is waited for longer
    with ours, theirs, parley.start("-p", "x", stdin=theirs) as process:
        assert process.wait() == 0
    assert impostors.received == [("claude -p", "x")]


def test_the_folder_and_the_exit_status_pass_through(run, project, impostors, monkeypatch):
    (project / "inner").mkdir()
    monkeypatch.setenv("IMPOSTOR_STATUS", "42")
    monkeypatch.setenv("CLAUDECODE", "1")
    run("-h goose -m m x --cwd inner", status=42)
    [call] = impostors.calls
    assert call["cwd"] == call["env"]["PWD"] == str(project / "inner")
    assert (call["env"]["GOOSE_MODEL"], call["env"].get("CLAUDECODE")) == ("m", None)


@posix_only("exec")
def test_killing_parley_kills_the_agent_and_leaves_no_prompt(parley, home, impostors):
    with parley.start("-h", "aider", "private words", "--", "--hang") as process:
        [call] = wait_until(lambda: impostors.calls)
        prompts = home / "parley" / "prompts"
        assert (call["pid"], call["prompt"]) == (process.pid, "private words")
        assert len(list(prompts.iterdir())) == 1
        process.kill()
        assert process.wait() == -signal.SIGKILL
    wait_until(lambda: not list(prompts.iterdir()))


def test_an_agent_that_was_given_the_terminal_ends_when_parley_is_killed(parley, impostors):
    with parley.start("-h", "claude", "Hi", "--", "--hang") as process:
        [call] = wait_until(lambda: impostors.calls)
        process.kill()
    wait_until(lambda: not psutil.pid_exists(call["pid"]))


def test_with_no_prompt_the_agent_gets_the_terminal(project, impostors):
    with Terminal(project, "-h", "co", "-m", "m") as terminal:
        assert terminal.exit_status() == 0
    assert impostors.received == [("codex --model m", None)]


def test_a_dry_run_needs_no_agent(parley):
    done = parley("-h", "goose", "--provider", "p", "--yolo", "--dry-run", "-p", "private")
    assert json.loads(done.stdout) == {
        "command": "goose",
        "args": ["run", "--instructions", "-"],
        "env": {"GOOSE_PROVIDER": "p", "GOOSE_MODE": "auto"},
    }
    assert done.stderr == "# standard input\nprivate\n"


@pytest.mark.parametrize(
    "line", ["-h fuse x --yolo", "ask -h fuse x --yolo", "PARLEY_YOLO=1 panel x --yolo"]
)
def test_a_fuse_stays_read_only(run, impostors, line):
    assert "This run stays read-only" in run(line).stderr
    assert sorted(call["argv"][0] for call in impostors.calls) == [
        *("claude", "claude", "codex", "gemini")
    ]
    assert not [argv for argv, _ in impostors.received if "--dangerously" in argv or "yolo" in argv]


@pytest.mark.parametrize(
    ("line", "target", "note"),
    [
        ("-h cl:opus@high -m haiku", "claude:haiku@high", False),
        ("-m haiku --no-yolo", "claude:haiku", False),
        ("-h oc -m m --provider p", "opencode:p/m", False),
        ("-h cl -m m --provider p", "claude:m", True),
    ],
)
def test_ask_takes_a_model_and_a_provider(run, line, target, note):
    plan = json.loads(run(f"ask -p -x {line} --dry-run --format json").stdout)
    assert [(call["target"], call["prompt"]) for call in plan["calls"]] == [(target, "-x")]
    assert any("provider" in text for text in plan["notes"]) == note


@pytest.mark.parametrize(
    ("line", "notice"),
    [
        ("-h kimi x", "without asking, even without --yolo"),
        ("PARLEY_HARNESS=k -p x", "without asking, even without --yolo"),
        ("-h goose x", "unless its own settings say otherwise"),
        ("-h opencode x", "unless its own settings say otherwise"),
        ("-h aider x", "With no terminal to read from"),
        ("-h kimi x --yolo", ""),
        ("-h goose x --permission-mode approve", ""),
    ],
)
def test_an_agent_that_does_not_ask_is_named(run, line, notice):
    said = run(line).stderr
    assert notice in said if notice else said == ""


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ("default_agent = 'kimi'", "-p x"),
        ("allowed_agents = ['k']", "-p x"),
        ("", "-h k x --no-yolo"),
    ],
)
def test_only_the_user_can_choose_an_agent_that_never_asks(run, project, impostors, rule, line):
    (project / ".parley.toml").write_text(rule)
    assert "Add --yolo" in run(line, status=2).stderr
    assert impostors.calls == []


@pytest.mark.parametrize(
    ("pars", "saved", "line", "argv"),
    [
        ("harness=codex\nmodel=m\nyolo=true\n", "", "-p x", "codex exec --model m"),
        ("\ufeffharness = oc\r\nprovider=p\r\nmodel=m", "", "-p x", "opencode run --model p/m"),
        ("# harness=codex\nmodel=opus\n", "", "-p x", "claude -p --model opus"),
        ("harness=codex\nmodel=m\n", "", "-h cl x", "claude -p"),
        ("harness=codex\nmodel=m\n", "default_agent = 'co'", "-p x", "codex exec"),
        ("harness=auto\nmodel=m\n", "", "-p x", "claude -p"),
    ],
)
def test_pars_default_holds_until_one_is_saved(run, home, impostors, pars, saved, line, argv):
    lay(home, {".config/par/default": pars})
    configure(saved)
    run(line)
    assert impostors.received == [(argv, "x")]
