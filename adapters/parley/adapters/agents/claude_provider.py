"""The settings with which Claude Code reaches its provider and chooses a model.

They grant the model nothing, so they are passed on where the user's other settings are off.
"""

from collections.abc import Callable

from parley.adapters.json_values import Json


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_list(value: object) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_table(value: object) -> bool:
    return isinstance(value, dict) and all(map(_is_text, value.values()))


# Each with a check of its value: one wrong value makes Claude Code pass over a whole file.
PROVIDER_SETTINGS: dict[str, Callable[[object], bool]] = {
    "apiKeyHelper": _is_text,
    "awsAuthRefresh": _is_text,
    "awsCredentialExport": _is_text,
    "gcpAuthRefresh": _is_text,
    "proxyAuthHelper": _is_text,
    "model": _is_text,
    "effortLevel": _is_text,
    "modelOverrides": _is_table,
    "fallbackModel": _is_list,
    "availableModels": _is_list,
    "availableModelsMatch": lambda value: value in ("prefix", "exact"),
    "enforceAvailableModels": lambda value: isinstance(value, bool),
    "deniedModels": _is_list,
}


def faulty_provider_settings(settings: Json) -> list[str]:
    """Return the names of the provider settings whose values have the wrong type."""
    return [
        name
        for name, is_valid in PROVIDER_SETTINGS.items()
        if name in settings and not is_valid(settings[name])
    ]
