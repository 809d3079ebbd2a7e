"""The opt-in git hook that reviews each commit in the background."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Self

from parley.core.editing import TextFile
from parley.core.errors import ParleyError, UsageError
from parley.core.files import private_folder, rewrite
from parley.core.paths import data_folder, own_command
from parley.engine.files.git import Git
from parley.engine.review.findings.lines_of_work import Checkout

SETTING = "parley.hook"  # in the repository's own git config, which is never cloned or committed

# It names no path and does nothing without the setting, so a shared hooks folder can hold it.
# A rebase replays commits, which are not new work. HEAD is read and SIGHUP is ignored before the
# hook returns, since another commit may follow at once, or the terminal may close.
_BLOCK = f"""\
# parley:begin, version 1 (`parley hook remove` takes this out)
if parley_hook=$(git config --local {SETTING} 2>/dev/null) &&
  [ ! -d "$(git rev-parse --git-path rebase-merge)" ]; then
  parley_hook="$parley_hook $(git rev-parse HEAD)"
  (trap '' HUP; sh -c "$parley_hook" </dev/null >/dev/null 2>&1 &)
fi
# parley:end
"""
_ANY_BLOCK = re.compile(r"(?ms)^# parley:begin.*?^# parley:end\n?")
_REINSTALL = "Run `parley hook install`."
_SHEBANG = "#!/bin/sh\n"
_SHELL = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")
_POSITION_LINES = re.compile(rb"(?m)^(?:index|@@) .*\n")


class CommitHook:
    """Installs and removes one repository's post-commit hook, and tracks the diffs it reviewed."""

    def __init__(self, git: Git, file: Path, common: Path) -> None:
        """`common` is the .git folder that the repository's worktrees share."""
        self._git = git
        self.file = file
        self.root = git.root
        # Other repositories may run the same file.
        self._is_shared = not (file.is_relative_to(git.root) or file.is_relative_to(common))
        self._reservations = data_folder() / "hook-v1" / _digest(os.fsencode(common))

    @classmethod
    async def of(cls, root: Path) -> Self:
        git = Git(root)
        common = (root / str(await git.line("rev-parse", "--git-common-dir"))).resolve()
        # The last value is the override with which `Git` switches hooks off.
        *paths, _ = await git.fields("config", "-z", "--path", "--get-all", "core.hooksPath")
        folder = (root / paths[-1] if paths else common / "hooks").resolve()
        return cls(git, folder / "post-commit", common)

    async def line_of_work(self, commit: str) -> str | None:
        """Return the checked-out line of work, if it contains `commit`. HEAD may have moved on."""
        checkout = Checkout.holding(self._git.root)
        is_ours = await self._git.line("merge-base", commit, "HEAD") == commit
        return checkout.line_of_work() if checkout and is_ours else None

    async def is_on(self) -> bool:
        """Return whether the hook is installed. Raises if it is installed but cannot work."""
        script = self.file.read_bytes() if os.access(self.file, os.X_OK) else b""
        command = await self._git.line("config", "--local", SETTING)
        if not command:
            return b"parley hook run" in script  # the user's own hook starts it
        if not shutil.which(program := shlex.split(command)[0]):
            raise ParleyError(f"The hook starts {program}, which is gone.", _REINSTALL)
        if b"# parley:begin" not in script:
            raise ParleyError(f"{self.file} no longer starts Parley.", _REINSTALL)
        return True

    async def install(self) -> None:
        if not (self.file.is_symlink() or self.file.exists()):
            rewrite(self.file, _SHEBANG + _BLOCK, 0o755)
        elif self._is_editable():
            self._edit(_with_block)
        else:
            raise UsageError(
                f"{self.file} is a link, is not executable, or is not a shell script.",
                "Move it away, or have it start `parley hook run` in the background.",
            )
        command = shlex.join([*own_command(), "hook", "run"])
        await self._git.run("config", "--local", SETTING, command)

    async def remove(self) -> None:
        await self._git.run("config", "--local", "--unset-all", SETTING, ok=(0, 5))
        if self._is_shared or not self._is_editable():
            return
        if _ANY_BLOCK.split(self.file.read_text("utf-8", "replace")) == [_SHEBANG, ""]:
            self.file.unlink()
        else:
            self._edit(lambda text: _ANY_BLOCK.sub("", text))

    async def resolve(self, revision: str) -> str:
        """Return a revision's commit id, which stays the same when the next commit is made."""
        if not (commit := await self._git.commit(revision)):
            raise UsageError(f"There is no commit {revision!r} here.")
        return commit

    async def reserve(self, commit: str) -> Path | None:
        """Reserve a commit's diff for one review, and return the file for its outcome.

        Returns None if the diff is empty or is already reserved, as after an amended message.
        """
        options = ("-p", "-U0", "--root", "--no-commit-id", "--no-ext-diff", "--no-textconv")
        diff = await self._git.run("diff-tree", *options, "--end-of-options", commit, "--")
        if not diff:
            return None
        reservation = private_folder(self._reservations) / _digest(_POSITION_LINES.sub(b"", diff))
        try:
            reservation.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            return None
        try:
            record_outcome(reservation, commit, "Its review has not finished.")
        except ParleyError:
            reservation.unlink()  # or this diff would never be reviewed
            raise
        return reservation

    def last_outcome(self) -> str | None:
        """Return how the latest review went."""
        last = max(self._reservations.glob("[!.]*"), key=os.path.getmtime, default=None)
        return last.read_text("utf-8", "replace") if last else None

    def _is_editable(self) -> bool:
        """Return whether the hook file is a shell script that Parley can add its lines to."""
        if self.file.is_symlink() or not os.access(self.file, os.X_OK):
            return False
        data = self.file.read_bytes()
        first = data.partition(b"\n")[0].decode(errors="replace")
        return bool(_SHELL.match(first)) if first.startswith("#!") else b"\0" not in data

    def _edit(self, change: Callable[[str], str]) -> None:
        before = self.file.read_bytes()
        script = TextFile(str(self.file), before)
        script.text = change(script.text)
        if script.content() != before:
            rewrite(self.file, script.content())


def record_outcome(reservation: Path, commit: str, outcome: str) -> None:
    """Write a review's outcome into its reservation file."""
    rewrite(reservation, f"Commit {commit[:12]}: {outcome}")


def release_reservation(reservation: Path, commit: str, reason: str) -> None:
    """Cancel a reservation on which nothing was spent, so that its diff can be reviewed later."""
    released = reservation.replace(reservation.with_name("released"))
    record_outcome(released, commit, f"Not reviewed. {reason}")


def _with_block(script: str) -> str:
    """Put Parley's lines at the top of a script, since the rest may end with `exit` or `exec`."""
    script = _ANY_BLOCK.sub("", script)
    first, _, rest = script.partition("\n")
    return f"{first}\n{_BLOCK}{rest}" if first.startswith("#!") else _BLOCK + script


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
