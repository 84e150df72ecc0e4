"""Finding the threads that other clients have paused on an Agent Server."""

import pytest

from approvals.models import Approval, Thread
from approvals.runtime.server import NONE_SHOWN
from approvals.services import threads
from approvals.worker import polling
from tests.remote.conftest import fates
from tests.support.lab import YES_OR_NO


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(polling, "PAGE", 4)
    monkeypatch.setattr(polling, "SMALL_PAGE", 4)


def pause_many(server, count=11):
    return {server.elsewhere(f"t{number}") for number in range(count)}


def found():
    return set(Thread.objects.values_list("id", flat=True))


def test_a_thread_is_found_with_its_requester_and_resumed_by_its_assistant(lab, hosted, server):
    requester = lab.person("requester")
    server.elsewhere("t", assistant="tuned", requested_by="requester")
    server.elsewhere("foreign", graph_id="other")
    hosted.discover()
    assert (found(), lab.thread("t").requester) == ({"t"}, requester)
    hosted.decide()
    assert (server.log("t"), server.runs["t"][0]["assistant_id"]) == (["yes"], "tuned")


def test_the_graph_may_have_another_name_on_the_server(hosted, server):
    hosted.configure(lines=f'graph_id = "agent"\n{YES_OR_NO}')
    server.elsewhere("t", graph_id="agent")
    hosted.discover()
    assert Approval.objects.get().graph == "main"


@pytest.mark.parametrize("largest_page", [2, 3, 1000])
def test_a_scan_reads_every_page(hosted, server, largest_page):
    server.largest_page, waiting = largest_page, pause_many(server)
    hosted.poll.scan()
    assert found() == waiting


@pytest.mark.parametrize("leaving", [1, 2, 4])
def test_a_scan_skips_nothing_when_threads_leave_the_list_meanwhile(hosted, server, leaving):
    waiting = pause_many(server)

    def resume_some(request):
        if len(server.requests) == 2:
            for thread in list(server.threads.values())[-leaving:]:
                thread["status"] = "idle"

    server.before = resume_some
    hosted.poll.scan()
    assert found() == waiting


def test_a_poll_reads_all_that_changed_and_then_costs_little(lab, hosted, server, monkeypatch):
    hosted.poll.catch_up()
    waiting = pause_many(server)
    monkeypatch.setattr(polling, "LATE_COMMITS", polling.timedelta())
    hosted.poll.catch_up()
    lab.work()
    assert set(Approval.objects.values_list("thread_id", flat=True)) == waiting

    server.requests = []
    hosted.poll.catch_up()
    lab.work()
    assert server.requests == ["POST search"]
    hosted.discover()
    assert set(server.requests) == {"POST search"}


def test_a_poll_notices_an_answer_given_elsewhere_and_a_later_pause(lab, hosted, server):
    server.elsewhere("t")
    hosted.discover()
    for resume in ({lab.approval("t").interrupt.key: "theirs"}, None):
        server.elsewhere("t", resume=resume)
        hosted.poll.catch_up()
        lab.work()
    assert fates(lab) == [("withdrawn", None), ("pending", None)]
    assert lab.thread("t").answered_elsewhere


def test_a_deleted_thread_is_closed(lab, hosted, server):
    hosted.start()
    server.create("another")
    del server.threads["t"]
    hosted.discover()
    assert (lab.thread("t").status, fates(lab)) == ("closed", [("withdrawn", None)])


@pytest.mark.parametrize("is_decided", [False, True])
def test_a_key_that_sees_no_thread_withdraws_nothing(lab, hosted, server, is_decided):
    hosted.start()
    if is_decided:
        lab.decide("t", work=False)
    hidden, server.threads = server.threads, {}
    hosted.discover()
    hosted.discover()
    assert (lab.thread("t").status, lab.thread("t").error) == ("failed", NONE_SHOWN)

    server.threads = hidden
    threads.retry("t", actor=lab.actor("admin"), reason="The key is right again.")
    hosted.rest()
    if not is_decided:
        hosted.decide()
    assert (server.log("t"), fates(lab)) == (["yes"], [("approved", "delivered")])


def test_an_id_that_is_taken_or_unusable_holds_up_no_other(hosted, server, caplog):
    Thread.objects.create(id="taken", graph="other", status="finished")
    for thread_id in ("taken", "nul\0", "t"):
        server.elsewhere(thread_id)
    hosted.discover()
    assert Approval.objects.get().thread_id == "t"
    assert "that of a thread of other" in caplog.text
    assert "control character" in caplog.text
