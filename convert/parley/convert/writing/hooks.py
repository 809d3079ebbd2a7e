"""Converting hooks. They run code, so they are converted only on request."""

import math
import re
import shlex
from typing import NamedTuple

from parley.convert.spec import Fields, HookFormat
from parley.convert.storing.outputs import SettingOutput
from parley.convert.vocabulary import VARIABLE, parse_tool_rule, quote_keeping_variables
from parley.convert.writing.job import ConversionJob, ItemReport

_PROJECT_FOLDER = re.compile(r"\$(\{)?(?:CLAUDE|GEMINI|CURSOR|QWEN)_PROJECT_DIR(?(1)\}|\b)")
_SET_BY_THE_SOURCE = re.compile(r"\$\{?(CLAUDE_(?:PLUGIN_\w+|ENV_FILE))")
GIT_ROOT = "$(git rev-parse --show-toplevel)"  # for an agent with no variable for the project
ONE_DAY = 86400


class TargetHook(NamedTuple):
    """A hook, translated for one target."""

    event: str
    matcher: Fields  # empty if it is for everything
    handler: Fields  # the command and its timeout

    @property
    def flat(self) -> Fields:
        return {**self.matcher, "type": "command", **self.handler}

    @property
    def grouped(self) -> Fields:
        return {**self.matcher, "hooks": [{"type": "command", **self.handler}]}


def write_grouped(report: ItemReport, hook: TargetHook) -> None:
    """Write a hook in the form that nests its handler under a matcher."""
    report.add_output(
        SettingOutput(report.target.hooks[0], ("hooks", hook.event), hook.grouped, in_list=True)
    )


def write_flat(report: ItemReport, hook: TargetHook) -> None:
    """Write a hook in the form that has the matcher and the handler in one table."""
    path = report.target.hooks[0]
    report.add_output(SettingOutput(path, ("version",), 1))
    report.add_output(SettingOutput(path, ("hooks", hook.event), hook.flat, in_list=True))


def write(job: ConversionJob, *, requested: bool) -> None:
    """Convert each hook for each target, or report why it is left out."""
    for target in job.targets:
        for hook in job.pack.items_of("hook"):
            report = job.new_report(target, hook)
            hook_format = target.spec.hooks
            event = hook_format.events.get(hook.fields["event"]) if hook_format else None
            command = _command_line(hook.fields)
            if not (target.hooks and hook_format and event):
                report.leave_out("it has no such hook", warning=requested)
            elif hook.path in target.hooks:
                report.mark_read_in_place()
                if hook.fields.get("args"):
                    report.mark_adapted("args", "it may run the command without them", warning=True)
            elif not requested:
                report.leave_out("hooks run code, so they are converted only with --hooks")
            elif hook.fields.get("type", "command") != "command" or command is None:
                report.leave_out("only hooks that run a command are converted", warning=True)
            elif job.may_be_secret(hook, command):
                report.leave_out("its command may hold a literal secret", warning=True)
            elif reason := _why_it_would_differ(hook.fields, command):
                report.leave_out(reason, warning=True)
            else:
                _write_hook(report, hook_format, event, command)


def _command_line(fields: Fields) -> str | None:
    """A hook's command and `args` as one shell line. None if they are malformed."""
    command = fields.get("command")
    arguments = fields.get("args")
    if arguments is None:
        return command if isinstance(command, str) else None
    if not (isinstance(arguments, list) and all(isinstance(w, str) for w in (command, *arguments))):
        return None
    words = (str(command), *arguments)
    return " ".join(
        quote_keeping_variables(w) if _has_project_variable(w) else shlex.quote(w) for w in words
    )


def _has_project_variable(word: str) -> bool:
    return any(_PROJECT_FOLDER.fullmatch(variable[0]) for variable in VARIABLE.finditer(word))


def _why_it_would_differ(fields: Fields, command: str) -> str:
    if fields.get("disabled"):
        return "it is switched off, and would be on there"
    if fields.get("if"):
        return "its condition is not expressible, so it would run more often"
    if fields.get("async") or fields.get("asyncRewake"):
        return "it runs in the background, and there it would hold the agent up"
    if fields.get("shell") not in (None, "bash"):
        return "it is written for another shell"
    if variable := _SET_BY_THE_SOURCE.search(command):
        return f"only the source sets {variable[1]}"
    return ""


def _write_hook(report: ItemReport, hook_format: HookFormat, event: str, command: str) -> None:
    fields = report.item.fields
    matcher = _translate_matcher(report)
    if matcher is None:
        report.leave_out("it has none of the tools that the hook watches", warning=True)
        return
    report.mark_carried("event", "type", "command", "args", "shell", "async", "matcher", "timeout")
    report.mark_adapted(
        "", "the script gets this agent's own input: check that it copes", warning=True
    )
    handler: Fields = {"command": _PROJECT_FOLDER.sub(hook_format.project_folder, command)}
    if "timeout" in fields:
        seconds = min(math.ceil(fields["timeout"]), hook_format.max_seconds)
        if seconds < fields["timeout"]:
            report.mark_adapted("timeout", f"cut to {seconds} s")
        handler[hook_format.timeout_key] = seconds * hook_format.units_per_second
    hook_format.write(report, TargetHook(event, {"matcher": matcher} if matcher else {}, handler))


def _translate_matcher(report: ItemReport) -> str | None:
    """The hook's matcher with the target's tool names. None if it has none of the tools."""
    fields = report.item.fields
    given: str = fields.get("matcher", "")
    if not (given and re.search("Tool|Permission", fields["event"])):
        return given
    if not re.fullmatch(r"[\w|]+", given):
        report.mark_adapted(
            "matcher", "the pattern is kept, though tools' names differ", warning=True
        )
        return given
    tools = {
        word: report.spec.tools.to_agent(parse_tool_rule(word).tool) for word in given.split("|")
    }
    if missing := [word for word, tool in tools.items() if not tool]:
        report.mark_adapted("matcher", f"it has no {', '.join(missing)}")
    return "|".join(dict.fromkeys(filter(None, tools.values()))) or None
