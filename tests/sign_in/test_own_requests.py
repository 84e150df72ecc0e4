import pytest

from approvals import rights
from approvals.models import User
from tests.sign_in.test_single_sign_on import ADDRESS, STAFF


@pytest.mark.parametrize(
    "claims",
    [
        {"email": ADDRESS},
        {"email": ADDRESS, "email_verified": True},
        {"preferred_username": ADDRESS},
    ],
)
def test_nobody_approves_what_they_requested_under_a_former_or_unverified_name(sso, lab, claims):
    theirs = lab.elsewhere({"value": "ok?"}, metadata={"requested_by": ADDRESS.upper()})
    anothers = lab.ask_about("ok?")
    sso(**STAFF)
    sso(**STAFF | claims)
    sso(email="new@example.com", email_verified=True, **STAFF)
    user = User.objects.get()
    assert "You requested this run" in str(rights.vote_refusal(user, lab.approval(theirs)))
    assert rights.vote_refusal(user, anothers) is None
