from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone
from langgraph.types import Command

from approvals.models import Approval, Message, Topic, User
from approvals.services import deadlines, outbox, people, threads
from approvals.services.actors import SYSTEM
from tests.channels.conftest import FINANCE, LARGE, REFUND, with_email
from tests.support.lab import REFUND_REPLIES, ask, in_turn
from tests.support.mail import links, text

DAY = timedelta(days=1).total_seconds()
REJECTING = REFUND_REPLIES + 'deadline = "7d"\non_deadline = "reject"\n'


@pytest.fixture
def staff(lab, mailbox):
    lab.configure(lines=REJECTING + FINANCE)
    for name in ("reviewer", "manager", "admin"):
        with_email(lab, name)
    with_email(lab, "requester", "requester", "reviewer", groups=["finance"])
    for name in ("finance-1", "finance-2"):
        with_email(lab, name, groups=["finance"])


@pytest.fixture
def news(staff, courier, mailbox):
    """Send what is due, and return the subject that each person got."""

    def collect(after=4):
        mailbox.messages.clear()
        courier.run(after=after)
        got = {message["To"].partition("@")[0]: message["Subject"] for message in mailbox.messages}
        assert len(got) == len(mailbox.messages)
        return got

    return collect


def test_only_those_who_may_vote_hear_of_a_new_approval(lab, news, mailbox):
    approval = lab.approval(lab.start(LARGE))
    subject = "Approval needed: Refund 5,000 to cust_9"
    assert news() == {"finance-1": subject, "finance-2": subject}
    assert links(mailbox.messages[0]) == [
        f"http://127.0.0.1:8000/approvals/{approval.id}/",
        "http://127.0.0.1:8000/account/notifications/",
    ]


def test_following_every_link_decides_and_changes_nothing(lab, news, mailbox, client):
    thread_id = lab.start(REFUND)
    news()
    events = lab.events(thread_id)
    client.force_login(lab.person())
    assert [client.get(url).status_code for url in links(*mailbox.to("reviewer"))] == [200, 200]
    assert (lab.events(thread_id), lab.person().muted_topics) == (events, [])


def test_a_near_deadline_reaches_those_who_have_not_voted(lab, news):
    lab.decide(lab.start(LARGE), by="finance-1")
    news()
    assert news(after=5.9 * DAY) == {}
    assert news(after=0.2 * DAY) == {"finance-2": "Deadline near: Refund 5,000 to cust_9"}
    assert news(after=0.5 * DAY) == {}


def test_an_extended_deadline_is_near_only_at_its_new_time(lab, news):
    thread_id = lab.start(LARGE)
    news()
    deadlines.extend(thread_id, timedelta(days=3), actor=lab.actor("admin"), reason="Holidays")
    assert news(after=6.5 * DAY) == {}
    assert list(news(after=3 * DAY).values()) == ["Deadline near: Refund 5,000 to cust_9"] * 2


def test_an_escalation_reaches_the_further_group_too(lab, news):
    with_email(lab, "lead", groups=["leads"])
    thread_id = lab.start(LARGE)
    news()
    deadlines.escalate(thread_id, "leads", actor=lab.actor("admin"), reason="Urgent")
    heard = news()
    assert heard.keys() == {"finance-1", "finance-2", "lead"}
    assert heard["lead"] == "Escalated: Refund 5,000 to cust_9"


def test_the_requester_hears_the_outcome_and_nobody_of_what_is_already_decided(lab, news, mailbox):
    lab.decide(lab.start(REFUND), note="As agreed", edits={"amount": 300})
    assert news() == {"requester": "Your request was approved: Refund 300 to cust_9"}
    assert "Approved by reviewer, with edits. As agreed" in text(mailbox.messages[0])
    assert news(after=7 * DAY) == {}


def test_the_requester_hears_of_an_auto_rejection(lab, news, mailbox):
    lab.start(REFUND)
    Approval.objects.update(deadline=timezone.now())
    deadlines.enforce()
    assert news() == {"requester": "Your request was rejected: Refund 420 to cust_9"}
    assert "Auto-rejected after 7 days" in text(mailbox.messages[0])


def test_admins_hear_of_a_failed_thread_with_its_masks_on(lab, news, mailbox):
    def pay(state):
        raise RuntimeError(f"Declined: {state['value']['card']}")

    lab.configure(in_turn(ask, pay), REFUND_REPLIES + 'mask = ["card"]')
    thread_id = lab.start({**REFUND, "card": "4111 1111"})
    lab.decide(thread_id)
    assert news()["admin"] == f"Thread failed: {thread_id}"
    assert "Declined: ••••••" in text(*mailbox.to("admin"))
    assert not any("4111" in text(m) + text(m, "html") for m in mailbox.messages)


