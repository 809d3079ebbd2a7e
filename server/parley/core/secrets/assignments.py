"""Finds secrets by the names that they are assigned to, in code, config or a command."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from parley.core.secrets.values import (
    EXAMINED_CHARACTERS,
    PASSWORD,
    TOKEN,
    Secret,
    has_digits_and_letters,
    is_literal,
    is_random,
)

# The words that end a secret's name.
_PASSWORDS = "password|passwd|passphrase|pass|pwd|pw|secret"
_TOKENS = "token|key|key_base|credentials?|auth|pat"
_KINDS_OF_KEY = (
    "api|access|secret|private|auth|signing|encryption|master|account|license|app|client|admin"
    "|service|subscription|refresh|bearer|bot|session|deploy"
)
_NOT_SECRET_KEYS = (
    "public|public_key|publishable|pub|primary|foreign|sort|cache|partition|idempotency"
    "|page|next|continuation|lock|request"
)
_ASSIGNMENT = (
    rf"(?:{_PASSWORDS}|{_TOKENS})"
    r"(?=([\\\"'\]]{0,3}(?:: ?&?\w{1,9})?[ \t]{0,20}(?::=|=>|=(?!=)|:)[ \t]{0,20}"
    r"|[\"'], ?(?=[\"'])|\"?\r?\n[ \t+-]{0,40}value: |\" value=| )((?:[bru@]?\\?[\"'])?))"
)
_TYPE = r"(?i:str|bytes|int|bool|boolean|number|any|text)|_?(?:[A-Z][a-z]+){0,6}(?:Str|String|Type)"
# What code calls a secret, or shows beside its field: "client_secret", "newPassword", "Passwort".
_LABEL = (
    r"[A-Za-z_.:]*(?:[_.:](?i:password|passwd|secret|key|token)|Password|Secret)[A-Za-z_.:]*"
    r"|(?i:password|secret)[_.:A-Z][A-Za-z_.:]*|[A-Z][a-z]+:?|(?:current|new)-password|string\?"
)
_ENDS_AS_A_NAME = r"(?i)[a-z_.:-]*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)s?[a-z_.:-]*"
_IN_A_CONNECTION = (
    r"(?i)\b(?:server|host|data source|user(?: id|name)?|uid|database|dbname|accountname)=[^,]*\Z"
)


def name_kind(name: str) -> str | None:
    """The kind of secret that a variable, a header or an option of this name holds, if any."""
    words = _words(name)
    if re.search(rf"(?:password|passwd|secret|(?:\A|_)(?:{_PASSWORDS})|(?:db|ssh)pass)\Z", words):
        return None if name in ("PWD", "OLDPWD") else PASSWORD
    if re.search(rf"(?:{_NOT_SECRET_KEYS})_?(?:key|token)\Z", words):
        return None
    return TOKEN if re.search(rf"(?:\A|_|{_KINDS_OF_KEY})(?:{_TOKENS})\Z", words) else None


def assigned_secrets(text: str, lowered: str) -> Iterator[Secret]:
    """The values that their names show to be secrets, in order."""
    reached = 0
    for match in re.finditer(_ASSIGNMENT, lowered):
        if match.start() >= reached and (secret := _assigned(text, match)):
            reached = secret.end
            yield secret


def _words(name: str) -> str:
    """A name in snake case: `apiKey` and `API-KEY` both become `api_key`."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|[.-]", "_", name).lower()


class _Assignment(NamedTuple):
    """A name that is given a value, with what precedes it on its line."""

    before: str
    name: str
    operator: str
    quote: str

    @classmethod
    def at(cls, text: str, match: re.Match[str]) -> "_Assignment":
        line = text[max(0, match.start() - 120) : match.end()].rpartition("\n")[2]
        line = re.sub(r"\\[nt]|\A[+-](?!-)", " ", line)  # an escape, or the margin of a diff
        name = re.split(r"[^\w.-]", line, flags=re.ASCII)[-1]
        return cls(line.removesuffix(name), name, match[1], match[2][-1:])

    @property
    def is_real(self) -> bool:
        """Whether it really assigns. A space or a comma does so only in a few places."""
        if self.operator == " ":
            return self.is_option or self.before.endswith("ENV ")
        if "," in self.operator:
            return bool(re.search(r"(?:define|[sS]et[A-Za-z]*|env|get)\([\"']\Z", self.before))
        return self.operator != ":" or bool(self.quote)  # "arn:aws:secret:name"

    @property
    def is_option(self) -> bool:
        return self.name.startswith("--") and self.operator in (" ", "=")

    @property
    def is_in_a_query(self) -> bool:
        """Whether it is a parameter of a URL."""
        return self.operator == "=" and self.before.endswith(("?", "&"))

    @property
    def is_in_a_connection(self) -> bool:
        """Whether it is part of a database's connection string."""
        if self.operator != "=":
            return False
        if self.name in ("Password", "Pwd", "PWD") and self.before[-1:] in ";=\"'":
            return self.name != "PWD" or self.before.endswith(";")
        return self.before.endswith((";", " ")) and bool(re.search(_IN_A_CONNECTION, self.before))

    @property
    def is_setting(self) -> bool:
        """Whether it is written as configuration, where any word can be a password."""
        if self.is_option or self.is_in_a_query or self.is_in_a_connection:
            return True
        if self.operator == "=":  # a variable, or a line of an .ini file
            return self.name.isupper() or (self.before in ("", " ") and not self.quote)
        if self.operator == ": " and not self.quote:  # a variable in YAML, or a header
            is_variable = (
                self.name.isupper() and self.name != "PASS" and not self.before.strip(" -")
            )
            return is_variable or self.name.startswith("X-")
        return self.operator == " " or "value" in self.operator

    @property
    def value_pattern(self) -> re.Pattern[str]:
        if self.quote:
            return re.compile(rf"(?:[^{self.quote}\\\n]|\\(?![n\"']))+")
        if self.is_in_a_query:
            return re.compile(r"[^\s\"'`\\&#<>)]+")
        if self.is_in_a_connection:
            return re.compile(r"\{[^}\n]{1,99}\}|[^\n\"'`\\;=]{1,99}(?=;)|[^\s\"'`\\;]+")
        return re.compile(r"[^\s\"'`\\]*[^\s\"'`\\,;)}]")


