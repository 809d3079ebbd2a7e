"""The loop that a debate and a conversation share: taking turns, steering, and prompts."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import ClassVar, Self, TypeVar

from parley.adapters.base import Conversation
from parley.core.errors import UsageError
from parley.core.text import fenced, headline
from parley.engine.agents.roster import Panelist
from parley.engine.dialogue.moves import without_reasoning
from parley.engine.events import TurnAdded
from parley.engine.project import Project
from parley.engine.prompts.question import question_prompt
from parley.engine.requests import DialogueRequest
from parley.engine.results import DialogueResult, Role, RunStatus, Side, Turn
from parley.engine.run import PlannedCall, Run
from parley.engine.storage.saved_requests import SavedDialogueRequest

D_co = TypeVar("D_co", bound=DialogueResult, covariant=True)

_FROM_THE_HUMAN = (
    "# From the human who runs this\n\nIt is authoritative. Follow it, and answer any question."
)


class DialogueRun(Run[D_co]):
    """The base of a run in which two agents take turns, and the user may interject."""

    request: SavedDialogueRequest
    roles: ClassVar[dict[Side, Role]]
    order: tuple[Side, Side] = ("a", "b")

    def __init__(
        self, project: Project, request: SavedDialogueRequest, kind: Callable[..., D_co]
    ) -> None:
        (first, second), notes = _choose_speakers(project, request)
        self._panelists: dict[Side, Panelist] = {"a": first, "b": second}
        self._topic = ""
        self._sent_up_to: dict[Side, int] = {}  # by a side whose conversation is still open
        self._limit = request.turns
        result = kind(
            title=headline(request.prompt),
            folder=str(project.root),
            panel=[first.label, second.label],
            expected=request.turns,
            turns=[without_reasoning(turn) for turn in request.so_far],
            notes=notes,
        )
        super().__init__(project, request, result)
        self.update_result()

    @abstractmethod
    def brief(self, side: Side) -> str:
        """The rules, as told to one side at the start of its conversation."""

    @abstractmethod
    def recap(self) -> Sequence[Turn]:
        """The earlier turns to send to an agent that remembers nothing."""

    @abstractmethod
    def update_result(self) -> bool:
        """Update the result from the turns, and return whether the dialogue is over."""

    def cue(self, side: Side) -> str:
        """The last lines of a prompt, which tell a side to reply."""
        return "It is your turn."

    async def prepared(self) -> Self:
        """Build the topic's prompt, and return this run."""
        self._topic = await question_prompt(self.project, self.request, self.result.notes)
        return self

    def calls(self) -> list[PlannedCall]:
        side = self._next_side()
        return [self.planned_call(self._panelists[side], self._prompt(side), self.roles[side])]

    def steer(self, text: str) -> None:
        if self.result.status != "running":
            raise UsageError(f"Run {self.result.run} has ended.", "Follow it up instead.")
        # It enters the transcript after the turn being written, which could not have known of it.
        self.result.pending.append(text)
        self.note(f"You said: {headline(text)}")
        self.save()

    async def work(self) -> RunStatus:
        async with AsyncExitStack() as stack:
            conversations = {
                side: await stack.enter_async_context(self.launch(panelist))
                for side, panelist in self._panelists.items()
                if panelist.agent.multi_turn
            }
            while True:
                self.handle_remote_requests()
                self.conclude()
                if self.update_result() or self._agent_turns() >= self._limit:
                    return "complete"
                side = self._next_side()
                if not await self._take_turn(side, conversations.get(side)):
                    return "failed"

    def conclude(self) -> None:
        while self.result.pending:
            self._add(Turn(side="human", speaker="you", text=self.result.pending.pop(0)))

    async def _take_turn(self, side: Side, conversation: Conversation | None) -> bool:
        panelist = self._panelists[side]
        prompt = self._prompt(side)
        if conversation:
            with self.attempt(panelist.label, panelist.agent.name, self.roles[side]) as attempt:
                await self.stream_reply(attempt, conversation, prompt)
            self._sent_up_to[side] = len(self.result.turns) + 1
        else:
            attempt = await self.ask(panelist, prompt, self.roles[side])
        if attempt.status == "complete":
            self._add(
                without_reasoning(
                    Turn(side=side, speaker=panelist.label, text=attempt.text.strip())
                )
            )
        return attempt.status == "complete"

    def _keeps_thinking(self, prompt: str) -> bool:
        """Never keep reasoning, since it would be passed on to the other side."""
        return False

    def _add(self, turn: Turn) -> None:
        self.result.turns.append(turn)
        self.update_result()
        self.emit(TurnAdded(turn=turn))
        self.save()  # before the next prompt goes out, so that a crash repeats no finished turn

    def _prompt(self, side: Side) -> str:
        if side in self._sent_up_to:
            opening = []
            turns = self.result.turns[self._sent_up_to[side] :]
        else:
            opening = [self._topic, self.brief(side)]
            turns = list(self.recap())
            if len(turns) < len(self.result.turns):
                opening.append("Some earlier turns are left out below.")
        return "\n\n".join(
            [*opening, *(_turn_section(turn, side) for turn in turns), self.cue(side)]
        )

    def _agent_turns(self) -> int:
        return sum(turn.side != "human" for turn in self.result.turns)

    def _next_side(self) -> Side:
        return self.order[self._agent_turns() % 2]


def recent_turns(turns: Sequence[Turn], budget: int) -> list[Turn]:
    """The last turn and all that the human said, with as many other recent turns as fit."""
    kept: list[Turn] = []
    for turn in reversed(turns):
        is_first = all(other.side == "human" for other in kept)
        budget -= len(turn.text)
        if budget >= 0 or is_first or turn.side == "human":
            kept.append(turn)
    return kept[::-1]


def _turn_section(turn: Turn, to: Side) -> str:
    if turn.side == "human":
        return f"{_FROM_THE_HUMAN}\n\n{fenced(turn.text)}"
    return f"# {'You' if turn.side == to else 'The other agent'} wrote\n\n{fenced(turn.text)}"


def _choose_speakers(
    project: Project, request: DialogueRequest
) -> tuple[list[Panelist], list[str]]:
    """Choose both speakers: those named, or else the first free ones of the panel. Add notes."""
    roster = project.roster
    panel = [] if request.a and request.b else roster.named(request.panel)
    notes = []
    if panel is None:
        default = roster.default_panel(size=2)
        panel = default.targets
        notes = default.changes
    if not (panel or request.a or request.b):
        raise roster.no_agent_error()
    taken = [roster.panelist(target).label for target in (request.a, request.b) if target]
    free = iter([target for target in panel if roster.panelist(target).label not in taken])
    first = request.a or next(free, None) or taken[0]
    return roster.panelists([first, request.b or next(free, first)]), notes
