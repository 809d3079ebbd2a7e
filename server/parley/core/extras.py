"""The parts of Parley that are installed only on request."""

from importlib.util import find_spec

from parley.core.errors import UsageError

_LIBRARIES = {
    "hub": ("nacl", "websockets"),
    "crew": ("dbos", "cronsim", "tzlocal"),
    "telegram": ("telegram",),
    "memory": ("fastembed",),
}


def installed(extra: str) -> bool:
    return all(map(find_spec, _LIBRARIES[extra]))


def require(extra: str) -> None:
    if not installed(extra):
        raise UsageError(
            f"This needs Parley's {extra} extra, which is not installed.",
            f"In your clone of Parley, run `uv tool install --force '.[{extra}]'`; "
            f"or give its git URL, as 'parley-lsp[{extra}] @ git+URL'.",
        )
