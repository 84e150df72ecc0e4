"""Hands letters to the mail server."""

import smtplib
from contextlib import suppress
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from approvals import values
from approvals.channels.base import Sender, Undelivered, link
from approvals.channels.email import letters, sorting
from approvals.lanes import EMAIL, Kind
from approvals.models import Message, User
from approvals.services import outbox
from reviewdash import mail


class EmailSender(Sender):
    def __init__(self) -> None:
        super().__init__(EMAIL)
        self.backend = mail.Backend()
        self.sender = mail.sender(settings.EMAIL_FROM)

    def step(self) -> bool:
        sorting.sort_backlog()
        sorting.sort_news()
        ready = outbox.due(EMAIL).filter(kind__in=[Kind.LETTER, Kind.PASSWORD_RESET, Kind.TEST])
        return self.send_one(ready.first())

    def send(self, message: Message) -> None:
        user = message.user
        if user and user.email and (sections := letters.sections(message, user)):
            self._hand_over(self._compose(message, user, sections))

    def _compose(
        self, message: Message, user: User, sections: list[letters.Section]
    ) -> EmailMultiAlternatives:
        choices = link("/account/notifications/") if message.kind == Kind.LETTER else ""
        subject = letters.subject(sections)
        context = {"subject": subject, "sections": sections, "choices": choices}
        text = render_to_string("email/letter.txt", context).strip()
        # A retry keeps its id, by which mail programs drop a double, unless it says something new.
        domain = parseaddr(self.sender)[1].rpartition("@")[2].encode("idna").decode()
        headers = {
            "Message-ID": f"<{message.id.hex}.{values.fingerprint(text)[:8]}@{domain}>",
            "Auto-Submitted": "auto-generated",
            **({"List-Unsubscribe": f"<{choices}>"} if choices else {}),
        }
        email = EmailMultiAlternatives(subject, text, self.sender, [user.email], headers=headers)
        email.attach_alternative(render_to_string("email/letter.html", context), "text/html")
        return email

    def _hand_over(self, email: EmailMultiAlternatives) -> None:
        try:
            self.backend.open()
            self.backend.send_messages([email])
        except smtplib.SMTPRecipientsRefused as error:
            ((code, answer),) = error.recipients.values()
            raise Undelivered(_answered(code, answer), final=code >= 500) from None
        except smtplib.SMTPResponseException as error:
            raise Undelivered(_answered(error.smtp_code, error.smtp_error)) from None
        except OSError as error:
            raise Undelivered(f"The mail server could not be used: {error}") from None
        finally:
            with suppress(OSError):  # A message that it has taken is sent, however it parts.
                self.backend.close()


def _answered(code: int, answer: bytes | str) -> str:
    text = answer.decode(errors="replace") if isinstance(answer, bytes) else answer
    return f"The mail server answered {code}: {text}"
