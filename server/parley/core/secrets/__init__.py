"""Finds and masks secrets in text, and recognises files of credentials."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from parley.core.secrets.assignments import assigned_secrets, name_kind
from parley.core.secrets.formats import formatted_secrets
from parley.core.secrets.values import TOKEN, Secret, is_literal

MARK = "[secret]"

_CREDENTIAL_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", ".htpasswd", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx"),
    *("*.tfstate", "*.tfstate.*", "*.tfvars", "kubeconfig", "auth.json", "credentials"),
    *("*credentials*.json", "client_secret*.json", "service?account*.json"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
)
_CREDENTIAL_FOLDERS = {".git", ".ssh", ".aws", ".gnupg", ".kube"}
_TEMPLATES = (".example", ".sample", ".template")
_ABOUT_A_SECRET = (
    "(?i)path|file|dir|url|uri|endpoint|name|user|username|type|mode|method|provider|limit|length"
    "|ttl|expiry|enabled|sock|host|port|region|domain|store|backend|helper"
)


class Masked(NamedTuple):
    """A text with its secrets masked, and how many there were."""

    text: str
    secrets: int


@cache  # a review asks about the whole environment for each file
def is_secret_variable(name: str) -> bool:
    """Whether it is named like a secret: `DB_PASS` and `API_KEY_2` are, `KEYCLOAK_REALM` is not."""
    parts = re.split(r"[_-]", name)
    if re.fullmatch(_ABOUT_A_SECRET, parts[-1]):
        return False
    starts = accumulate(parts, lambda start, part: f"{start}_{part}")
    return parts[-1].upper() in ("HEADERS", "KEYS") or any(
        name_kind(start.rstrip("0123456789")) for start in starts
    )


def secret_values(env: Mapping[str, str] = os.environ) -> list[str]:
    """The values of the variables that are named like secrets, longest first."""
    named = (value for name, value in env.items() if len(value) > 7 and is_secret_variable(name))
    return sorted(filter(is_literal, named), key=len, reverse=True)


def find_secrets(text: str, known: Sequence[str] = ()) -> list[Secret]:
    """Find the `known` secrets, and whatever looks like one. Results are sorted and disjoint."""
    lowered = text.encode("ascii", "replace").lower().decode()  # `str.lower` can change offsets
    found = [*formatted_secrets(text, lowered), *assigned_secrets(text, lowered)]
    for value in filter(None, known):
        if value in text:
            found += [Secret(*match.span(), TOKEN) for match in re.finditer(re.escape(value), text)]
    secrets: list[Secret] = []
    for secret in sorted(found):
        if secrets and secret.start < secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=max(secret.end, secrets[-1].end))
        else:
            secrets.append(secret)
    return secrets


def line_by_line(text: str, secrets: Iterable[Secret]) -> list[Secret]:
    """Split `secrets` at line ends. Each line keeps its indent, and its margin in a diff."""
    line = re.compile(r"(?m)(?:^[+-]?[ \t]*+)?(\S[^\r\n]*)")
    pieces = []
    for secret in secrets:
        if text.find("\n", secret.start, secret.end) < 0:
            pieces.append(secret)
        else:
            lines = line.finditer(text, secret.start, secret.end)
            pieces += [Secret(*match.span(1), secret.kind) for match in lines]
    return pieces


def hide(text: str, secrets: Iterable[Secret], mark: str = MARK) -> str:
    """`text` with `mark` in place of each of `secrets`."""
    kept = []
    reached = 0
    for secret in secrets:
        kept.append(text[reached : secret.start])
        reached = secret.end
    return mark.join([*kept, text[reached:]])


def mask(text: str, known: Sequence[str] = (), mark: str = MARK) -> Masked:
    """Replace the `known` secrets, and whatever looks like one, with `mark`, and count them."""
    secrets = find_secrets(text, known)
    return Masked(hide(text, secrets, mark), len(secrets))


def without_secrets(text: str) -> str:
    """Mask whatever looks like a secret, and the values of this process's secret variables."""
    return mask(text, secret_values()).text


def is_credential_file(path: str) -> bool:
    """Whether a path is named like a file of credentials, or is in a folder of them."""
    *folders, name = path.lower().replace(os.sep, "/").rstrip("/").split("/")
    if not _CREDENTIAL_FOLDERS.isdisjoint(folders):
        return True
    return _credential_name().match(name) is not None and not name.endswith(_TEMPLATES)


@cache
def _credential_name() -> re.Pattern[str]:
    return re.compile("|".join(map(translate, _CREDENTIAL_NAMES)))
