"""Recognising what must not leave the machine unasked."""

from fnmatch import fnmatchcase
from pathlib import PurePath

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


def is_credential_file(path: str) -> bool:
    *folders, name = PurePath(path.lower()).parts
    if _CREDENTIAL_FOLDERS.intersection(folders):
        return True
    named = any(fnmatchcase(name, pattern) for pattern in _CREDENTIAL_NAMES)
    return named and not name.endswith(_TEMPLATES)
