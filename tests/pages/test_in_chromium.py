"""The example graphs on a real site, in a real browser."""

import itertools
import sqlite3
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.site import REPOSITORY, Site, eventually

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("pages"), REPOSITORY / "reviewdash.toml"
    with Site(folder, config, database_url=cluster.new_database()).start() as site:
        for name in ("requester", "reviewer", "manager"):
            site.add_user(name)
        for name in ("finance-1", "finance-2"):
            site.add_user(name, "reviewer", groups=["finance"])
        yield site


class Refunds:
    """One test's refunds, and an inbox that lists only those."""

    def __init__(self, site, new_page):
        self.site, self.new_page, self.word = site, new_page, f"case{next(numbers)}"
        self.api = site.api("requester")

    def start(self, *amounts):
        for amount in amounts:
            given = {"customer": self.word, "amount": amount, "reason": "Damaged"}
            run = {"graph": "refunds", "thread_id": f"refund-{self.word}-{amount}", "input": given}
            assert self.api.post("/runs?wait=60", json=run).json()["status"] == "paused"

    def inbox(self, name="reviewer", **options):
        page = sign_in(self.new_page(**options), self.site.url, name)
        page.goto(f"{self.site.url}/inbox/?q={self.word}")
        return page

    def votes(self):
        return self.site.sql(
            "SELECT a.amount::int, v.action, v.note FROM approvals_vote v JOIN approvals_approval a"
            " ON a.id = approval_id WHERE a.title LIKE %s ORDER BY v.created_at",
            [f"% {self.word}"],
        )

    def payments(self):
        with closing(sqlite3.connect(self.site.home / "ledger.sqlite3")) as books:
            query = "SELECT entry FROM entries WHERE entry LIKE ?"
            return [entry for (entry,) in books.execute(query, [f"Paid % to {self.word}."])]


@pytest.fixture
def refunds(site, new_page):
    return Refunds(site, new_page)


def button(page, name):
    return page.locator("#decision").get_by_role("button", name=name, exact=True)


def wait_to_vote_on(page, words):
    expect(page.locator("#asked")).to_contain_text(words)
    expect(button(page, "Reject")).to_be_enabled()


def test_one_refund_is_approved_and_paid_once_and_another_is_rejected(refunds):
    refunds.start("420.00", "75.00")
    page = refunds.inbox()
    page.get_by_label("Amount", exact=True).fill("400.00")
    page.get_by_label("Amount", exact=True).press("Enter")  # This must decide nothing.
    button(page, "Approve with edits").dblclick()
    expect(page.locator(".receipt")).to_contain_text("The graph finished. Paid 400.00")
    wait_to_vote_on(page, "75.00")
    page.get_by_label("Note").fill("Too late")
    button(page, "Reject").click()
    expect(page.locator(".outcome")).to_contain_text("that it was declined")
    expect(page.locator(".row")).to_have_count(0)
    assert refunds.votes() == [(400, "approve", ""), (75, "reject", "Too late")]
    assert refunds.payments() == [f"Paid 400.00 to {refunds.word}."]


def test_two_reviewers_make_a_quorum_and_each_sees_the_other(refunds):
    refunds.start("2450.00")
    first, second = refunds.inbox("finance-1"), refunds.inbox("finance-2")
    second.get_by_label("Note").fill("Half a thou")
    first.get_by_label("Amount", exact=True).fill("2000.00")
    button(first, "Approve with edits").click()
    expect(second.locator(".need")).to_contain_text("1,000 or more: 1 of 2 from finance")
    button(second, "Approve").click()
    expect(second.locator("#refusal")).to_contain_text("changed by finance-1")
    expect(second.get_by_label("Amount", exact=True)).to_have_value("2000.00")
    assert len(refunds.votes()) == 1
    button(second, "Approve").click()
    expect(first.locator(".outcome")).to_contain_text("Paid 2000.00")
    assert refunds.votes() == [(2000, "approve", ""), (2000, "approve", "Half a thou")]


