"""How Gemini CLI is logged in, as its settings and variables tell."""

from contextlib import suppress

from parley.adapters.cli_description import SUBSCRIPTION, LoginInfo, metered, read_settings
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import object_at
from parley.core import jsonc

# With no method in its settings, it takes that of the first of these variables that is "true".
_SWITCHES = {"GOOGLE_GENAI_USE_GCA": "oauth-personal", "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai"}
_KEYED = ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY")
_MACHINE_SWITCHES = ("CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC")
_OTHER_CREDENTIALS = (
    "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_ACCESS_TOKEN",
)
_PROJECTS = ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID")

REFUSALS = {
    r"client is no longer supported|account is not (currently )?eligible|UNSUPPORTED_CLIENT": (
        "Google does not accept this account in Gemini CLI, so signing in again will not help."
        " Use its successor by naming `antigravity` (`parley install antigravity`),"
        " or run `gemini` and choose an API key or Vertex AI, which are metered."
    ),
    r"requires setting the GOOGLE_CLOUD_PROJECT|Invalid Google Cloud Project ID": (
        "Set GOOGLE_CLOUD_PROJECT to the ID of the project that holds this account's licence."
    ),
}


def account(env: Env) -> LoginInfo:
    """Tell from Gemini's files and variables how it is logged in and billed."""
    variables = _variables(env)
    match _selected_method(env) or _implied_method(variables):
        case "oauth-personal":
            return _google_account(variables)
        case "gemini-api-key" | None if key := variables.get("GEMINI_API_KEY"):
            credential = key, variables.get("GOOGLE_GEMINI_BASE_URL")
            return LoginInfo(billing=metered("GEMINI_API_KEY"), credential=credential)
        case None:
            return LoginInfo(present=bool(variables.get("GOOGLE_GEMINI_BASE_URL")))
        case method:
            return LoginInfo(billing=metered(method))


def implied_method(env: Env) -> str | None:
    """Return the login method that variables choose, if the settings choose none.

    Over ACP, Gemini CLI obeys only its settings.
    """
    return None if _selected_method(env) else _implied_method(_variables(env))


def _selected_method(env: Env) -> str | None:
    settings = read_settings(home_of("gemini", env).settings, jsonc.loads)
    method = object_at(settings, "security", "auth").get("selectedType")
    return str(method) if method else None


def _implied_method(variables: Env) -> str | None:
    for name, method in _SWITCHES.items():
        if variables.get(name) == "true":
            return method
    if any(map(variables.get, _KEYED)):
        return None
    on_google_cloud = any(variables.get(name) == "true" for name in _MACHINE_SWITCHES)
    return "compute-default-credentials" if on_google_cloud else None


def _google_account(variables: Env) -> LoginInfo:
    home = home_of("gemini", variables)
    credential = (
        read_settings(home.login).get("refresh_token"),
        read_settings(home.folder / "google_accounts.json").get("active"),
        [variables.get(name) for name in (*_PROJECTS, *_OTHER_CREDENTIALS)],
    )
    present = home.login.exists() or any(name in variables for name in _OTHER_CREDENTIALS)
    return LoginInfo(present, SUBSCRIPTION, credential=credential)


def _variables(env: Env) -> Env:
    """Return `env` with the variables from the first of the user's own `.env` files."""
    for file in home_of("gemini", env).env_files:
        if file.is_file():
            from dotenv import dotenv_values

            with suppress(OSError, ValueError):
                added = dotenv_values(file, interpolate=False, encoding="utf-8-sig")
                return {name: value for name, value in added.items() if value} | dict(env)
    return env
