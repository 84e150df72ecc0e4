"""The admin in Chromium, under the site's content security policy."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.admin import threads as thread_pages
from approvals.admin.base import page_of
from approvals.models import Event, Thread
from approvals.services import passwords, people
from approvals.services.actors import COMMAND_LINE
from tests.admin.helpers import REJECTING, THREADS, failing_once, pass_days
from tests.support.browser import sign_in
from tests.support.lab import ask, in_turn
from tests.support.site import PASSWORD

LONG_ID = "kunden/größe/" + "x" * 120


@pytest.fixture
def url(lab, live_server, monkeypatch):
    monkeypatch.setattr(thread_pages.ThreadAdmin, "list_per_page", 3)
    lab.configure(
        in_turn(ask, failing_once()),
        REJECTING + '[[graphs.main.rules]]\ngroup = "legal"\nwhen = { amount__gt = 100 }\n',
        more='[graphs.broken]\npath = "missing.py:graph"\n',
    )
    lab.decide(lab.start({"amount": 5}, thread_id=LONG_ID), note="Fine.")
    for number in range(4):
        pass_days(8, lab.start({"action": "refund", "amount": number}))
    lab.elsewhere({"value": 1}, "order-7")
    lab.discover()
    people.add_user("admin", actor=COMMAND_LINE, roles=["admin"], password=PASSWORD)
    people.create_token(lab.person("admin"), actor=COMMAND_LINE, name="metrics")
    return live_server.url


def test_an_admin_rejects_every_stale_thread_across_pages(lab, url, page):
    sign_in(page, url, "admin").goto(f"{url}/admin/")
    page.get_by_role("link", name="4 Stale").click()
    page.check("#action-toggle")
    page.get_by_role("button", name="Select all 4").click()
    page.select_option("select[name=action]", "reject")
    page.get_by_role("button", name="Go").click()
    page.get_by_label("Reason").fill("Nobody answered.")
    page.get_by_role("button", name="Reject: 4 threads").click()
    expect(page.get_by_text("Rejected 4 threads.")).to_be_visible()
    expect(page.get_by_text("No threads match.")).to_be_visible()
    assert Event.objects.filter(type="approval.decided", actor="admin").count() == 4


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_each_page_is_accessible_and_fits(lab, url, new_page, settings, scheme, width):
    settings.EMAIL_URL, settings.REVIEWDASH_URL = "smtp://mail.invalid", url
    newcomer = lab.person("finance-1", email="finance-1@example.com", groups=["finance"])
    page = new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    sign_in(page, url, "admin")
    stale = lab.start()
    for path in (
        "/admin/",
        THREADS,
        f"{THREADS}?state=stale&graph=main",
        page_of(Thread, LONG_ID),
        f"{THREADS}order-7/change/",
        f"{THREADS}actions/escalate/?thread={stale}",
        f"{THREADS}actions/retry/?thread={stale}",
        "/admin/approvals/user/",
        "/admin/approvals/user/add/",
        f"/admin/approvals/user/{newcomer.pk}/change/",
        "/admin/approvals/token/",
        "/admin/approvals/event/",
        passwords.link_for(newcomer).removeprefix(url),
    ):
        assert page.goto(url + path).ok, path
        found = Axe().run(page)
        assert not found.violations_count, f"{path}\n{found.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
