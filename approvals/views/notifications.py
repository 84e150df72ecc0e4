"""Where a person chooses what they hear of by email."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from approvals.channels.email import sorting
from approvals.models import Topic
from approvals.services import outbox
from approvals.views.access import Request, requires

EXPLANATIONS = {
    Topic.ASKED: "Something that you can vote on is waiting.",
    Topic.DEADLINE: "You have not voted, and a day is left, or half of a shorter deadline.",
    Topic.ESCALATED: "Something that you can vote on was escalated.",
    Topic.UNDELIVERED: "You voted, but the decision did not reach its graph.",
    Topic.OUTCOME: "Something that a run of yours asked was decided or withdrawn.",
    Topic.FAILED: "A thread has stopped and needs an admin.",
}


@require_http_methods(["GET", "HEAD", "POST"])
@requires()
def notifications(request: Request) -> HttpResponse:
    user = request.user
    topics = sorting.topics_for(user)
    if request.method == "POST":
        outbox.choose_topics(user, set(request.POST.getlist("topics")), among=set(topics))
        messages.success(request, "Your choices are saved.")
        return redirect(request.path)
    context = {
        "topics": [(t, t.label, EXPLANATIONS[t], t not in user.muted_topics) for t in topics],
        "email_is_on": outbox.email_is_on(),
    }
    return render(request, "notifications.html", context)
