"""What the parts of one daemon share."""

import logging
import os
from collections.abc import Awaitable, Callable

import anyio

from parley.core.errors import ParleyError
from parley.crew.change_signal import ChangeSignal
from parley.crew.settings import DATABASE_VARIABLE, CrewSettings, crew_settings
from parley.crew.store import CrewStore
from parley.crew.turn.tool import ToolCaller
from parley.engine.storage.database import Database

RETRY_SECONDS = 2

logger = logging.getLogger(__name__)


class Crew:
    def __init__(self, url: str) -> None:
        self._settings, self._config_problem = crew_settings(), ""
        self.store = CrewStore(self._settings.place)
        os.environ.pop(DATABASE_VARIABLE, None)  # agents inherit the rest
        self.database = Database()
        self.changes = ChangeSignal()
        self.store.on_change = self.changes.announce
        self.url = url
        self.callers: dict[str, ToolCaller] = {}  # of the turns running here, by their tokens
        self.channel_problems: dict[str, str] = {}
        self.closing = anyio.Event()

    def settings(self) -> CrewSettings:
        """A config that is broken in mid-edit leaves the last good limits in force."""
        try:
            self._settings, self._config_problem = crew_settings(), ""
        except ParleyError as error:
            if self._config_problem != str(error):
                logger.warning("%s", error)
            self._config_problem = str(error)
        return self._settings

    def close(self) -> None:
        self.store.on_change = lambda: None
        self.store.close()
        self.database.close()


async def retry(
    work: Callable[[], Awaitable[object]],
    closing: anyio.Event,
    despite: type[Exception] = Exception,
) -> None:
    """Do `work`, from its start again each time that it fails: a full disk can be mended."""
    reported = ""
    while True:
        try:
            await work()
        except despite as error:
            if reported != (reported := str(error)):
                logger.warning("%s", error, exc_info=not isinstance(error, ParleyError))
            with anyio.move_on_after(RETRY_SECONDS):
                await closing.wait()
                return
        else:
            return
