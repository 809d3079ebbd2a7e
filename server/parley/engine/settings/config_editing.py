"""Edits the user's config, keeping its comments and layout."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import tomlkit

from parley.core.editing import TextFile
from parley.core.files import private_folder, rewrite
from parley.core.paths import config_file
from parley.engine.settings.config import user_settings


@contextmanager
def editing_config() -> Iterator[tomlkit.TOMLDocument]:
    """Open the user's config for editing. It is written back when the block ends."""
    user_settings()  # raises if the file is not valid, so that it is left as it is
    file = config_file().resolve()  # it may be a link into the user's dotfiles
    saved = TextFile.of(file)
    config = tomlkit.parse(saved.text)
    yield config
    saved.text = tomlkit.dumps(config)
    with suppress(OSError):  # `rewrite` reports the failure
        private_folder(file.parent)
    rewrite(file, saved.content())
