"""`parley completion`, and the values that a shell can offer."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Typer
from typer.main import get_command

from parley.cli.main import build_app
from parley.core.errors import ParleyError

if TYPE_CHECKING:
    from parley.engine.project import Project

VARIABLE = "_PARLEY_COMPLETE"

# Bash cuts words at : and @, and so would cut a target. This sends the whole line, as fish does,
# and takes from each answer the part that bash has cut off.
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
    shell: Annotated[Literal["bash", "zsh", "fish", "powershell"], Argument(metavar="SHELL")],
) -> None:
    """Print the completion script for a shell."""
    if shell == "bash":
        print(_BASH)
    else:
        os.environ[VARIABLE] = f"source_{shell}"  # typer then prints its script, and exits
        build_app()(prog_name="parley")


def enable_shells() -> None:
    """Have typer register its shells. It does so only for an app with its completion options."""
    app = Typer(add_completion=True)
    app.command("unused")(lambda: None)
    get_command(app)


def agents(incomplete: str) -> list[str]:
    return _offer(lambda project: list(project.roster.agents))


def targets(incomplete: str) -> list[str]:
    return _offer(lambda project: _targets(project, incomplete))


def panels(incomplete: str) -> list[str]:
    earlier, comma, last = incomplete.rpartition(",")
    saved = [] if comma else _offer(lambda project: list(project.settings.panels))
    return [*saved, *(earlier + comma + target for target in targets(last))]


def _targets(project: "Project", typed: str) -> list[str]:
    from parley.engine.targets import EFFORTS

    if "@" in typed:
        return [f"{typed.rpartition('@')[0]}@{effort}" for effort in EFFORTS]
    name, colon, _ = typed.partition(":")
    if colon:
        models = project.roster.find(name).status().models
        return [f"{name}:{model}" for model in ("default", *models)]
    return [name for name, agent in project.roster.agents.items() if project.roster.allows(agent)]


def _offer(find: Callable[["Project"], list[str]]) -> list[str]:
    """A repository can name a panel, so only words that mean nothing to a shell are offered."""
    from parley.engine.database import Database
    from parley.engine.project import Project

    try:
        found = find(Project(Path(), Database()))
    except ParleyError:  # the command itself will say what is wrong
        return []
    return [word for word in found if re.fullmatch(r"\w[\w.:/@+-]*", word)]
