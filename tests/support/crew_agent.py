"""A scripted member of a crew: a real process, which speaks ACP and calls its tools over MCP.

It keeps no state, as a model would not. It follows the first rule that fits its prompt.
"""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

FOLDER = Path(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"update": {"sessionUpdate": kind, **fields}})


class Turn:
    def __init__(self, session, prompt):
        self.session, self.prompt = session, prompt
        who = re.search(r"You are ([\w-]+)#(\w+)", prompt)
        self.persona, self.id = who.groups() if who else ("compactor", "")

    def note(self, event, **fields):
        about = {"event": event, "persona": self.persona, "session": self.id, "pid": os.getpid()}
        with (FOLDER / "notes").open("a") as file:
            file.write(json.dumps(about | fields | {"at": time.time()}) + "\n")

    def take(self):
        news = self.prompt.rpartition("\n# New\n")[2]
        self.note("began", prompt=self.prompt, news=news, servers=self.session["mcpServers"])
        for persona, when, steps in json.loads((FOLDER / "rules.json").read_text()):
            if re.fullmatch(persona, self.persona) and re.search(when, news, re.DOTALL):
                for step, *arguments in steps:
                    getattr(self, step)(*arguments)
                break
        else:
            self.say("Noted.")
        self.note("ended", news=news)

    def say(self, text):
        update("agent_message_chunk", content={"type": "text", "text": text})

    def tool(self, name, arguments):
        (server,) = self.session["mcpServers"]
        headers = {each["name"]: each["value"] for each in server["headers"]}
        headers |= {"Content-Type": "application/json", "Accept": "application/json"}
        call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        url = urlsplit(server["url"])
        connection = http.client.HTTPConnection(url.netloc)
        connection.request(
            "POST", url.path, json.dumps({"jsonrpc": "2.0", "id": 1} | call), headers
        )
        result = json.load(connection.getresponse())["result"]
        self.note("tool", name=name, text=result["content"][0]["text"], failed=result["isError"])

    def run(self, command):
        call = {"toolCallId": command, "title": command, "kind": "execute"}
        if self.may(call | {"rawInput": {"command": command}}):
            update("tool_call", **call, status="in_progress")
            if os.name == "nt":
                command = command.replace("touch ", "type nul >> ")
            subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)
            update("tool_call_update", toolCallId=command, status="completed")

    def may(self, call):
        options = [{"kind": kind, "optionId": kind} for kind in ("allow_once", "reject_once")]
        asked = {"toolCall": call, "options": options}
        send(id="may", method="session/request_permission", params=asked)
        return json.loads(input())["result"]["outcome"].get("optionId") == "allow_once"

    def change(self, kind, paths, text=None, pause=None):
        """Edits, deletes or moves a file. It waits at the gate `pause` before it says so."""
        files = [Path(self.session["cwd"], path) for path in paths]
        call = {"toolCallId": f"{kind} {paths}", "title": kind, "kind": kind}
        call["locations"] = [{"path": str(file)} for file in files]
        if kind == "edit":
            call["content"] = [{"type": "diff", "path": str(files[0]), "newText": text}]
        allowed = self.may(call)
        self.note("change", allowed=allowed)
        if allowed and kind == "edit":
            files[0].write_bytes(text.encode())
        elif allowed:
            files[0].unlink() if kind == "delete" else files[0].replace(files[1])
        if pause:
            self.gate(pause)
        update("tool_call_update", **call, status="completed" if allowed else "failed")

    def read(self, path):
        places = [{"path": os.path.join(self.session["cwd"], path)}]  # noqa: PTH118
        call = {"toolCallId": path, "title": path, "kind": "read", "locations": places}
        update("tool_call", **call, status="completed")

    def gate(self, name):
        self.note("waiting", gate=name)
        while not (FOLDER / f"{name}.open").exists():
            time.sleep(0.01)

    def crash(self, words):
        sys.exit(words)


def main():
    for line in sys.stdin:
        message, result = json.loads(line), {}
        match message.get("method"):
            case "initialize":
                able = {"mcpCapabilities": {"http": True}}
                result = {"protocolVersion": 1, "agentCapabilities": able}
            case "session/new":
                session, result = message["params"], {"sessionId": "only"}
            case "session/prompt":
                Turn(session, message["params"]["prompt"][0]["text"]).take()
                result = {"stopReason": "end_turn"}
        send(id=message["id"], result=result)


main()
