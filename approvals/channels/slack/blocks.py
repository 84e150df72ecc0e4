"""What Slack shows. Whatever a payload or a person wrote goes in as plain text, never as markup."""

import html
import json
from typing import Any, NamedTuple

from approvals import markup, values
from approvals.channels.base import link
from approvals.models import Action, Approval, ApprovalStatus, Delivery
from approvals.queries import stories

Block = dict[str, Any]

# Slack takes 2,000 characters in a field and 10 fields in a section. It documents no limit on a
# whole message, but refuses one of about 13,000. Counted in bytes, ours are on the safe side.
LONGEST_TEXT = 1900
ROWS_A_SECTION = 5
MOST_ROWS = 25
ROOM = 6000  # For the rows together.
PREVIEW_ROWS, PREVIEW_TEXT = 8, 200
LONGEST_NOTE = 3000

NOTE = "note"
BUTTONS = {Action.APPROVE: "primary", Action.REJECT: "danger"}
SIGNS = {"approved": "✅", "answered": "✅", "rejected": "❌", "withdrawn": "🚫"}
FATES: dict[str | None, str] = {
    Delivery.DROPPED: "The decision was dropped: the question was gone.",
    Delivery.FAILED: "The decision could not be delivered.",
}


class Row(NamedTuple):
    label: str
    text: str


def card(approval: Approval) -> dict[str, Any]:
    """The arguments of chat.postMessage and chat.update."""
    rows = _rows(approval)
    is_whole = _fits(rows)
    shown, longest = (rows, LONGEST_TEXT) if is_whole else (rows[:PREVIEW_ROWS], PREVIEW_TEXT)
    # Labels have a column of their own, so that no value can pass for another field.
    cells = [plain(text, longest) for row in shown for text in row]
    width = 2 * ROWS_A_SECTION
    blocks = [
        {"type": "header", "text": plain(approval.title, 150)},
        _context(plain(f"{approval.graph} · {approval.thread_id}", 400)),
        *({"type": "section", "fields": cells[i : i + width]} for i in range(0, len(cells), width)),
        {"type": "section", "text": plain(_standing(approval), 1000)},
    ]
    buttons = _buttons(approval) if is_whole else []
    if buttons:
        blocks.append({"type": "actions", "block_id": "vote", "elements": buttons})
    words = "Open in reviewdash"
    if approval.is_pending and not buttons:
        words += " to decide" if is_whole else " to see all of it and decide"
    blocks.append(_link(words, approval.get_absolute_url()))
    heading = "Approval needed" if approval.is_pending else approval.get_status_display()
    return _message(f"{heading}: {approval.title}", blocks)


def notice(text: str, words: str = "Open reviewdash", path: str = "/") -> dict[str, Any]:
    return _message(text, [{"type": "section", "text": plain(text, 3000)}, _link(words, path)])


def refusal(text: str, note: str, path: str) -> dict[str, Any]:
    """Hands the note back, so that it need not be typed again."""
    message = notice(text, "Open in reviewdash", path)
    pieces = [note[start : start + 500] for start in range(0, len(note), 500)]
    texts = ["Your note was:", *pieces] if note else []
    message["blocks"] += [{"type": "section", "text": plain(text)} for text in texts]
    return message


def note_form(title: str, about: dict[str, Any]) -> dict[str, Any]:
    field = {"type": "plain_text_input", "action_id": NOTE, "multiline": True}
    return {
        "type": "modal",
        "callback_id": Action.REJECT.value,
        "private_metadata": json.dumps(about),
        "title": plain("Reject"),
        "submit": plain("Reject"),
        "close": plain("Cancel"),
        "blocks": [
            {"type": "section", "text": plain(title)},
            {
                "type": "input",
                "block_id": NOTE,
                "label": plain("Why?"),
                "hint": plain("The note is kept with your vote, and shown on the card."),
                "element": {**field, "max_length": LONGEST_NOTE},
            },
        ],
    }


def plain(text: str, longest: int = LONGEST_TEXT) -> Block:
    shown = _escaped(text[: longest + 1])
    if len(shown.encode()) > longest:
        head = shown.encode()[: longest - 3].decode(errors="ignore")
        before, ampersand, after = head.rpartition("&")
        shown = f"{before if ampersand and ';' not in after else head}…"
    return {"type": "plain_text", "text": shown if shown.strip() else "(empty)", "emoji": False}


def _escaped(text: str) -> str:
    return html.escape(markup.spelled(text), quote=False)


def _message(text: str, blocks: list[Block]) -> dict[str, Any]:
    # `text` is what a notification shows. Slack would find mentions and links in it if asked to.
    return {"text": plain(text, 1000)["text"], "blocks": blocks, "parse": "none"}


def _context(element: Block) -> Block:
    return {"type": "context", "elements": [element]}


def _link(words: str, path: str) -> Block:
    return _context({"type": "mrkdwn", "text": f"<{link(path)}|{words}>", "verbatim": True})


def _rows(approval: Approval) -> list[Row]:
    fields = approval.current_fields
    named = fields if isinstance(fields, dict) else {"question": fields}
    rows = [Row("Tool", approval.tool)] if approval.tool else []
    for name, value in named.items():
        edited = " (edited)" if name in approval.edits else ""
        rows.append(Row(markup.words(name) + edited, values.to_text(value)))
    return [*rows, Row("Description", approval.description)] if approval.description else rows


def _fits(rows: list[Row]) -> bool:
    if len(rows) > MOST_ROWS:
        return False
    sizes = [len(_escaped(text[: LONGEST_TEXT + 1]).encode()) for row in rows for text in row]
    return max(sizes, default=0) <= LONGEST_TEXT and sum(sizes) <= ROOM


def _buttons(approval: Approval) -> list[Block]:
    """Where people have proposed an answer, the card does not show what a vote would join."""
    if not approval.is_pending or any(v.action == Action.RESPOND for v in approval.live_votes):
        return []
    value = f"{approval.id}:{approval.version}"
    return [
        {
            "type": "button",
            "action_id": action.value,
            "text": plain(action.label),
            "style": style,
            "value": value,
        }
        for action, style in BUTTONS.items()
        if action in approval.actions
    ]


def _standing(approval: Approval) -> str:
    voters = ", ".join(vote.voter for vote in approval.live_votes)
    if approval.is_pending:
        return " · ".join(filter(None, _progress(approval, voters)))
    who = approval.decided_by if approval.status == ApprovalStatus.REJECTED else voters
    outcome = f"{SIGNS[approval.status]} {approval.get_status_display()}"
    if approval.status != ApprovalStatus.WITHDRAWN:
        outcome += f" by {who}"
    return "\n".join(filter(None, [outcome, FATES.get(approval.delivery), approval.note]))


def _progress(approval: Approval, voters: str) -> list[str]:
    needs = [
        f"{min(len(step.voters), step.need.approvals)} of {step.need.approvals}"
        f" from {step.need.group or 'any reviewer'}"
        for step in stories.steps(approval)
    ]
    due = "Overdue since" if approval.overdue else "Due"
    return [
        f"Approvals: {', '.join(needs)}",
        voters and f"So far: {voters}",
        approval.escalated_to and f"Escalated to {approval.escalated_to}",
        f"{due} {approval.deadline:%Y-%m-%d %H:%M} UTC" if approval.deadline else "",
    ]
