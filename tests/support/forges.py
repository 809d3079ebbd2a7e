"""GitHub and GitLab on loopback, over a real bare repository. Each refuses what its host does."""

import base64
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from unidiff import PatchSet

from tests.support.repository import Repository

SCHEMAS = Path(__file__).parents[2] / ".tools/schemas/node_modules/@octokit"
PATH = "acme/widgets"
NUMBER = 7
AUTHOR = "contributor"
TOKEN = "mock-" + "t0k3n-4a7c9e1b"


class RefusedError(Exception):
    def __init__(self, status, message, headers=None):
        self.reply = status, {"message": message}, headers or {}


@dataclass
class Note:
    id: int
    author: str
    body: str
    is_internal: bool = False


@dataclass
class Thread:
    notes: list
    path: str | None = None
    line: int | None = None
    first_line: int | None = None
    resolver: str | None = None

    @property
    def text(self):
        return self.notes[0].body


@dataclass
class Fault:
    """What the next `times` requests that match get in place of their answer."""

    pattern: str  # of "METHOD path"
    reply: tuple | None = None  # None: the request is carried out, and the connection is dropped
    times: int = 1
    before: object = field(default=lambda: None)


class Forge:
    """One pull request, whose commits come from a fork: no branch of the repository has them."""

    page_size = 2  # hosts may give fewer than were asked for
    may_resolve = True

    def __init__(self, folder, base):
        self.bare = Repository(folder / f"{PATH}.git", init=False)
        self.bare.folder.mkdir(parents=True)
        self.bare.git("init", "--bare", "--initial-branch=main")
        self.fork = Repository(folder / "fork")
        self.base = self.fork.commit(base, "Start")
        self.fork.git("push", self.bare.folder, "main")
        self.head = self.base
        self.title, self.description = "Add the report", "It totals the amounts."
        self.threads, self.summaries, self.drafts = [], [], []
        self.requests, self.faults, self.violations = [], [], []
        self.is_read_only = self.is_private = False
        self.ids = count(5_000_000_000)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.site = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def push(self, files, *, amend=False):
        if amend:
            self.fork.git("reset", "--soft", self.base)
        self.head = self.fork.commit(files)
        self.fork.git("push", "--force", self.bare.folder, f"HEAD:{self.ref}")
        if amend:
            self.bare.git("gc", "--prune=now")
        return self.head

    def clone(self, folder, *options):
        """A clone whose origin has the public site's name, as a user's does."""
        self.bare.git("clone", *options, self.bare.folder.as_uri(), folder)
        clone, url = Repository(folder, init=False), f"{self.public}/{PATH}.git"
        clone.git("remote", "set-url", "origin", url)
        clone.git("config", f"url.{self.bare.folder.as_uri()}.insteadOf", url)
        return clone

    def say(self, author, body, path=None, line=None):
        self.threads.append(Thread([Note(next(self.ids), author, body)], path, line))
        return self.threads[-1]

    def reply(self, thread, author, body):
        thread.notes.append(Note(next(self.ids), author, body))

    def thread(self, words):
        (found,) = (thread for thread in self.threads if words in thread.text)
        return found

    @property
    def writes(self):
        changing = (r for r in self.requests if r[0] != "GET" and "/git-" not in r[1])
        return [r for r in changing if not str((r[3] or {}).get("query")).lstrip().startswith("q")]

    @property
    def posted(self):
        notes = [note for thread in self.threads for note in thread.notes] + self.summaries
        return [note.body for note in notes if note.author == self.me]

    def patches(self):
        diff = self.bare.git("diff", "--find-renames", f"{self.base}...{self.head}")
        return {file.path: file for file in PatchSet(diff)}

    def place(self, path, line):
        """The hunk and the line of the diff that have this new line."""
        for hunk in self.patches().get(path, ()):
            for each in hunk:
                if line and each.target_line_no == line:
                    return hunk.target_start, each
        return None, None

    def answer(self, method, url, headers, body):
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        self.requests.append((method, path, headers, body))
        fault = next(
            (f for f in self.faults if f.times and re.search(f.pattern, f"{method} {path}")), None
        )
        if fault:
            fault.times -= 1
            fault.before()
            if fault.reply:
                return fault.reply
        try:
            given = headers.get("private-token") or headers.get("authorization", "")
            is_known = given.removeprefix("Bearer ") == TOKEN
            if not is_known and (given or method != "GET" or self.is_private):
                raise RefusedError(401, f"Bad credentials: {given}")
            status, value = self.route(method, path, body)
        except RefusedError as refusal:
            return refusal.reply
        if fault:
            return None
        if not isinstance(value, list):
            return status, value, {}
        page = int(query.get("page", [1])[0])
        size = len(value) or 1 if path.endswith(("pulls", "merge_requests")) else self.page_size
        more = self.next_page(path, page + 1) if len(value) > page * size else {}
        return status, value[(page - 1) * size : page * size], more

    def check_write(self, *bodies):
        if self.is_read_only:
            raise RefusedError(403, "Resource not accessible by integration")
        if any(len(body) > self.max_body for body in bodies):
            raise RefusedError(422, "Body is too long")

    def serve_git(self, method, url, headers, data):
        """Git's smart protocol, for the token alone."""
        self.requests.append((method, urlsplit(url).path, headers, None))
        login = base64.b64decode(headers.get("authorization", "").removeprefix("Basic "))
        if not login.decode().endswith(f":{TOKEN}"):
            return 401, b"", {"WWW-Authenticate": 'Basic realm="mock"'}
        words = ["git", "upload-pack", "--stateless-rpc", str(self.bare.folder)]
        if method == "POST":
            output = subprocess.run(words, input=data, capture_output=True, check=True).stdout
            return 200, output, {"Content-Type": "application/x-git-upload-pack-result"}
        output = subprocess.run([*words, "--advertise-refs"], capture_output=True, check=True)
        kind = "application/x-git-upload-pack-advertisement"
        return 200, b"001e# service=git-upload-pack\n0000" + output.stdout, {"Content-Type": kind}


