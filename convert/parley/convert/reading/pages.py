"""Rules, commands, skills and subagents: one file each."""

import re
from posixpath import basename, join

from parley.convert import markup, templates
from parley.convert.pack import Item, Kind, Note, Pack, Problem, listed, other
from parley.convert.spec import Fields
from parley.convert.vocabulary import PLUGIN_ROOT, Tools
from parley.core.editing import parse_settings

_BODY_KEYS = {"command": "prompt", "subagent": "developer_instructions"}
_NOTHING = ("", None, "null", "~")  # front matter is read as it was typed
_RENAMED = {"max_turns": "maxTurns", "steps": "maxTurns", "globs": "paths"}


def is_document(path: str) -> bool:
    """README.md and its like, which packs keep among their commands."""
    return re.fullmatch(r"[A-Z][A-Z_\d-]+\.md", basename(path)) is not None


def item(pack: Pack, kind: Kind, name: str, path: str, text: str) -> Item:
    if path.endswith(".toml"):
        values = parse_settings(path, text)
        page = markup.Page(values, str(values.pop(_BODY_KEYS[kind], "")))
    else:
        page = markup.parse(text)
    fields = {_RENAMED.get(k, k): v for k, v in page.fields.items() if v not in _NOTHING}
    found = Item(kind, name.replace("/", ":"), path, fields, page.body, text, standard=page.strict)
    source = pack.source.as_source
    needs_name = kind == "subagent" and source.subagents_need_names and "name" not in fields
    if needs_name or (kind != "rule" and is_document(path) and kind != "skill" and not fields):
        if not needs_name or is_document(path):
            return other(path, f"it is a document, not a {kind}")
        found.standard = False
    if not page.strict:
        message = "The front matter is not valid YAML. Quote each value that holds a colon."
        pack.problems.append(Problem(path, message, "warning"))
    _place_in_plugin(pack, found)
    if kind == "command":
        found.parts = source.read_command(pack, found)
    elif kind == "subagent":
        _subagent(pack, found)
    elif kind == "skill":
        described = 0 < len(str(fields.get("description", ""))) <= 1024
        found.standard &= described and fields.get("name") == name
    else:
        _rule(pack, found)
    return found


def read_policy(skill: Item, text: str) -> None:
    policy = markup.parse(f"---\n{text}\n---\n").fields.get("policy")
    if isinstance(policy, dict) and not markup.flag(policy.get("allow_implicit_invocation", True)):
        skill.fields["disable-model-invocation"] = "true"


def _place_in_plugin(pack: Pack, page: Item) -> None:
    roots = [root for root in pack.plugins if page.path.startswith(join(root, ""))]
    if not roots or f"/{pack.source.home}/" in f"/{page.path}":
        return
    root = max(roots, key=len)
    page.full_name = f"{pack.plugins[root]}:{page.name}"
    if PLUGIN_ROOT in page.body:
        page.body = page.body.replace(PLUGIN_ROOT, root or ".")
        page.notes.append(Note("adapted", "body", "the plugin's folder is named in full"))


def parts_in_braces(pack: Pack, command: Item) -> list[templates.Part]:
    return templates.parse_braces(command.body)


def parts_in_dollars(pack: Pack, command: Item, *, first: int) -> list[templates.Part]:
    return templates.parse_dollars(
        command.body,
        lambda path: pack.tree.is_file(path) and not pack.tree.why_private(path, command.path),
        first=first,
        names=re.findall(r"\w+", " ".join(listed(command.fields.get("arguments")))),
        declared=bool({"arguments", "argument-hint"} & command.fields.keys()),
    )


def _rule(pack: Pack, rule: Item) -> None:
    fields = rule.fields
    if markup.flag(fields.pop("alwaysApply", None)):
        fields.pop("paths", None)
    elif paths := listed(fields.pop("paths", None)):
        fields["paths"] = paths
    elif pack.source.as_source.unscoped_rules_wait:
        fields["on request"] = True


def _subagent(pack: Pack, agent: Item) -> None:
    fields = agent.fields
    agent.name = str(fields.get("name") or basename(agent.name.replace(":", "/")))
    if fields.get("sandbox_mode") == "read-only" or markup.flag(fields.get("readonly")):
        fields.pop("sandbox_mode", None)
        fields.pop("readonly", None)
        fields["disallowedTools"] = ["Write", "Edit", "NotebookEdit", "Bash"]
    if read_subagent := pack.source.as_source.read_subagent:
        read_subagent(fields, pack.source.spec.tools)


def translate_tools(fields: Fields, tools: Tools) -> None:
    for key in {"tools", "disallowedTools"} & fields.keys():
        fields[key] = [tools.common(name) for name in listed(fields[key])]
    if "*" in fields.get("tools", ()):
        del fields["tools"]
