"""The shape of the import graph, where import-linter has no contract for it."""

import ast
import re
import tomllib
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parent.parent
ENGINE = ROOT / "server/parley/engine"
# Its types are recursive: a spec's callbacks take a report, and the report holds the spec.
SPEC = "parley.convert.spec"


def test_no_modules_import_each_other_even_lazily_or_for_types():
    graph = grimp.build_graph("parley", cache_dir=None)
    at_run_time = grimp.build_graph("parley", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    imports[SPEC] = at_run_time.find_modules_directly_imported_by(SPEC)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(f"A cycle of imports: {' -> '.join(reversed(error.args[1]))}")


def test_the_contract_allows_just_what_the_engine_marks_as_its_api():
    marked = {f"parley.engine.{file.stem}" for file in ENGINE.glob("[!_]*.py")}
    for file in ENGINE.glob("*/**/__init__.py"):
        package = ".".join(file.parent.relative_to(ROOT / "server").parts)
        docstring = ast.get_docstring(ast.parse(file.read_text("utf-8")))
        _, _, listed = docstring.partition("\nAPI: ")
        marked |= {f"{package}.{name}" for name in re.findall(r"`(\w+)`", listed)}

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    contracts = settings["tool"]["importlinter"]["contracts"]
    (contract,) = (each for each in contracts if each.get("id") == "engine-api")
    assert {line.partition(" -> ")[2] for line in contract["allowed_imports"]} == marked
