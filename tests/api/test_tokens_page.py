from datetime import timedelta

import pytest

from approvals.models import Token
from approvals.services import people
from tests.api.conftest import Caller

PAGE = "/account/tokens/"


@pytest.fixture
def browser(lab, client):
    client.force_login(lab.person())
    return client


def test_a_token_is_shown_once_and_stored_nowhere(browser):
    made = browser.post(PAGE, {"name": " <b>CI ", "days": 30, "read_only": "on"})
    secret, token = made.context["secret"], Token.objects.get()
    assert secret in made.text
    assert "no-store" in made["Cache-Control"]
    assert (token.name, token.read_only) == ("<b>CI", True)
    assert abs(token.expires_at - token.created_at - timedelta(days=30)) < timedelta(hours=1)
    assert Caller(secret).get("/approvals").status_code == 200
    later = browser.get(PAGE).text
    assert "&lt;b&gt;CI" in later
    assert secret not in later + repr(dict(browser.session)) + repr(vars(token))


def test_a_token_may_never_expire(browser):
    browser.post(PAGE, {"name": "CI", "days": 0})
    assert Token.objects.values_list("expires_at", "read_only").get() == (None, False)


def test_a_refused_form_keeps_what_was_typed(browser, monkeypatch):
    assert "required" in browser.post(PAGE, {"name": " ", "days": 7}).text
    monkeypatch.setattr(people, "MOST_TOKENS", 0)
    full = browser.post(PAGE, {"name": "Nightly", "days": 7}).text
    assert "Revoke one first" in full
    assert 'value="Nightly"' in full
    assert not Token.objects.exists()


def test_people_see_and_revoke_only_their_own(api, browser):
    mine, theirs = api(), api("manager")
    ids = dict(Token.objects.values_list("user__username", "id"))
    assert theirs.token[:9] not in browser.get(PAGE).text
    assert browser.post(f"{PAGE}{ids['manager']}/revoke/").status_code == 404
    assert browser.get(f"{PAGE}{ids['reviewer']}/revoke/").status_code == 405
    assert browser.post(f"{PAGE}{ids['reviewer']}/revoke/").url == PAGE
    assert (mine.get("/approvals").status_code, theirs.get("/approvals").status_code) == (401, 200)


def test_a_token_cannot_make_tokens(api, client):
    assert client.post(PAGE, {"name": "x", "days": 0}, headers=api().headers).status_code == 302
    assert Token.objects.count() == 1
