"""Recognising what must not leave the machine unasked."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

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

_NAMES = ("key", "token", "secret", "password", "passwd", "pwd", "credential")
_PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "AIza", "ya29.", "GOCSPX-", "eyJ"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "pypi-AgE", "SG."),
    *("xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"),
)
_ASSIGNED = r"""(?:_?id|_base)?\\?["']?[ \t]{0,20}[:=][ \t]{0,20}"""
_RANDOM = r"(?=[\w+/=.~-]{0,200}\d)(?=[\w+/=.~-]{0,200}[A-Za-z])"
# Each pattern's group is the secret. It is tried only on text that holds one of its words.
_SHAPES: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----)){0,20000}-----END [A-Z ]{0,40}-----|[\w+/=\\\s]*[\w+/=]))",
    ),
    (
        tuple(prefix.lower() for prefix in _PREFIXES),
        rf"(?:(?<![\w-])|(?<=\\[nt]))((?:{'|'.join(map(re.escape, _PREFIXES))})"
        r"(?=[\w.*-]{0,200}[\dA-Z*]|\w{20})[\w.*-]{7,}[\w*-])",
    ),
    (("akia", "asia"), r"\b((?:AKIA|ASIA)[A-Z\d]{16})\b"),
    (("hf_", "npm_", "gsk_", "xai-"), r"\b((?:hf_|npm_|gsk_|xai-)[A-Za-z\d]{30,})"),
    (
        ("/services/", "/webhooks/"),
        r"(?:slack.com/services|discord.com/api/webhooks)/([\w/-]{20,})",
    ),
    (("://",), r"://([^\s/@:]{0,200}:[^\s/]{1,200}|[\w-]{20,200})(?=@)"),
    (("bearer ",), rf"(?i)bearer ({_RANDOM}[\w+/=.~-]{{8,}}|[\w+/=.~-]{{20,}})"),
    (("authorization",), rf"(?i)authorization{_ASSIGNED}[\"']?\w{{1,9}} ([\w+/=.~-]{{8,}})"),
    (_NAMES, rf"(?i)[?&][\w-]{{0,30}}(?:{'|'.join(_NAMES)}|sig(?:nature)?)=([\w%+/=.~-]{{8,}})"),
    # Code assigns to such names too, so the value must look made up: not a word, call or path.
    (
        _NAMES,
        rf"(?i)(?:{'|'.join(_NAMES)}){_ASSIGNED}\\?[\"']?"
        rf"(?![a-z_]\w{{0,40}}\.[a-z_]|[./~])({_RANDOM}[\w+/=.~-]{{12,}}+)(?![(\[])",
    ),
    # A password can be any word, but code seldom quotes one or writes it as a .env file does.
    (
        ("passw", "secret"),
        rf"(?i)(?:password|passwd|secret){_ASSIGNED}\\?[\"']([^\s\"'\\$<{{\[][^\s\"'\\]{{5,}})",
    ),
    (
        ("passw", "secret", "token", "_key"),
        r"(?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)=([^\s\"'\\$<{\[][^\s\"'\\(\[]{5,}+)(?![(\[])",
    ),
)


class Masked(NamedTuple):
    text: str
    secrets: int


def is_secret_variable(name: str) -> bool:
    return re.search("(?i)KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|HEADERS", name) is not None


def secret_values(env: Mapping[str, str] = os.environ) -> list[str]:
    """The values of the variables that are named like secrets, longest first."""
    named = (value for name, value in env.items() if is_secret_variable(name))
    return sorted((value for value in named if len(value) > 7), key=len, reverse=True)


def mask(text: str, known: Sequence[str] = (), mark: str = MARK) -> Masked:
    """`text` with `mark` in place of the `known` secrets, and of whatever is shaped like one."""
    marks_before, lowered = text.count(mark), text.lower()
    for secret in known:
        text = text.replace(secret, mark)

    def hide(match: re.Match[str]) -> str:
        return match.string[match.start() : match.start(1)] + mark

    for words, shape in _SHAPES:
        if any(map(lowered.__contains__, words)):
            text = re.sub(shape, hide, text, flags=re.ASCII)
    return Masked(text, max(0, text.count(mark) - marks_before))


def without_secrets(text: str) -> str:
    """`text`, masked for this process's own secrets as well."""
    return mask(text, secret_values()).text


def is_credential_file(path: str) -> bool:
    *folders, name = PurePath(path.lower()).parts
    if _CREDENTIAL_FOLDERS.intersection(folders):
        return True
    named = any(fnmatchcase(name, pattern) for pattern in _CREDENTIAL_NAMES)
    return named and not name.endswith(_TEMPLATES)
