"""Checks which optional extras, such as `hub` and `crew`, are installed."""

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


def states() -> dict[str, bool]:
    """Whether each extra is installed, by name."""
    return {extra: installed(extra) for extra in _LIBRARIES}


def require(extra: str) -> None:
    """Raise, with the command that installs it, if an extra is missing."""
    if not installed(extra):
        from parley.core.installer import install_advice

        # An installer drops the extras that it is not asked for.
        wanted = [name for name in _LIBRARIES if name == extra or installed(name)]
        raise UsageError(
            f"This needs Parley's {extra} extra, which is not installed.", install_advice(wanted)
        )
