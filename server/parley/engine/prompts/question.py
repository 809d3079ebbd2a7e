"""The prompt for a question: instructions, context, the selected code and earlier answers."""

from parley.core.errors import UsageError
from parley.core.text import fenced
from parley.engine.project import Project
from parley.engine.prompts.instructions import project_instructions
from parley.engine.prompts.selection import show_selection
from parley.engine.requests import Question, Request


async def question_prompt(project: Project, question: Question, notes: list[str]) -> str:
    """Build the prompt. Stable sections come first, so that providers can cache them."""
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
    """The section that quotes a past session, or nothing if the request names none."""
    if question.context_from is None:
        return ""
    from parley.engine.sessions.context import session_context

    return session_context(project, question, notes)
