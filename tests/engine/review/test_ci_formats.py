from parley.engine.results import Finding, ReviewResult
from parley.engine.review.output.ci_formats import sarif


def finding(id_, line, message="It leaks.", quote="open(path)", **more):
    place = {"path": "a.py", "start_line": line, "end_line": line, "quote": quote}
    said = {"severity": "error", "message": message, "votes": 1, "sources": ["ann"]}
    return Finding(id=id_, **place, **said, **more)


def run_of(folder, *findings):
    return sarif(ReviewResult(title="", folder=str(folder), findings=list(findings)))["runs"][0]


def hashes(run):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]]


def test_sarif_has_what_code_scanning_requires(tmp_path):
    refuted = finding("c", 9, "It is wrong.", verifier="bob", refuted="It is right.")
    run = run_of(tmp_path, finding("a", 5), finding("b", None, quote=None), refuted)
    (rule,) = run["tool"]["driver"]["rules"]
    assert all(rule[name]["text"] for name in ("shortDescription", "fullDescription", "help"))
    regions = [each["locations"][0]["physicalLocation"]["region"] for each in run["results"]]
    assert [region["startLine"] for region in regions] == [5, 1]
    assert "It is right." in str(run["invocations"])


def test_an_alert_outlasts_a_move_and_other_words(tmp_path):
    before = hashes(run_of(tmp_path, finding("a", 5), finding("b", 9), finding("c", 1, quote="x")))
    after = hashes(run_of(tmp_path, finding("y", 15, "Never closed."), finding("x", 19)))
    assert (len(set(before)), after) == (3, before[:2])
