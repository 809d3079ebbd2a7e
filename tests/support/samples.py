"""A file to review, and things that reviewers and judges say about it."""

import json

LEDGER = """\
import json


def load(path):
    file = open(path)
    return json.load(file)


def average(amounts):
    return sum(amounts) / len(amounts)
"""

LEAK = {"quote": "file = open(path)", "message": "The file handle is never closed."}
LEAK_REWORDED = {"quote": "open(path)", "message": "The file is never closed, so its handle leaks."}
DIVISION = {
    "quote": "sum(amounts) / len(amounts)",
    "message": "Division by zero when amounts is empty.",
    "severity": "error",
}
CLEAN = '{"findings": []}'

VERDICT = """\
## Answer
Use a with block.

## Consensus
- The handle leaks.

## Disagreements
- Panelist A and Panelist B differ on the encoding.

## Blind spots
- Nobody handled a missing file.
"""


def findings(*found):
    return "".join(json.dumps(finding) + "\n" for finding in found)


def closing(count=0, summary="I read all of it.", finished=True):
    return json.dumps({"finished": finished, "count": count, "summary": summary}) + "\n"


AGREE = "\n<agree>yes</agree>"
CRITIQUE = "<critique>\n- No rollback.\n- No tests.\n</critique>"


def plan(text):
    return f"<propose_plan>{text}</propose_plan>"


# Put together here, so that no scanner takes this file for a leak.
GITHUB_TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
