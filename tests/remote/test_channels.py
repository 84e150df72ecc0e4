from approvals import rights
from tests.channels.conftest import courier, mailbox, with_email  # noqa: F401


def test_the_person_that_a_report_names_sees_it_and_hears_the_outcome(
    lab,
    program,
    courier,  # noqa: F811
    mailbox,  # noqa: F811
):
    named, other = with_email(lab, "requester-2"), with_email(lab, "requester-3")
    program.report(requested_by="Requester-2@example.com")
    approval = lab.decide("t")
    courier.run(after=4)
    assert mailbox.subjects("requester-2") == ["Your request was approved: ok?"]
    assert (rights.can_see(named, approval), rights.can_see(other, approval)) == (True, False)
