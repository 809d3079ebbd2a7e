"""The examples in the manuals of par and Parallm, run by a shell with only the name changed.

An expectation is one agent's call: its argv, in which * stands for Parley's read-only flags, and
its prompt, in which * stands for the context that Parley adds. & joins patterns that must all hold.
"""

import json
import shlex
import subprocess
from fnmatch import fnmatchcase

import pytest

from tests.support import sessions
from tests.support.command import PARLEY
from tests.support.platforms import needs_posix

pytestmark = pytest.mark.slow

BYPASS = "--dangerously-skip-permissions"
CLAUDE = "claude *--tools Read,Grep,Glob *"
CODEX = 'codex exec *default_permissions="parley"*'
GEMINI, KIMI = "gemini *--acp*", "kimi *--agent-file*"
JUDGING = "*Reply of Panelist C*You are the judge*"
ARCHITECTURE, FLOW = "Review this architecture", "Explain the authentication flow"
REPOSITORY = "Review this repository"


def codex(effort):
    return f'{CODEX} & *model_reasoning_effort="{effort}"*'


def claude(model):
    return f"{CLAUDE} & *--model {model}*"


def fused(prompt, panel=(CLAUDE, CODEX, GEMINI), judge="claude *--tools  --*"):  # no tools
    return [*((panelist, f"*{prompt}") for panelist in panel), (judge, JUDGING)]


ROUTING = {
    "par": [("claude", "")],
    'par -p "summarize this repository"': [("claude -p", "summarize this repository")],
    'par -h co -m gpt-5.4 -p "add tests"': [("codex exec --model gpt-5.4", "add tests")],
    'git diff | par -p "review this patch"': [("claude -p", "diff *+changed\n\nreview this patch")],
    'par -h cl "review this"': [("claude -p", "review this")],
    'par -h co -m gpt-5.4 "fix tests"': [("codex exec --model gpt-5.4", "fix tests")],
    'par -h k -p "drain the queue"': [("kimi --prompt --stdin", "drain the queue")],
    'par -h cl -p "review this" -- --verbose': [("claude -p --verbose", "review this")],
    'par -h aider -p "fix lint" -- --yes --no-auto-commits': [
        ("aider --yes --no-auto-commits --message-file *", "fix lint")
    ],
    "par default codex; par -p x": [("codex exec", "x")],
    "par default claude --yolo; par -p x": [(f"claude -p {BYPASS}", "x")],
    "par default g --yolo; par default --no-yolo; par -p x": [("gemini --skip-trust", "x")],
    "export PARLEY_HARNESS=codex PARLEY_PROVIDER=openai PARLEY_MODEL=gpt-5.4 PARLEY_YOLO=true;"
    " par -p x": [("codex exec --model gpt-5.4 --config model_provider=openai --danger*", "x")],
    'par shims install; claudey -p "work in this sandbox"; codexy "work in this sandbox"': [
        (f"claude {BYPASS} -p work in this sandbox", ""),
        ("codex --dangerously-bypass-approvals-and-sandbox work in this sandbox", ""),
    ],
}
ASKING = {
    'par ask -h g -p "critique this approach in 3 bullets"': [(GEMINI, "*in 3 bullets")],
    'par ask -h g -p "what did we decide?" --context-from cl': [
        (GEMINI, "*Claude chose Redis*what did we decide?")
    ],
    'par ask -h cl -p "continue this" --context-from co:$ID': [
        (CLAUDE, "*Codex chose SQLite*continue this")
    ],
    'par ask -h g -p "..." --max-context 8000': [(GEMINI, "*...")],
    'par fuse "design a rate limiter for this service"': fused("for this service"),
    'par fuse -p "design a rate limiter for a multi-tenant API"': fused("multi-tenant API"),
    'par fuse "is this migration safe to run on a live DB?" --panel cl,co,k': fused(
        "on a live DB?", (CLAUDE, CODEX, KIMI)
    ),
    'par fuse "..." --judge co --judge-model gpt-5.4': fused(
        "...", judge=f"{CODEX} & *--model gpt-5.4*"
    ),
    'par fuse "..." --context-from cl': fused("Claude chose Redis*..."),
}
COMPARING = {
    f'parallm run "{REPOSITORY} and identify the most serious bug"'
    " --target codex:default@low --target claude:default@high": [
        (codex("low"), "*most serious bug"),
        (f"{CLAUDE}effort=high", "*most serious bug"),
    ],
    f'parallm run "{FLOW}" --target codex:MODEL_ID_A --target codex:MODEL_ID_B': [
        (f"{CODEX} & *--model MODEL_ID_{letter}*", f"*{FLOW}") for letter in "AB"
    ],
    f'parallm run "{FLOW}" --target claude:sonnet --target claude:opus': [
        (claude(model), f"*{FLOW}") for model in ("sonnet", "opus")
    ],
    f'parallm run "{ARCHITECTURE}" --target codex:default@high --target claude:sonnet@high': [
        (codex("high"), f"*{ARCHITECTURE}"),
        (f"{claude('sonnet')}effort=high", f"*{ARCHITECTURE}"),
    ],
    f'parallm run "{ARCHITECTURE}" --target codex:default@low --target codex:default@high': [
        (codex(effort), f"*{ARCHITECTURE}") for effort in ("low", "high")
    ],
    'parallm run "Find correctness risks in this repository" --target codex:default@low'
    " --target claude:default@high --timeout 5m --concurrency 2": [
        (codex("low"), "*Find correctness risks*"),
        (f"{CLAUDE}effort=high", "*Find correctness risks*"),
    ],
    **{
        f'parallm run "{REPOSITORY}" --target codex:default@low --target codex:default@high'
        f" --format {form} > comparison.{suffix}; cat comparison.{suffix}": [
            (codex(effort), f"*{REPOSITORY}") for effort in ("low", "high")
        ]
        for form, suffix in (("markdown", "md"), ("json", "json"))
    },
}
EXAMPLES = ROUTING | ASKING | COMPARING
PRINTING = {
    "par --version": "[0-9]*.*",
    "par -h": "Usage: *",
    "parallm --help": "Usage: *compare*",
    'par -p "review src" --dry-run': '{*"command": "claude",*"-p"*',
    "par default": "harness=claude\nyolo=false\n",
    "par default --path": "*config.toml\n",
    "par current": "harness=claude\nyolo=false\n",
    "par list": "claude\ncodex\n*",
    "par shims list": "claudey *codexy *",
    "par shims install --dir here; ls here": "*\nclaudey\n*",
    "par install list": "claude *npm install*",
    "par install claude": "claude is installed*",
    "par install all": "claude is installed*antigravity is installed*",
    "PARLEY_AGENT_PATH= par install --dry-run all": "claude: npm install *aider: curl *",
    'par ask -h g -p "..." --dry-run': '*"command": "*gemini"*# prompt\n...\n',
    'par fuse "..." --panel cl,co,g --dry-run': "*: claude*: codex*: gemini*# judge: claude*",
}


