"""Posts cards, and keeps them in step with their approvals."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef

from approvals import config, values
from approvals.channels import bursts
from approvals.channels.base import TEST_TEXT, Sender, count_in_words
from approvals.channels.slack import api, blocks
from approvals.lanes import SLACK_UPDATES, Kind, of_cards, slack
from approvals.models import Approval, Card, Message
from approvals.services import outbox

# Slack allows a post a second in each channel, and 50 updates a minute.
AFTER_A_POST, AFTER_AN_UPDATE = 1.0, 1.2
FLOOD = 50  # More cards than this, all waiting for one channel, become a summary.
MOVED = "This approval is no longer shown in this channel."


class CardPoster(Sender):
    def __init__(self, channel: str) -> None:
        super().__init__(slack(channel))
        self.channel = channel

    def step(self) -> bool:
        bursts.sum_up(self.lane, Kind.BACKLOG)
        due = outbox.due(self.lane).exclude(kind=Kind.BACKLOG)
        if due.filter(kind=Kind.CARD)[FLOOD:].exists():
            bursts.sum_up(self.lane, Kind.CARD)
            due = due.exclude(kind=Kind.CARD)
        return self.send_one(due.first())

    def send(self, message: Message) -> None:
        if message.approval:
            self._post_card(message.approval)
        elif message.kind == Kind.SUMMARY:
            text = f"{count_in_words(message.details['graphs'])}. They get no cards here."
            self._post(blocks.notice(text, "Open the inbox", "/inbox/"))
        else:
            self._post(blocks.notice(TEST_TEXT))

    def _post_card(self, approval: Approval) -> None:
        if not approval.is_pending or approval.cards.filter(lane=self.lane).exists():
            return
        if not _belongs(approval, self.lane):
            return
        content = blocks.card(approval)
        place = self._post(content)
        with transaction.atomic():
            shown = {
                "approval": approval,
                "lane": self.lane,
                "fingerprint": values.fingerprint(content),
            }
            Card.objects.update_or_create(**place, defaults=shown)
            refresh(approval)  # Whatever changed meanwhile found no card to update.

    def _post(self, content: dict[str, Any]) -> dict[str, Any]:
        literal: dict[str, Any] = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        with api.calling() as web:
            posted = web.chat_postMessage(channel=self.channel, **content, **literal)
        outbox.rest(self.lane, AFTER_A_POST)
        return {"channel": posted["channel"], "ts": posted["ts"]}


def _belongs(approval: Approval, lane: str) -> bool:
    """Asked at each sending, since an edit can take an approval out of the graph's channel."""
    if not lane:  # Its worker died before noting where it had posted it.
        return not approval.versions[1:]
    graph = config.current().graphs.get(approval.graph)
    return graph is not None and lane in of_cards(graph, approval)


def _content(card: Card) -> dict[str, Any]:
    if _belongs(card.approval, card.lane):
        return blocks.card(card.approval)
    return blocks.notice(MOVED, "Open in reviewdash", card.approval.get_absolute_url())


def refresh(approval: Approval) -> None:
    outbox.put(SLACK_UPDATES, Kind.UPDATE, thread_id=approval.thread_id, approval=approval)


class CardUpdater(Sender):
    """A card shows how its approval stands now, so updates may repeat and come in any order."""

    def __init__(self) -> None:
        super().__init__(SLACK_UPDATES)

    def step(self) -> bool:
        """In a flood most threads get no card, and their updates are done with all at once."""
        cards = Card.objects.filter(approval__thread=OuterRef("thread"))
        outbox.note_all_sent(outbox.due(self.lane).filter(~Exists(cards)))
        return super().step()

    def send(self, message: Message) -> None:
        cards = Card.objects.filter(approval__thread=message.thread_id).select_related("approval")
        for card in cards.filter(approval=message.approval_id) if message.approval_id else cards:
            content = _content(card)
            if card.fingerprint != values.fingerprint(content):
                self._update(card, content)

    def _update(self, card: Card, content: dict[str, Any]) -> None:
        try:
            with api.calling() as web:
                web.chat_update(channel=card.channel, ts=card.ts, **content)
        except api.Refused as refusal:
            if refusal.code != "message_not_found":  # Someone has deleted it.
                raise
        card.fingerprint = values.fingerprint(content)
        card.save(update_fields=["fingerprint"])
        outbox.rest(self.lane, AFTER_AN_UPDATE)
