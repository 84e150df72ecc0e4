import pytest

from approvals.models import Message
from approvals.services import outbox
from tests.channels.conftest import CARDS, webhook, with_email
from tests.support.slack import shown

PAGE = "/admin/approvals/message/"


@pytest.fixture
def admin(lab, client):
    client.force_login(with_email(lab, "admin"))
    return client


def send_again(admin):
    ids = Message.objects.values_list("id", flat=True)
    return admin.post(PAGE, {"action": "send_again", "_selected_action": ids}, follow=True).text


def test_a_failure_shows_at_once_and_can_be_sent_again(lab, admin, courier, receiver):
    lab.configure(more=webhook(receiver))
    receiver.statuses = [503]
    thread_id = lab.start()
    courier.run()
    assert "1 message could not be sent" in admin.get("/admin/").text
    page = admin.get(PAGE, {"status": "troubled"}).text
    assert ("The receiver answered 503." in page, thread_id in page) == (True, True)
    assert "Queued 1 message again." in send_again(admin)
    courier.run()
    assert "Only a message that failed" in send_again(admin)
    courier.run()
    assert len(receiver.ids) == 2
    assert "could not be sent" not in admin.get("/admin/").text


def test_an_admin_sends_a_test_to_each_destination(lab, admin, courier, receiver, slack, mailbox):
    lab.configure(lines=CARDS, more=webhook(receiver))
    assert admin.get(PAGE).text.count("No running worker has its settings") == 3
    for lane in ("email", "slack:#refunds", "webhook:HOOK_SECRET"):
        assert "Queued a test" in admin.post(f"{PAGE}test/", {"lane": lane}, follow=True).text
    courier.run()
    assert (mailbox.subjects("admin"), receiver.types) == (["Test message"], ["webhook.test"])
    assert "test message" in shown(*slack.messages)
    assert "No running worker" not in admin.get(PAGE).text


def test_a_test_goes_only_where_the_config_says(admin):
    page = admin.post(f"{PAGE}test/", {"lane": "slack:#general"}, follow=True).text
    assert ("is not configured" in page, Message.objects.count()) == (True, 0)


def test_only_an_admin_gets_in(lab, client, mailbox):
    client.force_login(with_email(lab, "manager"))
    assert client.get(PAGE).status_code == 302
    assert client.post(f"{PAGE}test/", {"lane": "email"}).status_code == 302
    assert not Message.objects.exists()


def test_no_page_shows_the_link_of_a_password_reset(lab, admin):
    message = outbox.put("email", "password reset", user=lab.person(), details={"path": "/s3cret"})
    for path in (PAGE, f"{PAGE}{message.id}/change/", f"{PAGE}?details__path__startswith=/s"):
        assert "s3cret" not in admin.get(path, follow=True).text
    assert admin.get(PAGE, {"details__path__startswith": "/s"}).status_code == 400
