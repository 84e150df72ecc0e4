"""The people at a real site, and each way in which they can decide."""

import html
import re
import time
from typing import NamedTuple

import httpx

from tests.support.processes import PATIENCE

ACTIONS = "/admin/approvals/thread/actions/"
VOTERS = ("api-1", "api-2", "browser", "admin")


class Reply(NamedTuple):
    """What one voter was told."""

    approval_id: str
    voter: str
    action: str
    accepted: bool
    text: str


def persist(request, *args, **kwargs):
    """Send it until the site answers, as a careful client does in an outage."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            if (response := request(*args, **kwargs)).status_code < 500:
                return response
        except httpx.TransportError:
            pass
        time.sleep(0.25)
    raise TimeoutError(f"The site has not answered {args[0]} for {PATIENCE} seconds.")


class Desk:
    def __init__(self, site):
        self.requester = site.api(site.add_user("requester"))
        self.clients = {name: site.api(site.add_user(name, "reviewer")) for name in VOTERS[:2]}
        self.clients["browser"] = site.signed_in(site.add_user("browser", "reviewer"))
        self.clients["admin"] = site.signed_in(site.add_user("admin"))

    def start(self, graph, thread_id, given):
        run = {"graph": graph, "thread_id": thread_id, "input": given}
        response = persist(self.requester.post, "/runs", json=run)
        assert response.status_code in (202, 409), response.text  # 409: the first reply was lost.

    def vote(self, voter, action, approval_id, thread_id):
        """The note names the approval, so that an answer can be traced wherever it ends up."""
        client, vote = self.clients[voter], {"action": action, "note": f"{voter} on {approval_id}"}
        if voter == "admin":
            return Reply(approval_id, voter, action, *self.intervene("reject", thread_id, "No."))
        if voter == "browser":
            response = persist(
                client.post, f"/approvals/{approval_id}/", data=vote | {"version": 1}
            )
        else:
            response = persist(client.post, f"/approvals/{approval_id}/decision", json=vote)
        assert response.status_code in (200, 302, 409), response.text
        accepted = response.status_code != 409
        return Reply(approval_id, voter, action, accepted, "" if accepted else _text(response))

    def intervene(self, action, thread_id, reason):
        """Preview and confirm an admin's action. Whether it was done, and if not, the page."""
        admin, url = self.clients["admin"], f"{ACTIONS}{action}/"
        page = persist(admin.get, url, params={"thread": thread_id})
        if not (shown := re.search(r'name="shown" value="(.+?)"', page.text)):
            return False, _text(page)
        page = persist(admin.post, url, data={"shown": shown[1], "reason": reason})
        admin.cookies.delete("messages")
        return page.status_code == 302, _text(page)


def _text(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())
