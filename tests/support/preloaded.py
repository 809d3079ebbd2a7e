"""What the fork server of `tests.support.forked` does once, so that no command need do it."""

import gc
from contextlib import suppress
from importlib import import_module
from pkgutil import walk_packages

from parley.core.model import Model


def _build(model):
    model.model_rebuild(raise_errors=False)
    for kind in model.__subclasses__():
        _build(kind)


for name in ("core", "adapters", "convert", "engine", "cli"):
    for module in walk_packages(import_module(f"parley.{name}").__path__, f"parley.{name}."):
        if not module.name.endswith("__main__"):
            with suppress(Exception):  # a broken module fails only the tests that need it
                import_module(module.name)
for name in ("anyio._backends._asyncio", "psutil", "tomllib"):
    import_module(name)
_build(Model)
gc.freeze()