class GitHub(Forge):
    """As it answers the token of a workflow. With `checks_schemas`, it validates each request."""

    public = "https://github.com"
    ref = f"refs/pull/{NUMBER}/head"
    me = "github-actions[bot]"
    max_body = 65_536
    id_field = "fullDatabaseId"  # the only one that it answers
    checks_schemas = False
    prefix = ""  # /api/v3 on Enterprise

    @property
    def url(self):
        return f"{self.public}/{PATH}/pull/{NUMBER}"

    @property
    def env(self):
        return {"GITHUB_API_URL": self.site + self.prefix, "GITHUB_TOKEN": TOKEN}

    def next_page(self, path, page):
        return {"Link": f'<{self.site}{path}?page={page}>; rel="next"'}

    def route(self, method, path, body):
        if path == f"{self.prefix.removesuffix('/v3')}/graphql":
            return 200, self._graphql(body["query"], body["variables"])
        path = path.removeprefix(self.prefix)
        if self.checks_schemas:
            self.violations += rest_violations(method, path, body)
        if (method, path) == ("GET", f"/repos/{PATH}/issues/7/comments"):
            return 200, [_comment(thread.notes[0]) for thread in self.threads if not thread.path]
        return self._route_pulls(method, path, body)

    def _route_pulls(self, method, path, body):
        match method, path.removeprefix(f"/repos/{PATH}/pulls").split("/")[1:]:
            case "GET", []:
                return 200, [self._pull()]
            case "GET", ["7"]:
                return 200, self._pull()
            case "GET", ["7", "files"]:
                files = self.patches().items()
                return 200, [{"filename": p, "patch": "".join(map(str, f))} for p, f in files]
            case "GET", ["7", "reviews"]:
                reviews = [_comment(note) | {"state": "COMMENTED"} for note in self.summaries]
                return 200, reviews + [_comment(n) | {"state": "PENDING"} for n in self.drafts]
            case "GET", ["7", "comments"]:
                return 200, sorted(self._comments(), key=lambda comment: comment["id"])
            case "POST", ["7", "reviews"]:
                return 200, self._review(body)
            case "POST", ["7", "comments", first, "replies"]:
                self._check_write(body["body"])
                (thread,) = (each for each in self.threads if each.notes[0].id == int(first))
                self.reply(thread, self.me, body["body"])
                return 201, {}
        raise RefusedError(404, "Not Found")

    def _pull(self):
        return {
            "number": NUMBER,
            "title": self.title,
            "body": self.description,
            "user": {"login": AUTHOR},
            "head": {"sha": self.head},
            "base": {"sha": self.base, "ref": "main"},
        }

    def _comments(self):
        for thread in (each for each in self.threads if each.path):
            first, *replies = thread.notes
            place = {"path": thread.path, "line": thread.line}
            yield _comment(first) | place
            yield from (_comment(note) | place | {"in_reply_to_id": first.id} for note in replies)

    def _check_write(self, *bodies):
        self.check_write(*bodies)
        if self.drafts:
            raise RefusedError(422, "User can only have one pending review per pull request")

    def _review(self, body):
        comments = body["comments"]
        self._check_write(body["body"], *(comment["body"] for comment in comments))
        if (body.get("event"), body["commit_id"]) != ("COMMENT", self.head):
            self.violations.append(f"a review with {body.get('event')} of {body['commit_id']}")
        for comment in comments:
            start = comment.get("start_line")
            hunk, line = self.place(comment["path"], comment["line"])
            is_range_bad = start and (
                start >= comment["line"] or self.place(comment["path"], start)[0] != hunk
            )
            if not line or is_range_bad:
                raise RefusedError(422, "Line could not be resolved")
        for comment in comments:
            thread = self.say(self.me, comment["body"], comment["path"], comment["line"])
            thread.first_line = comment.get("start_line", comment["line"])
        self.summaries.append(Note(next(self.ids), self.me, body["body"]))
        return {}

    def _graphql(self, query, variables):
        if self.checks_schemas:
            self.violations += graphql_violations(query, variables)
        if "resolveReviewThread" in query:
            if self.is_read_only or not self.may_resolve:
                return {"data": None, "errors": [{"message": "Resource not accessible"}]}
            self.threads[int(variables["threadId"][1:])].resolver = self.me
            return {"data": {"resolveReviewThread": {"thread": {"isResolved": True}}}}
        if self.id_field not in query:
            field = re.search(r"\w*atabaseId", query)[0]
            return {"errors": [{"message": f"Field '{field}' doesn't exist on type"}]}
        written = str if self.id_field == "fullDatabaseId" else int
        start = int(variables["after"] or 0)
        end = start + self.page_size
        nodes = [
            {
                "id": f"T{number}",
                "isResolved": bool(thread.resolver),
                "resolvedBy": None
                if thread.resolver in (None, self.me)
                else {"login": thread.resolver},
                "comments": {"nodes": [{self.id_field: written(thread.notes[0].id)}]},
            }
            for number, thread in enumerate(self.threads)
            if thread.path
        ]
        page = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        pull = {"reviewThreads": {"pageInfo": page, "nodes": nodes[start:end]}}
        return {"data": {"viewer": {"login": self.me}, "repository": {"pullRequest": pull}}}


