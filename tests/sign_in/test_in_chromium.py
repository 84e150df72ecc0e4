from playwright.sync_api import expect

from tests.sign_in.conftest import MAPPING


def test_someone_signs_in_at_the_provider_and_makes_and_revokes_a_token(provider, make_site, page):
    site = make_site(f'[sign_in]\nlabel = "Example ID"\n{MAPPING}', env=provider.settings)
    site.start("--no-worker")
    provider.knows("7", preferred_username="finance-1", groups=["payments"])

    page.goto(f"{site.url}/account/tokens/")
    page.get_by_role("button", name="Continue with Example ID").click()
    page.fill("input[name=sub]:not([type=hidden])", "7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="API tokens")).to_be_visible()

    page.get_by_label("Name").fill("Nightly report")
    page.get_by_label("Read-only").check()
    page.get_by_role("button", name="Create token").click()
    secret = page.locator("#secret").input_value()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == secret
    api = site.client("/api/v1", headers={"Authorization": f"Bearer {secret}"})
    assert api.get("/approvals").status_code == 200

    page.reload()
    assert secret not in page.content()
    page.get_by_role("button", name="Revoke Nightly report").click()
    expect(page.get_by_text("You have no tokens.")).to_be_visible()
    assert api.get("/approvals").status_code == 401
