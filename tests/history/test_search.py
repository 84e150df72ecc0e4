import pytest

from approvals.errors import Invalid
from approvals.models import Approval
from approvals.queries import search
from approvals.services import sightings
from tests.support.lab import YES_OR_NO


def found(q):
    return sorted(search.matching(Approval.objects.all(), q).values_list("thread_id", flat=True))


def test_search_finds_words_of_payloads_notes_and_thread_ids(lab):
    lab.configure()
    lab.start({"customer": "cust_9", "reason": "Große Tasse, cracked"}, thread_id="refund-1042")
    lab.start({"customer": "cust_7", "contact": {"email": "a.b@example.com"}}, thread_id="order-7")
    lab.decide("refund-1042", note="Photo seen.")

    both, refund, order = ["order-7", "refund-1042"], ["refund-1042"], ["order-7"]
    expected = {
        "": both,
        "cust": both,
        "cust_9": refund,
        "refund-1042": refund,
        "  GROSSE ": refund,
        "cracked photo": refund,
        "A.B@example.com": order,
        "cracked example": [],
        "' | !:* & (\0": [],
    }
    assert {q: found(q) for q in expected} == expected


@pytest.mark.parametrize(
    ("stored", "typed"),
    [(1250.5, "1,250.50"), (420.0, "420.00"), ("420.00", "420"), ("Zoe\u0308", "zoë")],
)
def test_a_value_is_found_as_the_page_spells_it(lab, stored, typed):
    lab.configure()
    lab.start({"amount": 1})
    thread_id = lab.start({"amount": stored})
    assert found(typed) == [thread_id]


@pytest.mark.parametrize("few", [0, 1000])
def test_words_of_the_title_and_of_several_notes_are_found_together(lab, monkeypatch, few):
    monkeypatch.setattr(search, "FEW", few)
    rule = "[[graphs.main.rules]]\napprovals = 2\n"
    lab.configure(lines=f'{YES_OR_NO}title = "Spend with {{vendor}}"\n{rule}')
    lab.start({"vendor": "Acme"})
    thread_id = lab.start({"vendor": "Acme"})
    lab.decide(thread_id, note="Quote seen.")
    lab.decide(thread_id, by="reviewer-2", note="In budget.")
    assert found("spend acme quote budget") == [thread_id]


def test_a_field_that_is_masked_later_is_no_longer_found_in_a_pending_approval(lab):
    lab.configure()
    thread_id = lab.start({"customer": "cust_9", "card": "41112222"})
    lab.configure(lines=f'{YES_OR_NO}mask = ["card"]\n')
    sightings.look_again([thread_id])
    lab.work()
    assert (found("41112222"), found("cust_9")) == ([], [thread_id])


def test_too_many_words_are_refused(db):
    with pytest.raises(Invalid, match="at most 32 words"):
        found(" ".join(map(str, range(33))))
