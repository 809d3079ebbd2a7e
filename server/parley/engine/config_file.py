"""Changing the user's own config, and nothing else in that file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import tomlkit

from parley.core.editing import TextFile
from parley.core.files import private_folder, rewrite
from parley.core.paths import config_file
from parley.engine.config import user_settings


@contextmanager
def editing_config() -> Iterator[tomlkit.TOMLDocument]:
    """The user's config, with its comments. It is written back when the block ends."""
    user_settings()  # a file that is not valid is explained, and left as it is
    file = config_file().resolve()  # it may be a link into the user's dotfiles
    saved = TextFile.of(file)
    yield (config := tomlkit.parse(saved.text))
    saved.text = tomlkit.dumps(config)
    with suppress(OSError):  # `rewrite` explains
        private_folder(file.parent)
    rewrite(file, saved.content())
