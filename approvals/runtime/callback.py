"""A graph whose own program reports its pauses, and resumes it on a signed request."""

import json
from http import HTTPStatus

from approvals import values
from approvals.channels import signed
from approvals.config import Config, endpoints
from approvals.errors import ConfigError
from approvals.models import Thread
from approvals.runtime import Unavailable
from approvals.runtime.contact import Contact
from approvals.snapshots import Deliver, Receipt, Snapshot, Standing, Step

REFUSALS = (HTTPStatus.CONFLICT, HTTPStatus.GONE)
# A proxy's words, which say nothing of what the program behind it did.
INCONCLUSIVE = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


class CallbackRuntime:
    version = "callback"

    def __init__(self, name: str, config: Config) -> None:
        self.name, self.settings = name, config.graph(name)
        self.contact = Contact(name)
        try:
            self.secret = endpoints.signing_secret(self.settings.secret_env)
        except ConfigError as error:
            raise Unavailable(str(error)) from None

    def look(self, thread: Thread) -> Snapshot:
        """A delivery that a dead worker had begun is simply sent again, under the same id."""
        return Snapshot(Standing.AS_REPORTED, repeatable=True)

    def perform(self, thread: Thread, step: Step, basis: Snapshot) -> Snapshot:
        if not isinstance(step, Deliver):  # An admin's retry. Running anything is up to them.
            return Snapshot(Standing.AS_REPORTED, after_step=True)
        with self.contact.attempt():
            taken = self._send(thread, step)
        receipt = Receipt(step.decision_id, taken)
        return Snapshot(Standing.AS_REPORTED, repeatable=True, receipt=receipt)

    def _send(self, thread: Thread, step: Deliver) -> bool:
        resume = {step.pause.id: values.to_json(values.plain(step.reply))}
        body = {
            "type": "thread.resume",
            "timestamp": step.decided_at.isoformat(),
            "data": {"graph": self.name, "thread_id": thread.id, "resume": resume},
        }
        message_id = f"resume_{step.decision_id.hex}"
        try:
            status = signed.post(self.settings.callback, self.secret, message_id, json.dumps(body))
        except signed.NoAnswer as error:
            raise Unavailable(str(error), unread=isinstance(error, signed.NoConnection)) from None
        if 200 <= status < 300 or status in REFUSALS:
            return status not in REFUSALS
        raise Unavailable(f"The receiver answered {status}.", unread=status not in INCONCLUSIVE)
