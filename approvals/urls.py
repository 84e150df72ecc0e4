from django.urls import URLPattern, URLResolver, path

from approvals.views import notifications, slack

urlpatterns: list[URLPattern | URLResolver] = [
    path("account/notifications/", notifications.notifications),
    path("slack/actions", slack.actions),
]
