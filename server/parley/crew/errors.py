"""What a surface must tell from other refusals."""

from parley.core.errors import UsageError


class ConflictError(UsageError):
    """Nothing was written, as it would have undone someone else's change. Over HTTP it is a 409."""
