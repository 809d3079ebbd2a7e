"""Static analysers as reviewers: ruff, mypy, and any command of the user's that prints SARIF.

Each runs in a scratch folder, on the texts it is given, so that nothing in a project is written
or run.
"""

import json
import sysconfig
import tempfile
import tomllib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote as percent_encode
from urllib.parse import unquote

from parley.adapters import failures
from parley.adapters.base import AgentError, AgentStatus, Analyser
from parley.adapters.definitions import AgentDefinition, AnalyserDefinition
from parley.adapters.discovery import find_command, find_program
from parley.adapters.environment import child_environment, user_environment
from parley.adapters.json_values import Json
from parley.core.errors import UsageError
from parley.core.process import ProcessResult, TooMuchOutputError, run

_COPIES = "parley-copies"
# These would load code from a project, or send output somewhere else.
_WITHHELD = AgentDefinition(
    withhold_env=["PYTHONPATH", "MYPYPATH", "RUFF_OUTPUT_FILE"], env={"PYTHONUTF8": "1"}
)
_RUFF_BUGS = (
    "--select=F,B,PLE,ASYNC,E722,S102,S307,S506,S602,S608,SIM115",
    "--ignore=F401,F403,F405,F541,B007,B008,B009,B010,B028,B904,B905,ASYNC109",
)
_RUFF_ERRORS = ("invalid-syntax", "F50", "F7", "F82", "PLE")  # sure to fail when run
_MYPY_FLAGS = (
    "--config-file=",  # a project's own can name plugins and an interpreter
    "--no-site-packages",  # they would be mypy's, not the project's
    "--python-version=3.14",  # likewise: or newer syntax than mypy's own Python has is an error
    "--ignore-missing-imports",
    "--follow-imports=silent",
    "--check-untyped-defs",
    "--disable-error-code=var-annotated",
    "--output=json",
)


def load_analysers(
    definitions: Mapping[str, AnalyserDefinition], folders: Sequence[Path]
) -> dict[str, Analyser]:
    """Return every analyser by name, installed or not. A user's own replaces a built-in one."""
    nearby = [*folders, Path(sysconfig.get_path("scripts"))]
    analysers = [
        _Ruff("ruff", nearby),
        _Mypy("mypy", nearby),
        *(_CommandAnalyser(name, definition, folders) for name, definition in definitions.items()),
    ]
    return {analyser.name: analyser for analyser in analysers}


class _ProgramAnalyser(Analyser):
    """An analyser that is an installed program."""

    def __init__(self, name: str, folders: Sequence[Path]) -> None:
        self.name = name
        self._folders = folders
        self._install = f"Install it with `uv tool install {name}`."

    def status(self) -> AgentStatus:
        program = self._find()
        return AgentStatus(
            name=self.name,
            title=self.name,
            vendor=self.name,
            state="ready" if program else "not_installed",
            read_only=True,
            remedy=None if program else self._install,
            path=str(program) if program else None,
        )

    def reads(self, path: str) -> bool:
        return path.endswith((".py", ".pyi"))

    async def check(self, folder: Path, files: Mapping[str, str], rules: Path | None = None) -> str:
        with tempfile.TemporaryDirectory(prefix="parley-") as scratch:
            try:
                return json.dumps(await self._check(folder, files, rules, Path(scratch)))
            except OSError as cause:
                raise self._failure(str(cause)) from cause
            except TooMuchOutputError as cause:
                raise AgentError("flooded", cause.cause, "Review fewer files.") from cause

    @abstractmethod
    async def _check(
        self, folder: Path, files: Mapping[str, str], rules: Path | None, scratch: Path
    ) -> Json: ...

    def _find(self) -> Path | None:
        return find_program(self.name, self._folders)

    async def _run(self, args: Sequence[str], scratch: Path, stdin: bytes = b"") -> ProcessResult:
        program = self._find()
        if not program:
            raise AgentError("not_installed", f"{self.name} is not installed.", self._install)
        env = child_environment(user_environment(_WITHHELD), program, self._folders, scratch)
        return await run([program, *args], cwd=scratch, env=env, stdin=stdin)

    def _parse(self, output: bytes, done: ProcessResult) -> Any:
        try:
            return json.loads(output)
        except ValueError:
            raise self._bad_exit(done) from None

    def _bad_exit(self, done: ProcessResult) -> AgentError:
        words = (done.stderr.strip() or done.stdout).decode(errors="replace")
        return self._failure(words.strip() or f"exit status {done.returncode}, and no report")

    def _failure(self, words: str) -> AgentError:
        words = failures.safe_line(words, user_environment(_WITHHELD)).rstrip(".")
        return AgentError(
            "crashed",
            f"{self.name} failed: {words}.",
            "Run it on these files in a terminal to see what is wrong.",
        )

    def _log(self, results: list[Json], *, finished: bool = True) -> Json:
        entry = {
            "tool": {"driver": {"name": self.name}},
            "invocations": [{"executionSuccessful": finished}],
            "results": results,
        }
        return {"version": "2.1.0", "runs": [entry]}