def test_a_reviewer_hears_that_their_decision_was_dropped(lab, news, mailbox):
    thread_id = lab.start(REFUND)
    lab.decide(thread_id, work=False)
    lab.elsewhere(Command(resume="no"), thread_id)
    lab.work()
    heard = news()
    assert heard.keys() == {"reviewer", "requester"}
    assert heard["reviewer"] == "Your decision did not arrive: Refund 420 to cust_9"
    assert all("The decision was dropped." in text(message) for message in mailbox.messages)


def test_a_reviewer_hears_that_their_decision_failed(lab, news, mailbox):
    thread_id = lab.start(REFUND)
    lab.decide(thread_id, work=False)
    lab.configure(lines='reject = "no"')
    lab.work()
    assert news()["reviewer"] == "Your decision did not arrive: Refund 420 to cust_9"
    assert "could not be delivered" in text(*mailbox.to("reviewer"))


def test_a_burst_of_several_topics_is_one_message(lab, news):
    lab.start(REFUND)
    lab.start(REFUND)
    theirs = lab.elsewhere({"value": REFUND}, metadata={"requested_by": "reviewer@example.com"})
    lab.discover()
    threads.reject(theirs, actor=lab.actor("admin"), reason="No")
    assert news()["reviewer"] == "2 approvals need you; Your request was rejected"


def test_a_person_turns_a_topic_off_and_on_again(lab, news, client):
    client.force_login(lab.person())
    page = client.get("/account/notifications/").text
    assert ("New approvals" in page, "Failed threads" in page) == (True, False)
    client.post("/account/notifications/", {"topics": ["deadline", "escalated", "nonsense"]})
    assert lab.person().muted_topics == [Topic.ASKED, Topic.UNDELIVERED, Topic.OUTCOME]
    lab.start(REFUND)
    assert news().keys() == {"finance-1", "finance-2"}
    client.post("/account/notifications/", {"topics": ["asked"]})
    lab.start(REFUND)
    assert "reviewer" in news()


def test_nothing_goes_to_someone_deactivated_or_lapsed(lab, news):
    people.change_user(lab.person("finance-1"), actor=SYSTEM, is_active=False)
    long_ago = timezone.now() - timedelta(days=15)
    User.objects.filter(username__in=["finance-2", "requester"]).update(
        identity=F("username"), last_login=long_ago
    )
    lab.ask_about(REFUND)
    assert news().keys() == {"reviewer"}


def test_a_retry_reaches_only_whom_it_missed_and_only_while_it_is_theirs(lab, news, mailbox):
    mailbox.refusals = {f"finance-{n}@example.com": "451 Try later" for n in (1, 2)}
    lab.start(REFUND)
    assert news().keys() == {"reviewer"}
    assert Message.objects.filter(error="The mail server answered 451: Try later").count() == 2
    mailbox.refusals = {}
    people.change_user(lab.person("finance-2"), actor=SYSTEM, roles=["requester"])
    assert news().keys() == {"finance-1"}


def test_an_address_that_does_not_exist_fails_at_once(lab, news, mailbox):
    mailbox.refusals = {"finance-1@example.com": "550 No such user"}
    lab.start(LARGE)
    assert news().keys() == {"finance-2"}
    assert Message.objects.get(status="failed").user.username == "finance-1"


def test_a_payload_stays_text_in_headers_and_html(lab, news, mailbox):
    lab.start({"title": 'Größe <a href="x">ok</a>\r\nBcc: all@example.com \u202e'})
    assert news()["finance-1"].endswith('Größe <a href="x">ok</a> Bcc: all@example.com \\u202e')
    (message,) = mailbox.to("finance-1")
    assert message["Bcc"] is None
    assert "&lt;a href=&quot;x&quot;&gt;" in text(message, "html")
    assert '<a href="x">' not in text(message, "html")


def test_news_after_a_long_outage_does_not_wait_for_an_old_letters_next_try(lab, courier, mailbox):
    lab.configure()
    with_email(lab, "reviewer")
    mailbox.refusals["reviewer@example.com"] = "451 Later"
    lab.start()
    for wait in (4, *outbox.BACKOFF[:-1]):
        courier.run(after=wait)
    mailbox.refusals.clear()
    lab.start()
    courier.run(after=4)
    courier.run(after=60)
    assert mailbox.subjects("reviewer") == ["2 approvals need you"]
