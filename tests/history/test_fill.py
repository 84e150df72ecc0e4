from approvals.audit import Verification
from approvals.models import Approval
from approvals.queries import search
from benchmarks.fill import fill


def test_the_benchmarks_approvals_read_like_real_ones(transactional_db):
    fill(500, pending=0.1, log=True)

    assert Approval.objects.count() == 500
    assert 30 < Approval.objects.filter(status="pending").count() < 70
    large = Approval.objects.filter(status="approved", graph="refunds", amount__gte=1000).first()
    assert [vote.groups for vote in large.live_votes] == [["finance"]] * large.needed[0].approvals
    q = f"{large.thread_id} {large.fields['customer']} {large.fields['reason']}"
    assert list(search.matching(Approval.objects.all(), q)) == [large]
    assert list(Verification().findings()) == []
