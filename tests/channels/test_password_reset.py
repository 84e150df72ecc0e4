import pytest
from django.urls import include, path

from approvals.models import Message, Topic, User
from reviewdash import accounts, urls
from tests.support.mail import links

ASK = "/accounts/password/reset/"
NEW = {"new_password1": "a quite new password", "new_password2": "a quite new password"}

# As the site's are when it starts with EMAIL_URL, which test_real_site.py shows.
urlpatterns = [path("accounts/", include(accounts.reset_urlpatterns)), *urls.urlpatterns]


@pytest.fixture
def ask(lab, settings, client, courier, mailbox):
    settings.ROOT_URLCONF = __name__
    lab.person(email="Reviewer@example.com", password="!", muted_topics=Topic.values)

    def post(email="reviewer@example.com"):
        response = client.post(ASK, {"email": email}, headers={"host": "localhost"})
        courier.run()
        return response

    return post


def test_without_email_no_reset_is_offered(lab, client):
    assert "Forgot" not in client.get("/accounts/login/").text
    assert client.get(ASK).status_code == 404


def test_a_link_outlasts_a_scanner_and_sets_a_password_once(lab, ask, client, mailbox):
    ask(" REVIEWER@example.com ")
    (link,) = links(*mailbox.messages)
    assert link.startswith("http://127.0.0.1:8000/")  # Whatever host the request named.
    assert Message.objects.get().details == {}
    type(client)().get(link, follow=True)
    client.post(client.get(link).url, NEW)
    assert lab.person().check_password(NEW["new_password1"])
    again = client.get(link, follow=True).text
    assert ("new_password1" in again, f'href="{ASK}"' in again) == (False, True)


@pytest.mark.parametrize("account", [{"email": ""}, {"is_active": False}, {"identity": "sso 1"}])
def test_the_unknown_the_deactivated_and_single_sign_on_get_no_link(ask, mailbox, account):
    User.objects.update(**account)
    assert (ask().url, mailbox.messages) == (f"{ASK}done/", [])


def test_nobody_can_fill_an_inbox_with_links(ask, mailbox):
    assert 429 in {ask().status_code for _ in range(8)}
    assert len(mailbox.messages) == 3


def test_with_passwords_switched_off_nothing_is_reset(lab, ask, mailbox):
    lab.use_config("[sign_in]\npasswords = false")
    assert (ask().status_code, mailbox.messages) == (403, [])


def test_a_link_that_waits_for_the_mail_server_is_not_in_the_database(ask, courier, mailbox):
    mailbox.refusals["Reviewer@example.com"] = "451 Later"
    ask()
    assert list(Message.objects.values_list("status", "details")) == [("retrying", {})]
    mailbox.refusals.clear()
    courier.run(after=4)
    assert "/password/link/" in links(*mailbox.messages)[0]


def test_someone_who_is_deactivated_meanwhile_gets_no_link(ask, courier, mailbox):
    mailbox.refusals["Reviewer@example.com"] = "451 Later"
    ask()
    mailbox.refusals.clear()
    User.objects.update(is_active=False)
    courier.run(after=4)
    assert mailbox.messages == []
