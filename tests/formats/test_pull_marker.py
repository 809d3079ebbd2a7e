from pathlib import Path

import pytest

from parley.core.errors import UsageError
from parley.engine.pulls.markers import read_marker

SUMMARY = (Path(__file__).parent / "pull-marker/v1/summary.txt").read_text()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])  # a host's editor may change them
def test_version_1_opens_whole(line_end):
    marker = read_marker(SUMMARY.replace("\n", line_end))
    (record,) = marker.records
    assert (record.commit, marker.covered.fork, marker.fixed) == ("a" * 40, "b" * 40, ["77e0b1aa"])
    finding = record.finding
    assert (finding.path, finding.start_line, finding.quote) == (
        "report.py",
        26,
        "file = open(path)",
    )
    assert [opinion.reviewer for opinion in finding.opinions] == ["ann"]


def test_a_newer_one_is_refused():
    with pytest.raises(UsageError, match="newer Parley"):
        read_marker(SUMMARY.replace("parley:1", "parley:2"))


def test_a_damaged_or_quoted_one_is_no_marker():
    assert read_marker(SUMMARY.replace("parley:1 e", "parley:1 A")) is None
    assert read_marker(f"```\n{SUMMARY}```") is None
