"""Reads SARIF 2.1.0, the format of static analysers, into claims."""

import re
from typing import Any
from urllib.parse import unquote

from parley.engine.review.claim import Claim, Severity

_Json = dict[str, Any]
_LEVELS: dict[str, Severity] = {"error": "error", "note": "info", "none": "info"}
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d+)\}")


def read_sarif(log: _Json, reviewer: str) -> tuple[list[Claim], bool]:
    """Return the open problems in a log, and whether the log was complete and fully read.

    A claim's id is empty unless its result has a GUID.
    """
    claims = []
    whole = True
    for run in log["runs"]:
        results = _get(run, list, "results")
        invocations = _get(run, list, "invocations") or []
        if results is None or any(
            _get(invocation, bool, "executionSuccessful") is False for invocation in invocations
        ):
            whole = False
        rules = _rules_by_id(run)
        for result in filter(_is_open, results or []):
            if claim := _parse_result(result, run, rules, reviewer):
                claims.append(claim)
            else:
                whole = False
    return claims, whole


def _get(value: Any, kind: type, *steps: str | int | None) -> Any:
    """Follow `steps` into the JSON, and return the value if it exists and is of this kind."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
            value = value[step]
        else:
            return None
    return value if isinstance(value, kind) else None


def _rules_by_id(run: _Json) -> dict[str, _Json]:
    tools = [_get(run, dict, "tool", "driver"), *(_get(run, list, "tool", "extensions") or [])]
    rules = (rule for tool in reversed(tools) for rule in _get(tool, list, "rules") or [])
    return {rule["id"]: rule for rule in rules if _get(rule, str, "id")}


def _is_open(result: _Json) -> bool:
    suppressions = _get(result, list, "suppressions") or []
    return (
        _get(result, str, "kind") in (None, "fail")
        and _get(result, str, "baselineState") != "absent"
        and all(_get(s, str, "status") in ("rejected", "underReview") for s in suppressions)
    )


def _parse_result(
    result: _Json, run: _Json, rules: dict[str, _Json], reviewer: str
) -> Claim | None:
    rule_id = (
        _get(result, str, "ruleId")
        or _get(result, str, "rule", "id")
        or _get(run, str, "tool", "driver", "rules", _get(result, int, "ruleIndex"), "id")
    )
    rule = rules.get(rule_id)
    message = _message_text(_get(result, dict, "message"), rule, run)
    if not message:
        return None
    level = _get(result, str, "level") or _get(rule, str, "defaultConfiguration", "level")
    place = _get(result, dict, "locations", 0, "physicalLocation")
    start = _line_number(place, "startLine")
    end = max(_line_number(place, "endLine"), start)
    if start == end == _get(place, int, "region", "endColumn") == 1:
        start = 0  # an empty region at the top stands for the whole file
    if end > start and _get(place, int, "region", "endColumn") == 1:
        end -= 1  # the region stops before that line
    return Claim(
        id=_get(result, str, "guid") or "",
        reviewer=reviewer,
        message=f"{message} ({rule_id})" if rule_id else message,
        severity=_LEVELS.get((level or "").strip().lower(), "warning"),
        path=_file_path(_get(place, dict, "artifactLocation"), run),
        quote=_get(place, str, "region", "snippet", "text"),
        start_line=start or None,
        end_line=end if start else None,
    )


def _line_number(place: _Json | None, name: str) -> int:
    digits = re.match(r"\d{1,9}", str(_get(place, object, "region", name)))
    return int(digits[0]) if digits else 0


def _message_text(message: _Json | None, rule: _Json | None, run: _Json) -> str:
    name = _get(message, str, "id")
    text: str = (
        _get(message, str, "text")
        or _get(rule, str, "messageStrings", name, "text")
        or _get(run, str, "tool", "driver", "globalMessageStrings", name, "text")
        or _get(message, str, "markdown")
        or ""
    )

    def fill(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        return _get(message, str, "arguments", int(found[1][:9])) or found[0]

    return (_PLACEHOLDER.sub(fill, text) if _get(message, list, "arguments") else text).strip()


def _file_path(location: _Json | None, run: _Json) -> str | None:
    if not _get(location, str, "uri"):
        location = _get(run, dict, "artifacts", _get(location, int, "index"), "location")
    uri = _get(location, str, "uri")
    if not uri:
        return None
    seen = set()
    while (base := _get(location, str, "uriBaseId")) and base not in seen:
        seen.add(base)
        location = _get(run, dict, "originalUriBaseIds", base)
        if (folder := _get(location, str, "uri")) and not re.match(r"/|[\w+.-]+:", uri):
            uri = f"{folder.removesuffix('/')}/{uri}"
    return _uri_to_path(uri)


def _uri_to_path(uri: str) -> str:
    """Convert a URI to a path. The platform makes no difference, as logs move between machines."""
    if found := re.match(r"file:(?://([^/]*))?(.*)", uri, re.IGNORECASE | re.DOTALL):
        host = found[1]
        path = unquote(found[2])
        if host and host != "localhost":
            return f"//{host}{path}"
        return re.sub(r"^/(?=[A-Za-z]:)", "", path)
    return unquote(uri)
