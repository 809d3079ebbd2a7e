"""Who has read what, so that the result accounts for every file."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from parley.engine.excerpts import Lines
from parley.engine.results import Reviewed, Skipped
from parley.engine.review.agenda import Agenda
from parley.engine.review.subjects import Subject, joined


class Register:
    def __init__(self, agenda: Agenda) -> None:
        self._agenda = agenda
        self._agents = [seat.label for seat in agenda.reviewers.seats]
        self._read: dict[str, dict[str, list[Lines]]] = defaultdict(lambda: defaultdict(list))
        # Pieces are counted, since several can show parts of one line.
        self._sent = Counter(piece.subject.path for batch in agenda.batches for piece in batch.part)
        self._finished = Counter[tuple[str, str]]()

    def admit(self, substitute: str) -> None:
        self._agents.append(substitute)

    def mark(self, path: str, reviewer: str, spans: Iterable[Lines]) -> None:
        """Note that an agent has finished one piece of a file, or an analyser the whole of it."""
        self._read[path][reviewer] += spans
        self._finished[path, reviewer] += 1

    def account(self) -> tuple[list[Reviewed], list[Skipped]]:
        """What was reviewed, and the files that nobody finished."""
        if self._agenda.reused:
            return self._agenda.reused.reviewed, []
        reviewed, unfinished = [], []
        for subject in self._agenda.material.subjects:
            path, read = subject.path, self._read[subject.path]
            if readers := self.finishers(path):
                reviewed.append(Reviewed(path=path, lines=list(subject.spans), by=readers))
                continue
            if lines := joined([span for spans in read.values() for span in spans]):
                reviewed.append(Reviewed(path=path, lines=list(lines), by=sorted(read)))
            analysers = self._agenda.reviewers.analysers
            is_analysed = bool(subject.text) and any(tool.reads(path) for tool in analysers)
            if failed := bool(self._agents) or is_analysed:
                reason = "no reviewer finished " + ("all of it" if lines else "it")
            else:
                reason = "none of the analysers reads this kind of file"
            unfinished.append(Skipped(path=path, reason=reason, failed=failed))
        return reviewed, unfinished

    def read_by_every_agent(self) -> list[Subject]:
        subjects = self._agenda.material.subjects if self._agents else []
        return [s for s in subjects if set(self._agents) <= set(self.finishers(s.path))]

    def finishers(self, path: str) -> list[str]:
        """What was not sent to the agents, they had read in an earlier review."""
        agents = [
            agent for agent in self._agents if self._finished[path, agent] == self._sent[path]
        ]
        return sorted([*agents, *(self._read[path].keys() - set(self._agents))])
