"""The hub's limits on sizes, counts and rates."""

import time
from typing import Annotated

from pydantic import ByteSize, Field

from parley.core.model import Model
from parley.hub.wire import MESSAGE_BYTES, RefusedError

Size = Annotated[ByteSize, Field(gt=0)]
Count = Annotated[int, Field(gt=0)]


class HubLimits(Model):
    """The limits that `parley hub start --limit NAME=VALUE` can change. Sizes are in bytes."""

    message: Annotated[Size, Field(le=MESSAGE_BYTES)] = ByteSize(MESSAGE_BYTES)
    bundle: Size = ByteSize(64 << 20)
    room: Size = ByteSize(1 << 30)
    disk: Size = ByteSize(10 << 30)
    rate: Count = 500  # writes a second for one identity, which may save up two seconds' worth
    connections: Count = 4096
    connections_per_address: Count = 256
    handshake: Count = 10
    rooms: Count = 1000
    members: Annotated[Count, Field(le=100)] = 100  # their grants must fit in one frame


class RateLimiter:
    """A token bucket that limits one identity's calls."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._left = 2.0 * rate
        self._at = time.monotonic()

    def spend(self, cost: float) -> None:
        now = time.monotonic()
        self._left = min(2.0 * self._rate, self._left + (now - self._at) * self._rate)
        self._at = now
        if self._left < cost:
            raise RefusedError("rate", self._rate)
        self._left -= cost
