"""Rules, commands, skills and subagents: one file each."""

import re
from posixpath import basename, join
from typing import Any

from parley.convert import markup, templates
from parley.convert.pack import Item, Kind, Note, Pack, Problem, listed, other
from parley.convert.vocabulary import PLUGIN_ROOT, TOOLS, tool_from
from parley.core.editing import parse_settings

_BODY_KEYS = {"command": "prompt", "subagent": "developer_instructions"}
_RENAMED = {"max_turns": "maxTurns", "steps": "maxTurns", "globs": "paths"}
_EXTENSIONS = {
    ("gemini", "command"): ("toml",),
    ("qwen", "command"): ("md", "toml"),
    ("codex", "subagent"): ("toml",),
    ("cursor", "rule"): ("mdc",),
}


def extensions(source: str, kind: Kind) -> tuple[str, ...]:
    return _EXTENSIONS.get((source, kind), ("md",))


def is_document(path: str) -> bool:
    """README.md and its like, which packs keep among their commands."""
    return re.fullmatch(r"[A-Z][A-Z_\d-]+\.md", basename(path)) is not None


def item(pack: Pack, kind: Kind, name: str, path: str, text: str) -> Item:
    if path.endswith(".toml"):
        values = parse_settings(path, text)
        page = markup.Page(values, str(values.pop(_BODY_KEYS[kind], "")))
    else:
        page = markup.parse(text)
    fields = {_RENAMED.get(k, k): v for k, v in page.fields.items() if v not in ("", None)}
    found = Item(kind, name.replace("/", ":"), path, fields, page.body, text, standard=page.strict)
    source = pack.source.name
    needs_name = kind == "subagent" and source == "claude" and "name" not in fields
    if needs_name or (kind != "rule" and is_document(path) and kind != "skill" and not fields):
        if not needs_name or is_document(path):
            return other(path, f"it is a document, not a {kind}")
        found.standard = False
    if not page.strict:
        message = "The front matter is not valid YAML. Quote each value that holds a colon."
        pack.problems.append(Problem(path, message, "warning"))
    _place_in_plugin(pack, found)
    if kind == "command":
        found.parts = _parts(pack, found)
    elif kind == "subagent":
        _subagent(source, found)
    elif kind == "skill":
        described = 0 < len(str(fields.get("description", ""))) <= 1024
        found.standard &= described and fields.get("name") == name
    else:
        _rule(source, found)
    return found


def read_policy(skill: Item, text: str) -> None:
    policy = markup.parse(f"---\n{text}\n---\n").fields.get("policy")
    if isinstance(policy, dict) and not markup.flag(policy.get("allow_implicit_invocation", True)):
        skill.fields["disable-model-invocation"] = "true"


def _place_in_plugin(pack: Pack, page: Item) -> None:
    for root, plugin in pack.plugins.items():
        if page.path.startswith(
            tuple(join(root, f"{f}/") for f in ("skills", "commands", "agents"))
        ):
            page.full_name = f"{plugin}:{page.name}"
            if PLUGIN_ROOT in page.body:
                page.body = page.body.replace(PLUGIN_ROOT, root or ".")
                page.notes.append(Note("adapted", "body", "the plugin's folder is named in full"))


def _parts(pack: Pack, command: Item) -> list[templates.Part]:
    source = pack.source.name
    if source in ("gemini", "qwen"):
        return templates.parse_braces(command.body)
    if source == "cursor":
        return [command.body]
    return templates.parse_dollars(
        command.body,
        lambda path: pack.tree.is_file(path) and not pack.tree.why_private(path, command.path),
        first=0 if source == "claude" else 1,
        names=re.findall(r"\w+", " ".join(listed(command.fields.get("arguments")))),
        declared=bool({"arguments", "argument-hint"} & command.fields.keys()),
    )


def _rule(source: str, rule: Item) -> None:
    fields = rule.fields
    if markup.flag(fields.pop("alwaysApply", None)):
        fields.pop("paths", None)
    elif paths := listed(fields.pop("paths", None)):
        fields["paths"] = paths
    elif source == "cursor":
        fields["on request"] = True


def _subagent(source: str, agent: Item) -> None:
    fields = agent.fields
    agent.name = str(fields.get("name") or basename(agent.name.replace(":", "/")))
    if fields.get("sandbox_mode") == "read-only" or markup.flag(fields.get("readonly")):
        fields.pop("sandbox_mode", None)
        fields.pop("readonly", None)
        fields["disallowedTools"] = ["Write", "Edit", "NotebookEdit", "Bash"]
    if source == "opencode":
        _opencode_subagent(fields)
    elif source != "claude":
        for key in {"tools", "disallowedTools"} & fields.keys():
            fields[key] = [tool_from(source, name) for name in listed(fields[key])]
        if "*" in fields.get("tools", ()):
            del fields["tools"]


def _opencode_subagent(fields: dict[str, Any]) -> None:
    """Its maps say what is switched off. Whatever else they say stays, to be reported."""
    denied, known = set(), {"*", *TOOLS["opencode"].values(), *map(str.lower, TOOLS["opencode"])}
    rest: dict[str, Any] = {}
    for key in ("tools", "permission"):
        if isinstance(given := fields.get(key), dict):
            denied |= {name for name, said in given.items() if said in ("false", "deny")}
            allowed = {name for name, said in given.items() if said in ("true", "allow")}
            del fields[key]
            rest |= {n: said for n, said in given.items() if n not in allowed | (denied & known)}
            if "*" in denied:
                denied |= set(TOOLS["opencode"].values()) - allowed
    if rest:
        fields["permission"] = rest
    off = [tool for tool, own in TOOLS["opencode"].items() if {own, tool.lower()} & denied]
    if off:
        fields["disallowedTools"] = off + ["NotebookEdit"] * ("Edit" in off)
    if fields.get("mode") == "subagent":
        del fields["mode"]
