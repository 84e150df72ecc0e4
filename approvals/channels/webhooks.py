"""Tells other programs what happens, in the form of Standard Webhooks."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from approvals import documents
from approvals.channels import bursts, signed
from approvals.channels.base import TEST_TEXT, Sender, Undelivered, attempt, link
from approvals.config import endpoints
from approvals.config.channels import Webhook
from approvals.lanes import Kind
from approvals.models import Message
from approvals.services import outbox

AT_ONCE = 8
TYPES: dict[str, str] = {Kind.SUMMARY: "backlog.discovered", Kind.TEST: "webhook.test"}


class WebhookSender(Sender):
    def __init__(self, lane: str, hook: Webhook) -> None:
        super().__init__(lane)
        self.url, self.secret = hook.url, endpoints.signing_secret(hook.secret_env)

    def step(self) -> bool:
        bursts.sum_up(self.lane, Kind.BACKLOG)
        due = outbox.due(self.lane).exclude(kind=Kind.BACKLOG)
        # One message a thread at a time, so that a healthy receiver gets each thread's in order.
        next_of_thread: dict[str | None, Message] = {}
        # Read in full here, since the threads that post have no connection.
        due = due.select_related("approval__interrupt", "thread").prefetch_related(
            "approval__votes"
        )
        messages = list(due[:AT_ONCE])
        for message in messages:
            next_of_thread.setdefault(message.thread_id, message)
        with ThreadPoolExecutor(AT_ONCE) as threads:
            posts = [(one, threads.submit(self.send, one)) for one in next_of_thread.values()]
            for message, post in posts:
                attempt(message, post.result)
        # What has come since waits for the lane's next waking, and so goes in fuller batches.
        return len(messages) == AT_ONCE or len(messages) > len(posts)

    def send(self, message: Message) -> None:
        body = documents.encode(_document(message)).decode()
        try:
            status = signed.post(self.url, self.secret, message_id(message), body)
        except signed.NoAnswer as error:
            raise Undelivered(str(error)) from None
        if not 200 <= status < 300:
            hint = " Redirects are not followed." if 300 <= status < 400 else ""
            raise Undelivered(f"The receiver answered {status}.{hint}")


def message_id(message: Message) -> str:
    return f"msg_{message.id.hex}"


def _document(message: Message) -> dict[str, Any]:
    if message.approval:
        data = documents.approval(message.approval)
    elif message.thread:
        data = documents.thread(message.thread)
    elif message.kind == Kind.SUMMARY:
        graphs = message.details["graphs"]
        data = {"count": sum(graphs.values()), "graphs": graphs, "url": link("/inbox/")}
    else:
        data = {"message": TEST_TEXT}
    kind = TYPES.get(message.kind, message.kind)
    return {"type": kind, "timestamp": message.created_at.isoformat(), "data": data}