def _assigned(text: str, match: re.Match[str]) -> Secret | None:
    """The value that follows a name, if the two together make it a secret."""
    start = match.end(2)
    if match[1] == " " and not re.search("--|ENV ", text[max(0, start - 60) : start]):
        return None  # a word in a sentence, which is the common case
    assignment = _Assignment.at(text, match)
    if not (assignment.is_real and (kind := name_kind(assignment.name))):
        return None
    found = assignment.value_pattern.match(text, start, start + EXAMINED_CHARACTERS)
    if not (found and is_literal(found[0])):
        return None
    if _words(found[0]) == _words(assignment.name):  # a constant, or a keyword argument
        return None
    if not assignment.quote and _is_code(assignment, found[0], text[found.end() : found.end() + 9]):
        return None
    is_secret = _is_password if kind == PASSWORD else _is_token
    if not is_secret(assignment, found[0]):
        return None
    whole = assignment.value_pattern.match(text, start) or found
    return Secret(start, whole.end(), kind)


def _is_code(assignment: _Assignment, value: str, after: str) -> bool:
    """Whether a value without quotes is an expression, a type, or the rest of a sentence."""
    if assignment.is_in_a_connection and assignment.before.rstrip().endswith((";", "=", '"', "'")):
        return False
    if assignment.is_setting and re.search(r"[)\]][A-Za-z\d]", value):
        return False
    if re.match(r"[&*!@:$-]*[A-Za-z_][\w.:>?-]*!?[(\[<]|[(\[{=|>/-]|\w+://", value):
        return True
    if re.match(r"[&*!@$]?[A-Za-z_]\w{0,40}(?:\??\.|->|::)[A-Za-z_#]", value):
        if _is_a_name(re.sub(r"\d", "", value)) or after.startswith((",", ")")):
            return True
        return not (is_random(value) or (assignment.is_setting and assignment.name.isupper()))
    if assignment.operator == " " and re.fullmatch("[a-z]{1,10}[.:]?|[A-Z_]+", value):
        return assignment.is_option  # "the --password option", "--token TOKEN"
    if assignment.operator == ": " and re.fullmatch(_TYPE, value):
        return True
    if assignment.is_setting:
        return after.startswith((",", ")")) and (_is_a_name(value) or assignment.operator == ": ")
    if re.search("[(),;]", value) or _is_a_name(re.sub(r"\d", "", value)):
        return True
    return not (is_random(value) or re.match(r"[ \t]*(?:[\r\n#\"'`]|\\n|\Z)", after))


def _is_a_name(value: str) -> bool:
    return re.fullmatch(_ENDS_AS_A_NAME, value) is not None


def _is_password(assignment: _Assignment, value: str) -> bool:
    words = _words(assignment.name)
    is_setting = assignment.is_setting
    if re.search(r"(?:\A|_)(?:pass|pw|pwd)\Z", words) and not is_setting:  # a compiler's, perhaps
        is_qualified = re.search(r"(?:db|sql|smtp|mail|admin|user|root|redis|ftp)_", words)
        if not (is_qualified or (has_digits_and_letters(value) and len(value) > 6)):
            return False
    if is_setting:
        return not re.fullmatch(r"\d\d?|yes|no|on|off", value)
    if " " in value:
        return words.endswith("passphrase") and not _is_a_name(value.replace(" ", "_"))
    if assignment.quote:
        is_label = re.fullmatch(_LABEL, value)
        is_long = len(value) > (3 if has_digits_and_letters(value) else 5)
        return is_long and value.isascii() and not is_label
    is_made_up = has_digits_and_letters(value) or re.search(r"\w[!@#$%^&*]", value)
    return len(value) > 5 and bool(is_made_up or re.fullmatch("[a-z-]{12,}", value))


def _is_token(assignment: _Assignment, value: str) -> bool:
    if not re.fullmatch(r"[!-~]{8,}", value):
        return False
    words = _words(assignment.name)
    is_setting = assignment.is_setting
    if re.search(rf"(?:{_KINDS_OF_KEY})_?(?:key|token|key_base)\Z", words) or (
        is_setting and words.endswith("token")
    ):
        is_made_up = has_digits_and_letters(value) or re.fullmatch("[a-z]{20,}", value)
        return is_setting or is_random(value) or (len(value) > 11 and bool(is_made_up))
    if is_setting:
        return has_digits_and_letters(value) and bool(re.fullmatch(r"[\w%+/=.~-]+", value))
    if words == "key":  # of a map, nearly always
        return False
    return len(value) > 15 and is_random(value)
