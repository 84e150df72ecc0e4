from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("approvals.api.urls", namespace="api")),
    path("accounts/", include("reviewdash.accounts")),
    # The admin's own sign-in form has no rate limit and no single sign-on.
    path("admin/login/", secure_admin_login(admin.site.login)),
    path("admin/", admin.site.urls),
    path("", include("approvals.urls")),
]
