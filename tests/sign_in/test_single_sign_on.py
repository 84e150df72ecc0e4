from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client

from approvals import config, rights
from approvals.models import Event, User
from approvals.services import passwords, people
from approvals.services.actors import COMMAND_LINE
from tests.sign_in.conftest import MAPPING, told, who
from tests.support.processes import free_port

STAFF = {"preferred_username": "reviewer", "groups": ["staff"]}
ADDRESS = "reviewer@example.com"
PASSWORD = "correct horse battery"


def account(name="reviewer"):
    return User.objects.get(username=name)


def local_account(name="local", **details):
    return people.add_user(name, actor=COMMAND_LINE, roles=["admin"], password=PASSWORD, **details)


def by_password(name="local"):
    browser = Client()
    browser.post("/accounts/login/", {"login": name, "password": PASSWORD})
    return browser


def api_status(token):
    return (
        Client().get("/api/v1/approvals", headers={"Authorization": f"Bearer {token}"}).status_code
    )


def let_pass(**time):
    User.objects.update(last_login=F("last_login") - timedelta(**time))


def test_a_first_sign_in_creates_the_account_with_pkce(sso):
    claims = {"groups": ["payments", "other"], "email": ADDRESS, "email_verified": True}
    browser = sso(form={"next": "/inbox/"}, preferred_username="first reviewer", **claims)
    assert (who(browser), browser.landed) == ("first-reviewer", "/inbox/")
    assert browser.asked["code_challenge_method"] == ["S256"]
    user = account("first-reviewer")
    assert (user.roles, user.groups, user.email) == (["reviewer"], ["finance"], ADDRESS)
    assert not user.has_usable_password()


def test_rights_follow_the_claim_at_each_sign_in_and_are_logged(sso):
    laptop = sso(preferred_username="reviewer", groups=["payments"])
    sso(preferred_username="renamed", groups="leads")
    assert (account().roles, account().groups) == (["manager"], [])
    assert who(laptop) == "reviewer"
    last = Event.objects.latest("id")
    assert (last.channel, last.details["changes"]["groups"]) == ("sso", [["finance"], []])


def test_a_stranger_with_no_mapped_role_gets_no_account(sso):
    browser = sso(groups=["Staff", "other"])
    assert (who(browser), User.objects.count()) == (None, 0)
    assert "no role here" in told(browser)


def test_losing_the_last_role_ends_sessions_for_good_and_stops_tokens(sso):
    laptop = sso(**STAFF)
    token = people.create_token(account(), actor=COMMAND_LINE)
    assert who(sso(groups=[])) is None
    assert (account().roles, api_status(token)) == ([], 401)
    assert who(sso(**STAFF)) == "reviewer"
    assert (who(laptop), api_status(token)) == (None, 200)


def test_a_deactivated_account_stays_shut(sso):
    sso(**STAFF)
    User.objects.update(is_active=False)
    browser = sso(**STAFF)
    assert who(browser) is None
    assert "deactivated" in told(browser)


def test_a_verified_address_links_an_account_and_retires_its_password(sso):
    local_account(email=ADDRESS)
    before = by_password()
    assert who(before) == "local"
    assert who(sso(email=ADDRESS.upper(), email_verified=True, **STAFF)) == "local"
    assert account("local").roles == ["reviewer"]
    assert who(before) is None
    user = account("local")
    user.set_password(PASSWORD)
    user.save()
    assert who(by_password()) is None


@pytest.mark.parametrize(
    "claims",
    [
        {"email": ADDRESS},
        {"email": ADDRESS, "email_verified": False},
        {"email": ADDRESS, "email_verified": "false"},
        {"preferred_username": "LOCAL"},
        {"preferred_username": ADDRESS},
    ],
)
def test_an_unverified_address_or_a_name_takes_over_no_account(sso, claims):
    local_account(email=ADDRESS)
    browser = sso(groups=["staff"], **claims)
    assert who(browser) is None
    assert "already has your name or address" in told(browser)
    assert (User.objects.get().identity, who(by_password())) == ("", "local")


def test_an_unverified_address_is_kept_only_where_the_config_trusts_it(sso, lab):
    sso(email=ADDRESS, **STAFF)
    assert account().email == ""
    lab.configure(more=f"[sign_in]\ntrust_email = true\n{MAPPING}")
    sso(email=ADDRESS, **STAFF)
    assert account().email == ADDRESS


def test_an_address_passed_on_to_someone_else_does_not_bring_the_account(sso):
    sso("1", email=ADDRESS, email_verified=True, **STAFF)
    successor = sso("2", email=ADDRESS, email_verified=True, groups=["leads"])
    assert (who(successor), account().roles) == (None, ["reviewer"])


