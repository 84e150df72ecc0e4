"""A real SMTP server, which keeps what it is given."""

import email
import email.policy
import re
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support.processes import free_port


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.messages = []
        self.refusals = {}  # For an address, the server's answer.

    @property
    def environment(self):
        return {
            "EMAIL_URL": f"smtp://127.0.0.1:{self.port}",
            "EMAIL_FROM": "Approvals <approvals@example.com>",
        }

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def to(self, name):
        return [message for message in self.messages if message["To"] == f"{name}@example.com"]

    def subjects(self, name):
        return [message["Subject"] for message in self.to(name)]


def text(message, kind="plain"):
    return message.get_body([kind]).get_content()


def links(message):
    return re.findall(r"https?://\S+", text(message))


@contextmanager
def collecting(**options):
    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", mailbox.port, ready_timeout=60, **options)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