class _Ruff(_ProgramAnalyser):
    """Runs ruff. It reads ruff's JSON, since ruff's SARIF calls every matter of style an error."""

    async def _check(
        self, folder: Path, files: Mapping[str, str], rules: Path | None, scratch: Path
    ) -> Json:
        results = []
        for key, text in files.items():
            args = ["check", "--no-fix", "--no-fix-only", "--no-cache", "--no-force-exclude"]
            args += ["--output-format=json", f"--stdin-filename={folder / key}"]
            cwd = scratch
            if not rules:
                args += () if _ruff_config(folder / key) else _RUFF_BUGS
            elif (config := _ruff_config(rules / key)) and config.is_relative_to(rules):
                args.append(f"--config={config}")
                cwd = folder / config.parent.relative_to(rules)  # where the paths in it start
            else:
                args += ["--isolated", *_RUFF_BUGS]
            done = await self._run(args, cwd, text.encode(errors="replace"))
            if done.returncode not in (0, 1):
                raise self._bad_exit(done)
            for found in self._parse(done.stdout, done):
                rule = found["code"] or "invalid-syntax"
                level = "error" if rule.startswith(_RUFF_ERRORS) else "warning"
                results.append(
                    _sarif_result(key, found["location"]["row"], rule, level, found["message"])
                )
        return self._log(results)


class _Mypy(_ProgramAnalyser):
    """Runs mypy, without the project's own config."""

    async def _check(
        self, folder: Path, files: Mapping[str, str], rules: Path | None, scratch: Path
    ) -> Json:
        copies = _copy(files, scratch)
        # Two modules of one name stop mypy, so each folder of top-level modules gets its own run.
        batches: dict[tuple[Path, str], dict[Path, str]] = defaultdict(dict)
        for key, copy in copies.items():
            path = (folder / key if (folder / key).is_file() else scratch / copy).resolve()
            root = next((p for p in path.parents if not (p / "__init__.py").exists()), path)
            batches[root, path.suffix][path] = key
        results = []
        finished = True
        for batch in batches.values():
            shadows = [
                word for p, key in batch.items() for word in ("--shadow-file", p, copies[key])
            ]
            words = "\n".join(map(str, [*_MYPY_FLAGS, *shadows, *batch]))
            (scratch / "arguments").write_text(words, "utf-8")  # too many for a Windows command
            done = await self._run(["@arguments"], scratch)
            found = list(self._errors(done, batch, scratch))
            if done.returncode not in (0, 1, 2) or (done.returncode and not found):
                raise self._bad_exit(done)
            results += found
            # A syntax error in one file ends the run before any other is checked.
            finished &= done.returncode != 2 or len(batch) == 1
        return self._log(results, finished=finished)

    def _errors(
        self, done: ProcessResult, keys: Mapping[Path, str], scratch: Path
    ) -> Iterator[Json]:
        for line in filter(bytes.strip, done.stdout.splitlines()):
            found = self._parse(line, done)
            key = keys.get((scratch / found["file"]).resolve())
            if key and found["severity"] == "error" and found["line"] > 0:
                yield _sarif_result(key, found["line"], found["code"], "error", found["message"])


