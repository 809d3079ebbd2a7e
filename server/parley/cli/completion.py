"""`parley completion`, and the values that a shell can offer."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Typer
from typer.main import get_command

from parley.cli.project import load_project
from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from parley.engine.project import Project

VARIABLE = "_PARLEY_COMPLETE"

# Bash splits words at : and @, which would split a target. So this script sends the whole line, as
# fish does, and removes from each answer the part before bash's own word.
_BASH = r"""_parley() {
    local line=${COMP_LINE:0:COMP_POINT} answer about
    local word=${line##*[[:space:]]}
    word=${word#--*=}
    local before=${word%"$2"}
    COMPREPLY=()
    while IFS=$'\t' read -r answer about; do
        [[ $answer ]] && COMPREPLY+=("${answer#"$before"}")
    done < <(_PARLEY_COMPLETE=complete_fish _TYPER_COMPLETE_FISH_ACTION=get-args \
        _TYPER_COMPLETE_ARGS=$line "$1" 2>/dev/null)
}
complete -o default -F _parley parley"""


def completion(
    context: Context,
    shell: Annotated[Literal["bash", "zsh", "fish", "powershell"], Argument(metavar="SHELL")],
) -> None:
    """Print the script that makes Tab complete Parley's commands in a shell."""
    if shell == "bash":
        print(_BASH)
    else:
        os.environ[VARIABLE] = f"source_{shell}"  # typer then prints its script, and exits
        enable_shells()
        context.find_root().command.main(prog_name="parley")


def enable_shells() -> None:
    """Have typer register its shells. It does so only for an app with its completion options."""
    app = Typer(add_completion=True)
    app.command("unused")(lambda: None)
    get_command(app)


def agents(incomplete: str) -> list[str]:
    """Complete an agent's name."""
    return _safe_words(lambda project: list(project.roster.agents))


def targets(incomplete: str) -> list[str]:
    """Complete agent[:model][@effort]."""
    return _safe_words(lambda project: _complete_targets(project, incomplete))


def panels(incomplete: str) -> list[str]:
    """Complete a saved panel's name, or the last of several targets joined by commas."""
    earlier, comma, last = incomplete.rpartition(",")
    saved = [] if comma else _safe_words(lambda project: list(project.settings.panels))
    return [*saved, *(earlier + comma + target for target in targets(last))]


def _complete_targets(project: "Project", typed: str) -> list[str]:
    from parley.engine.agents.targets import EFFORTS

    if "@" in typed:
        return [f"{typed.rpartition('@')[0]}@{effort}" for effort in EFFORTS]
    name, colon, _ = typed.partition(":")
    if colon:
        models = project.roster.find(name).status().models
        return [f"{name}:{model}" for model in ("default", *models)]
    return [name for name, agent in project.roster.agents.items() if project.roster.allows(agent)]


def _safe_words(find: Callable[["Project"], list[str]]) -> list[str]:
    """Return what `find` finds, without words that a shell would interpret.

    A repository can name a panel, so the names are not trusted.
    """
    try:
        found = find(load_project())
    except ParleyError:  # the command itself will say what is wrong
        return []
    return [word for word in found if re.fullmatch(r"\w[\w.:/@+-]*", word)]