def test_signing_in_never_joins_the_account_already_in_the_browser(sso):
    local_account()
    assert who(sso(browser=by_password(), form={"process": "connect"}, **STAFF)) == "reviewer"
    assert account("local").identity == ""


def test_a_leavers_session_tokens_and_votes_lapse_after_14_days(sso, lab):
    laptop, approval = sso(**STAFF), lab.ask_about("ok?")
    token = people.create_token(account(), actor=COMMAND_LINE)
    let_pass(days=13, hours=23)
    assert (who(laptop), api_status(token)) == ("reviewer", 200)
    assert rights.vote_refusal(account(), approval) is None
    let_pass(hours=2)
    assert (who(laptop), api_status(token)) == (None, 401)
    assert rights.vote_refusal(account(), approval).status == 403
    sso(**STAFF)
    assert (who(laptop), api_status(token)) == (None, 200)


def test_only_accounts_from_single_sign_on_lapse_and_the_time_can_be_set(sso, lab):
    lab.configure(more=f'[sign_in]\nlapse_after = "8h"\n{MAPPING}')
    local_account()
    by_password()
    lab.person("service")
    sso(**STAFF)
    let_pass(hours=9)
    assert [user.username for user in User.objects.all() if user.has_lapsed()] == ["reviewer"]


def test_once_single_sign_on_is_off_a_linked_account_can_come_back_by_password(sso, settings):
    sso(**STAFF)
    let_pass(days=15)
    settings.OIDC_ISSUER = ""
    assert account().has_lapsed()
    passwords.choose(account(), PASSWORD)
    assert who(by_password("reviewer")) == "reviewer"


def test_with_passwords_off_every_way_by_password_is_closed(sso, lab):
    token = people.create_token(local_account(), actor=COMMAND_LINE)
    before = by_password()
    lab.configure(more=f"[sign_in]\npasswords = false\n{MAPPING}")
    assert (who(before), who(by_password()), api_status(token)) == (None, None, 200)
    assert b'type="password"' not in Client().get("/accounts/login/").content
    assert "switched off" in passwords.link_refusal(account("local"))
    browser = sso(**STAFF)
    assert who(browser) == "reviewer"
    for page in ("change", "set", "link/MQ/token"):
        assert browser.post(f"/accounts/password/{page}/").status_code == 403


@pytest.mark.parametrize("query", ["", "?code=1&state=made-up", "?error=access_denied"])
def test_a_callback_that_was_never_asked_for_signs_nobody_in(sso, query):
    browser = Client()
    assert browser.get(f"/accounts/oidc/sso/login/callback/{query}").url == "/accounts/login/"
    assert "failed" in told(browser)


def test_a_provider_that_is_down_gets_a_message(sso, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    browser = Client()
    assert browser.post("/accounts/oidc/sso/login/").url == "/accounts/login/"
    assert "failed" in told(browser)


def test_without_a_provider_the_page_offers_only_a_password(lab, client):
    page = client.get("/accounts/login/")
    assert b"Continue with" not in page.content
    assert "form-action 'self';" in f"{page['Content-Security-Policy']};"
    assert client.post("/accounts/oidc/sso/login/").status_code == 404


@pytest.mark.parametrize(
    ("claim", "claims", "roles"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["staff"]}}, ["reviewer"]),
        ("https://example.com/roles", {"https://example.com/roles": ["leads"]}, ["manager"]),
        ("realm_access.roles", {"realm_access": ["staff"]}, []),
        ("groups", {"groups": "staff-alumni"}, []),
        ("groups", {"groups": [["staff"], None, 1]}, []),
    ],
)
def test_the_claim_may_be_nested_or_named_by_a_url(claim, claims, roles):
    sign_in = config.parse(f'[sign_in]\nclaim = "{claim}"\n{MAPPING}').sign_in
    assert sign_in.rights(claims)[0] == roles


def test_an_address_that_only_postgres_takes_for_the_same_brings_no_account(sso):
    local_account(email="admin@finance.example")
    assert who(sso(email="admin@fınance.example", email_verified=True, **STAFF)) is None
    assert (account("local").identity, who(by_password())) == ("", "local")


@pytest.mark.parametrize("word", [False, "false"])
def test_an_address_that_the_provider_calls_unverified_is_never_trusted(sso, lab, word):
    local_account(email=ADDRESS)
    lab.configure(more=f"[sign_in]\ntrust_email = true\n{MAPPING}")
    assert who(sso(email=ADDRESS, email_verified=word, **STAFF)) is None
    assert account("local").identity == ""
