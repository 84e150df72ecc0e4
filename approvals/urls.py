from django.urls import URLPattern, URLResolver, path, re_path

from approvals.views import (
    approvals,
    bulk,
    history,
    inbox,
    notifications,
    pulse,
    slack,
    threads,
    tokens,
)

urlpatterns: list[URLPattern | URLResolver] = [
    path("", inbox.home),
    path("pulse/", pulse.check),
    path("inbox/", inbox.show),
    path("inbox/bulk/", bulk.decide),
    path("approvals/<uuid:approval_id>/", approvals.show),
    path("approvals/<uuid:approval_id>/standing/", approvals.standing),
    path("approvals/<uuid:approval_id>/receipt/", approvals.standing, {"part": "receipt"}),
    path("approvals/<uuid:approval_id>/full/", approvals.in_full),
    path("approvals/<uuid:approval_id>/dismiss/", inbox.dismiss),
    path("thread/", threads.show),
    path("runs/", threads.own),
    path("start/", threads.start),
    path("account/notifications/", notifications.notifications),
    path("account/tokens/", tokens.index, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", tokens.revoke, name="revoke-token"),
    path("slack/actions", slack.actions),
    path("history/", history.index, name="history"),
    re_path(r"^history/export\.(?P<suffix>csv|jsonl)$", history.export, name="export"),
    path("overview/", history.summary, name="overview"),
]
