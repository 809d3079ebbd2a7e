"""What the secret detector marks in source that holds no real secret, and how fast.

python -m benchmarks.masking FOLDER...
"""

import sys
import time
from pathlib import Path

from parley.core.secrets import find_secrets

SUFFIXES = (".py", ".js", ".ts", ".lua", ".vim", ".c", ".h", ".sh", ".md", ".rst", ".yaml", ".yml")
LARGEST_BYTES = 1_000_000  # a review leaves larger files out


def measure(folder: Path) -> None:
    lines = characters = marks = 0
    seconds = 0.0
    for file in sorted(folder.rglob("*")):
        if file.suffix not in SUFFIXES or not file.is_file() or file.stat().st_size > LARGEST_BYTES:
            continue
        text = file.read_text("utf-8", "replace")
        began = time.process_time()
        secrets = find_secrets(text)
        seconds += time.process_time() - began
        lines += text.count("\n")
        characters += len(text)
        marks += len(secrets)
        for secret in secrets:
            print(f"{file.name}: {text[max(0, secret.start - 30) : secret.end][:90]!r}")
    print(f"{folder}: {marks} marks in {lines:,} lines, {characters / seconds / 1e6:.0f} MB/s")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        measure(Path(name))
