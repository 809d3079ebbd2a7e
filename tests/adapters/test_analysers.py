import json
import sys

import pytest

from parley.adapters.analysers import load_analysers
from parley.adapters.base import AgentError
from parley.adapters.definitions import AnalyserDefinition
from parley.core.errors import UsageError
from parley.engine.review.parsing.claim_stream import ClaimStream

UNDEFINED = "import os\n\nprint(missing)\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def check(analyser, folder, files, *, damaged=False):
    """What the analyser finds, as `path:line rule`. It must leave the folder as it was."""
    analyser = load_analysers({}, [])[analyser] if isinstance(analyser, str) else analyser
    before = snapshot(folder)
    stream = ClaimStream(analyser.name)
    claims = stream.feed(await analyser.check(folder, files)) + stream.close()
    assert snapshot(folder) == before
    assert (stream.readable, stream.damaged) == (True, damaged)
    return [f"{c.path}:{c.start_line} {c.message.split()[-1].strip('()')}" for c in claims]


@pytest.mark.parametrize(("name", "rule"), [("ruff", "F821"), ("mypy", "name-defined")])
async def test_checks_the_given_texts_not_the_disk(name, rule, tmp_path):
    project = tmp_path / "project"
    write(tmp_path, {"project/é 100%.py": "", "project/fixed.py": UNDEFINED, "outside.py": ""})
    buggy = ["é 100%.py", "-never saved.py", str(tmp_path / "outside.py")]
    files = dict.fromkeys(buggy, UNDEFINED.replace("\n", "\r\n")) | {"fixed.py": "x = 1\n"}
    assert await check(name, project, files) == [f"{path}:3 {rule}" for path in buggy]


async def test_ruff_looks_for_bugs_unless_the_project_says_otherwise(tmp_path):
    files = {"src/a.py": "import sys, os\ndef f(l=[]): return l\n"}
    write(tmp_path, {"pyproject.toml": "[project]\nname = 'a'\n"})
    assert await check("ruff", tmp_path, files) == ["src/a.py:2 B006"]
    write(tmp_path, {"pyproject.toml": "[tool.ruff.lint]\nselect = ['E401']\n"})
    assert await check("ruff", tmp_path, files) == ["src/a.py:1 E401"]


async def test_ruff_neither_fixes_nor_skips(tmp_path, monkeypatch):
    config = "fix = true\nfix-only = true\nforce-exclude = true\nexclude = ['a.py']\n"
    config += f"cache-dir = '{tmp_path / 'cache'}'\nlint.select = ['F401']\n"
    write(tmp_path, {"ruff.toml": config, "a.py": "import os\n"})
    monkeypatch.setenv("RUFF_OUTPUT_FILE", str(tmp_path / "report"))
    assert await check("ruff", tmp_path, {"a.py": "import os\n"}) == ["a.py:1 F401"]


async def test_a_broken_ruff_config_is_named(tmp_path):
    write(tmp_path, {"ruff.toml": "line-length = 'long'\n"})
    with pytest.raises(AgentError, match=r"ruff failed: .*ruff\.toml") as caught:
        await check("ruff", tmp_path, {"a.py": ""})
    assert caught.value.remedy


async def test_mypy_runs_nothing_from_the_project(tmp_path, monkeypatch):
    trap = f"#!{sys.executable}\nopen({str(tmp_path / 'ran')!r}, 'w')\n"
    config = f"[mypy]\nplugins = {tmp_path}/plugin.py\npython_executable = {tmp_path}/python\n"
    traps = ["plugin.py", "python", "sitecustomize.py", "mypy/__init__.py", "mypy/__main__.py"]
    write(tmp_path, dict.fromkeys(traps, trap) | {"mypy.ini": config, "a.py": ""})
    (tmp_path / "python").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    inline = f"# mypy: plugins={tmp_path}/plugin.py\nimport plugin\n"
    files = {"a.py": inline + UNDEFINED, "sitecustomize.py": trap}
    assert await check("mypy", tmp_path, files) == ["a.py:5 name-defined"]