class GitLab(Forge):
    """Publishing takes all of an account's drafts, as it does there."""

    public = "https://gitlab.com"
    ref = f"refs/merge-requests/{NUMBER}/head"
    me = "project_1_bot"
    max_body = 1_000_000

    @property
    def url(self):
        return f"{self.public}/{PATH}/-/merge_requests/{NUMBER}"

    @property
    def env(self):
        return {"CI_API_V4_URL": f"{self.site}/api/v4", "GITLAB_TOKEN": TOKEN}

    def __init__(self, folder, base):
        super().__init__(folder, base)
        self._places = {}

    def next_page(self, path, page):
        return {"X-Next-Page": str(page)}

    def route(self, method, path, body):
        if path == "/api/v4/user":
            return 200, {"username": self.me}
        prefix = "/api/v4/projects/acme%2Fwidgets/merge_requests"
        match method, path.removeprefix(prefix).split("/")[1:]:
            case "GET", []:
                return 200, [self._pull()]
            case "GET", ["7"]:
                return 200, self._pull()
            case "GET", ["7", "diffs"]:
                return 200, [
                    {"new_path": path, "old_path": _old(file), "diff": "".join(map(str, file))}
                    for path, file in self.patches().items()
                ]
            case "GET", ["7", "discussions"]:
                threads = [*self.threads, *(Thread([note]) for note in self.summaries)]
                return 200, sorted(map(_discussion, threads), key=lambda each: each["id"])
            case _, ["7", "draft_notes", *rest]:
                return self._route_drafts(method, rest, body)
        raise RefusedError(404, "404 Not Found")

    def _route_drafts(self, method, rest, body):
        match method, rest:
            case "GET", []:
                return 200, [{"id": note.id, "note": note.body} for note in self.drafts]
            case "POST", []:
                self.check_write(body["note"])
                if body.get("resolve_discussion") and not self.may_resolve:
                    raise RefusedError(400, {"base": ["User is not allowed to resolve thread"]})
                if "position" in body:
                    self._check_position(body["position"])
                self.drafts.append(note := Note(next(self.ids), self.me, body["note"]))
                self._places[note.id] = body
                return 201, {"id": note.id}
            case "POST", ["bulk_publish"]:
                self.check_write()
                while self.drafts:
                    self._publish(self.drafts.pop(0))
            case "DELETE", [draft]:
                self.drafts = [note for note in self.drafts if note.id != int(draft)]
        return 204, None

    def _refs(self):
        fork = self.bare.git("merge-base", self.base, self.head).strip()
        return {"base_sha": fork, "start_sha": self.base, "head_sha": self.head}

    def _pull(self):
        return {
            "iid": NUMBER,
            "title": self.title,
            "description": self.description,
            "author": {"username": AUTHOR},
            "target_branch": "main",
            "diff_refs": self._refs(),
        }

    def _check_position(self, position):
        path = position["new_path"]
        _, line = self.place(path, position["new_line"])
        if not (
            line
            and position.get("old_line") == line.source_line_no
            and position["old_path"] == _old(self.patches()[path])
            and self._refs().items() <= position.items()
        ):
            raise RefusedError(400, 'Note {:line_code=>["must be a valid line code"]}')

    def _publish(self, note):
        body = self._places.get(note.id, {})
        if re.search(r"^/\w", re.sub(r"(?ms)^```.+?\n```$", "", note.body), re.MULTILINE):
            self.violations.append(f"a quick action in {note.body}")
        if parent := body.get("in_reply_to_discussion_id"):
            (thread,) = (each for each in self.threads if str(each.notes[0].id) == parent)
            thread.notes.append(note)
            thread.resolver = self.me if body.get("resolve_discussion") else thread.resolver
        elif position := body.get("position"):
            above = re.search(r"suggestion:-(\d+)", note.body)
            line = position["new_line"]
            first = line - int(above[1]) if above else line
            self.threads.append(Thread([note], position["new_path"], line, first))
        else:
            self.summaries.append(note)