def test_one_key_decides_but_never_while_typing_or_repeating(refunds):
    refunds.start("11.00", "12.00", "13.00")
    page = refunds.inbox()
    page.evaluate("window.sameDocument = true")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("a")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    wait_to_vote_on(page, "12.00")
    page.keyboard.type("nrare jack")
    page.keyboard.press("Escape")
    page.keyboard.down("a")
    wait_to_vote_on(page, "13.00")
    page.keyboard.down("a")  # Still held.
    page.keyboard.up("a")
    page.keyboard.press("c")
    expect(page.locator("#status")).to_contain_text("Claimed by you")
    wait_to_vote_on(page, "13.00")
    page.keyboard.press("r")
    wait_to_vote_on(page, "11.00")
    assert refunds.votes() == [(12, "approve", "rare jack"), (13, "reject", "")]
    assert page.evaluate("window.sameDocument")


def test_a_half_typed_note_outlasts_updates_other_items_and_the_session(refunds, site):
    refunds.start("21.00")
    page = refunds.inbox()
    page.locator(".row input").check()
    note = page.get_by_label("Note")
    note.fill("I was about to")
    refunds.start("22.00")
    expect(page.locator(".row")).to_have_count(2)
    expect(note).to_be_focused()
    expect(page.locator(".row input").first).to_be_checked()
    for amount, typed in (("22.00", ""), ("21.00", "I was about to")):
        page.locator(".row a", has_text=amount).click()
        wait_to_vote_on(page, amount)
        expect(note).to_have_value(typed)

    site.sql("DELETE FROM django_session")
    refunds.start("23.00")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    with page.expect_response(lambda response: response.request.method == "POST") as sent:
        button(page, "Approve").click()
    assert sent.value.status == 401
    sign_in(page.context.new_page(), site.url, "reviewer").close()
    button(page, "Approve").click()
    eventually(refunds.votes)
    assert refunds.votes() == [(21, "approve", "I was about to")]


def test_deciding_and_bulk_work_without_javascript(refunds):
    refunds.start("31.00", "32.00", "33.00")
    page = refunds.inbox(java_script_enabled=False)
    page.get_by_label("Note").fill("By hand")
    button(page, "Claim").click()
    expect(page.locator("#status")).to_contain_text("Claimed by you")
    button(page, "Approve").click()
    expect(page.locator("#status")).to_contain_text("UTC")
    for box in page.locator(".row input").all():
        box.check()
    page.get_by_role("button", name="Reject…").click()
    expect(page.locator(".total")).to_contain_text("65.00")
    page.get_by_role("button", name="Reject 2").click()
    expect(page.locator("h1")).to_contain_text("2 of 2 done")
    assert refunds.votes() == [(31, "approve", "By hand"), (32, "reject", ""), (33, "reject", "")]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 375)])
def test_every_page_is_accessible_and_fits(refunds, site, scheme, width):
    refunds.start("1041.00", "42.00")
    name = site.add_user(refunds.word, "requester", "reviewer", groups=["finance"])
    page = refunds.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})

    def check(address=None):
        if address:
            page.goto(site.url + address)
        results = Axe().run(page)
        assert not results.violations_count, f"{page.url}\n{results.generate_report()}"
        spills = "parts => parts.some(part => part.scrollWidth > part.clientWidth)"
        assert not page.locator("html, #pane, .scroller").evaluate_all(spills), page.url

    check("/accounts/login/")
    sign_in(page, site.url, name)
    check("/accounts/password/change/")
    check("/nowhere/")
    check("/start/?graph=support")
    page.get_by_role("button", name="Start support").click()
    expect(page.locator(".outcome")).to_contain_text("paused")
    check()
    check(page.locator(".outcome a").first.get_attribute("href"))
    check("/runs/")
    check(f"/inbox/?q={refunds.word}")
    page.locator(".row a").first.click()
    expect(page.locator("h1#asked")).to_be_visible()
    button(page, "Approve").click()
    wait_to_vote_on(page, "42.00")
    check()
    page.goto(f"{site.url}/inbox/?q={refunds.word}")
    page.get_by_label("Select all").check()
    page.get_by_role("button", name="Reject…").click()
    expect(page.locator(".total")).to_be_visible()
    check()
