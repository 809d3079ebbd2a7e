"""The state that the parts of one daemon share, and their retry loop."""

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
    """One daemon's store, settings, change signal and running turns."""

    def __init__(self, url: str) -> None:
        self._settings = crew_settings()
        self._config_problem = ""
        self.store = CrewStore(self._settings.database_location)
        os.environ.pop(DATABASE_VARIABLE, None)  # or agents would inherit its password
        self.database = Database()
        self.changes = ChangeSignal()
        self.store.on_change = self.changes.announce
        self.url = url
        self.callers: dict[str, ToolCaller] = {}  # of the turns running here, by their tokens
        self.channel_problems: dict[str, str] = {}
        self.closing = anyio.Event()

    def settings(self) -> CrewSettings:
        """Read the settings again. While the config is invalid, return the last valid ones."""
        try:
            self._settings = crew_settings()
            self._config_problem = ""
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
    on: type[Exception] = Exception,
) -> None:
    """Run `work` until it succeeds or `closing` is set. A repeated error is logged only once."""
    reported = ""
    while True:
        try:
            await work()
        except on as error:
            if str(error) != reported:
                reported = str(error)
                logger.warning("%s", error, exc_info=not isinstance(error, ParleyError))
            with anyio.move_on_after(RETRY_SECONDS):
                await closing.wait()
                return
        else:
            return
