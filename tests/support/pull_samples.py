"""A pull request's code, and things that reviewers say about it."""

import os
import shutil
from pathlib import Path

import pytest

from parley.api import Parley
from tests.support.forges import NUMBER, GitHub, GitLab
from tests.support.samples import closing, findings

on_github = pytest.mark.parametrize("forge", [GitHub], indirect=True)
on_gitlab = pytest.mark.parametrize("forge", [GitLab], indirect=True)

SETTINGS = "".join(f"LIMIT_{number} = {number}\n" for number in range(20))
BASE = {"report.py": f"import json\n\n{SETTINGS}", "caller.py": "print(load(None))\n"}
REPORT = f"""\
import json

{SETTINGS}

def load(path):
    file = open(path)
    return json.load(file)


def average(amounts):
    return sum(amounts) / len(amounts)
"""
LEAK_LINE, DIVISION_LINE = 26, 31
EXPORT = "def export(rows):\n    return eval(rows)\n"

LEAK = {
    "path": "report.py",
    "quote": "file = open(path)",
    "message": "The file handle is never closed.",
    "severity": "error",
}
DIVISION = {
    "path": "report.py",
    "quote": "sum(amounts) / len(amounts)",
    "message": "Division by zero when amounts is empty.",
    "severity": "error",
    "replacement": "sum(amounts) / max(len(amounts), 1)",
}
INJECTION = {
    "path": "export.py",
    "quote": "eval(rows)",
    "message": "Whoever writes a row can run code.",
    "severity": "error",
}
CALLER = {
    "path": "caller.py",
    "quote": "print(load(None))",
    "message": "This caller passes no path.",
    "severity": "error",
}


def says(*found):
    return findings(*found) + closing(len(found))


def forget_everything():
    """Empty the data folder, as on a fresh machine."""
    for path in Path(os.environ["PARLEY_HOME"]).iterdir():
        if path.is_dir() and path.name != "copies":  # this process holds one until it exits
            shutil.rmtree(path)
        elif path.name.startswith("parley.db"):
            path.unlink()


def review_afresh(clone, panel="ann"):
    """Review with no history, and post."""
    forget_everything()
    with Parley(clone.folder) as client:
        result = client.review(pr=NUMBER, panel=panel)
        return result, client.post(result)
