from django.apps import AppConfig
from django.core import checks


class SiteConfig(AppConfig):
    name = "reviewdash"

    def ready(self) -> None:
        from reviewdash import oidc_checks

        checks.register(oidc_checks.settings_check)
