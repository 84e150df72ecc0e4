"""`audit verify`, against someone who can write to the database as a superuser."""

import io
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction

from approvals.audit import Verification, digests
from approvals.errors import Invalid
from approvals.models import Approval, Event, Seal, Thread
from approvals.services import deadlines, erasure, people, seals, threads
from approvals.services.actors import SYSTEM
from reviewdash.postgres import find_binaries
from tests.history.tampering import REMOVE_THREAD, TAMPERINGS, A, tamper, undone_afterwards
from tests.support.lab import REFUND_REPLIES, ask, in_turn

RULE = "[[graphs.main.rules]]\nwhen = { amount__gte = 1000 }\napprovals = 2"


def verify(*options):
    """The digest that the command prints."""
    out = io.StringIO()
    call_command("audit", "verify", *options, stdout=out)
    return re.search(r"Digest: (\S+)", out.getvalue())[1]


def findings(*kept):
    return "\n".join(Verification([digests.Digest.parse(text) for text in kept]).findings())


@pytest.fixture
def log(lab):
    """The thread "a" is edited and approved by two, "b" is pending, and the site has events."""
    lab.configure(lines=REFUND_REPLIES + RULE)
    for name in ("reviewer-1", "reviewer-2"):
        people.add_user(name, actor=SYSTEM, roles=["reviewer"])
    lab.start({"amount": "1200.00"}, thread_id="a")
    lab.decide("a", by="reviewer-1", edits={"amount": "1100.00"}, note="Less the postage")
    lab.decide("a", by="reviewer-2", version=2)
    lab.start({"amount": "5.00"}, thread_id="b")
    assert findings() == ""


def test_each_kind_of_tampering_is_found(log):
    missed = {}
    for statements, finding in TAMPERINGS.items():
        with undone_afterwards():
            tamper(statements)
            if not re.search(finding, found := findings(), re.MULTILINE):
                missed[statements] = found
    assert missed == {}
    assert findings() == ""


def test_the_command_prints_its_findings_and_fails(log):
    tamper("UPDATE approvals_vote SET note = 'x' WHERE voter = 'reviewer-2'")
    out = io.StringIO()
    with pytest.raises(CommandError, match=r"not intact: 1 finding\."):
        call_command("audit", "verify", stdout=out)
    assert re.fullmatch(r"Thread 'a': vote \S+ disagrees with its event on note.\n", out.getvalue())


def test_a_seal_shows_that_a_whole_thread_is_gone(log):
    seals.Sealer()()
    assert findings() == ""
    tamper(REMOVE_THREAD)
    assert re.fullmatch(
        r"The seal of .* covers 11 events, and the log has 4 up to there.", findings()
    )


def test_seals_catch_up_in_steps_and_cannot_be_deleted(log, monkeypatch):
    monkeypatch.setattr(seals, "MOST_EVENTS", 5)
    assert [seals.seal() for _ in range(4)] == [True, True, False, False]
    assert [seal.events for seal in Seal.objects.order_by("last_id")] == [5, 10, 11]
    assert str(digests.last_sealed()) == verify()
    with pytest.raises(DatabaseError, match="append-only"):
        Seal.objects.all().delete()


def test_a_kept_digest_holds_as_the_log_grows_and_outlasts_the_seals(lab, log):
    kept = verify()
    seals.seal()
    lab.decide("b")
    erasure.erase("a", actor=lab.actor("admin"), reason="Asked")
    assert verify("--digest", f" {kept.upper()}\n") != kept

    tamper(f"{REMOVE_THREAD}; DELETE FROM approvals_seal")
    assert findings() == ""
    assert "covers 11 events, and the log has 4" in findings(kept)


def test_a_kept_digest_shows_a_chain_that_was_rewritten_with_new_hashes(log):
    kept = verify()
    last = Event.objects.get(thread="a", number=7)
    last.actor = "x"
    forged = last.compute_hash(Event.objects.get(thread="a", number=6).hash)
    tamper(f"UPDATE approvals_event SET actor = 'x', hash = '{forged}' WHERE id = {last.id}")
    Thread.objects.filter(id="a").update(log_head=forged)
    assert findings() == ""
    assert "were rewritten" in findings(kept)


def test_an_empty_log_has_a_digest_and_a_mistyped_one_is_refused(transactional_db):
    assert verify("--digest", verify()) == f"0-0-{'0' * 64}"
    with pytest.raises(Invalid, match="is not a digest"):
        verify("--digest", "0-0-abc")


def test_an_erased_thread_is_intact_and_still_guarded(lab, log):
    erasure.erase("a", actor=lab.actor("admin"), reason="Asked")
    assert findings() == ""
    tamper(
        f"UPDATE approvals_approval SET amount = 1 WHERE {A}; UPDATE approvals_vote SET voter = 'x'"
    )
    assert re.search(r"on amount\.\n.*on voter\.\n.*on voter\.$", findings())


