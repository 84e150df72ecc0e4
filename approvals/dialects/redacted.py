"""For a payload that is kept only with its masks on: which replies can still be made from it."""

from collections.abc import Sequence
from dataclasses import replace

from approvals import masks, values
from approvals.config import Replies
from approvals.dialects.base import APPROVE, REJECT, Answer, Dialect, Pause, Question
from approvals.errors import Invalid

NEEDS_MASKED = "would have to repeat a masked value, which is not kept."


def needs_masked(
    dialect: Dialect, pause: Pause, replies: Replies, answers: Sequence[Answer]
) -> bool:
    """What people wrote is left out, since they may type the mask's own characters."""
    unwritten = [replace(answer, note="", value=None) for answer in answers]
    return masks.is_masked(values.plain(dialect.reply(pause, replies, unwritten)))


def answerable(
    dialect: Dialect, pause: Pause, replies: Replies, questions: Sequence[Question]
) -> list[Question]:
    """The questions without the actions and edits whose reply would hold a mask."""

    def is_possible(position: int, answer: Answer) -> bool:
        answers = [Answer(REJECT)] * len(questions)
        answers[position] = answer
        try:
            return not needs_masked(dialect, pause, replies, answers)
        except Invalid:
            return False

    limited = []
    for position, question in enumerate(questions):
        actions = [one for one in question.actions if is_possible(position, Answer(one))]
        lost = [one for one in question.actions if one not in actions]
        edit = Answer(APPROVE, edits={name: question.fields[name] for name in question.editable})
        if edit.edits and APPROVE in actions and not is_possible(position, edit):
            lost.append("edit")
        editable = [] if {APPROVE, "edit"} & set(lost) else question.editable
        why = f"To {' or '.join(lost)}, the reply {NEEDS_MASKED}" if lost else ""
        description = f"{question.description} {why}".strip()
        limited.append(
            replace(question, actions=actions, editable=editable, description=description)
        )
    return limited
