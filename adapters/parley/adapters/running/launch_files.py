"""Writing the files that an agent starts with, and deleting those that are no longer used."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from parley.adapters.cli_description import ProgramLaunch
from parley.adapters.read_access.agent_settings import policies_folder
from parley.core.files import private_folder, replace_file
from parley.core.paths import data_folder

POLICY_KEPT_SECONDS = 7 * 24 * 3600


def write_files(launch: ProgramLaunch) -> None:
    """Create the working folder, files and mirror that `launch` names."""
    if launch.cwd:
        private_folder(data_folder())
        private_folder(launch.cwd)
    for path, text in launch.files.items():
        if not path.is_file() or path.read_bytes() != text.encode():
            private_folder(path.parent)
            replace_file(path, text, durable=False)
    if launch.mirror:
        launch.mirror.make()
    parents = {parent for path in launch.files for parent in path.parents}
    if used := {folder for folder in parents if folder.parent == policies_folder()}:
        _delete_old_policies(besides=used)


def _delete_old_policies(besides: set[Path]) -> None:
    """Remove the settings of the policies that no agent has started with for a week."""
    for folder in policies_folder().iterdir():
        with suppress(OSError):
            if folder in besides:
                os.utime(folder)
            elif folder.stat().st_mtime < time.time() - POLICY_KEPT_SECONDS:
                shutil.rmtree(folder)
