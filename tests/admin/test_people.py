"""Nobody raises their own rights here, or obtains another person's password or token."""

import pytest
from django.core.management import call_command
from django.test import Client

from approvals.errors import Forbidden, Unauthorized
from approvals.models import Event, Token, User
from approvals.queries import tokens
from approvals.services import passwords, people
from approvals.services.actors import COMMAND_LINE
from tests.channels.conftest import Courier
from tests.support.mail import links, text

USERS, TOKENS = "/admin/approvals/user/", "/admin/approvals/token/"
CHOSEN = dict.fromkeys(["new_password1", "new_password2"], "a long and odd phrase")


def edit(client, user, **changes):
    """Post the form as a browser would that had loaded it when `user` was read."""
    shown = {"name": user.name, "roles": user.roles, "groups": ",".join(user.groups)}
    shown["is_active"] = user.is_active
    hidden = {f"initial-{name}": value for name, value in shown.items()}
    return client.post(f"{USERS}{user.pk}/change/", {**hidden, **shown, **changes})


def send_link(client, user):
    page = client.post(f"{USERS}{user.pk}/link/", follow=True)
    Courier().run()
    return page


def link_in(message):
    return links(message)[0].removeprefix("http://127.0.0.1:8000")


def test_a_new_person_has_no_password_and_is_an_event(admin):
    given = {"username": " finance-1 ", "roles": ["reviewer"], "groups": "Finance, ops,"}
    admin.post(f"{USERS}add/", {**given, "password": "chosen by the admin"})
    user = User.objects.get(username="finance-1")
    assert (user.groups, user.has_usable_password()) == (["finance", "ops"], False)
    assert list(Event.objects.values_list("type", "actor")) == [("user.created", "admin")]


def test_a_taken_name_is_refused_and_the_form_is_kept(admin):
    page = admin.post(f"{USERS}add/", {"username": "ADMIN", "groups": "finance"}).text
    assert "Someone already has that username." in page
    assert 'value="finance"' in page


def test_a_change_of_rights_is_an_event(lab, admin):
    edit(admin, lab.person("reviewer"), groups="finance")
    assert Event.objects.get().details["changes"] == {"groups": [[], ["finance"]]}


@pytest.mark.parametrize("more", [{"roles": ["admin", "reviewer"]}, {"groups": "finance"}])
def test_an_admin_cannot_raise_their_own_rights(lab, admin, more):
    assert "Nobody can raise their own rights" in edit(admin, lab.person("admin"), **more).text
    assert (lab.person("admin").roles, lab.person("admin").groups) == (["admin"], [])


def test_an_old_tab_does_not_give_back_what_was_taken_meanwhile(lab, admin):
    as_loaded = lab.person("finance-1", groups=["finance"])
    people.change_user(as_loaded, actor=COMMAND_LINE, groups=[], is_active=False)
    edit(admin, as_loaded, name="First in finance")
    user = lab.person("finance-1")
    assert (user.name, user.groups, user.is_active) == ("First in finance", [], False)


@pytest.mark.parametrize("whose", ["admin", "finance-1"])
@pytest.mark.parametrize("change", [{"email": "mine@example.com"}, {"username": "another"}])
def test_no_admin_changes_an_address_or_a_username(lab, admin, whose, change):
    user = lab.person(whose)
    edit(admin, user, **change)
    with pytest.raises(Forbidden, match="command line"):
        people.change_user(user, actor=lab.actor("admin", "admin"), **change)
    user.refresh_from_db()
    assert (user.username, user.email) == (whose, "")


def test_the_command_line_changes_an_address(lab):
    lab.person("finance-1")
    call_command("changeemail", "finance-1", "finance-1@example.com")
    assert lab.person("finance-1").email == "finance-1@example.com"


def test_a_link_goes_only_to_its_person_and_works_once(lab, admin, mailbox):
    user = lab.person("finance-1", email="finance-1@example.com")
    page = send_link(admin, user).text
    (message,), theirs = mailbox.messages, Client()
    assert message["To"] == user.email
    assert "admin asked for a link" in text(message)
    assert link_in(message).split("/")[-2] not in page + str(Event.objects.get().details)

    form_url = theirs.get(link_in(message)).url
    assert "too short" in theirs.post(form_url, dict.fromkeys(CHOSEN, "abc")).text
    theirs.post(form_url, CHOSEN)
    assert lab.person("finance-1").check_password(CHOSEN["new_password1"])
    assert "has been used" in Client().get(link_in(message)).text
    assert [event.actor for event in Event.objects.order_by("number")] == ["admin", "finance-1"]


def test_a_link_outlasts_an_outage_of_the_mail_server(lab, admin, mailbox):
    user = lab.person("finance-1", email="finance-1@example.com")
    mailbox.refusals[user.email] = "451 Later"
    assert "on its way" in send_link(admin, user).text
    mailbox.refusals.clear()
    Courier().run(after=4)
    assert "/password/link/" in link_in(*mailbox.messages)


def test_a_link_dies_when_its_person_is_deactivated(lab, admin, mailbox):
    user = lab.person("finance-1", email="finance-1@example.com")
    send_link(admin, user)
    people.change_user(user, actor=COMMAND_LINE, is_active=False)
    assert "has expired" in Client().get(link_in(mailbox.messages[0])).text


def test_someone_who_uses_single_sign_on_gets_no_link(lab, admin, mailbox):
    user = lab.person("sso", email="sso@example.com", identity="issuer subject")
    assert "single sign-on, and a password would outlast" in send_link(admin, user).text
    assert not mailbox.messages


def test_no_link_is_sent_or_taken_once_passwords_are_off(lab, admin, mailbox):
    user = lab.person("finance-1", email="finance-1@example.com")
    send_link(admin, user)
    lab.use_config("[sign_in]\npasswords = false")
    assert "switched off" in passwords.link_refusal(user)
    assert Client().get(link_in(mailbox.messages[0])).status_code == 403


def test_without_email_the_page_names_the_command(lab, admin):
    page = admin.get(f"{USERS}{lab.person('finance-1').pk}/change/").text
    assert "EMAIL_URL is not set" in page
    assert "reviewdash changepassword finance-1" in page


def test_no_page_or_filter_gives_away_a_hash(lab, admin):
    user = lab.person("finance-1", password="pbkdf2$a-secret-hash")
    people.create_token(user, actor=COMMAND_LINE)
    token = Token.objects.get()
    for url in (USERS, f"{USERS}{user.pk}/change/", TOKENS, f"{TOKENS}{token.pk}/change/"):
        page = admin.get(url).text
        assert "finance-1" in page
        assert "a-secret-hash" not in page
        assert token.digest not in page
    for url in (f"{USERS}?password__startswith=p", f"{TOKENS}?digest__gt=8"):
        assert admin.get(url).status_code == 400


def test_revoking_a_token_is_confirmed_and_is_an_event(lab, admin):
    secret = people.create_token(lab.person("finance-1"), actor=COMMAND_LINE)
    chosen = {"action": "revoke", "_selected_action": Token.objects.get().pk}
    assert "Revoke 1 token" in admin.post(TOKENS, {**chosen, "index": 0}).text
    assert tokens.holder(secret)
    admin.post(TOKENS, {**chosen, "confirmed": ""})
    with pytest.raises(Unauthorized):
        tokens.holder(secret)
    assert Event.objects.get(type="token.revoked").actor == "admin"
