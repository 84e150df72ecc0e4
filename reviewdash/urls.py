import sys

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.defaults import server_error
from django.views.generic import RedirectView

from approvals import metrics
from approvals.admin.front import front_page


def handler500(request: HttpRequest) -> HttpResponse:
    response = server_error(request)
    if isinstance(sys.exception(), OperationalError):
        response.status_code = 503  # the database is away, so trying again makes sense
    return response


urlpatterns = [
    path("api/v1/", include("approvals.api.urls", namespace="api")),
    path("accounts/", include("reviewdash.accounts")),
    # The admin's own sign-in form has no rate limit and no single sign-on.
    path("admin/login/", secure_admin_login(admin.site.login)),
    path("admin/password_change/", RedirectView.as_view(pattern_name="account_change_password")),
    path("admin/", admin.site.admin_view(front_page)),
    path("admin/", admin.site.urls),
    path("metrics", metrics.serve),
    path("", include("approvals.urls")),
]
