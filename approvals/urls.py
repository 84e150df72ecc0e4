from django.urls import URLPattern, URLResolver, path

from approvals.views import notifications, slack, tokens

urlpatterns: list[URLPattern | URLResolver] = [
    path("account/notifications/", notifications.notifications),
    path("account/tokens/", tokens.index, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", tokens.revoke, name="revoke-token"),
    path("slack/actions", slack.actions),
]
