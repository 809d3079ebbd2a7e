"""What the manual shows is true of the code. test_docs_commands.py runs its `sh` blocks."""

import re
import shlex
import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import entry_points
from itertools import pairwise, takewhile
from urllib.parse import unquote, urlsplit

import pytest
from typer.main import get_command

from parley.cli.main import build_app
from parley.core.paths import config_file
from parley.crew import personas
from parley.crew.settings import crew_settings
from parley.engine.settings.config import PROJECT_FILE, load_settings
from parley.lsp.editor import EditorSettings
from tests.support.manual import PAGES, ROOT, blocks, commands, inline, tokens
from tests.support.packs import lay
from tests.support.samples import CLEAN, LEDGER

FLAG = r"--[a-z-]+"
MISSPELT = "parley revew"  # on purpose


@cache
def parser(*names):
    """The real command of that name, or None."""
    return parser(*names[:-1]).get_command(None, names[-1]) if names else get_command(build_app())


def unknown_words(line):
    """The commands and flags in a `parley` line that its parser does not have."""
    words = takewhile(lambda word: word not in ("--", "|", ">", "&&"), shlex.split(line)[1:])
    names, unknown, has_flags = [], [], False
    for word in words:
        command = parser(*names)
        if flag := re.match(r"\[?(--?[a-z][\w-]*)", word):
            known = [name for param in command.params for name in param.opts + param.secondary_opts]
            unknown += [] if flag[1] in (*known, "--help") else [flag[1]]
            has_flags = True
        elif hasattr(command, "get_command") and not has_flags and re.fullmatch("[a-z-]+", word):
            (names if parser(*names, word) else unknown).append(word)
    return unknown


@pytest.mark.parametrize("page", PAGES)
def test_each_command_and_flag_that_is_named_exists(page):
    spans = [span.content for span in inline(page, "code_inline")]
    others = "".join(blocks(page, "console", "yaml", "json"))
    lines = [*spans, *commands(page), *re.findall(r'(?:\$ |run: |": ")(parley [^"\n]*) *', others)]
    ours = [line for line in lines if line.startswith("parley ") and line != MISSPELT]
    assert {line: unknown for line in ours if (unknown := unknown_words(line))} == {}


def test_a_wrong_command_or_flag_is_noticed():
    assert unknown_words("parley crew mission drop x") == ["drop", "x"]
    assert unknown_words("parley review a.py --staged --judge=x") == ["--judge"]


def anchors(page):
    """As GitHub makes them of headings."""
    headings = [text for tag, text in pairwise(tokens(page)) if tag.type == "heading_open"]
    texts = ["".join(part.content for part in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def resolves(link, page):
    url = urlsplit(link)
    file = (ROOT / page).parent / unquote(url.path) if url.path else ROOT / page
    return url.scheme or (file.exists() and (not url.fragment or url.fragment in anchors(file)))


@pytest.mark.parametrize("page", PAGES)
def test_each_link_resolves(page):
    links = [t.attrGet("href") or t.attrGet("src") for t in inline(page, "link_open", "image")]
    assert [link for link in links if not resolves(link, page)] == []


TOML = {f"{page}:{n}": text for page in PAGES for n, text in enumerate(blocks(page, "toml"), 1)}


@pytest.mark.parametrize("text", TOML.values(), ids=TOML)
def test_each_toml_block_is_accepted_where_it_belongs(text, project):
    values = tomllib.loads(text)
    if "project" in values:  # a plugin's pyproject.toml
        assert all(entry_points(group=group) for group in values["project"]["entry-points"])
    elif "language-server" in values:  # Helix's
        server = values["language-server"]["parley"]
        assert unknown_words(shlex.join([server["command"], *server["args"]])) == []
        settings = server["config"]["parley"]
        assert len(EditorSettings.model_validate(settings).model_fields_set) == len(settings)
    elif "description" in values:
        lay(personas.user_folder(), {"example/persona.toml": text})
        assert personas.load("example").description == values["description"]
    else:
        file = project / PROJECT_FILE if text.startswith(f"# {PROJECT_FILE}") else config_file()
        lay(file.parent, {file.name: text})
        assert load_settings(project).model_fields_set >= values.keys()
        assert crew_settings().model_fields_set == values.get("crew", {}).keys()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_each_python_block_runs(page, project, impostors, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("IMPOSTOR_REPLY", CLEAN)
    monkeypatch.chdir(lay(project, {"path/to/project/src/cache.py": LEDGER}))
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names := {})
        for test in (name for name in names if name.startswith("test_")):
            names[test](tmp_path_factory.mktemp(test))


def test_the_benchmarks_flags_exist():
    lines = [line for page in PAGES for line in commands(page) if "python -m benchmarks" in line]
    usage = subprocess.check_output([sys.executable, "-m", "benchmarks", "-h"], cwd=ROOT, text=True)
    assert set() < set(re.findall(FLAG, " ".join(lines))) <= set(re.findall(FLAG, usage))
