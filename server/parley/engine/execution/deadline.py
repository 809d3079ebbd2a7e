"""How long an agent may take."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

SILENCE_SECONDS = 600
LONGEST_SECONDS = 1800


class Deadline:
    """The time limit of one attempt.

    A `timeout` that the user set is a hard limit, and 0 means none. Without one, the attempt ends
    after a long silence, or after a very long time in all.
    """

    def __init__(self, timeout: float | None) -> None:
        self._seconds = LONGEST_SECONDS if timeout is None else timeout or math.inf
        self._silence = SILENCE_SECONDS if timeout is None else math.inf
        self._end = anyio.current_time() + self._seconds
        self._scope = anyio.CancelScope()

    def note_progress(self) -> None:
        """Restart the count of silence."""
        self._scope.deadline = min(self._end, anyio.current_time() + self._silence)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Cancel the block at the deadline, and raise a `TimeoutError` such as "after 5 s"."""
        self.note_progress()
        with self._scope:
            yield
        if self._scope.cancelled_caught:
            if self._scope.deadline < self._end:
                raise TimeoutError(f"after {self._silence:g} s with no progress")
            raise TimeoutError(f"after {self._seconds:g} s")
