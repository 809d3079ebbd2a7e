"""A small pack with one of everything, and strict readers for what a conversion writes."""

import json
import re
import sys
import tomllib

import yaml

from parley.engine.packs.convert import ConvertRequest, convert

TARGETS = ("gemini", "codex", "antigravity", "opencode", "cursor", "kimi", "qwen", "copilot")
LOCK = ".parley-convert.lock"

# Answers just enough to be listed. Its one tool is named by the variable that it was given.
SERVER = """\
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    tool = {"name": "ping_" + os.environ.get("SHOP_ID", "unset"), "description": "Pings."}
    result = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "shop", "version": "1"},
        },
        "tools/list": {"tools": [tool | {"inputSchema": {"type": "object", "properties": {}}}]},
    }.get(request.get("method"))
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def servers(**given):
    return json.dumps({"mcpServers": given}, indent=2)


PACK = {
    "CLAUDE.md": "# Café\n\nPrices are in øre. Run /db:migrate first.\n\n@docs/style.md\n",
    "docs/style.md": "Indent with seven spaces.\n",
    ".claude/rules/api.md": '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\nValidate each request.\n',
    ".claude/commands/db/migrate.md": (
        '---\ndescription: "Migrate: forwards only"\nargument-hint: "[version]"\n---\n'
        "Move the schema to $ARGUMENTS, matching \\d+ and '''quotes'''.\n"
    ),
    ".claude/commands/tidy.md": "# Tidy the code\n\nUse the **invoices** skill on $ARGUMENTS.\n",
    ".claude/skills/invoices/SKILL.md": (
        "---\nname: invoices\ndescription: Drafts a résumé of invoices\n---\n"
        "Run [the script](scripts/total.sh).\n"
    ),
    ".claude/skills/invoices/scripts/total.sh": "#!/bin/sh\necho 3\n",
    ".claude/skills/invoices/logo.png": b"\x89PNG\r\n\x1a\n\x00\xff",
    ".claude/agents/auditor.md": (
        "---\nname: auditor\ndescription: Audits the books\ntools: Read, Grep\nmodel: opus\n---\n"
        "You audit, in ${CURRENCY}.\n"
    ),
    ".claude/references/terms.md": "# Terms of trade\n",
    ".mcp.json": servers(
        shop={"command": sys.executable, "args": ["server.py"], "env": {"SHOP_ID": "${SHOP}"}}
    ),
    "server.py": SERVER,
}


def lay(root, files):
    """Write `files`. None deletes, and a text that starts with `-> ` makes a link."""
    for name, content in files.items():
        file = root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            file.unlink()
        elif isinstance(content, str) and content.startswith("-> "):
            file.symlink_to(content[3:])
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
            if name.endswith(".sh"):
                file.chmod(0o755)
    return root


def run(root, *to, **options):
    return convert(ConvertRequest(to=list(to), **options), root)


def snapshot(root):
    files = (file for file in sorted(root.rglob("*")) if file.is_file())
    names = {file.relative_to(root).as_posix(): file for file in files}
    return {name: file.read_bytes() for name, file in names.items() if not name.startswith(".git/")}


def strictly(file):
    """A file's settings or its front matter, by a parser that forgives nothing."""
    text = file.read_text("utf-8") if file.suffix != ".png" else ""
    if file.suffix == ".json":
        return json.loads(text)
    if file.suffix == ".toml":
        return tomllib.loads(text)
    if head := re.match(r"---\n(.*?)\n---\n", text, re.DOTALL):
        return yaml.safe_load(head[1])
    return yaml.safe_load(text) if file.suffix == ".yaml" else {}


def outcome(result, target, name):
    (found,) = (item for item in result.items if (item.target, item.name) == (target, name))
    return found


def warnings(result, target, name):
    notes = outcome(result, target, name).notes
    return "; ".join(f"{note.field}: {note.text}" for note in notes if note.warning)
