"""What admins are told of a server or receiver, where two workers are in contact with it."""

import pytest

from approvals.models import Graph
from approvals.runtime import Unavailable, contact
from approvals.services import postponing


def test_a_retry_that_succeeds_clears_what_another_worker_noted(
    lab, monkeypatch, django_assert_num_queries
):
    lab.configure()
    monkeypatch.setattr(contact, "monotonic", lambda: 100.0)
    ours, theirs = contact.Contact("main"), contact.Contact("main")
    with django_assert_num_queries(1):
        for _ in range(3):
            with ours.attempt():
                pass
    with pytest.raises(Unavailable), theirs.attempt():
        raise Unavailable("It is down.")
    assert Graph.objects.get().problem == "It is down."
    monkeypatch.setattr(contact, "monotonic", lambda: 100 + postponing.SHORTEST_WAIT.seconds)
    with ours.attempt():
        pass
    assert Graph.objects.get().problem == ""
