"""Ask: one question, one agent."""

from typing import Self

from parley.core.text import headline
from parley.engine.project import Project
from parley.engine.prompts.question import question_prompt
from parley.engine.requests import AskRequest
from parley.engine.results import AskResult, RunStatus
from parley.engine.run import PlannedCall, Run


class AskRun(Run[AskResult]):
    """Asks one agent, and then a substitute if the default agent is unavailable."""

    def __init__(self, project: Project, request: AskRequest) -> None:
        roster = project.roster
        target = request.agent or project.settings.default_agent
        notes = []
        if not target:
            default = roster.default_panel(size=1)
            target = next(iter(default.targets), None)
            notes = default.changes
        if not target:
            raise roster.no_agent_error()
        self._panelist = roster.panelist(target)
        model = request.model or self._panelist.target.model
        if request.provider:
            provided = model and self._panelist.agent.provided(model, request.provider)
            if provided:
                model = provided
            else:
                notes.append(f"{target} cannot take a provider here, so that is left out.")
        if model and model != self._panelist.target.model:
            self._panelist = roster.panelist(str(self._panelist.target.with_model(model)))
        self._prompt = ""
        result = AskResult(
            title=headline(request.prompt), folder=str(project.root), panel=[self._panelist.label]
        )
        result.notes += notes
        super().__init__(project, request, result)

    @classmethod
    async def plan(cls, project: Project, request: AskRequest) -> Self:
        run = cls(project, request)
        run._prompt = await question_prompt(project, request, run.result.notes)
        return run

    def calls(self) -> list[PlannedCall]:
        return [self.planned_call(self._panelist, self._prompt)]

    async def work(self) -> RunStatus:
        attempt = await self.ask(self._panelist, self._prompt)
        while substitute := self.substitute_for(self._panelist):
            self.replace_panelist(self._panelist, substitute)
            self._panelist = substitute
            attempt = await self.ask(substitute, self._prompt)
        if attempt.status != "complete":
            return "failed"
        self.result.answer = attempt.text.strip()
        return "complete"
