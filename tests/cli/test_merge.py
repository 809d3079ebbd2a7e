import json

import pytest

from tests.support.forked import ForkedCommand

LEAK = {"id": "1", "path": "src/a.py", "line": 7, "message": "file is never closed"}


def merge(folder, files, *names, status=0):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_text(text, "utf-8")
    return ForkedCommand(folder)("merge", *(names or files), status=status)


def findings(done):
    return json.loads(done.stdout)["findings"]


def test_prints_voted_findings_most_votes_first(tmp_path):
    lone = {"path": "a.py", "message": "typo in “naïve”", "severity": "error"}
    second = LEAK | {"id": "x", "message": "leaks the file handle", "replacement": "with f:"}
    done = merge(tmp_path, {"a.json": [lone, LEAK | {"severity": "high"}], "b.json": [second]})
    assert findings(done) == [
        {
            "id": "x",
            "path": "src/a.py",
            "start_line": 7,
            "end_line": 7,
            "severity": "error",
            "message": "leaks the file handle",
            "votes": 2,
            "vendors": 2,
            "sources": ["x", "1"],
            "replacement": "with f:",
        },
        {
            "id": "a:1",
            "start_line": None,
            "end_line": None,
            "votes": 1,
            "vendors": 1,
            "sources": ["a:1"],
        }
        | {"replacement": None, **lone},
    ]
    again = findings(merge(tmp_path, {"merged.json": done.stdout}))
    assert [(f["id"], f["start_line"]) for f in again] == [("a:1", None), ("x", 7)]


def test_each_file_is_one_reviewer(tmp_path):
    files = {"one/r.json": [LEAK, LEAK | {"id": "2"}], "two/r.json": [LEAK], "clean.json": "[]"}
    [finding] = findings(merge(tmp_path, files, *files, "two/../two/r.json"))
    assert (finding["votes"], sorted(finding["sources"])) == (2, ["1", "1", "2"])


def test_one_file_under_several_spellings(tmp_path):
    spellings = ["./src/a.py", "src\\a.py", str(tmp_path / "src/a.py")]
    files = {f"{n}.json": LEAK | {"path": path} for n, path in enumerate(spellings)}
    place = {"artifactLocation": {"uri": "file:///ci/src/a.py"}, "region": {"startLine": 7}}
    result = {"message": {"text": "Unclosed file"}, "locations": [{"physicalLocation": place}]}
    files["lint.sarif"] = {"version": "2.1.0", "runs": [{"results": [result]}]}
    assert [(f["path"], f["votes"]) for f in findings(merge(tmp_path, files))] == [("src/a.py", 4)]


def test_an_accent_is_the_same_in_either_form(tmp_path):
    files = {"a.json": LEAK | {"path": "\u00e9.py"}, "b.json": LEAK | {"path": "e\u0301.py"}}
    assert [(f["path"], f["votes"]) for f in findings(merge(tmp_path, files))] == [("\u00e9.py", 2)]


@pytest.mark.parametrize(
    "content", [None, "", "Looks fine: []", '{"findings": [{"mess', 'I cannot. {"findings": []}']
)
def test_an_unreadable_file_is_named(content, tmp_path):
    files = {"good.json": LEAK} | ({} if content is None else {"bad.json": content})
    done = merge(tmp_path, files, "good.json", "bad.json", status=2)
    assert done.stdout == ""
    assert "bad.json" in done.stderr


def test_a_damaged_file_is_named_and_its_whole_findings_kept(tmp_path):
    done = merge(tmp_path, {"cut.json": json.dumps([LEAK, LEAK])[:-9]})
    assert [finding["id"] for finding in findings(done)] == ["1"]
    assert "cut.json" in done.stderr
