import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.lab import REFUND_REPLIES

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.mark.parametrize("mode", GenerationMode)
def test_schemathesis_finds_no_500_and_no_reply_that_the_document_lacks(api, lab, mode):
    lab.configure(lines=REFUND_REPLIES)
    lab.person("everyone", "requester", "reviewer", "manager")
    caller = api("everyone")
    approvals = iter([lab.approval(lab.start({"amount": 5})).id for _ in range(10)])
    known = {"approval_id": str(next(approvals)), "thread_id": lab.start({"amount": 5})}
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", get_wsgi_application())
    answered = set()

    @seed(1)
    @settings(
        max_examples=25,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def fuzz(operation, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        if data.draw(st.booleans()):  # Made-up names would stop most calls at the door.
            case.path_parameters = {name: known[name] for name in case.path_parameters or ()}
            if isinstance(case.body, dict) and "graph" in case.body:
                case.body["graph"] = "main"
        if case.query:
            case.query.pop("wait", None)  # No worker runs, so it would be waited out.
        response = case.call_and_validate(headers=caller.headers, checks=CHECKS)
        answered.add((operation.label, response.status_code))
        if operation.label.endswith("/decision") and response.status_code == 200:
            known["approval_id"] = str(next(approvals, known["approval_id"]))

    for operation in schema.get_all_operations():
        fuzz(operation.ok())

    wanted = {200, 202} if mode is GenerationMode.POSITIVE else {422}
    reached = {label for label, status in answered if status in wanted}
    assert {"POST /api/v1/runs", "POST /api/v1/approvals/{approval_id}/decision"} <= reached


def test_the_docs_work_under_the_policy_with_nothing_from_elsewhere(make_site, page):
    site = make_site().start("--no-worker")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site.url}/api/v1/")
    page.get_by_role("button", name="Authorize").click()
    page.get_by_label("Value").fill(site.token(site.add_user("manager")))
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.get_by_text("Decide", exact=True).click()
    page.get_by_text("List Approvals").click()
    listing = page.locator("#operations-approvals-list_approvals")
    listing.get_by_role("button", name="Try it out").click()
    listing.get_by_role("button", name="Execute").click()
    expect(listing.locator(".live-responses-table")).to_contain_text('"items": []')
    assert all(url.startswith((site.url, "data:", "blob:")) for url in asked)
