"""A manager in Chromium, under the site's content security policy."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.models import Approval
from benchmarks.fill import fill
from tests.support.browser import sign_in
from tests.support.site import PASSWORD


@pytest.fixture
def url(lab, live_server):
    fill(400, pending=0.08, days=32)
    lab.configure()
    lab.decide(
        lab.start({"title": "w" * 200, "amount": 10**18}, thread_id="x" * 200), note="n" * 200
    )
    manager = lab.person("manager")
    manager.set_password(PASSWORD)
    manager.save()
    return live_server.url


def test_a_manager_goes_from_a_chart_to_its_rows_and_exports_them(url, new_page):
    page = sign_in(new_page(timezone_id="America/Los_Angeles"), url, "manager")
    page.goto(f"{url}/overview/")
    day = page.get_by_role("group", name="Volume").get_by_role("link", name="rejected").first
    counts = day.get_attribute("aria-label").partition(": ")[2].split(", ")
    counts = {outcome: int(number) for number, outcome in map(str.split, counts)}
    day.click()
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(sum(counts.values()))

    page.get_by_label("Outcome").select_option("rejected")
    page.get_by_role("button", name="Filter").click()
    expect(rows).to_have_count(counts["rejected"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(download.value.path().read_bytes().splitlines()) == 1 + counts["rejected"]

    first = rows.first.get_by_role("link")
    assert Approval.objects.get(id=first.get_attribute("href").split("/")[2]).status == "rejected"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_page_is_accessible_and_fits(url, new_page, scheme):
    page = sign_in(new_page(color_scheme=scheme), url, "manager")
    for path, width in [
        *(("/history/", 375), ("/history/?late=true", 1280), ("/history/?since=x", 375)),
        *(("/overview/", 375), ("/overview/?days=7&graph=payouts", 1280)),
    ]:
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(url + path)
        results = Axe().run(page)
        assert results.violations_count == 0, f"{path}\n{results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
