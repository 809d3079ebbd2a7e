"""Ask: one question, one agent."""

from typing import Self

from parley.core.errors import UsageError
from parley.core.text import fenced, headline
from parley.engine.excerpts import show_selection
from parley.engine.instructions import project_instructions
from parley.engine.project import Project
from parley.engine.requests import AskRequest, Question, Request
from parley.engine.results import AskResult, RunStatus
from parley.engine.run import PlannedCall, Run


async def question_prompt(project: Project, question: Question, notes: list[str]) -> str:
    """What changes least comes first, so that a provider's prompt cache can serve it."""
    if not question.prompt.strip():
        raise UsageError("The prompt is empty.", "Say what you want to know.")
    selection = question.selection
    if selection:  # saved with the request, so that a retry is about the same text
        question.buffers[selection.path] = project.read(selection.path, question.buffers)
    paths = [project.name(selection.path)] if selection else []
    sections = [
        await project_instructions(project, paths, notes),
        session_section(project, question, notes),
        show_selection(project, selection, question.buffers) if selection else "",
        *(
            f"# Earlier question\n\n{fenced(t.question)}\n\n# Its answer\n\n{fenced(t.answer)}"
            for t in question.earlier
        ),
    ]
    context = "\n\n".join(filter(None, sections))
    return f"{context}\n\n# Question\n\n{question.prompt}" if context else question.prompt


def session_section(project: Project, question: Request, notes: list[str]) -> str:
    """The session that `question` names, if any. Only then is the code for sessions loaded."""
    if question.context_from is None:
        return ""
    from parley.engine.sessions.context import session_context

    return session_context(project, question, notes)


class Ask(Run[AskResult]):
    def __init__(self, project: Project, request: AskRequest) -> None:
        roster = project.roster
        target, notes = request.agent or project.settings.default_agent, []
        if not target:
            default = roster.default_panel(size=1)
            target, notes = next(iter(default.targets), None), default.changes
        if not target:
            raise roster.nobody()
        self._seat = roster.seat(target)
        model = request.model or self._seat.target.model
        if request.provider:
            if provided := model and self._seat.agent.provided(model, request.provider):
                model = provided
            else:
                notes.append(f"{target} cannot take a provider here, so that is left out.")
        if model and model != self._seat.target.model:
            self._seat = roster.seat(str(self._seat.target.with_model(model)))
        self._prompt = ""
        result = AskResult(
            title=headline(request.prompt), folder=str(project.root), panel=[self._seat.label]
        )
        result.notes += notes
        super().__init__(project, request, result)

    @classmethod
    async def plan(cls, project: Project, request: AskRequest) -> Self:
        run = cls(project, request)
        run._prompt = await question_prompt(project, request, run.result.notes)
        return run

    def calls(self) -> list[PlannedCall]:
        return [self.planned(self._seat, self._prompt)]

    async def work(self) -> RunStatus:
        attempt = await self.ask(self._seat, self._prompt)
        while substitute := self.substitute_for(self._seat):
            self.reseat(self._seat, substitute)
            self._seat = substitute
            attempt = await self.ask(substitute, self._prompt)
        if attempt.status != "complete":
            return "failed"
        self.result.answer = attempt.text.strip()
        return "complete"
