"""The errors that a surface shows as a message, never as a traceback."""


class ParleyError(Exception):
    """Something went wrong that the user can act on: `cause` says what, `remedy` what to do."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(ParleyError):
    """The request or the configuration is wrong. Nothing was started or spent."""
