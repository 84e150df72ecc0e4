"""Takes in a click, over HTTP or Socket Mode. It is stored before Slack is told that it arrived."""

import json
import logging
import threading
from dataclasses import asdict, dataclass
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from django.db import IntegrityError, transaction

from approvals import values
from approvals.channels.base import SlowDown, Undelivered
from approvals.channels.slack import api, blocks
from approvals.errors import Invalid
from approvals.lanes import SLACK_CLICKS, Kind
from approvals.models import Action, Approval
from approvals.services import outbox

logger = logging.getLogger(__name__)

NO_FORM = "Slack did not open the form for your note. Click Reject again, or use the page."


@dataclass(frozen=True)
class Click:
    approval: str
    version: int
    channel: str
    ts: str  # The card's.
    user: str  # Slack's id.
    action: str = ""  # None yet, while the form for a note is open.
    note: str = ""

    @property
    def path(self) -> str:
        return Approval(id=UUID(self.approval)).get_absolute_url()


def receive(payload: Any) -> None:
    """Talks to nobody but the database, so it returns well within Slack's three seconds."""
    try:
        read = _read(payload)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise Invalid("This is not an interaction with one of reviewdash's cards.") from None
    if read is None:
        return
    click, occasion = read
    approval = Approval.objects.filter(id=click.approval).only("thread_id", "title").first()
    if _store(click, occasion, approval) and approval and not click.action:
        # Slack gives three seconds for this too, which is too short to wait for a worker.
        arguments = [click, approval.title, payload.get("trigger_id", "")]
        threading.Thread(target=_ask_for_a_note, args=arguments, daemon=True).start()


def _read(payload: Any) -> tuple[Click, str] | None:
    """The click, and what tells it from the same person's other clicks."""
    if payload["type"] == "block_actions":
        button, container = payload["actions"][0], payload["container"]
        if button["action_id"] not in blocks.BUTTONS:
            return None
        approval, version = button["value"].split(":")
        place = (container["channel_id"], container["message_ts"])
        action = Action.APPROVE.value if button["action_id"] == Action.APPROVE else ""
        click = Click(str(UUID(approval)), int(version), *place, payload["user"]["id"], action)
        return click, button["action_ts"]
    if payload["type"] == "view_submission" and payload["view"]["callback_id"] == Action.REJECT:
        view = payload["view"]
        note = values.printable(view["state"]["values"][blocks.NOTE][blocks.NOTE]["value"] or "")
        given = {"user": payload["user"]["id"], "action": Action.REJECT.value, "note": note}
        return Click(**json.loads(view["private_metadata"]) | given), view["id"]
    return None


def _store(click: Click, occasion: str, approval: Approval | None) -> bool:
    """False where it is stored already: a retry has the same id."""
    message_id = uuid5(NAMESPACE_URL, f"slack:{click.user}:{click.approval}:{occasion}")
    about = {"approval": approval, "thread_id": approval and approval.thread_id}
    try:
        with transaction.atomic():
            outbox.put(SLACK_CLICKS, Kind.CLICK, id=message_id, details=asdict(click), **about)
    except IntegrityError:
        return False
    return True


def _ask_for_a_note(click: Click, title: str, trigger_id: str) -> None:
    try:
        try:
            with api.calling() as web:
                web.views_open(trigger_id=trigger_id, view=blocks.note_form(title, asdict(click)))
        except (Undelivered, SlowDown):
            whisper(click, NO_FORM)
            raise
    except (Undelivered, SlowDown) as error:
        logger.warning("The form for a note did not open. %s", error)


def whisper(click: Click, text: str) -> None:
    """Only the person who clicked sees it."""
    content = blocks.refusal(text, click.note, click.path)
    with api.calling() as web:
        web.chat_postEphemeral(channel=click.channel, user=click.user, **content)
