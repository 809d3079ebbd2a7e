"""Telling a missing name from wrong behaviour, in what real tools print."""

import shutil
import subprocess
import sys

import pytest

from parley.engine.proof import false_failures
from tests.support.sandboxes import needs_sandbox

pytestmark = needs_sandbox

LIBRARY = {
    "shop.py": "def total(prices):\n    return None\ndef mean():\n    return 1 + prices\n",
    "shop.js": "exports.total = () => undefined;\nexports.mean = () => prices;\n",
    "shop.h": "static int total(int a) { return a; }\n",
}
COMMANDS = {"py": ["python3"], "js": ["node"], "mjs": ["node"], "c": ["cc", "-Werror", "-Wall"]}


def is_ruled_out(folder, kind, code):
    name = f"check.{kind}"
    if not shutil.which(COMMANDS[kind][0]):
        pytest.skip(f"{COMMANDS[kind][0]} is not installed")
    for path, text in (LIBRARY | {name: code}).items():
        (folder / path).write_text(text)
    done = subprocess.run(
        [*COMMANDS[kind], name], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode
    missing = false_failures.missing_name(done.stderr, [code], [name])
    return bool(missing) or false_failures.does_not_compile(done.stderr, [name])


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("py", "import shop\nshop.gone()"),
        ("py", "import gone"),
        ("py", "from shop import *\ngone()"),
        ("py", "import shop\nshop.total([], tax=1)"),
        ("py", "import shop\nshop.total([], 1)"),
        ("js", "require('./shop').gone()"),
        ("js", "require('./lib/gone.js')"),
        ("mjs", "import { gone } from './shop.js';"),
        ("c", "int gone(void);\nint main(void) { return gone(); }"),
        ("c", '#include "gone.h"'),
        ("c", '#include "shop.h"\nint main(void) { return total(1, 2); }'),
    ],
)
def test_a_test_that_does_not_fit_the_code(tmp_path, kind, code):
    assert is_ruled_out(tmp_path, kind, code)


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("py", "import shop\nshop.total([]).real"),
        ("py", "import shop\nassert shop.total([]) == 0"),
        ("js", "require('./shop').total().length"),
        ("py", "import shop\nprices = []\nshop.mean()"),
        ("js", "const prices = [];\nrequire('./shop').mean()"),
    ],
)
def test_a_wrong_value(tmp_path, kind, code):
    assert not is_ruled_out(tmp_path, kind, code)


@pytest.mark.parametrize(("call", "name"), [("shop.mean()", None), ("shop.prices", "prices")])
def test_whose_line_failed_as_pytest_shows_it(tmp_path, call, name):
    code = f"import shop\ndef test_it():\n    prices = []\n    assert {call}\n"
    (tmp_path / "shop.py").write_text(LIBRARY["shop.py"])
    (tmp_path / "test_it.py").write_text(code)
    argv = [sys.executable, "-m", "pytest", "--disable-plugin-autoload"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 failed" in done.stdout
    assert false_failures.missing_name(done.stdout, [code], []) == name


def test_the_text_of_a_javascript_function():
    source = "function total(prices) {}"
    assert false_failures.reads_a_function(["assert(total.toString().includes('0'))"], source)
    assert not false_failures.reads_a_function(["assert(total([]).toString() === '0')"], source)
