"""Keeping a literal secret out of the files that are written."""

import re
from typing import Any

from parley.convert.pack import Item, Note
from parley.convert.vocabulary import VARIABLE
from parley.core.secrets import MARK, is_secret_variable, mask

# Prose is full of example passwords, so there only what a service has issued counts. Each
# pattern starts with a literal, which makes searching megabytes quick.
_ISSUED = [
    re.compile(rf"{start}(?<![\w-]{start}){rest}", re.ASCII)
    for start, rest in (
        ("sk", r"(?:-|_live_)[\w-]{24,}"),
        ("gh", r"[pousr]_[A-Za-z\d]{30,}"),
        ("github_pat_", r"\w{30,}"),
        ("glpat-", r"[\w-]{20,}"),
        ("xox", r"[bpas]-[\w-]{20,}"),
        ("hf_", r"[A-Za-z\d]{30,}"),
        ("npm_", r"[A-Za-z\d]{30,}"),
        ("gsk_", r"[A-Za-z\d]{30,}"),
        ("xai-", r"[A-Za-z\d]{30,}"),
        ("AKIA", r"[A-Z\d]{16}\b"),
        ("AIza", r"[\w-]{35}"),
        ("-----BEGIN ", r"[A-Z ]*PRIVATE KEY-----[\w+/=\s\\]{100,}-----END [A-Z ]*-----"),
    )
]
# And what is too long and random for an example, where a secret would stand. It is the group.
_RANDOM = r"(?!0x)([A-Za-z\d]{24}[\w+/=.-]*+)(?<!\.\.\.)(?![(\[])"
_PLACED = [
    re.compile(shape, re.ASCII)
    for shape in (
        r"://[\w.-]{0,64}:(?![^@]{0,64}(?i:pass|secret))([\w%+=.~-]{12,200})(?=@)",
        r"hooks\.slack\.com/services/\w+/\w+/(\w{20,})",
        f"Bearer {_RANDOM}",
        rf"_(?:KEY(?<!PUBLIC_KEY)|TOKEN|SECRET|PASSWORD)[\"']? ?[:=] ?[\"']?{_RANDOM}",
    )
]
_KEY_IN_PATH = re.compile(r"^https?://.*/(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])\w{24,}=*(?:/|$)")
_SECRET_LABEL = re.compile(r"(?i)auth(orization)?$|passw|cookie|[_-](pass|pwd|pat)$")
_HARMLESS = re.compile(r"(?i)|true|false|\d{1,6}|[~./].*|[a-z]:\\.*|https?://[^?@]*")
_NOT_THE_SECRET = re.compile(r"(?i)(?:path|file|dir|url|name|type|mode|limit|tokens)$")


def scrub(text: str) -> str:
    def hide(match: re.Match[str]) -> str:
        secret = match[match.re.groups]
        made_up = re.search("(?i)example|your|xxxx", secret) or not re.search(r"\d", secret)
        return match[0] if made_up else match[0].removesuffix(secret) + MARK

    for shape in (*_ISSUED, *_PLACED):
        text = shape.sub(hide, text)
    return text


def scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: scrubbed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [scrubbed(inner) for inner in value]
    return scrub(value) if isinstance(value, str) else value


def replace_with_variables(server: Item) -> None:
    """Put a variable where a server's settings hold a secret."""
    fields = server.fields

    def hide(field: str, value: str, label: str, variable: str) -> str:
        variable = re.sub(r"\W", "_", variable, flags=re.ASCII)
        named = (
            is_secret_variable(label) or _SECRET_LABEL.search(label)
        ) and not _NOT_THE_SECRET.search(label)
        hidden = VARIABLE.sub(_without_secret_default, value)
        if _is_secret(VARIABLE.sub("", hidden), bool(named) and not VARIABLE.search(hidden)):
            scheme = re.match("(?:Bearer|Basic|token) ", hidden)
            hidden = f"{scheme[0] if scheme else ''}${{{variable}}}"
        if hidden != value:
            wanted = ", ".join(match[1] for match in VARIABLE.finditer(hidden))
            text = f"a literal secret was not copied: set {wanted} in the environment"
            server.notes.append(Note("adapted", field, text, warning=True))
        return hidden

    for key, value in fields.get("env", {}).items():
        fields["env"][key] = hide("env", value, key, key)
    for key, value in fields.get("headers", {}).items():
        fields["headers"][key] = hide("headers", value, key, f"{server.name}_{key}".upper())
    before = ""
    for index, word in enumerate(fields.get("args", [])):
        assignment = re.fullmatch(r"(--?[\w-]+=|\w+=|[\w-]+: ?(?!//))(.*)", word, re.DOTALL)
        start, value = assignment.groups() if assignment else ("", word)
        label = start.strip("=: ") or (before if before[:1] == "-" and word[:1] != "-" else "")
        variable = f"{server.name}_{label.strip('-') or f'argument_{index + 1}'}".upper()
        fields["args"][index], before = start + hide("args", value, label, variable), word
    for key in {"url", "command"} & fields.keys():
        fields[key] = hide(key, fields[key], "", f"{server.name}_{key}".upper())


def _without_secret_default(variable: re.Match[str]) -> str:
    name, default = variable.groups()
    secret = default and _is_secret(default, is_secret_variable(name))
    return f"${{{name}}}" if secret else variable[0]


def _is_secret(value: str, named: bool) -> bool:
    if named and not _HARMLESS.fullmatch(value):
        return True
    return mask(value).secrets > 0 or _KEY_IN_PATH.match(value) is not None