def _old(file):
    return file.path if file.is_added_file else file.source_file.removeprefix("a/")


def _comment(note):
    return {"id": note.id, "body": note.body, "user": {"login": note.author}}


def _discussion(thread):
    shared = {"resolved": bool(thread.resolver)}
    shared |= {"resolved_by": {"username": thread.resolver}} if thread.resolver else {}
    shared |= (
        {"position": {"new_path": thread.path, "new_line": thread.line}} if thread.path else {}
    )
    notes = [
        {"body": note.body, "author": {"username": note.author}, "internal": note.is_internal}
        | shared
        for note in thread.notes
    ]
    return {"id": str(thread.notes[0].id), "notes": notes}


def _handler(forge):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            if ".git/" in self.path:
                reply = forge.serve_git(self.command, self.path, headers, data)
            else:
                reply = forge.answer(self.command, self.path, headers, json.loads(data or "null"))
            if reply is None:
                return
            status, value, extra = reply
            if not isinstance(value, bytes):
                value = b"" if value is None else json.dumps(value).encode()
            self.send_response(status)
            for name, text in {"Content-Length": len(value), **extra}.items():
                self.send_header(name, str(text))
            self.end_headers()
            self.wfile.write(value)

        do_GET = do_POST = do_PUT = do_DELETE = respond  # noqa: N815

        def log_message(self, *_):
            pass

    return Handler


@cache
def _rest_schema():
    return json.loads((SCHEMAS / "openapi/generated/api.github.com.json").read_bytes())


@cache
def _graphql_schema():
    from graphql import build_client_schema

    described = json.loads((SCHEMAS / "graphql-schema/schema.json").read_bytes())
    return build_client_schema(described.get("data", described), assume_valid=True)


def rest_violations(method, path, body):
    """How a request departs from GitHub's published description. Unknown fields count too."""
    from jsonschema import Draft4Validator

    operations = [
        operations[method.lower()]
        for template, operations in _rest_schema()["paths"].items()
        if method.lower() in operations
        and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", template), path)
    ]
    if not operations:
        return [f"no operation {method} {path}"]
    if body is None:
        return []
    schema = _strict(operations[0]["requestBody"]["content"]["application/json"]["schema"])
    return [error.message for error in Draft4Validator(schema).iter_errors(body)]


def _strict(schema):
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return {key: _strict(value) for key, value in schema.items()} | closed


def graphql_violations(query, variables):
    from graphql import parse, validate
    from graphql.execution.values import get_variable_values

    schema, document = _graphql_schema(), parse(query)
    declared = document.definitions[0].variable_definitions or ()
    values = get_variable_values(schema, declared, variables)
    errors = [*validate(schema, document), *(values if isinstance(values, list) else ())]
    return [error.message for error in errors]
