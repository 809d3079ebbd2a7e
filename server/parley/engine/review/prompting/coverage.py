"""Tracks which reviewers have read which lines, so that the result accounts for every file."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from parley.engine.prompts.selection import Lines
from parley.engine.results import Reviewed, Skipped
from parley.engine.review.prompting.plan import ReviewPlan
from parley.engine.review.scope.files import ReviewFile, merge_ranges


class ReadCoverage:
    """Records what each reviewer has finished reading in one review."""

    def __init__(self, plan: ReviewPlan) -> None:
        self._plan = plan
        self._agents = [panelist.label for panelist in plan.reviewers.panelists]
        self._read: dict[str, dict[str, list[Lines]]] = defaultdict(lambda: defaultdict(list))
        # Excerpts are counted, since several can show parts of one line.
        self._sent = Counter(
            excerpt.file.path for batch in plan.batches for excerpt in batch.excerpts
        )
        self._finished = Counter[tuple[str, str]]()

    def add_substitute(self, substitute: str) -> None:
        """Add a substitute reviewer."""
        self._agents.append(substitute)

    def mark_read(self, path: str, reviewer: str, spans: Iterable[Lines]) -> None:
        """Note that an agent has finished one excerpt of a file, or an analyser the whole of it."""
        self._read[path][reviewer] += spans
        self._finished[path, reviewer] += 1

    def summarize(self) -> tuple[list[Reviewed], list[Skipped]]:
        """Return the files that were reviewed, and those that nobody finished."""
        if self._plan.reused:
            return self._plan.reused.reviewed, []
        reviewed = []
        unfinished = []
        for file in self._plan.review_input.files:
            path = file.path
            read = self._read[file.path]
            if readers := self.full_readers(path):
                reviewed.append(Reviewed(path=path, lines=list(file.spans), by=readers))
                continue
            if lines := merge_ranges([span for spans in read.values() for span in spans]):
                reviewed.append(Reviewed(path=path, lines=list(lines), by=sorted(read)))
            analysers = self._plan.reviewers.analysers
            is_analysed = bool(file.text) and any(tool.reads(path) for tool in analysers)
            failed = bool(self._agents) or is_analysed
            if failed:
                reason = "no reviewer finished " + ("all of it" if lines else "it")
            else:
                reason = "none of the analysers reads this kind of file"
            unfinished.append(Skipped(path=path, reason=reason, failed=failed))
        return reviewed, unfinished

    def read_by_every_agent(self) -> list[ReviewFile]:
        """Return the files that every agent on the panel has finished."""
        files = self._plan.review_input.files if self._agents else []
        return [f for f in files if set(self._agents) <= set(self.full_readers(f.path))]

    def full_readers(self, path: str) -> list[str]:
        """Return the reviewers who read all of a file. One that was not sent was read earlier."""
        agents = [
            agent for agent in self._agents if self._finished[path, agent] == self._sent[path]
        ]
        return sorted([*agents, *(self._read[path].keys() - set(self._agents))])
