"""The errors that a surface shows as a message, never as a traceback."""

import errno
import os

_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space, and try again."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Check the permissions."),
}


class ParleyError(Exception):
    """Something went wrong that the user can act on: `cause` says what, `remedy` what to do."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(ParleyError):
    """The request or the configuration is wrong. Nothing was started or spent."""


def too_new(what: object, kind: type[ParleyError] = UsageError) -> ParleyError:
    """Build the error for stored data whose version is above any that this release knows."""
    return kind(f"{what} was written by a newer Parley.", "Upgrade Parley.")


def reason(error: Exception) -> str:
    """The first line of an error's message, without a full stop, to end a sentence with."""
    words = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return words.partition("\n")[0].rstrip(".")


def unwrap_group(error: Exception) -> Exception:
    """The first error inside an `ExceptionGroup`, or the error itself."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def remedy_for(error: OSError) -> str:
    return _REMEDIES.get(error.errno or 0, "")


def as_parley_error(error: ParleyError | OSError) -> ParleyError:
    """Turn any error from the system into one with a message and a remedy for the user."""
    if isinstance(error, ParleyError):
        return error
    try:
        os.getcwd()  # noqa: PTH109 (pathlib is slow to import)
    except FileNotFoundError:
        return ParleyError("The current folder has been deleted.", "Change to one that exists.")
    about = f"Cannot use {error.filename}: " if error.filename else ""
    return ParleyError(f"{about}{reason(error)}.", remedy_for(error))