def test_no_honest_turn_of_events_is_a_finding(lab):
    def pay(state):
        raise ValueError("the bank is shut")

    admin = {"actor": lab.actor("admin"), "reason": "Because"}
    lab.configure(in_turn(ask, pay), REFUND_REPLIES)
    odd = lab.ask_about({"amount": Decimal("1E+3"), "$x": float("nan"), "text": "a\0b"}).thread_id
    failed, closed, rejected = (lab.start({"amount": 1200.5}) for _ in range(3))
    unsent, outrun = (lab.start({"amount": 1}) for _ in range(2))
    lab.person("finance-1", groups=["finance"])
    steps = [
        lambda: lab.configure(in_turn(ask, pay), REFUND_REPLIES + RULE) or lab.work(),
        lambda: lab.decide(failed, by="reviewer-1"),
        lambda: lab.decide(failed, by="reviewer-2", edits={"amount": 7.5}),
        lambda: lab.decide(failed, by="reviewer-1", version=2),
        lambda: threads.retry(failed, **admin) or lab.work(),
        lambda: deadlines.escalate(closed, "finance", **admin),
        lambda: deadlines.extend(closed, timedelta(days=1), **admin),
        lambda: lab.decide(closed, by="reviewer-1", edits={"amount": 2000}),
        lambda: threads.close(closed, **admin),
        lambda: erasure.erase(closed, **admin),
        lambda: erasure.erase(closed, **admin),
        lambda: threads.reject(rejected, **admin),
        lambda: threads.close(odd, **admin),
        lambda: lab.decide(outrun, work=False),
        lambda: lab.elsewhere({"value": 2}, outrun) and lab.work(),
        lambda: lab.decide(unsent, work=False),
        lambda: lab.configure(in_turn(ask, pay), 'reject = "no"') or lab.work(),
        lambda: threads.retry(unsent, **admin),
        lab.work,
        lambda: lab.person("reviewer-1").delete(),
    ]
    for number, step in enumerate(steps):
        step()
        assert findings() == "", f"after step {number}"
    assert "decision.failed" in lab.events(unsent)
    assert "decision.dropped" in lab.events(outrun)


def in_another_connection(work):
    try:
        return work()
    finally:
        connection.close()


def test_decisions_made_meanwhile_raise_no_alarm(lab):
    lab.configure()
    approvals = [lab.approval(lab.start()) for _ in range(30)]
    lab.person("reviewer")
    kept = []
    with ThreadPoolExecutor(3) as pool:
        votes = [
            pool.submit(in_another_connection, lambda one=one: lab.decide(one, work=False))
            for one in approvals
        ]
        while not kept or not all(vote.done() for vote in votes):
            seals.seal()
            kept.append(verify())
    assert {vote.result().status for vote in votes} == {"approved"}
    assert findings(*kept) == ""


def test_a_decision_in_the_middle_of_a_verification_is_not_seen_by_half(lab, log):
    tamper("UPDATE approvals_sitelog SET log_head = 'x'")  # A first finding, at which it pauses.
    found = Verification().findings()
    assert "site's log" in next(found)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(in_another_connection, lambda: lab.decide("b")).result()
    assert list(found) == []


def test_a_digest_leaves_out_nothing_that_commits_late(lab, log, monkeypatch):
    monkeypatch.setattr(digests, "PATIENCE", 0.05)
    written, release = threading.Event(), threading.Event()

    def decide_slowly():
        with transaction.atomic():
            lab.decide("b", work=False)
            written.set()
            release.wait(60)

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(in_another_connection, decide_slowly)
        assert written.wait(60)
        lab.start({"amount": 1})  # Its events have higher ids, and commit first.
        seals.seal()
        kept = verify()
        release.set()
    slow.result()
    assert Approval.objects.get(thread="b").status == "approved"
    assert findings(kept) == ""


def test_a_digest_survives_a_dump_and_a_restore_elsewhere(log, postgres, cluster, make_site):
    seals.seal()
    kept, copy, binaries = verify(), cluster.new_database(migrated=False), find_binaries()
    dump = subprocess.check_output([binaries / "pg_dump", "-Fc", postgres.url()])
    subprocess.run([binaries / "pg_restore", "-1", "-d", copy], input=dump, check=True)
    site = make_site(database_url=copy, env={"PGTZ": "Asia/Kathmandu"})

    intact = site.run("audit", "verify", "--digest", kept)
    assert intact.stdout == f"The audit log is intact: 11 events, 2 threads.\nDigest: {kept}\n"

    site.sql("UPDATE approvals_vote SET action = 'reject'")
    broken = site.run("audit", "verify", check=False)
    assert (broken.returncode, broken.stderr) == (1, "The audit log is not intact: 2 findings.\n")
