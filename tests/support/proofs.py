"""A change that has a bug, a finding of it, and tests that a prover might write."""

import json

GOOD = "def total(prices):\n    return sum(prices)\n"
BAD = "def total(prices):\n    return sum(prices[1:])\n"
SKIPS = {
    "path": "shop.py",
    "quote": "sum(prices[1:])",
    "message": "The first price is left out.",
    "severity": "error",
}
TEST = "from shop import total\nassert total([1, 2]) == 3, f'got {total([1, 2])}'\n"
FIX = """\
--- a/shop.py
+++ b/shop.py
@@ -1,2 +1,2 @@
 def total(prices):
-    return sum(prices[1:])
+    return sum(prices)
"""


def written(code=TEST, name="check_total.py", **fields):
    """A prover's reply."""
    answer = {"files": {name: code}, "command": ["python3", name], **fields}
    return f"I read {{the code}}. Here is the test:\n\n```json\n{json.dumps(answer)}\n```\n"