@pytest.fixture
def shell(home, repo, project, impostors, monkeypatch):
    needs_posix("sh")
    for name in ("par", "parallm"):
        (impostors.folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(PARLEY)} "$@"')
        (impostors.folder / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{impostors.folder}:{home}/.local/bin", prepend=":")
    (project / "ledger.py").write_text("changed\n")
    sessions.claude(project, "Which store?", "Claude chose Redis.")
    monkeypatch.setenv("ID", sessions.codex(project, "Which?", "Codex chose SQLite.").stem[-36:])
    sessions.codex(project, "A later question.", "A later answer.")

    def shell(line):
        argv = ["sh", "-ec", line]
        done = subprocess.run(
            argv, cwd=project, input="", capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return shell


def fits(text, patterns):
    return all(fnmatchcase(text, pattern) for pattern in patterns.split(" & "))


def described(call):
    effort = call["env"].get("CLAUDE_CODE_EFFORT_LEVEL")
    return " ".join([*call["argv"], *([f"effort={effort}"] if effort else [])]), call["prompt"]


@pytest.mark.parametrize("line", EXAMPLES)
def test_each_agent_receives_what_the_example_says(shell, impostors, line):
    assert "The answer of" in shell(line)
    calls = [described(call) for call in impostors.calls]
    for expected in EXAMPLES[line]:
        matches = [call for call in calls if all(map(fits, call, expected))]
        assert matches, f"{expected} is not among {calls}"
        calls.remove(matches[0])
    assert calls == []


@pytest.mark.parametrize("line", PRINTING)
def test_an_example_that_prints_starts_no_agent(shell, impostors, line):
    assert fnmatchcase(output := shell(line), PRINTING[line]), output
    assert impostors.calls == []


def test_a_dry_run_has_pars_shape_without_the_prompt(shell):
    line = 'par -h oc --provider anthropic --model claude-sonnet-4-6 -p "review" --dry-run'
    assert json.loads(shell(line)) == {
        "command": "opencode",
        "args": ["run", "--model", "anthropic/claude-sonnet-4-6"],
        "env": {},
    }
