"""Parsing the items that are one file each: rules, commands, skills and subagents."""

import re
from posixpath import basename, join

from parley.convert import markup, templates
from parley.convert.pack import Item, Kind, Note, Pack, Problem, as_list, left_out_item
from parley.convert.spec import Fields
from parley.convert.vocabulary import PLUGIN_ROOT, ToolNames
from parley.core.editing import parse_settings

_BODY_KEYS = {"command": "prompt", "subagent": "developer_instructions"}
_EMPTY_VALUES = ("", None, "null", "~")  # front matter is parsed as strings, so null is text
_RENAMED = {"max_turns": "maxTurns", "steps": "maxTurns", "globs": "paths"}


def is_document(path: str) -> bool:
    """Whether a file is named like README.md, which packs keep among their commands."""
    return re.fullmatch(r"[A-Z][A-Z_\d-]+\.md", basename(path)) is not None


def parse_item(pack: Pack, kind: Kind, name: str, path: str, text: str) -> Item:
    """Parse a file into an item. A README among the commands becomes a left-out item."""
    if path.endswith(".toml"):
        values = parse_settings(path, text)
        parsed = markup.ParsedMarkdown(values, str(values.pop(_BODY_KEYS[kind], "")))
    else:
        parsed = markup.parse(text)
    fields = {_RENAMED.get(k, k): v for k, v in parsed.fields.items() if v not in _EMPTY_VALUES}
    found = Item(
        kind, name.replace("/", ":"), path, fields, parsed.body, text, loads_as_is=parsed.strict
    )
    source = pack.source.source_format
    needs_name = kind == "subagent" and source.subagents_need_names and "name" not in fields
    if kind in ("command", "subagent") and is_document(path) and (needs_name or not fields):
        return left_out_item(path, f"it is a document, not a {kind}")
    if needs_name:
        found.loads_as_is = False
    if not parsed.strict:
        message = "The front matter is not valid YAML. Quote each value that holds a colon."
        pack.problems.append(Problem(path, message, "warning"))
    _place_in_plugin(pack, found)
    if kind == "command":
        found.parts = source.read_command(pack, found)
    elif kind == "subagent":
        _normalize_subagent(pack, found)
    elif kind == "skill":
        described = 0 < len(str(fields.get("description", ""))) <= 1024
        found.loads_as_is &= described and fields.get("name") == name
    else:
        _normalize_rule(pack, found)
    return found


def read_policy(skill: Item, text: str) -> None:
    """Mark a skill as manual only if `text`, its agents/openai.yaml, says so."""
    policy = markup.parse(f"---\n{text}\n---\n").fields.get("policy")
    if isinstance(policy, dict) and not markup.is_true(
        policy.get("allow_implicit_invocation", True)
    ):
        skill.fields["disable-model-invocation"] = "true"


def _place_in_plugin(pack: Pack, found: Item) -> None:
    """If an item is a plugin's, give it its full name and fill in the plugin's folder."""
    roots = [root for root in pack.plugins if found.path.startswith(join(root, ""))]
    if not roots or f"/{pack.source.home}/" in f"/{found.path}":
        return
    root = max(roots, key=len)
    found.full_name = f"{pack.plugins[root]}:{found.name}"
    if PLUGIN_ROOT in found.body:
        found.body = found.body.replace(PLUGIN_ROOT, root or ".")
        found.notes.append(Note("adapted", "body", "the plugin's folder is named in full"))


def parts_in_braces(pack: Pack, command: Item) -> list[templates.BodyPart]:
    """Parse a command whose placeholders look like `{{args}}`."""
    return templates.parse_braces(command.body)


def parts_in_dollars(pack: Pack, command: Item, *, first: int) -> list[templates.BodyPart]:
    """Parse a command whose placeholders look like `$1`. Its arguments count from `first`."""
    return templates.parse_dollars(
        command.body,
        lambda path: pack.tree.is_file(path) and not pack.tree.why_private(path, command.path),
        first=first,
        names=re.findall(r"\w+", " ".join(as_list(command.fields.get("arguments")))),
        declared=bool({"arguments", "argument-hint"} & command.fields.keys()),
    )


def _normalize_rule(pack: Pack, rule: Item) -> None:
    fields = rule.fields
    if markup.is_true(fields.pop("alwaysApply", None)):
        fields.pop("paths", None)
    elif paths := as_list(fields.pop("paths", None)):
        fields["paths"] = paths
    elif pack.source.source_format.unscoped_rules_on_request:
        fields["on request"] = True


def _normalize_subagent(pack: Pack, agent: Item) -> None:
    fields = agent.fields
    agent.name = str(fields.get("name") or basename(agent.name.replace(":", "/")))
    if fields.get("sandbox_mode") == "read-only" or markup.is_true(fields.get("readonly")):
        fields.pop("sandbox_mode", None)
        fields.pop("readonly", None)
        fields["disallowedTools"] = ["Write", "Edit", "NotebookEdit", "Bash"]
    if read_subagent := pack.source.source_format.read_subagent:
        read_subagent(fields, pack.source.spec.tools)


def translate_tools(fields: Fields, tools: ToolNames) -> None:
    """Put the pack's names in a subagent's lists of tools."""
    for key in {"tools", "disallowedTools"} & fields.keys():
        fields[key] = [tools.to_pack(name) for name in as_list(fields[key])]
    if "*" in fields.get("tools", ()):
        del fields["tools"]
