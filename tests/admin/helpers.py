"""Passing time, and using the admin's actions as its pages do."""

from datetime import timedelta

from django.db.models import F

from approvals.models import Approval, Thread
from tests.support.lab import YES_OR_NO

THREADS = "/admin/approvals/thread/"
REJECTING = YES_OR_NO + 'deadline = "7d"\non_deadline = "reject"\n'


def pass_days(days, thread_id=None):
    """Move what is stored into the past."""
    span = timedelta(days=days)
    threads = Thread.objects.filter(id=thread_id) if thread_id else Thread.objects.all()
    threads.update(created_at=F("created_at") - span, changed_at=F("changed_at") - span)
    Approval.objects.filter(thread__in=threads).update(
        created_at=F("created_at") - span, deadline=F("deadline") - span
    )


def failing_once():
    """A node that raises the first time that it runs."""
    runs = []

    def pay(state):
        runs.append(1)
        if len(runs) == 1:
            raise ValueError("the bank is shut")
        return {"log": ["paid"]}

    return pay


def listed(client, query=""):
    return [row.pk for row in client.get(THREADS + query).context["cl"].result_list]


def preview(client, action, *thread_ids, query="", everything=False):
    chosen = {"_selected_action": thread_ids, "select_across": int(everything)}
    return client.post(THREADS + query, {"action": action, "index": 0, **chosen})


def confirm(client, previewed, reason="Nobody answered.", **more):
    url = f"{THREADS}actions/{previewed.context['intervention'].name}/"
    given = {"shown": previewed.context["shown"], "reason": reason, **more}
    return client.post(url, given, follow=True)