async def test_mypy_follows_imports_into_saved_and_unsaved_files(tmp_path):
    saved = "def f(x: int) -> None: ...\nprint(not_reviewed)\n"
    write(tmp_path, {"p/__init__.py": "", "p/saved.py": saved, "p/edited.py": "", "p/a.py": ""})
    files = {
        "p/a.py": "from . import saved, edited\nsaved.f('')\nedited.g(1)\n",
        "p/edited.py": "def g() -> None: ...\n",
    }
    assert await check("mypy", tmp_path, files) == ["p/a.py:2 arg-type", "p/a.py:3 call-arg"]


@pytest.mark.parametrize("name", ["ruff", "mypy"])
async def test_recent_python_is_no_error(name, tmp_path):
    text = "from typing import override\ntype Number = int\n"
    assert await check(name, tmp_path, {"a.py": text}) == []


async def test_mypy_takes_two_modules_of_one_name(tmp_path):
    files = {"a/main.py": UNDEFINED, "b/main.py": "x: int = ''\n"}
    write(tmp_path, files)
    want = ["a/main.py:3 name-defined", "b/main.py:1 assignment"]
    assert await check("mypy", tmp_path, files) == want


async def test_a_syntax_error_does_not_make_other_files_look_clean(tmp_path):
    files = {"a.py": "x = = 1\n", "b.py": UNDEFINED}
    write(tmp_path, files)
    assert set(await check("mypy", tmp_path, files, damaged=True)) == {"a.py:1 syntax"}
    assert "b.py:3 F821" in await check("ruff", tmp_path, files)


def command(script, **fields):
    definition = AnalyserDefinition(command=[sys.executable, "-c", script], **fields)
    return load_analysers({"mine": definition}, [])["mine"]


@pytest.mark.parametrize(
    "uri", ["name", "Path(name).absolute().as_uri()", "'./' + name", "name.split('/', 1)[1]"]
)
async def test_a_users_command_reports_the_real_paths(uri, tmp_path):
    script = f"""
import json, sys
from pathlib import Path
results = [
    {{"message": {{"text": Path(name).read_text()}}, "locations": [{{"physicalLocation": {{
        "artifactLocation": {{"uri": {uri}}}, "region": {{"startLine": 1}}}}}}]}}
    for name in sys.argv[1:]
]
print(json.dumps({{"runs": [{{"results": results}}]}}))
sys.exit(1)
"""
    files = {"json.py": "one", "sub/json.py": "two", "-é x.js": "three", "../up.js": "four"}
    want = [f"{path}:1 {text}" for path, text in files.items()]
    assert await check(command(script), tmp_path, files) == want


EMPTY = json.dumps({"runs": [{"results": []}]})


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("raise SystemExit('no licence')", "no licence"),
        ("", "no report"),
        ("print('All good')", "All good"),
        ("print([])", "not SARIF"),
        (f"print({EMPTY!r}); raise SystemExit('bad rule')", "bad rule"),
    ],
)
async def test_a_failed_command_is_never_a_clean_report(script, words, tmp_path):
    with pytest.raises(AgentError, match=words):
        await check(command(script), tmp_path, {"a.js": ""})


async def test_a_missing_command_says_what_to_do(tmp_path):
    analyser = load_analysers({"mine": AnalyserDefinition(command=["not-here"])}, [])["mine"]
    assert analyser.status().state == "not_installed"
    with pytest.raises(AgentError, match="Install `not-here`"):
        await check(analyser, tmp_path, {"a.js": ""})
    with pytest.raises(UsageError, match="full path"):
        load_analysers({"mine": AnalyserDefinition(command=["bin/lint"])}, [])


def test_each_reads_its_own_kinds_of_file():
    paths = ["src/a.py", "src/a.js", "docs/a.md"]
    assert list(filter(load_analysers({}, [])["ruff"].reads, paths)) == ["src/a.py"]
    assert list(filter(command("", include=["*.js", "docs/"]).reads, paths)) == paths[1:]
