"""Qwen Code, over the Agent Client Protocol: in its other modes `@path` attaches a file.

It takes a `.env` from its working folder even in safe mode, so it starts in one of Parley's.
"""

import json

from parley.adapters.base import AgentError, Spec
from parley.adapters.cli_description import (
    CliDescription,
    LoginInfo,
    ProgramLaunch,
    at_least_low,
    file_stamps,
    metered,
    neutral_folder,
    npm_install,
    option,
    project_preface,
    read_settings,
)
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at
from parley.adapters.read_access import read_rules
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.acp import Acp
from parley.adapters.transports.channel import LogPatterns

_BARE = ("--acp", "--safe-mode", "--approval-mode", "default", "--chat-recording=false")
# Each of these would be another request to the model.
_SETTINGS: Json = {
    "ui": {"enableFollowupSuggestions": False},
    "experimental": {"emitToolUseSummaries": False},
}
# It tries a rate-limited request seven times, and only its API libraries' logs show that.
_LOGS = {"OPENAI_LOG": "info", "ANTHROPIC_LOG": "info"}
_LOG_PATTERNS: LogPatterns = {"failed with status 429": "rate_limited"}
_EDIT_TOOLS = ("edit", "write_file")
# Safe mode takes no list of the tools to keep. One that is missing here must still ask.
_OTHER_TOOLS = (
    *("agent", "artifact", "ask_user_question", "create_sub_session", "cron_create", "cron_delete"),
    *("enter_plan_mode", "enter_worktree", "exec", "exit_plan_mode", "exit_worktree", "get_goal"),
    *("image_gen", "list_agents", "loop_wakeup", "monitor", "notebook_edit", "record_artifact"),
    *("run_shell_command", "save_memory", "send_message", "skill", "team_create", "tool_call"),
    *("tool_search", "update_goal", "web_fetch", "web_search", "workflow"),
    *("cron_list", "read_mcp_resource", "report_findings", "task_stop", "zoom_image"),
)
_ROUTING = RoutingTable(
    headless=RoutingMode(
        options={"output_format": "--output-format {}", "input_format": "--input-format {}"}
    ),
    interactive=RoutingMode(prompt="--prompt-interactive={}"),
    options={
        "model": "--model {}",
        "provider": "--auth-type {}",
        "permission_mode": {
            "default": "--approval-mode default",
            "plan": "--approval-mode plan",
            "acceptEdits": "--approval-mode auto-edit",
        },
        "max_turns": "--max-session-turns {}",
        "session_id": "--session-id {}",
        "resume_id": {"latest": "--continue", ANY: "--resume {}"},
        "yolo": "--yolo",
    },
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments and files that start Qwen with only its tools for files."""
    if "," in str(spec.folder):  # it splits the flag there, and safe mode drops the setting
        problem = f"Qwen cannot read {spec.folder}, which has a comma in its path."
        raise AgentError("refused", problem, "Move the project, or use another agent.")
    folder = neutral_folder(f"qwen-{spec.effort or 'default'}")
    model: Json = {"generationConfig": {"maxRetries": 0}}  # or a rate limit takes it many minutes
    if spec.effort:
        model["reasoningEffort"] = at_least_low(spec.effort)
    excluded = _OTHER_TOOLS if spec.access == "edit" else _OTHER_TOOLS + _EDIT_TOOLS
    return ProgramLaunch(
        [
            *_BARE,
            *("--exclude-tools", ",".join(excluded)),
            *("--include-directories", str(spec.folder)),
            *option("--model", spec.model),
        ],
        env={"QWEN_CODE_NO_RELAUNCH": "true", "QWEN_SANDBOX": "false", **_LOGS},
        cwd=folder,
        files={folder / ".qwen/settings.json": json.dumps(_SETTINGS | {"model": model})},
        preface=project_preface(spec),
    )


def fingerprint(env: Env) -> object:
    """Return a value that changes when Qwen's login or user settings change."""
    home = home_of("qwen", env)
    return file_stamps(home.settings, home.instructions, home.login, *home.env_files)


def account(env: Env) -> LoginInfo:
    """Tell from Qwen's files and variables whether it has a provider."""
    home = home_of("qwen", env)
    if object_at(read_settings(home.settings), "security", "auth").get("selectedType"):
        return LoginInfo()
    if env.get("OPENAI_API_KEY") and (env.get("OPENAI_MODEL") or env.get("QWEN_MODEL")):
        return LoginInfo(billing=metered("OPENAI_API_KEY"))
    return LoginInfo((home.folder / ".env").exists())


CLI = CliDescription(
    name="qwen",
    title="Qwen",
    vendor="alibaba",
    program="qwen",
    aliases=("q",),
    launch=launch,
    connect=Acp(_LOG_PATTERNS),
    account=account,
    fingerprint=fingerprint,
    read_only=True,
    reach="folder",  # outside it, it asks
    read_rules=read_rules.qwen,
    can_edit=True,
    help_args=("--help",),
    routing=_ROUTING,
    setup=npm_install(
        "@qwen-code/qwen-code", "https://github.com/QwenLM/qwen-code", ("qwen", "update")
    ),
    shim="qweny",
    login="Run `qwen` and choose a provider with /auth.",
)
