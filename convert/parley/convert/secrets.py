"""Keeping a literal secret out of the files that are written."""

import re
from functools import partial
from itertools import accumulate
from typing import Any

from parley.convert.pack import Item, Note
from parley.convert.secret_free import is_secret_free_value
from parley.convert.vocabulary import VARIABLE
from parley.core.secrets import find_secrets, hide, is_secret_variable
from parley.core.secrets.values import is_random

_KEY_IN_PATH = re.compile(r"^https?://.*/(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])\w{24,}=*(?:/|$)")
_HARMLESS = re.compile(r"(?i)|true|false|\d{1,6}|[~./].*|[a-z]:\\.*|https?://[^?@]*")


def mask_secrets(text: str) -> str:
    """Mask the secrets in prose. Only long, random ones count, as examples are common there."""

    def is_real(value: str) -> bool:
        is_example = re.search(r"(?i)example|your|xxxx|\A0x", value)
        looks_random = is_random(value) or re.search(r"(?=[A-Za-z]{0,30}\d)[A-Za-z\d]{20}", value)
        return len(value) >= 12 and bool(looks_random) and not is_example

    return hide(text, [s for s in find_secrets(text) if is_real(text[s.start : s.end])])


def mask_secrets_in_value(value: Any) -> Any:
    """Mask the secrets in each string of a nested value."""
    if isinstance(value, dict):
        return {key: mask_secrets_in_value(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [mask_secrets_in_value(inner) for inner in value]
    return mask_secrets(value) if isinstance(value, str) else value


def replace_with_variables(server: Item, *, is_private: bool) -> None:
    """Replace each secret in a server's settings with a variable, and note it.

    If its file `is_private`, every value is replaced unless it is clearly no secret.
    """
    fields = server.fields
    is_secret = partial(_is_secret, is_private=is_private)

    def without_secret_default(variable: re.Match[str]) -> str:
        name, default = variable.groups()
        return (
            f"${{{name}}}"
            if default and is_secret(VARIABLE.sub("", default), name)
            else variable[0]
        )

    def replaced(field: str, value: str, label: str, variable: str, *, force: bool = False) -> str:
        variable = re.sub(r"\W", "_", variable, flags=re.ASCII)
        hidden = VARIABLE.sub(without_secret_default, value)
        if force or is_secret(VARIABLE.sub("", hidden), "" if VARIABLE.search(hidden) else label):
            scheme = re.match("(?:Bearer|Basic|token) ", hidden)
            hidden = f"{scheme[0] if scheme else ''}${{{variable}}}"
        if hidden != value:
            wanted = ", ".join(match[1] for match in VARIABLE.finditer(hidden))
            what = "a value that git ignores" if is_private else "a literal secret"
            text = f"{what} was not copied: set {wanted} in the environment"
            server.notes.append(Note("adapted", field, text, warning=True))
        return hidden

    for key, value in fields.get("env", {}).items():
        fields["env"][key] = replaced("env", value, key, key)
    for key, value in fields.get("headers", {}).items():
        fields["headers"][key] = replaced("headers", value, key, f"{server.name}_{key}".upper())
    before = ""
    passwords = _secret_arguments(fields.get("command", ""), fields.get("args", []))
    for index, word in enumerate(fields.get("args", [])):
        assignment = re.fullmatch(r"(--?[\w-]+=|\w+=(?!.*;)|[\w-]+: ?(?!//))(.*)", word, re.DOTALL)
        start, value = assignment.groups() if assignment else ("", word)
        label = start.strip("=: ")
        if not label and before.startswith("-") and not word.startswith("-"):
            label = before
        variable = f"{server.name}_{label.strip('-') or f'argument_{index + 1}'}".upper()
        hidden = replaced("args", value, label, variable, force=index in passwords)
        fields["args"][index] = start + hidden
        before = word
    for key in {"url", "command", "cwd"} & fields.keys():
        fields[key] = replaced(key, fields[key], "", f"{server.name}_{key}".upper())


def _secret_arguments(command: str, arguments: list[str]) -> set[int]:
    """The indexes of arguments that only the whole command shows to be secret: `mysql -pX`."""
    words = [command, *arguments]
    starts = list(accumulate(len(word) + 1 for word in words))
    found = {
        sum(start <= secret.start for start in starts) - 1
        for secret in find_secrets(" ".join(words))
    }
    return {index for index in found if index >= 0 and not VARIABLE.search(arguments[index])}


def _is_secret(value: str, label: str, *, is_private: bool) -> bool:
    is_named = is_secret_variable(label) or label.lower() in ("authorization", "cookie")
    if is_named and not _HARMLESS.fullmatch(value):
        return True
    if is_private and not is_secret_free_value(value):
        return True
    return bool(find_secrets(value) or _KEY_IN_PATH.match(value))
