"""Fuzz the readers of packs, for about a minute: python fuzz/packs.py"""

import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import tomlkit
import yaml
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

sys.path.insert(0, str(Path(__file__).parents[1]))

from parley.core.errors import ParleyError
from tests.support.mutation import mutated, spliced
from tests.support.packs import LOCK, lay, run, strictly

LOCAL = {"command": "a", "args": ["${A:-b}"], "env": {"B": "$C"}, "cwd": ".", "timeout": 1}
REMOTE = {"type": "http", "url": "https://example.com", "headers": {"A": "Bearer ${A}"}}
SERVERS = {"a": LOCAL | {"includeTools": ["a"], "excludeTools": ["b"]}, "b": REMOTE}
HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "a", "timeout": 1}]}
RULES = {"allow": ["Bash(git:*)", "mcp__a__b"], "deny": ["Read(./a)"]}
FIELDS = {"name": "a", "description": "A", "paths": ["*.{a,b}"], "tools": "Read, Bash(a)"}
FIELDS |= {"arguments": ["b"], "maxTurns": 1, "metadata": {"a": "b"}, "skills": ["a"]}
BODY = "Run /a on $ARGUMENTS, $0 and !`ls $b`. See @b.md, [c](c.md) and the **a** skill.\n"
CODEX = {"env_vars": ["A"], "tool_timeout_sec": 1, "enabled_tools": ["a"], "command": "a"}
ROW = ["AGENTS.md", "block claude", "claude", ["codex"], ["0"], True]

# By source and path: a text, or values that the file's extension says how to write.
FILES = {
    ("claude", "CLAUDE.md"): BODY,
    ("claude", LOCK): [{"version": 1}, ROW, ["opencode.json", 'key ["mcp", "a"]', *ROW[2:]]],
    ("claude", ".mcp.json"): {"mcpServers": SERVERS},
    ("claude", ".claude/settings.json"): {"hooks": {"PreToolUse": [HOOK]}, "permissions": RULES},
    ("claude", ".claude-plugin/marketplace.json"): {"plugins": [{"name": "a", "source": "./"}]},
    ("claude", ".claude-plugin/plugin.json"): {"name": "a", "agents": ["a"], "mcpServers": SERVERS},
    **{("claude", f".claude/{kind}/a.md"): FIELDS for kind in ("commands", "agents", "rules")},
    ("claude", ".claude/skills/a/SKILL.md"): FIELDS,
    ("codex", ".codex/config.toml"): {"mcp_servers": {"a": CODEX, "b": REMOTE}},
    ("codex", ".codex/agents/a.toml"): FIELDS | {"developer_instructions": BODY},
    ("codex", ".codex/rules/a.rules"): 'prefix_rule(pattern=["a", ["b", "c"]], decision="prompt")',
    ("gemini", ".gemini/commands/a.toml"): {"prompt": "!{a {{args}}} @{b}", "description": "A"},
    ("gemini", ".gemini/settings.json"): {
        "context": {"fileName": ["A.md"]},
        "hooks": {"BeforeTool": [HOOK]},
        "tools": {"allowed": ["run_shell_command(a)"]},
    },
    ("cursor", ".cursor/rules/a.mdc"): {"globs": "a,b", "alwaysApply": False, "description": "A"},
    ("cursor", ".cursor/cli.json"): {"permissions": {"allow": ["Shell(a:b)"]}},
    ("opencode", ".opencode/agents/a.md"): {"tools": {"*": False}, "permission": {"bash": "deny"}},
    ("opencode", "opencode.json"): {
        "mcp": {"a": {"type": "local", "command": ["a", "{env:A}"]}},
        "permission": {"bash": {"a *": "allow"}, "edit": "ask"},
    },
    ("qwen", ".qwen/settings.json"): {"mcpServers": SERVERS, "permissions": RULES},
}
PIECES = ("\n", "\r", "\0", "\ufeff", "\udcff", "\x85", "\u2028", "---\n", "```", "'''", '"', "\\")
PIECES += (": ", "- ", "[", "{", "}", "#", "*", "&a ", "!", "@", "@~a/", "$1", "%00", "\\ud800")
PIECES += ("a" * 300, "<!-- parley:begin claude\n", "<!-- parley:end claude -->\n")


def written(path, values):
    if path == LOCK:
        return "\n".join(map(json.dumps, values))
    if path.endswith(".json"):
        return json.dumps(values)
    if path.endswith(".toml"):
        with suppress(TypeError):  # TOML has no null
            return tomlkit.dumps(values)
        assume(False)
    return f"---\n{yaml.safe_dump(values)}---\n{BODY}"


@settings(max_examples=12_000, deadline=None, database=None, suppress_health_check=[*HealthCheck])
@given(st.sampled_from(list(FILES)), st.data())
def fuzz(place, data):
    source, path = place
    seed = FILES[place]
    text = seed if isinstance(seed, str) else written(path, data.draw(mutated(seed)))
    text = data.draw(st.just(text) | spliced(text, PIECES))
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(HOME=home, USERPROFILE=home, PARLEY_HOME=home, PARLEY_AGENT_PATH="")
        files = {"b.md": "B", "CLAUDE.md": "A", path: text.encode(errors="surrogatepass")}
        root = lay(Path(home, "project").resolve(), files)
        with suppress(ParleyError):
            result = run(root, source=source, hooks=True, permissions=True)
            result.model_dump_json()
            for change in result.changes:
                strictly(root / change.path)


if __name__ == "__main__":
    fuzz()
