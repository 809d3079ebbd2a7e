"""`parley` in a real pseudo-terminal, and the screen that a person would see."""

import pexpect
import pyte

from tests.support.command import PARLEY, wait_until
from tests.support.platforms import needs_posix


class Terminal:
    def __init__(self, folder, *args, columns=100):
        needs_posix("pseudo-terminal")
        self._screen = pyte.Screen(columns, 60)
        self._stream = pyte.ByteStream(self._screen)
        line = ["TERM=xterm-256color", f"COLUMNS={columns}", *PARLEY, *args]  # or readline's wins
        self.child = pexpect.spawn("env", line, cwd=folder, dimensions=(60, columns))
        self.raw = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    @property
    def screen(self):
        try:
            while True:
                data = self.child.read_nonblocking(65536, timeout=0)
                self.raw += data
                self._stream.feed(data)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return "\n".join(line.rstrip() for line in self._screen.display).strip()

    @property
    def cursor_is_hidden(self):
        return self._screen.cursor.hidden

    def shows(self, *texts):
        try:
            wait_until(lambda: all(text in self.screen for text in texts))
        except AssertionError:
            raise AssertionError(f"{texts} is not on the screen:\n{self.screen}") from None

    def exit_status(self):
        wait_until(lambda: (self.screen, not self.child.isalive())[1])
        return self.child.exitstatus