class _CommandAnalyser(_ProgramAnalyser):
    """Runs a command from the user's config, which prints SARIF."""

    def __init__(self, name: str, definition: AnalyserDefinition, folders: Sequence[Path]) -> None:
        super().__init__(name, folders)
        self._program, *self._args = definition.command
        self._include = definition.include
        self._install = f"Install `{self._program}`, or correct analysers.{name}.command."
        path = PurePath(self._program)
        if len(path.parts) > 1 and not (path.is_absolute() or self._program.startswith("~")):
            raise UsageError(f"analysers.{name}: {path} is a relative path.", "Give its full path.")

    def reads(self, path: str) -> bool:
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(self._include).match_file(path)

    def _find(self) -> Path | None:
        return find_command(self._program, self._folders)

    async def _check(
        self, folder: Path, files: Mapping[str, str], rules: Path | None, scratch: Path
    ) -> Json:
        if not files:  # given no file, most analysers look for some
            return self._log([])
        copies = _copy(files, scratch)
        done = await self._run([*self._args, *copies.values()], scratch)
        log: Json = self._parse(done.stdout, done)
        if not isinstance(log, dict) or not isinstance(log.get("runs"), list):
            raise self._failure("what it printed is not SARIF 2.1.0")
        # Analysers exit with all kinds of status when they find something.
        found = any(isinstance(entry, dict) and entry.get("results") for entry in log["runs"])
        if done.returncode < 0 or (done.returncode and not found):
            raise self._bad_exit(done)
        _restore_paths(log["runs"], {copy: key for key, copy in copies.items()})
        return log


def _ruff_config(path: Path) -> Path | None:
    """Return the settings file that ruff would use for a file."""
    for folder in path.parents:
        for name in (".ruff.toml", "ruff.toml"):
            if (folder / name).is_file():
                return folder / name
        with suppress(OSError, ValueError, KeyError, TypeError):
            if "ruff" in tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))["tool"]:
                return folder / "pyproject.toml"
    return None


def _copy(files: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """Write the texts below `scratch`, where none can pass for a module or an option."""
    copies = {}
    for number, (key, text) in enumerate(files.items()):
        path = PurePath(key)
        if path.anchor or ".." in path.parts:
            path = PurePath(f"outside-{number}", path.name)
        copies[key] = f"{_COPIES}/{path.as_posix()}"
        (scratch / copies[key]).parent.mkdir(parents=True, exist_ok=True)
        (scratch / copies[key]).write_bytes(text.encode(errors="replace"))
    return copies


def _restore_paths(value: object, keys: Mapping[str, str]) -> None:
    """Point each location in a SARIF value from a copy back to the file that it stands for."""
    if isinstance(value, dict):
        if isinstance(value.get("uri"), str):
            tail = unquote(value["uri"]).replace("\\", "/").split(f"{_COPIES}/", 1)[-1]
            whole = f"{_COPIES}/{tail}"
            matches = [whole] if whole in keys else [c for c in keys if c.endswith(f"/{tail}")]
            if len(matches) == 1:
                value["uri"] = percent_encode(keys[matches[0]])
                value.pop("uriBaseId", None)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _restore_paths(item, keys)


def _sarif_result(path: str, line: int, rule: str | None, level: str, message: str) -> Json:
    place = {"artifactLocation": {"uri": percent_encode(path)}, "region": {"startLine": line}}
    result = {
        "level": level,
        "message": {"text": message},
        "locations": [{"physicalLocation": place}],
    }
    return result | ({"ruleId": rule} if rule else {})
