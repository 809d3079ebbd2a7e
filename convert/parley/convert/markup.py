"""Reading and writing Markdown with front matter. Reading is lenient, and writing is strict."""

import json
import re
from collections.abc import Mapping
from textwrap import dedent
from typing import Any, NamedTuple

import yaml

_FRONT_MATTER = re.compile(r"\A\s*?^---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
# A description's examples are often a dialogue, whose lines are not fields.
_KEY = re.compile(r"^(?!user:|assistant:)([a-z_][\w-]*)[ \t]*:(?=\s|\Z)", re.MULTILINE)
_FENCE = re.compile(
    r"^[ \t>]*(`{3,}(?=[^`\n]*$)|~{3,}).*(?:\n.*)*?(?:\n[ \t>]*\1[`~]*[ \t]*$|\Z)", re.MULTILINE
)
_CODE_SPAN = re.compile(r"(`+)(?!`)[^\n]*?[^`\n]\1(?!`)")
_UNQUOTED_SCALAR = re.compile(
    r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z][\w-]*\Z", re.IGNORECASE | re.ASCII
)
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_to_json = json.JSONEncoder(ensure_ascii=False).encode  # `dumps` makes an encoder at each call
_TEXT_FIELDS = ("name", "description", "argument-hint")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # `name: no` and `1.10` stay as typed


class ParsedMarkdown(NamedTuple):
    """A file's front matter and body. `strict` is false if the front matter is not valid YAML."""

    fields: dict[str, Any]
    body: str
    strict: bool = True


def parse(text: str) -> ParsedMarkdown:
    """Split a file into front matter and body. Invalid YAML is read one field at a time."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return ParsedMarkdown({}, text.lstrip("\n"))
    head = match[1]
    body = text[match.end() :].lstrip("\n")
    fields = _load_yaml(head)
    if fields is None and not re.sub("#.*", "", head).strip():
        return ParsedMarkdown({}, body)
    if isinstance(fields, dict) and _has_intended_types(fields):
        return ParsedMarkdown(fields, body)
    _, *pieces = _KEY.split(head)
    if not pieces:  # two rules with prose between them
        return ParsedMarkdown({}, text.lstrip("\n"))
    loose = {
        key: _parse_field(key, raw) for key, raw in zip(pieces[::2], pieces[1::2], strict=True)
    }
    return ParsedMarkdown(loose, body, strict=isinstance(fields, dict))


def is_true(value: object) -> bool:
    """Whether a front matter value means true."""
    return str(value).lower() in ("true", "yes", "on")


def format_markdown(fields: Mapping[str, Any], body: str, notice: str) -> str:
    """Write a file with front matter, which ends with `notice` as a comment."""
    lines = [f"{_yaml_scalar(key)}:{_block(value, '  ')}" for key, value in fields.items()]
    return "\n".join(["---", *lines, f"# {notice}", "---", "", body.rstrip("\n"), ""])


def quoted(text: str) -> str:
    """Quote a string so that it is valid in JSON, YAML and TOML alike."""
    return _UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", _to_json(text))


def format_toml(fields: Mapping[str, str], notice: str) -> str:
    """Write a TOML file of strings, which opens with `notice` as a comment."""

    def string(text: str) -> str:
        readable = "\n" in text and not re.search("'''|[\x00-\x08\x0b-\x1f\x7f]|'\\Z", text)
        return f"'''\n{text}'''" if readable else quoted(text)

    return "".join([f"# {notice}\n", *(f"{k} = {string(v)}\n" for k, v in fields.items())])


def without_fences(text: str) -> str:
    """Replace code blocks with spaces, so that offsets stay the same."""
    return _FENCE.sub(_as_spaces, text) if "```" in text or "~~~" in text else text


def without_code(text: str) -> str:
    """Replace code blocks and code spans with spaces, so that offsets stay the same."""
    return _CODE_SPAN.sub(_as_spaces, without_fences(text))


def _as_spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _load_yaml(text: str) -> Any:
    if re.search(r"[\[{]{50}|:\s+&\w", text):  # nesting and aliases can be made to explode
        return None
    try:
        return yaml.load(text, _LOADER)
    except yaml.YAMLError:
        return None


def _has_intended_types(fields: dict[str, Any]) -> bool:
    """Whether YAML read the fields as their author meant: `argument-hint: [file]` is no list."""
    texts = all(isinstance(fields.get(key, ""), str) for key in _TEXT_FIELDS)
    return texts and not fields.keys() & {"user", "assistant"}


def _parse_field(key: str, raw: str) -> Any:
    """Parse one field: as YAML if it is valid, and otherwise as the text that was typed."""
    loaded = _load_yaml(f"{key}:{raw}")
    if isinstance(loaded, dict) and len(loaded) == 1:  # noqa: SIM102
        if key not in _TEXT_FIELDS or isinstance(loaded[key], str):
            return loaded[key]
    first, _, rest = raw.partition("\n")
    return f"{re.sub(r'^[|>][+-]?$', '', first.strip())}\n{dedent(rest)}".strip()


def _yaml_scalar(value: object) -> str:
    if isinstance(value, str):
        return value if _UNQUOTED_SCALAR.match(value) else quoted(value)
    return json.dumps(value)


def _block(value: object, indent: str) -> str:
    """Write a value as YAML, from just after its key's colon."""
    # yaml.dump folds long lines, which the line-by-line parsers of some agents misread.
    if isinstance(value, dict) and value:
        pairs = ((_yaml_scalar(key), _block(inner, indent + "  ")) for key, inner in value.items())
        return "".join(f"\n{indent}{key}:{inner}" for key, inner in pairs)
    if isinstance(value, list) and value:
        return "".join(f"\n{indent}- {_yaml_scalar(member)}" for member in value)
    return f" {_yaml_scalar(value)}"
