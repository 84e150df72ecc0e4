"""What a NOTIFY says of a thread that has stopped running, to the requests that wait for it."""

from typing import Self
from uuid import UUID

from pydantic import BaseModel, ValidationError

from approvals.models import Delivery, Interrupt, Thread, ThreadStatus

CHANNEL = "reviewdash_at_rest"
LONGEST_PAYLOAD = 7999  # Bytes, in Postgres.


class Rest(BaseModel):
    """Any user of the database can listen, so it holds no error text and no payload."""

    thread_id: str
    log_length: int
    status: ThreadStatus
    waiting_on: list[str]
    has_error: bool
    delivered: set[UUID]  # The interrupts whose delivery was recorded along with it.

    @classmethod
    def of(cls, thread: Thread, delivered: set[UUID]) -> Self:
        return cls(
            thread_id=thread.id,
            log_length=thread.log_length,
            status=ThreadStatus(thread.status),
            waiting_on=thread.waiting_on,
            has_error=bool(thread.error),
            delivered=delivered,
        )

    @classmethod
    def parse(cls, payload: str) -> Self | None:
        try:
            return cls.model_validate_json(payload)
        except ValidationError:
            return None

    def payload(self) -> str:
        """Empty where it is too long, which has every request read its thread."""
        text = self.model_dump_json()
        return text if len(text.encode()) <= LONGEST_PAYLOAD else ""

    def update(self, thread: Thread, interrupt: Interrupt | None) -> bool:
        """Bring both up to date, unless this is older than they are or does not say enough."""
        if self.log_length <= thread.log_length or self.has_error:
            return False
        if interrupt:
            if interrupt.id not in self.delivered:
                return False
            interrupt.delivery = Delivery.DELIVERED
        thread.status, thread.waiting_on, thread.error = self.status, self.waiting_on, ""
        return True
