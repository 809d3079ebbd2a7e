"""A reviewer that reads the code, and a fixer that follows a script, one step a round."""

import json

from parley.core.paths import config_file
from tests.support.editing import add_editor

FIXED = "def total(prices):\n    return sum(prices[:])\n"

# As a real reviewer would: it reads its folder, and obeys what it is told of its earlier findings.
_REVIEWER = """
import json, re
if "Say which of them are the same" in prompt:
    sys.exit(print('{"groups": []}'))
if "write the smallest test" in prompt:
    sys.exit(print(test))
if "An agent made this change" in prompt and Path(log + ".fails").exists():
    sys.exit("Something broke.")
for rule in rules:
    read = lambda name: Path(name).read_text() if Path(name).exists() else ""
    holds = rule["quote"] in read(rule["path"]) and not (
        "unless" in rule and rule["unless"][1] in read(rule["unless"][0])
    )
    listed = r"(?m)^(\\w+).* \\((open|to be checked)\\): "
    told = re.search(listed + re.escape(rule["message"]), prompt)
    if holds and (told[2] != "open" if told else "# File " + rule["path"] in prompt):
        print(json.dumps({"severity": "error"} | rule))
    elif told and not holds:
        print(json.dumps({"resolved": told[1]}))
print('{"finished": true}')
"""
_NOTE = """
import json
with open(log, "a") as file:
    print(json.dumps(prompt), file=file)
turn = len(Path(log).read_text().splitlines())
"""
_FIXER = """
import re
def put(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
def dispute(reason):
    print(json.dumps({"disputed": re.search(r"Its id is (\\w+)", prompt)[1], "reason": reason}))
exec(steps[min(turn, len(steps)) - 1])
print("Done.")
"""


def add_reviewer(name, *rules, test=""):
    """It reports each rule whose `quote` is in its `path`, `unless` another (path, text) holds."""
    add_editor(name, f"log, rules, test = {_log(name)!r}, {rules!r}, {test!r}{_NOTE}{_REVIEWER}")


def break_rechecks(name, broken=True):
    mark = config_file().with_name(f"{name}.log.fails")
    mark.touch() if broken else mark.unlink()


def add_fixer(name, *steps):
    """Each step is Python, with `put(name, text)` and `dispute(reason)`. The last repeats."""
    add_editor(name, f"log, steps = {_log(name)!r}, {steps!r}{_NOTE}{_FIXER}")


def put(name, text):
    return f"put({name!r}, {text!r})\n"


def prompts(name):
    file = config_file().with_name(f"{name}.log")
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def _log(name):
    return str(config_file().with_name(f"{name}.log"))
